// A complex matrix acts on interleaved coordinates as a real matrix of twice the size, in which each entry is a 2 x 2
// block. That map preserves products, adjoints, Cholesky factors and matrix functions, so real kernels serve both
// fields.
#pragma once

#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/views.hpp>

namespace ridable {

/// Returns `x` if `field` is real. Otherwise writes each of its contiguous rows or columns of `slice_length` entries,
/// followed by i times that slice, to `storage`, and returns that.
inline ConstSpan to_real_representation(Field field, Index slice_length, ConstSpan x, Vector& storage) {
  if (field == Field::real) return x;
  storage.resize(2 * x.size());
  const Index slice_count = std::ssize(x) / (2 * slice_length);
  const auto slices = as_matrix<Complex>(x, slice_length, slice_count);
  auto pairs = as_matrix<Complex>(storage, 2 * slice_length, slice_count);
  pairs.topRows(slice_length) = slices;
  pairs.bottomRows(slice_length) = Complex(0, 1) * slices;
  return storage;
}

/// The inverse of to_real_representation(), for an n x n matrix.
inline void from_real_representation(Field field, Index n, ConstSpan representation, Span out) {
  const Index width = get_scalar_width(field);
  as_matrix(out, width * n, n) = as_matrix(representation, width * width * n, n).topRows(width * n);
}

}  // namespace ridable
