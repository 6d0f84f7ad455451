// Triangular solves and the LU factorization (Giles, "Collected Matrix Derivative Results for Forward and Reverse Mode
// Algorithmic Differentiation", 2008; de Hoog, Anderssen and Lukas, "Differentiation of Matrix Functionals Using
// Triangular Factorization", 2011). A Hermitian matrix has U = D L', so LDL' and Cholesky are special cases.
#include <ridable/framework/autodiff/multiply.hpp>
#include <ridable/framework/autodiff/operations.hpp>

#include <Eigen/Cholesky>
#include <Eigen/LU>

namespace ridable::autodiff {
namespace {

template <class Scalar>
using MatrixBlock = Eigen::Ref<DynamicMatrix<Scalar>>;

// x = a^-1 x, by recursion on halves, so that most of the work is in matrix products.
template <class Scalar>
void substitute(const MatrixBlock<Scalar>& a, bool is_lower, MatrixBlock<Scalar> x) {
  const Index n = a.rows();
  if (n <= 8) {
    return is_lower ? a.template triangularView<Eigen::Lower>().solveInPlace(x)
                    : a.template triangularView<Eigen::Upper>().solveInPlace(x);
  }
  MatrixBlock<Scalar> blocks = a;
  const Index size = n / 2;
  const Index first = is_lower ? 0 : n - size;
  const Index rest = is_lower ? size : 0;
  substitute<Scalar>(blocks.block(first, first, size, size), is_lower, x.middleRows(first, size));
  multiply(Operand<Scalar>(a.block(rest, first, n - size, size)), x.middleRows(first, size),
           x.middleRows(rest, n - size), -1);
  substitute<Scalar>(blocks.block(rest, rest, n - size, n - size), is_lower, x.middleRows(rest, n - size));
}

// X = A^-1 B has dX = A^-1 (dB - dA X), aB = A^-' aX and aA = -aB X'.
template <class Scalar>
class SolveOperation : public Operation {
 public:
  SolveOperation(Operand<Scalar> x, Operand<Scalar> a, bool is_lower, Operand<Scalar> b)
      : a_(a), b_(b), x_(x), is_lower_(is_lower) {}

  void propagate_adjoints(const Sweep& sweep) override {
    transposed_ = a_.matrix().adjoint();
    adjoint_ = x_.in(sweep.adjoints).matrix();
    substitute<Scalar>(transposed_, !is_lower_, adjoint_);
    if (b_.is_variable()) b_.use_adjoints(sweep).matrix() += adjoint_;
    if (a_.is_variable()) multiply(adjoint_, x_.adjoint(), a_.use_adjoints(sweep), -1);
  }

  void propagate_tangents(const Sweep& sweep) override {
    auto tangent = x_.in(sweep.tangents).matrix();
    b_.is_variable() ? tangent = b_.in(sweep.tangents).matrix() : tangent.setZero();
    if (a_.is_variable()) multiply(a_.in(sweep.tangents), x_, tangent, -1);
    substitute<Scalar>(a_.matrix(), is_lower_, tangent);
  }

  void propagate_adjoint_tangents(const Sweep& sweep) override {
    auto change = x_.in(sweep.adjoint_tangents).matrix();  // no later step reads it
    if (a_.is_variable()) multiply(a_.in(sweep.tangents).adjoint(), adjoint_, change, -1);
    substitute<Scalar>(transposed_, !is_lower_, change);
    if (b_.is_variable()) b_.in(sweep.adjoint_tangents).matrix() += change;
    if (!a_.is_variable()) return;
    multiply(change, x_.adjoint(), a_.in(sweep.adjoint_tangents), -1);
    multiply(adjoint_, x_.in(sweep.tangents).adjoint(), a_.in(sweep.adjoint_tangents), -1);
  }

 private:
  Operand<Scalar> a_, b_, x_;
  bool is_lower_;
  DynamicMatrix<Scalar> transposed_, adjoint_;
};

// A = L U, with both factors in one output. With E = L^-1 dA U^-1, dL = L lower(E) and dU = upper(E) U, where lower()
// excludes the diagonal. So aA = L^-' G U^-' with G = lower(L' aL) + upper(aU U'). In the tangent of aA, the
// terms from dL and dU combine to -upper(lower(E)' G) - lower(G upper(E)').
template <class Scalar>
class LuOperation : public Operation {
 public:
  LuOperation(Operand<Scalar> factors, Operand<Scalar> a) : a_(a), factors_(factors) {}

  void propagate_adjoints(const Sweep& sweep) override {
    const Index n = a_.rows;
    lower_ = factors_.matrix().template triangularView<Eigen::UnitLower>();
    upper_ = get_upper(factors_.matrix());
    // No derivative depends on the last pivot, so a determinant of rank n - 1 is differentiable too.
    upper_(n - 1, n - 1) = n == 1 ? 1 : upper_(0, 0);
    substitute<Scalar>(lower_, true, lower_inverse_.setIdentity(n, n));
    substitute<Scalar>(upper_, false, upper_inverse_.setIdentity(n, n));
    g_ = pull_back(sweep.adjoints);
    add_transformed(g_, a_.use_adjoints(sweep));
  }

  void propagate_tangents(const Sweep& sweep) override {
    e_ = product(product(lower_inverse_, a_.in(sweep.tangents)), upper_inverse_);
    factors_.in(sweep.tangents).matrix() = product(lower_, get_lower(e_)) + product(get_upper(e_), upper_);
  }

  void propagate_adjoint_tangents(const Sweep& sweep) override {
    const Matrix change = pull_back(sweep.adjoint_tangents) - get_upper(product(view_adjoint(get_lower(e_)), g_)) -
                          get_lower(product(g_, view_adjoint(get_upper(e_))));
    add_transformed(change, a_.in(sweep.adjoint_tangents));
  }

 private:
  using Matrix = DynamicMatrix<Scalar>;
  static constexpr auto product = compute_product<Scalar>;

  static Matrix get_lower(const Matrix& m) { return m.template triangularView<Eigen::StrictlyLower>(); }
  static Matrix get_upper(const Matrix& m) { return m.template triangularView<Eigen::Upper>(); }

  Matrix pull_back(double* array) const {
    return get_lower(product(view_adjoint(lower_), factors_.in(array))) +
           get_upper(product(factors_.in(array), view_adjoint(upper_)));
  }

  void add_transformed(const Matrix& g, const Operand<Scalar>& out) const {
    multiply(product(view_adjoint(lower_inverse_), g), view_adjoint(upper_inverse_), out);
  }

  Operand<Scalar> a_, factors_;
  Matrix lower_, upper_, lower_inverse_, upper_inverse_, g_, e_;
};

// Replaces `a` by the L and U of its permutation, with the pivots that Eigen's class chooses for doubles.
template <class Scalar>
bool factor_values(Factorization kind, MatrixBlock<Scalar> a, Eigen::Map<Eigen::VectorXi> transpositions) {
  const Index n = a.rows();
  transpositions.setLinSpaced(0, static_cast<int>(n) - 1);
  if (kind == Factorization::lu) {
    int swap_count = 0;
    return Eigen::internal::partial_lu_impl<Scalar, Eigen::ColMajor, int>::blocked_lu(
               n, n, a.data(), n, transpositions.data(), swap_count) < 0;
  }
  bool is_successful = false;
  if (kind == Factorization::llt) {
    is_successful = Eigen::LLT<MatrixBlock<Scalar>>(a).info() == Eigen::Success;
    for (Index j = 0; j < n; ++j) {
      a.col(j).tail(n - j - 1) /= std::real(a(j, j));
      a(j, j) *= a(j, j);
    }
  } else {
    const Eigen::LDLT<MatrixBlock<Scalar>> ldlt(a);
    is_successful = ldlt.info() == Eigen::Success;
    transpositions = ldlt.transpositionsP().indices();
  }
  for (Index j = 0; j < n; ++j) a.row(j).tail(n - j - 1) = a(j, j) * a.col(j).tail(n - j - 1).adjoint();
  return is_successful;
}

}  // namespace

template <class Scalar>
Operand<Scalar> record_triangular_solve(const Operand<Scalar>& a, bool is_lower, const Operand<Scalar>& b) {
  const auto x = Operand<Scalar>::allocate(b.rows, b.columns);
  x.matrix() = b.matrix();
  substitute<Scalar>(a.matrix(), is_lower, x.matrix());
  return record_operation<SolveOperation<Scalar>>(a.is_variable() || b.is_variable(), x, a, is_lower, b);
}

template <class Scalar>
bool record_factorization(Factorization kind, Index n, Traced* matrix, int* transpositions) {
  auto a = view_as<DynamicMatrix<Scalar>>(matrix, n, n);
  const bool is_hermitian = kind != Factorization::lu;
  if (is_hermitian) a = to_hermitian(a);
  auto factors = Operand<Scalar>::allocate(n, n);
  factors.matrix() = a.unaryExpr([](const auto& entry) -> Scalar { return get_value(entry); });
  const bool is_successful = factor_values<Scalar>(kind, factors.matrix(), {transpositions, n});
  for (Index k = 0; k < n; ++k) {
    a.row(k).swap(a.row(transpositions[k]));
    if (is_hermitian) a.col(k).swap(a.col(transpositions[k]));
  }
  const Operand<Scalar> permuted = collect_operand<Scalar>(a);
  a = record_operation<LuOperation<Scalar>>(permuted.is_variable(), factors, permuted).get_entries();
  for (Index j = 0; j < n && kind == Factorization::llt; ++j) {
    const Traced root = is_successful ? sqrt(Eigen::numext::real(a(j, j))) : Traced(not_a_number);
    a(j, j) = root;
    a.col(j).tail(n - j - 1) *= root;
  }
  return is_successful;
}

template Operand<double> record_triangular_solve(const Operand<double>&, bool, const Operand<double>&);
template Operand<Complex> record_triangular_solve(const Operand<Complex>&, bool, const Operand<Complex>&);
template bool record_factorization<double>(Factorization, Index, Traced*, int*);
template bool record_factorization<Complex>(Factorization, Index, Traced*, int*);

}  // namespace ridable::autodiff
