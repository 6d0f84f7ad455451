#include "derivatives.hpp"

#include <Eigen/Householder>
#include <Eigen/SparseCore>

namespace ridable {
namespace {

template <class Scalar>
class AutodiffDecompositions : public testing::Test {};
using Fields = testing::Types<double, Complex>;
TYPED_TEST_SUITE(AutodiffDecompositions, Fields, );

template <class Matrix>
auto compute_with_factorization(int variant, const Matrix& a, const Matrix& hermitian, const Matrix& b) {
  using Eigen::numext::real;
  // clang-format off
  switch (variant) {
    case 0: return hermitian.llt().solve(b).squaredNorm();
    case 1: return hermitian.llt().matrixLLT().diagonal().real().array().log().sum();
    case 2: return hermitian.ldlt().solve(b).squaredNorm() + hermitian.ldlt().vectorD().real().array().log().sum();
    case 3: return (a.inverse() - b).squaredNorm();
    default: return real(a.determinant());
  }
  // clang-format on
}

TYPED_TEST(AutodiffDecompositions, SolvesAndDeterminantsMatchDifferences) {
  Random random(1);
  for (const Index n : {1, 4, 19}) {
    // A cyclic shift makes the LU factorization pivot.
    DynamicMatrix<TypeParam> point = make_normal_matrix<TypeParam>(n, n, random, 0.2 / std::sqrt(n));
    for (Index i = 0; i < n; ++i) point((i + 1) % n, i) += 1;
    for (int variant = 0; variant < 5; ++variant) {
      SCOPED_TRACE(testing::Message() << "n = " << n << ", variant " << variant);
      expect_derivatives(point, [variant](auto x) {
        using Matrix = DynamicMatrix<typename decltype(x)::Scalar>;
        const Matrix a = x;
        return compute_with_factorization<Matrix>(variant, a, a * a.adjoint(), a.transpose());
      });
    }
  }
}

TYPED_TEST(AutodiffDecompositions, ValuesSatisfyTheirDefinitions) {
  Random random(3);
  const DynamicMatrix<TypeParam> point = make_normal_matrix<TypeParam>(19, 19, random);
  const auto problem = make_autodiff_problem(BasicEuclideanMatrices<TypeParam>(19, 19), [](auto x) {
    using Matrix = DynamicMatrix<typename decltype(x)::Scalar>;
    const Matrix a = x;
    const Matrix hermitian = a * a.adjoint();
    const auto expect_product = [](const Matrix& left, const Matrix& right, const Matrix& expected) {
      EXPECT_LT((left * right - expected).squaredNorm(), 1e-18);
    };
    expect_product(hermitian, hermitian.llt().solve(a), a);
    expect_product(hermitian, hermitian.ldlt().solve(a), a);
    expect_product(a.inverse(), a, Matrix::Identity(19, 19));
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(hermitian);
    expect_product(solver.operatorSqrt(), solver.operatorSqrt(), hermitian);
    expect_product(solver.eigenvectors() * solver.eigenvalues().asDiagonal(), solver.eigenvectors().adjoint(),
                   hermitian);
    return Eigen::numext::abs2(a.determinant()) / solver.eigenvalues().prod();
  });
  EXPECT_NEAR(evaluate_derivatives(*problem.make_evaluator(), as_span(point), as_span(point)).cost, 1, 1e-10);
}

TYPED_TEST(AutodiffDecompositions, SpectralFunctionsMatchDifferences) {
  Random random(2);
  const DynamicMatrix<TypeParam> data = make_normal_matrix<TypeParam>(4, 4, random);
  DynamicMatrix<TypeParam> distinct = data / 10;
  distinct.diagonal() += Eigen::Vector4d(1, 2, 3, 4);
  // Its eigenvalues are 1, 1, 1 and 2.
  const DynamicMatrix<TypeParam> repeated =
      DynamicMatrix<TypeParam>::Identity(4, 4) + data.col(0) * data.col(0).adjoint() / data.col(0).squaredNorm();

  bool uses_eigenvector = false;
  const auto cost = [&](auto x) {
    using Matrix = DynamicMatrix<typename decltype(x)::Scalar>;
    const Eigen::SelfAdjointEigenSolver<Matrix> solver{Matrix(x)};
    const auto sum = solver.eigenvalues().array().log().square().sum();
    if (!uses_eigenvector) return sum * sum + sum + (solver.operatorInverseSqrt() - data).squaredNorm();
    return solver.eigenvalues()[1] * (data * solver.eigenvectors().col(2)).squaredNorm();
  };
  expect_derivatives(distinct, cost);
  expect_derivatives(repeated, cost);
  expect_derivatives<TypeParam>(DynamicMatrix<TypeParam>::Identity(4, 4), cost);
  uses_eigenvector = true;
  expect_derivatives(distinct, cost);

  const auto problem = make_autodiff_problem(BasicEuclideanMatrices<TypeParam>(4, 4), cost);
  EXPECT_TRUE(evaluate_derivatives(*problem.make_evaluator(), as_span(repeated), as_span(data)).gradient.hasNaN());
}

TEST(AutodiffDecompositions, OneOfRepeatedEigenvaluesHasNanHessian) {
  const auto problem = make_autodiff_problem(EuclideanMatrices(2, 2), [](auto x) {
    return Eigen::SelfAdjointEigenSolver<DynamicMatrix<autodiff::Traced>>(x, Eigen::EigenvaluesOnly).eigenvalues()[1];
  });
  const auto derivatives =
      evaluate_derivatives(*problem.make_evaluator(), std::array{1.0, 0.0, 0.0, 1.0}, std::array{1.0, 2.0, 2.0, 3.0});
  EXPECT_TRUE(derivatives.hessian_product.hasNaN());
}

TEST(AutodiffDecompositions, DeterminantOfSingularMatrixMatchesDifferences) {
  expect_derivatives(Eigen::MatrixXd{{1, 2, 3}, {2, 4, 6}, {1, 0, 1}}, [](auto x) { return x.determinant(); });
}

// Eigen skips the entries of a right-hand side that are zero, and the reflection of a column that is already reduced.
TEST(AutodiffDecompositions, KeepsDerivativesOfZeroEntries) {
  const Eigen::MatrixXd lower{{2, 0, 0}, {1, 3, 0}, {-1, 1, 2}};
  const Eigen::SparseMatrix<double> sparse = lower.sparseView();
  expect_derivatives<double>(Eigen::MatrixXd::Zero(3, 1), [&](auto x) {
    const DynamicVector<typename decltype(x)::Scalar> b = x;
    auto y = b;
    sparse.triangularView<Eigen::Lower>().solveInPlace(y);
    return (y + lower.triangularView<Eigen::Lower>().solve(b)).array().exp().sum();
  });
  expect_value_and_derivatives<double>(lower.transpose(), [&](auto x) {
    DynamicVector<typename decltype(x)::Scalar> column = x.col(0);
    typename decltype(x)::Scalar tau{};
    typename decltype(x)::Scalar beta{};
    column.makeHouseholderInPlace(tau, beta);
    return beta * beta;
  });
}

}  // namespace
}  // namespace ridable
