#pragma once

#include <ridable/framework/linalg/threads.hpp>

namespace ridable::linalg {

/// Copies the first `rank` entries of each row, times `scale`, between row-major matrices of any stride and precision.
template <class Source, class Destination>
void copy_rows(Index row_count, Index rank, const Source* source, Index source_stride, Destination* destination,
               Index destination_stride, double scale = 1) {
  parallel_for(row_count, 2 * rank, [=](Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      for (Index k = 0; k < rank; ++k) {
        destination[i * destination_stride + k] = static_cast<Destination>(scale * source[i * source_stride + k]);
      }
    }
  });
}

}  // namespace ridable::linalg
