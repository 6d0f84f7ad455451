// Y = S X for an Eigen sparse matrix S of data. It is compiled with the cost, since Eigen owns the memory of S.
#pragma once

#include <ridable/framework/autodiff/operand.hpp>

namespace ridable::autodiff {

template <class Sparse, DataScalar Scalar, bool IsInputRowMajor, bool IsOutputRowMajor>
class SparseProductOperation : public Operation {
 public:
  template <class Expression>
  SparseProductOperation(Operand<Scalar> y, const Expression& s, Operand<Scalar> x) : x_(x), y_(y) {
    if constexpr (std::same_as<Expression, Sparse>) {
      if (Tape::get_active().storage().is_persistent(&s, compute_hash)) matrix_ = &s;
    }
    if (matrix_ == &copy_) copy_ = s;
  }

  static void multiply(const auto& s, const Operand<Scalar>& x, const Operand<Scalar>& y) {
    view<IsOutputRowMajor>(y).noalias() = s * view<IsInputRowMajor>(x);
  }

  void propagate_adjoints(const Sweep& sweep) override {
    add_adjoint_product(y_.in(sweep.adjoints), x_.use_adjoints(sweep));
  }
  void propagate_tangents(const Sweep& sweep) override {
    multiply(*matrix_, x_.in(sweep.tangents), y_.in(sweep.tangents));
  }
  void propagate_adjoint_tangents(const Sweep& sweep) override {
    add_adjoint_product(y_.in(sweep.adjoint_tangents), x_.in(sweep.adjoint_tangents));
  }

 private:
  template <bool IsRowMajor>
  static Eigen::Map<DynamicMatrix<Scalar, IsRowMajor ? Eigen::RowMajor : Eigen::ColMajor>, 0, Eigen::OuterStride<>>
  view(const Operand<Scalar>& a) {
    return {a.data, a.rows, a.columns, IsRowMajor ? a.row_stride : a.column_stride};
  }

  static std::size_t compute_hash(const void* address) {
    const Sparse& s = *static_cast<const Sparse*>(address);
    return hash_array(s.valuePtr(), s.data().size()) ^ hash_array(s.innerIndexPtr(), s.data().size());
  }

  void add_adjoint_product(const Operand<Scalar>& y, const Operand<Scalar>& x) const {
    view<IsInputRowMajor>(x).noalias() += matrix_->adjoint() * view<IsOutputRowMajor>(y);
  }

  Operand<Scalar> x_, y_;
  Sparse copy_;
  const Sparse* matrix_ = &copy_;
};

}  // namespace ridable::autodiff
