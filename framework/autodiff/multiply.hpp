// Products of the values of operands, on the library's real kernels. Private to the library.
#pragma once

#include <ridable/framework/autodiff/operand.hpp>

namespace ridable::autodiff {

/// c = alpha a b + beta c
void multiply(Operand<double> a, Operand<double> b, Operand<double> c, double alpha = 1, double beta = 1);
void multiply(Operand<Complex> a, Operand<Complex> b, Operand<Complex> c, double alpha = 1, double beta = 1);

template <DataScalar Scalar>
DynamicMatrix<Scalar> compute_product(const Operand<Scalar>& a, const Operand<Scalar>& b) {
  DynamicMatrix<Scalar> result(a.rows, b.columns);
  multiply(a, b, Operand<Scalar>(result), 1, 0);
  return result;
}

template <class Matrix>
Operand<typename Matrix::Scalar> view_adjoint(const Matrix& matrix) {
  return Operand<typename Matrix::Scalar>(matrix).adjoint();
}

}  // namespace ridable::autodiff
