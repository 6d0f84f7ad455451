// Products with a narrow block of vectors, which read the large operand once for the whole block. BLAS would spend most
// of such a product on packing that operand.
#pragma once

#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>

#include <array>

namespace ridable::spectral {

/// The block width for which the kernels are optimized. They process a block of another width column by column.
constexpr Index block_width = 4;

/// out = a' x. `a` and `x` are column-major with `length` rows, and `out` is row-major.
void compute_inner_products(Index length, ConstSpan a, ConstSpan x, Span out);

/// x += factor a coefficients. `a` and `x` are column-major with `length` rows, and `coefficients` is row-major.
void add_combinations(Index length, double factor, ConstSpan a, ConstSpan coefficients, Span x);

/// y = a x, from the lower triangle of the real symmetric `a`. `x` and `y` are row-major with block_width columns.
void multiply_dense_block(const Array& a, ConstSpan x, Span y);

/// y = factors[0] a x + factors[1] x + factors[2] y, for a real `a`. `x` and `y` are row-major with block_width
/// columns. `y` is not read if factors[2] is 0.
void multiply_sparse_block(const SparseMatrix& a, std::array<double, 3> factors, ConstSpan x, Span y);

/// Convert between at most block_width `columns` and `rows` of block_width entries. Missing columns are zero.
void interleave_columns(ConstSpan columns, Span rows);
void deinterleave_columns(ConstSpan rows, Span columns);

}  // namespace ridable::spectral
