#include <ridable/framework/autodiff/multiply.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>

namespace ridable::autodiff {
namespace {

template <class T>
linalg::StridedMatrix<T> to_strided_matrix(const Operand<double>& a) {
  return {a.data, a.rows, a.columns, a.row_stride, a.column_stride};
}

template <class Scalar>
auto view_strided(const Operand<Scalar>& a) {
  using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  return Eigen::Map<DynamicMatrix<Scalar>, 0, Stride>(a.data, a.rows, a.columns, {a.column_stride, a.row_stride});
}

// Views a matrix with contiguous columns as a real one with twice as many rows.
Operand<double> view_real_columns(const Operand<Complex>& a) {
  Operand<double> result(reinterpret_cast<double*>(a.data), 2 * a.rows, a.columns);
  if (a.columns > 1) result.column_stride = 2 * a.column_stride;
  return result;
}

// Returns a b for the stored values of `a`, as one real product that reads `a` in place.
Eigen::MatrixXcd multiply_as_real(const Operand<Complex>& a, const RowMajorMatrix<Complex>& b) {
  const Index n = b.cols();
  if (a.rows == 1 ? a.column_stride != 1 : a.row_stride == 1) {
    Eigen::MatrixXcd parts(a.rows, 2 * n);  // a Re(b_j) and a Im(b_j) in turn
    multiply(view_real_columns(a), view_real_columns(b.transpose()).transpose(), view_real_columns(parts), 1, 0);
    return parts(Eigen::indexing::all, Eigen::seqN(0, n, 2)) +
           Complex(0, 1) * parts(Eigen::indexing::all, Eigen::seqN(1, n, 2));
  }
  // The real inner products of a row with conj(b_j) and i conj(b_j) are the real and imaginary parts of the product.
  Eigen::MatrixXcd factors(b.rows(), 2 * n);
  factors(Eigen::indexing::all, Eigen::seqN(0, n, 2)) = b.conjugate();
  factors(Eigen::indexing::all, Eigen::seqN(1, n, 2)) = Complex(0, 1) * b.conjugate();
  RowMajorMatrix<Complex> result(a.rows, n);
  multiply(view_real_columns(a.transpose()).transpose(), view_real_columns(factors),
           view_real_columns(result.transpose()).transpose(), 1, 0);
  return result;
}

}  // namespace

void multiply(Operand<double> a, Operand<double> b, Operand<double> c, double alpha, double beta) {
  linalg::multiply(to_strided_matrix<const double>(a), to_strided_matrix<const double>(b), to_strided_matrix<double>(c),
                   alpha, beta);
}

void multiply(Operand<Complex> a, Operand<Complex> b, Operand<Complex> c, double alpha, double beta) {
  if (a.size() < b.size()) return multiply(b.transpose(), a.transpose(), c.transpose(), alpha, beta);
  RowMajorMatrix<Complex> factor = view_strided(b);
  if (a.is_conjugated != b.is_conjugated) factor = factor.conjugate();
  Eigen::MatrixXcd product = multiply_as_real(a, factor);
  if (a.is_conjugated != c.is_conjugated) product = product.conjugate();
  if (beta == 0) view_strided(c).setZero();
  view_strided(c) = alpha * product + beta * view_strided(c);
}

}  // namespace ridable::autodiff
