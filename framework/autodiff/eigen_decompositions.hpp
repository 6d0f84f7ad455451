// Routes Eigen's decompositions of traced matrices to whole operations, and rejects those that are iterative.
#pragma once

#include <ridable/framework/autodiff/eigen_products.hpp>

#include <Eigen/Cholesky>
#include <Eigen/LU>

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace ridable::autodiff {

template <class Matrix>
bool factor_in_place(Factorization kind, Matrix& matrix, int* transpositions) {
  DynamicMatrix<typename Matrix::Scalar> factors = matrix;
  const bool is_successful = record_factorization<ToData<typename Matrix::Scalar>>(
      kind, matrix.rows(), reinterpret_cast<Traced*>(factors.data()), transpositions);
  if (kind == Factorization::lu) {
    matrix = factors;
  } else {
    matrix.template triangularView<Eigen::Lower>() = factors;
  }
  return is_successful;
}

template <class Entry>
bool factor_ldlt(Index n, Entry* matrix, int* transpositions, Eigen::internal::SignMatrix& sign) {
  using enum Eigen::internal::SignMatrix;
  const bool is_successful =
      record_factorization<ToData<Entry>>(Factorization::ldlt, n, reinterpret_cast<Traced*>(matrix), transpositions);
  sign = ZeroSign;
  for (Index k = 0; k < n; ++k) {
    const double pivot = std::real(get_value(matrix[k * (n + 1)]));
    const auto pivot_sign = pivot > 0 ? PositiveSemiDef : NegativeSemiDef;
    if (pivot != 0) sign = sign == ZeroSign || sign == pivot_sign ? pivot_sign : Indefinite;
  }
  return is_successful;
}

template <int Side, int Mode>
struct TriangularSolver {
  template <class Left, class Right>
  static void run(const Left& a, Right& b) {
    if constexpr (Side == Eigen::OnTheRight) {
      auto transposed = b.transpose();
      TriangularSolver<Eigen::OnTheLeft, Mode ^ (Eigen::Lower | Eigen::Upper)>::run(a.transpose(), transposed);
    } else {
      using Scalar = ToData<typename Right::Scalar>;
      const DynamicMatrix<typename Left::Scalar> triangle = a.template triangularView<Mode>();
      const auto x = record_triangular_solve(collect_operand<Scalar>(triangle), (Mode & Eigen::Lower) != 0,
                                             collect_operand<Scalar>(b));
      b = x.get_entries();
    }
  }
};

template <class Matrix>
concept TracedMatrix = TracedScalar<typename Matrix::Scalar>;

template <class Matrix>
struct IterativeAlgorithm {
  static_assert(false,
                "make_autodiff_problem: this Eigen algorithm stops when its values converge, so its derivatives would "
                "be wrong. Use SelfAdjointEigenSolver (of A' A for singular values), LLT, LDLT, LU or QR.");
};

}  // namespace ridable::autodiff

namespace Eigen {

template <class Matrix>
class SelfAdjointEigenSolver;

template <ridable::autodiff::TracedMatrix Matrix>
class SelfAdjointEigenSolver<Matrix> {
 public:
  using MatrixType = Matrix;
  using Scalar = Matrix::Scalar;
  using RealScalar = ridable::autodiff::Traced;
  using RealVectorType = internal::plain_col_type<Matrix, RealScalar>::type;
  using EigenvectorsType = Eigen::Matrix<Scalar, Matrix::RowsAtCompileTime, Matrix::RowsAtCompileTime>;

  explicit SelfAdjointEigenSolver(Index /*size*/ = 0) {}
  template <class Input>
  explicit SelfAdjointEigenSolver(const EigenBase<Input>& a, int options = ComputeEigenvectors) {
    compute(a, options);
  }

  template <class Input>
  SelfAdjointEigenSolver& compute(const EigenBase<Input>& a, int options = ComputeEigenvectors) {
    const bool has_vectors = (options & ComputeEigenvectors) != 0;
    matrix_ = ridable::autodiff::collect_operand<Data>(ridable::autodiff::to_hermitian(EigenvectorsType(a.derived())));
    if (has_vectors) m_eivec.resize(a.rows(), a.rows());
    values_ = record_eigendecomposition(*matrix_, has_vectors ? reinterpret_cast<RealScalar*>(m_eivec.data()) : nullptr)
                  .get_entries();
    return *this;
  }
  SelfAdjointEigenSolver& computeDirect(const Matrix& a, int options = ComputeEigenvectors) {
    return compute(a, options);
  }

  const RealVectorType& eigenvalues() const { return values_; }
  const EigenvectorsType& eigenvectors() const { return m_eivec; }
  Matrix operatorSqrt() const { return record_square_root(*matrix_).get_entries(); }
  Matrix operatorInverseSqrt() const { return operatorSqrt().inverse(); }
  ComputationInfo info() const { return values_.hasNaN() ? NoConvergence : Success; }

 protected:
  EigenvectorsType m_eivec;  // GeneralizedSelfAdjointEigenSolver transforms it

 private:
  using Data = ridable::autodiff::ToData<Scalar>;

  std::optional<ridable::autodiff::Operand<Data>> matrix_;
  RealVectorType values_;
};

// The general eigensolvers and the matrix functions use the Schur and QZ decompositions.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a template's name
#define RIDABLE_REJECT(Algorithm)                   \
  template <class Matrix>                           \
  class Algorithm;                                  \
  template <ridable::autodiff::TracedMatrix Matrix> \
  class Algorithm<Matrix> : ridable::autodiff::IterativeAlgorithm<Matrix> {};
RIDABLE_REJECT(RealSchur)
RIDABLE_REJECT(ComplexSchur)
RIDABLE_REJECT(RealQZ)
#undef RIDABLE_REJECT
// NOLINTEND(bugprone-macro-parentheses)

template <ridable::autodiff::TracedMatrix Matrix, int Options>
class JacobiSVD<Matrix, Options> : ridable::autodiff::IterativeAlgorithm<Matrix> {};

template <class Solver>
class IterativeSolverBase;
template <class Solver>
  requires ridable::autodiff::TracedMatrix<typename internal::traits<Solver>::MatrixType>
class IterativeSolverBase<Solver> : ridable::autodiff::IterativeAlgorithm<Solver> {};

namespace internal {

template <class Left, ridable::autodiff::TracedMatrix Right, int Side, int Mode>
struct triangular_solver_selector<Left, Right, Side, Mode, NoUnrolling, 1>
    : ridable::autodiff::TriangularSolver<Side, Mode> {};
template <class Left, ridable::autodiff::TracedMatrix Right, int Side, int Mode>
struct triangular_solver_selector<Left, Right, Side, Mode, NoUnrolling, Dynamic>
    : ridable::autodiff::TriangularSolver<Side, Mode> {};

// Eigen's column-major sparse substitution skips entries whose value is zero. Its row-major one does not.
template <class Left, class Right, int Mode, int Triangle, int Order>
struct sparse_solve_triangular_selector;
#define RIDABLE_SOLVE_BY_ROWS(Triangle)                                            \
  template <class Left, ridable::autodiff::TracedMatrix Right, int Mode>           \
  struct sparse_solve_triangular_selector<Left, Right, Mode, Triangle, ColMajor> { \
    static void run(const Left& a, Right& b) {                                     \
      const typename transposed_order<typename Left::PlainObject>::type rows = a;  \
      rows.template triangularView<Mode>().solveInPlace(b);                        \
    }                                                                              \
  };
template <class Sparse>
struct transposed_order;
template <template <class, int, class> class Sparse, class Scalar, int Order, class StorageIndex>
struct transposed_order<Sparse<Scalar, Order, StorageIndex>> {
  using type = Sparse<Scalar, RowMajor, StorageIndex>;
};
RIDABLE_SOLVE_BY_ROWS(Lower)
RIDABLE_SOLVE_BY_ROWS(Upper)
#undef RIDABLE_SOLVE_BY_ROWS

template <ridable::autodiff::TracedScalar Scalar>
struct llt_inplace<Scalar, Lower> {
  static Index blocked(auto& matrix) {
    VectorXi transpositions(matrix.rows());
    return factor_in_place(ridable::autodiff::Factorization::llt, matrix, transpositions.data()) ? -1 : 0;
  }
  static Index rankUpdate(auto& matrix, const auto& vector, const ridable::autodiff::Traced& weight) {
    const ridable::DynamicMatrix<Scalar> lower = matrix.template triangularView<Lower>();
    matrix.template triangularView<Lower>() = (lower * lower.adjoint() + weight * vector * vector.adjoint()).eval();
    return blocked(matrix);
  }
};

// Only explicit specializations of this member are possible. Other matrix types are differentiated step by step.
#define RIDABLE_FACTOR_LDLT(Scalar)                                                                                    \
  template <>                                                                                                          \
  inline bool ldlt_inplace<Lower>::unblocked(ridable::DynamicMatrix<Scalar>& mat,                                      \
                                             Transpositions<Dynamic>& transpositions, ridable::DynamicVector<Scalar>&, \
                                             SignMatrix& sign) {                                                       \
    return ridable::autodiff::factor_ldlt(mat.rows(), mat.data(), transpositions.indices().data(), sign);              \
  }
RIDABLE_FACTOR_LDLT(ridable::autodiff::Traced)
RIDABLE_FACTOR_LDLT(ridable::autodiff::TracedComplex)
#undef RIDABLE_FACTOR_LDLT

template <ridable::autodiff::TracedScalar Scalar, int Order, int Size>
struct partial_lu_impl<Scalar, Order, int, Size> {
  static Index blocked_lu(Index n, Index /*columns*/, Scalar* data, Index stride, int* transpositions,
                          int& swap_count) {
    Map<ridable::DynamicMatrix<Scalar, Order>, 0, OuterStride<>> matrix(data, n, n, stride);
    const bool is_regular = factor_in_place(ridable::autodiff::Factorization::lu, matrix, transpositions);
    swap_count = 0;
    for (Index k = 0; k < n; ++k) swap_count += transpositions[k] != k ? 1 : 0;
    return is_regular ? -1 : 0;
  }
};

}  // namespace internal
}  // namespace Eigen
// NOLINTEND(readability-identifier-naming)
