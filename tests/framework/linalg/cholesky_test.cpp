#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/random.hpp>
#include <ridable/framework/linalg/sparse/cholesky.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include "support/errors.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <array>
#include <cmath>

namespace ridable::linalg {
namespace {

using test::throws_input_error;

template <class Scalar>
RowMajorMatrix<Scalar> make_gaussian_matrix(Random& random, Index row_count, Index column_count) {
  RowMajorMatrix<Scalar> matrix(row_count, column_count);
  random.fill_normal(as_span(matrix));
  return matrix;
}

// As in a graph's adjacency matrix, some rows are empty and most diagonal entries are zero.
template <class Scalar>
DynamicMatrix<Scalar> make_random_hermitian(Random& random, Index n, double degree) {
  DynamicMatrix<Scalar> random_matrix = make_gaussian_matrix<Scalar>(random, n, n);
  for (Scalar& entry : random_matrix.reshaped()) {
    if (random.uniform() * 2 * static_cast<double>(n) > degree) entry = 0;
  }
  return random_matrix + random_matrix.adjoint();
}

template <class Scalar>
HermitianMatrix make_hermitian_matrix(const DynamicMatrix<Scalar>& a, bool is_sparse) {
  if (!is_sparse) return a;
  SparseEntries entries{.field = scalar_field_v<Scalar>};
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) {
      if (a(i, j) != Scalar(0)) entries.add(i, j, a(i, j));
    }
  }
  return SparseMatrix(a.rows(), a.cols(), entries);
}

// The smallest eigenvalue of a graph Laplacian is exactly 0.
template <class EndpointFunction>
SparseMatrix make_laplacian(Index n, Index edge_count, EndpointFunction get_endpoints) {
  SparseEntries entries;
  for (Index edge = 0; edge < edge_count; ++edge) {
    const auto [i, j] = get_endpoints(edge);
    for (const Index row : {i, j}) {
      entries.add(row, row, 1);
      entries.add(row, i + j - row, -1);
    }
  }
  return {n, n, entries};
}

SparseMatrix make_random_laplacian(Index n, Index degree) {
  Random random(1);
  return make_laplacian(n, n * degree / 2,
                        [&](Index /*edge*/) { return std::array{random.uniform_index(n), random.uniform_index(n)}; });
}

SparseMatrix make_path_laplacian(Index n) {
  return make_laplacian(n, n - 1, [](Index edge) { return std::array{edge, edge + 1}; });
}

template <class Scalar>
double compute_solve_error(Random& random, Index n, double degree, bool is_sparse, Index column_count) {
  const DynamicMatrix<Scalar> a = make_random_hermitian<Scalar>(random, n, degree);
  const double scale = random.normal();
  const Eigen::VectorXd shifts = (scale * a).cwiseAbs().rowwise().sum().array() + 0.1;
  DynamicMatrix<Scalar> shifted_matrix = scale * a;
  shifted_matrix.diagonal() += shifts;
  RowMajorMatrix<Scalar> x = make_gaussian_matrix<Scalar>(random, n, column_count);
  const DynamicMatrix<Scalar> expected = shifted_matrix.llt().solve(x);

  Cholesky cholesky(make_hermitian_matrix(a, is_sparse));
  if (!cholesky.factor(scale, as_span(shifts))) return infinity;
  cholesky.solve(as_span(x), column_count);
  return (x - expected).norm() / expected.norm();
}

TEST(Cholesky, SolutionMatchesEigen) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed, bool is_sparse, bool is_complex) {
    Random random(seed);
    const auto compute_error = is_complex ? compute_solve_error<Complex> : compute_solve_error<double>;
    const Index n = 1 + random.uniform_index(90);
    const double degree = std::exp(5 * random.uniform() - 1);
    RC_ASSERT(compute_error(random, n, degree, is_sparse, 1 + random.uniform_index(14)) < 1e-12);
  }));
}

TEST(Cholesky, SolvesWithLargeDenseTrailingBlock) {
  Random random(2);
  EXPECT_LT(compute_solve_error<double>(random, 900, 10, true, 3), 1e-12);
  EXPECT_LT(compute_solve_error<double>(random, 515, 1000, false, 1), 1e-12);
  EXPECT_LT(compute_solve_error<Complex>(random, 200, 400, false, 2), 1e-12);
}

TEST(Cholesky, ParallelFactorOperationsAgreeWithMatrixProduct) {
  constexpr Index side = 150;
  constexpr Index n = side * side;
  const SparseMatrix grid = make_laplacian(n, 2 * n, [](Index edge) {
    return std::array{edge / 2, std::min(edge / 2 + (edge % 2 == 0 ? 1 : side), n - 1)};
  });
  Random random(1);
  const auto x = make_gaussian_matrix<double>(random, n, 2);
  RowMajorMatrix<double> product = x;
  grid.for_each([&](Index i, Index j, Complex value) { product.row(i) += value.real() * x.row(j); });
  Cholesky cholesky(grid);
  for (const int thread_count : {2, 3, 16}) {
    using enum Cholesky::FactorOperation;
    const ThreadLimit limit(thread_count);
    ASSERT_TRUE(cholesky.factor(1, std::array{1.0}));
    RowMajorMatrix<double> b = x;
    for (const auto operation : {multiply_adjoint, multiply}) cholesky.apply_factor(operation, as_span(b), 2);
    EXPECT_TRUE(b.isApprox(product, 1e-13)) << thread_count;
    for (const auto operation : {solve, solve_adjoint}) cholesky.apply_factor(operation, as_span(b), 2);
    EXPECT_TRUE(b.isApprox(x, 1e-13)) << thread_count;
  }
}

TEST(Cholesky, SucceedsOnlyIfShiftedSmallestEigenvalueIsPositive) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed, bool is_sparse) {
    Random random(seed);
    const auto a = make_random_hermitian<double>(random, 1 + random.uniform_index(70), 4);
    const double min_eigenvalue = a.selfadjointView<Eigen::Lower>().eigenvalues()[0];
    const double scale = std::pow(10, 400 * random.uniform() - 200);
    Cholesky cholesky(make_hermitian_matrix(a, is_sparse));
    RC_ASSERT_FALSE(cholesky.factor(scale, std::array{scale * (-min_eigenvalue - 1e-11)}));
    RC_ASSERT(cholesky.factor(scale, std::array{scale * (-min_eigenvalue + 1e-11)}));
  }));
}

TEST(Cholesky, RoundingErrorBoundsNegativeEigenvalueOfFactoredMatrix) {
  int false_success_count = 0;
  for (Index n = 10; n < 300; n += 7) {
    Cholesky cholesky(make_random_laplacian(n, 20));
    for (double min_eigenvalue = -1e-18; min_eigenvalue > -1e-9; min_eigenvalue *= 2) {
      if (!cholesky.factor(0.1, std::array{min_eigenvalue})) continue;
      ++false_success_count;
      EXPECT_GE(min_eigenvalue, -cholesky.compute_rounding_error()) << n;
    }
  }
  EXPECT_GT(false_success_count, 0);
}

TEST(Cholesky, RoundingErrorIsSmallRelativeToTrace) {
  constexpr Index n = 2000;
  Cholesky cholesky(make_random_laplacian(n, 6));
  ASSERT_TRUE(cholesky.factor(1, std::array{1e-9}));
  EXPECT_LT(n * cholesky.compute_rounding_error(), 1e-9 * (6 * n));
}

TEST(Cholesky, PreservesDiagonalSignUnderCancellation) {
  // The double nearest 0.1, times 5, is above 0.5 but rounds to it.
  Cholesky cholesky(Eigen::MatrixXd{{5}});
  EXPECT_TRUE(cholesky.factor(0.1, std::array{-0.5}));
  EXPECT_FALSE(cholesky.factor(-0.1, std::array{0.5}));
}

TEST(Cholesky, FactorsSymmetricPartOfNearlySymmetricMatrix) {
  const Eigen::MatrixXd a{{1, 0, 0}, {0, 0, 2e-11}, {0, 0, 0}};
  for (const bool is_sparse : {false, true}) {
    Cholesky cholesky(make_hermitian_matrix(a, is_sparse));
    EXPECT_TRUE(cholesky.factor(1, std::array{1.1e-11}));
    EXPECT_FALSE(cholesky.factor(1, std::array{0.9e-11}));
  }
}

TEST(Cholesky, InverseIterationFindsNullVectorOfNearlySingularMatrix) {
  Cholesky cholesky(make_path_laplacian(5000));
  ASSERT_TRUE(cholesky.factor(1, std::array{4e-14}));
  Eigen::VectorXd x = Eigen::VectorXd::Unit(5000, 0);
  cholesky.solve(as_span(x));
  EXPECT_NEAR(x.minCoeff() / x.maxCoeff(), 1, 1e-5);
}

TEST(Cholesky, ReportsFlopAndFactorEntryCounts) {
  const Cholesky dense(Eigen::MatrixXd::Identity(1000, 1000));
  EXPECT_NEAR(dense.flop_count(), 1e9 / 6, 1e6);
  EXPECT_NEAR(dense.factor_entry_count(), 5.5e5, 5e4);
  EXPECT_LT(Cholesky(make_path_laplacian(1000)).factor_entry_count(), 1e4);
  EXPECT_GT(Cholesky(make_random_laplacian(20'000, 6)).flop_count(), 1e10);
}

TEST(Cholesky, CancellationStopsOnlyLargeCancellableFactorizations) {
  const HermitianMatrix large_matrix = Eigen::MatrixXd::Identity(2500, 2500);
  const double shift = 1;
  int poll_count = 0;
  const CancellationScope scope([&] { return ++poll_count >= 3; });
  EXPECT_TRUE(Cholesky(make_path_laplacian(1000), Cholesky::Mode::cancellable).factor(1, {&shift, 1}));
  EXPECT_TRUE(Cholesky(large_matrix).factor(1, {&shift, 1}));
  EXPECT_EQ(poll_count, 0);

  Cholesky cholesky(large_matrix, Cholesky::Mode::cancellable);
  EXPECT_FALSE(cholesky.factor(1, {&shift, 1}));
  EXPECT_EQ(poll_count, 3);
  EXPECT_FALSE(cholesky.is_within_budget());
}

TEST(Cholesky, OrderingOnBackgroundThreadMatchesDirectOrdering) {
  const HermitianMatrix matrix = make_random_laplacian(20'000, 6);
  EXPECT_EQ(Cholesky(matrix, Cholesky::Mode::cancellable).flop_count(), Cholesky(matrix).flop_count());
}

TEST(Cholesky, FailsOnNonFiniteDiagonal) {
  Cholesky cholesky(make_path_laplacian(5));
  EXPECT_FALSE(cholesky.factor(1, std::array{not_a_number}));
  EXPECT_FALSE(cholesky.factor(1, std::array{infinity}));
  EXPECT_FALSE(cholesky.factor(1e308, std::array{1e308}));
}

TEST(Cholesky, ThrowsOnSizeMismatchOrMissingFactor) {
  Cholesky cholesky(make_path_laplacian(3));
  std::array b{1.0, 2.0, 3.0};
  EXPECT_THAT([&] { cholesky.factor(1, std::array{1.0, 2.0}); },
              throws_input_error("shifts must have 1 or 3 entries, got 2"));
  ASSERT_TRUE(cholesky.factor(1, b));
  EXPECT_THAT([&] { cholesky.solve(b, 2); }, throws_input_error("b must have 6 doubles for column_count=2, got 3"));
  ASSERT_FALSE(cholesky.factor(-1, b));
  EXPECT_THAT([&] { cholesky.solve(b); }, throws_input_error("no Cholesky factor"));
  EXPECT_THAT([&] { cholesky.compute_rounding_error(); }, throws_input_error("no Cholesky factor"));
}

}  // namespace
}  // namespace ridable::linalg
