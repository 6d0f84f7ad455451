#pragma once

#include <ridable/framework/linalg/hermitian_matrix.hpp>

#include <vector>

namespace ridable::linalg {

/// The off-diagonal part of a real symmetric matrix in CSR format, permuted by a graph coloring. No entry couples two
/// rows of the same color, so a Gauss-Seidel sweep can update them in parallel.
struct RIDABLE_API ColoredMatrix {
  ColoredMatrix(const HermitianMatrix& matrix, double factor);

  Index size() const { return std::ssize(original_indices); }
  Index color_count() const { return std::ssize(color_offsets) - 1; }

  /// Returns the subspan of row_offsets for the rows of `color`.
  std::span<const SparseIndex> get_row_offsets(Index color) const {
    return std::span(row_offsets).subspan(color_offsets[color], color_offsets[color + 1] - color_offsets[color] + 1);
  }

  Buffer<SparseIndex> original_indices;  ///< index of each row in the input matrix
  std::vector<Index> color_offsets;      ///< first row of each color, followed by size()
  Buffer<SparseIndex> row_offsets;
  Buffer<SparseIndex> column_indices;

  /// The entries of factor * matrix are value_scale * values. |values| <= 1 prevents overflow in single precision.
  double value_scale = 1;
  Vector values;
  Buffer<float> float_values;
};

}  // namespace ridable::linalg
