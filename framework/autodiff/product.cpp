// C = A B has dC = dA B + A dB, and the adjoints aA = aC B' and aB = A' aC (Giles, "Collected Matrix Derivative Results
// for Forward and Reverse Mode Algorithmic Differentiation", 2008). The product rule gives the adjoint tangents.
#include <ridable/framework/autodiff/multiply.hpp>
#include <ridable/framework/autodiff/operations.hpp>

namespace ridable::autodiff {
namespace {

template <class Scalar>
class ProductOperation : public Operation {
 public:
  ProductOperation(Operand<Scalar> c, Operand<Scalar> a, Operand<Scalar> b) : a_(a), b_(b), c_(c) {}

  void propagate_adjoints(const Sweep& sweep) override {
    if (a_.is_variable()) multiply(c_.in(sweep.adjoints), b_.adjoint(), a_.use_adjoints(sweep));
    if (b_.is_variable()) multiply(a_.adjoint(), c_.in(sweep.adjoints), b_.use_adjoints(sweep));
  }

  void propagate_tangents(const Sweep& sweep) override {
    const Operand<Scalar> tangent = c_.in(sweep.tangents);
    if (a_.is_variable()) multiply(a_.in(sweep.tangents), b_, tangent, 1, 0);
    if (b_.is_variable()) multiply(a_, b_.in(sweep.tangents), tangent, 1, a_.is_variable() ? 1 : 0);
  }

  void propagate_adjoint_tangents(const Sweep& sweep) override {
    double* const out = sweep.adjoint_tangents;
    if (a_.is_variable()) multiply(c_.in(out), b_.adjoint(), a_.in(out));
    if (b_.is_variable()) multiply(a_.adjoint(), c_.in(out), b_.in(out));
    if (!a_.is_variable() || !b_.is_variable()) return;
    multiply(c_.in(sweep.adjoints), b_.in(sweep.tangents).adjoint(), a_.in(out));
    multiply(a_.in(sweep.tangents).adjoint(), c_.in(sweep.adjoints), b_.in(out));
  }

 private:
  Operand<Scalar> a_, b_, c_;
};

}  // namespace

template <class Scalar>
Operand<Scalar> record_product(const Operand<Scalar>& a, const Operand<Scalar>& b, bool is_row_major) {
  const auto c = Operand<Scalar>::allocate(a.rows, b.columns, is_row_major);
  multiply(a, b, c, 1, 0);
  return record_operation<ProductOperation<Scalar>>(a.is_variable() || b.is_variable(), c, a, b);
}

template Operand<double> record_product(const Operand<double>&, const Operand<double>&, bool);
template Operand<Complex> record_product(const Operand<Complex>&, const Operand<Complex>&, bool);

}  // namespace ridable::autodiff
