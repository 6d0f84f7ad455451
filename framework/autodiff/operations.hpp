// The matrix operations that the library differentiates as a whole. Each records on the active tape and returns its
// output. Except in record_product, operands must be column-major and contiguous. A Traced* points to a column-major
// matrix, with two numbers for a complex entry. No signature has a concept, which GCC and Clang mangle differently.
#pragma once

#include <ridable/framework/autodiff/operand.hpp>

namespace ridable::autodiff {

template <class Scalar>
RIDABLE_API Operand<Scalar> record_product(const Operand<Scalar>& a, const Operand<Scalar>& b,
                                           bool is_row_major = false);

/// Returns a^-1 b. `a` must be zero outside its triangle.
template <class Scalar>
RIDABLE_API Operand<Scalar> record_triangular_solve(const Operand<Scalar>& a, bool is_lower, const Operand<Scalar>& b);

/// Returns the Hermitian matrix that the lower triangle of `a` defines, as Eigen's decompositions read it.
template <class Matrix>
DynamicMatrix<typename Matrix::Scalar> to_hermitian(const Matrix& a) {
  using Entry = Matrix::Scalar;
  return DynamicMatrix<Entry>::NullaryExpr(a.rows(), a.rows(), [&](Index i, Index j) -> Entry {
    return i > j ? a(i, j) : i < j ? Eigen::numext::conj(a(j, i)) : Entry(Eigen::numext::real(a(i, i)));
  });
}

enum class Factorization { llt, ldlt, lu };

/// Replaces the column-major n x n `matrix` by its factors, in the storage of Eigen's class of the same name, and
/// writes the n row transpositions. Returns whether the factorization succeeded.
template <class Scalar>
RIDABLE_API bool record_factorization(Factorization kind, Index n, Traced* matrix, int* transpositions);

/// Returns the ascending eigenvalues of the Hermitian `a`. Writes the eigenvectors unless `vectors` is null.
template <class Scalar>
RIDABLE_API Operand<double> record_eigendecomposition(const Operand<Scalar>& a, Traced* vectors);

/// Returns the square root of the Hermitian positive definite `a`.
template <class Scalar>
RIDABLE_API Operand<Scalar> record_square_root(const Operand<Scalar>& a);

}  // namespace ridable::autodiff
