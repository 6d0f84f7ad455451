#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/framework/linalg/eigen/symmetric_eigen.hpp>
#include <ridable/problems/subspace/subspace.hpp>

#include "problems/grid_problem.hpp"
#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/problems.hpp"
#include "support/public_data.hpp"

#include <numbers>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using std::numbers::pi;
using enum Subspace::Which;

Answer solve_subspace(const Subspace& problem, const RunOptions& options = {}, const char* solver = "lanczos") {
  return Instance(problem).solve(*test::get_registry().make_solver(solver), options);
}

// Checks the status, the eigenvalues in their order, and the orthonormality of the output.
void expect_eigenpairs(const Answer& answer, const MatrixXd& a, const VectorXd& expected, const VectorXd& tolerances,
                       const MatrixXd& mass = {}) {
  EXPECT_EQ(answer.result.status, Status::minimum) << answer.result.message;
  const MatrixXd x = answer.output.matrix();
  const MatrixXd mass_product = mass.size() > 0 ? mass.lazyProduct(x) : x;
  EXPECT_TRUE(x.transpose().lazyProduct(mass_product).eval().isIdentity(1e-12));
  for (Index j = 0; j < x.cols(); ++j)
    EXPECT_NEAR(x.col(j).dot(a.lazyProduct(x.col(j))), expected[j], tolerances[j]) << j;
}

TEST(Subspace, AllSolversRecoverPlantedSubspace) {
  for (const char* spec : {"subspace:n=40", "subspace:n=40,k=8,which=smallest", "subspace:n=3",
                           "subspace:n=30,field=complex", "subspace:n=2,k=1", "subspace:n=1,k=1",
                           "subspace:n=20,mass_ratio=1e4", "subspace:n=20,mass_ratio=10,field=complex"}) {
    EXPECT_TRUE(check_derivatives(test::get_registry().make_instance(spec).problem()).passed()) << spec;
    for (const char* solver_name : {"trust-region", "gd", "perturbed-gd", "cg", "lbfgs", "lanczos"}) {
      const Answer answer = test::solve_builtin(spec, solver_name);
      EXPECT_EQ(answer.result.status, Status::minimum) << spec << ", " << solver_name;
      EXPECT_LT(answer.metric("error"), 1e-6) << spec << ", " << solver_name;
    }
  }
}

TEST(Subspace, ReturnsSortedEigenvectorsForRepeatedEigenvalues) {
  MatrixXd cycle_matrix = MatrixXd::Identity(20, 20);
  for (Index i = 0; i < 20; ++i) cycle_matrix(i, (i + 1) % 20) = cycle_matrix((i + 1) % 20, i) = -0.5;
  const VectorXd expected_eigenvalues = 1 + (pi / 10 * Eigen::Array<double, 5, 1>(0, 1, 1, 2, 2)).cos();
  for (const double scale : {1e-12, 1.0, 1e12}) {
    const MatrixXd a = scale * cycle_matrix;
    for (const HermitianMatrix& matrix : {HermitianMatrix(a), {test::to_sparse_matrix(a)}}) {
      const Answer answer = solve_subspace(Subspace(matrix, 5));
      const MatrixXd x = answer.output.matrix();
      EXPECT_EQ(answer.result.status, Status::minimum);
      EXPECT_NEAR(answer.metric("trace") / scale, expected_eigenvalues.sum(), 1e-12);
      EXPECT_LT((cycle_matrix.lazyProduct(x) - x * expected_eigenvalues.asDiagonal()).norm(), 1e-7);
      EXPECT_TRUE(x.transpose().lazyProduct(x).eval().isIdentity(1e-13));
    }
  }
  // The fourth eigenvalue equals the fifth, so the optimal subspace is not unique.
  EXPECT_NEAR(solve_subspace(Subspace(cycle_matrix, 4)).metric("trace"), expected_eigenvalues.head(4).sum(), 1e-12);
}

TEST(Subspace, PreconditionerBoundsIterationCountOnPathLaplacian) {
  constexpr Index n = 3000;
  SparseEntries path_laplacian;
  for (Index i = 0; i + 1 < n; ++i) {
    for (const Index j : {i, i + 1}) {
      path_laplacian.add(j, j, 1);
      path_laplacian.add(j, 2 * i + 1 - j, -1);
    }
  }
  for (const char* solver : {"cg", "lanczos"}) {
    const Answer answer = solve_subspace(Subspace(SparseMatrix(n, n, path_laplacian), 3, smallest), {}, solver);
    EXPECT_EQ(answer.result.status, Status::minimum);
    EXPECT_NEAR(answer.metric("trace"), 4 - 2 * std::cos(pi / n) - 2 * std::cos(2 * pi / n), 1e-14);
    EXPECT_LT(answer.result.iterations, 1000);
  }
}

TEST(Subspace, EscapesNonOptimalInvariantSubspace) {
  const MatrixXd a = VectorXd::LinSpaced(50, 1, 50).asDiagonal();
  for (const char* solver : {"cg", "lanczos"}) {
    EXPECT_NEAR(solve_subspace(Subspace(a, 2), {.start = MatrixXd::Identity(50, 2)}, solver).metric("trace"), 99,
                1e-10);
  }
}

// The eigenvalues of a cubic grid have up to six copies, which is more than one Lanczos block finds.
TEST(Subspace, FindsAllCopiesOfGridEigenvalues) {
  for (const Index side : {6, 18}) {
    const test::GridProblem grid(side, 3);
    for (const Index k : {1, 2, 4, 17, 30}) {
      const Answer answer = solve_subspace(Subspace(grid.stiffness, k, smallest));
      EXPECT_EQ(answer.result.status, Status::minimum);
      EXPECT_NEAR(answer.metric("trace"), grid.eigenvalues.head(k).sum(), 1e-11) << side << ", " << k;
      EXPECT_GE(answer.result.curvature.value_or(-1), 2 * (grid.eigenvalues[k] - grid.eigenvalues[k - 1]) - 1e-10);
    }
  }
}

TEST(Subspace, FindsOneNullVectorPerGraphComponent) {
  constexpr Index component_count = 11;
  constexpr Index path_length = 40;
  SparseEntries laplacian;
  for (Index i = 0; i < component_count * path_length; ++i) {
    if (i % path_length == 0) continue;
    for (const Index j : {i - 1, i}) {
      laplacian.add(j, j, 1);
      laplacian.add(j, 2 * i - 1 - j, -1);
    }
  }
  const Index n = component_count * path_length + 2;  // with two isolated vertices
  const Answer answer = solve_subspace(Subspace(SparseMatrix(n, n, laplacian), component_count + 3, smallest));
  EXPECT_EQ(answer.result.status, Status::minimum);
  EXPECT_NEAR(answer.metric("trace"), 2 - 2 * std::cos(pi / path_length), 1e-13);
}

TEST(Subspace, PenaltyOnDiagonalClampsRows) {
  for (const double penalty : {1e13, 1e20, 1e30}) {
    const test::GridProblem grid(9, 2, penalty);
    const MatrixXd k = grid.stiffness.to_dense().matrix();
    for (const char* solver : {"lanczos", "cg", "trust-region"}) {
      SCOPED_TRACE(testing::Message() << penalty << ", " << solver);
      const VectorXd tolerances = VectorXd::Constant(6, 1e-10);
      expect_eigenpairs(solve_subspace(Subspace(grid.stiffness, 6, smallest), {}, solver), k, grid.eigenvalues,
                        tolerances);
      expect_eigenpairs(solve_subspace(Subspace(MatrixXd(-k), 6), {}, solver), k, grid.eigenvalues, tolerances);
    }
  }
}

TEST(Subspace, ResolvesEigenvaluesBelowDominantOnes) {
  for (const char* keys : {"dominance=1e9", "decay=1e9", "dominance=1e5,decay=1e4,field=complex", "penalty=1e25"}) {
    for (const char* solver : {"lanczos", "cg", "trust-region"}) {
      const Answer answer = test::solve_builtin(std::string("subspace:n=60,k=6,") + keys, solver);
      EXPECT_EQ(answer.result.status, Status::minimum) << keys << ", " << solver;
      EXPECT_LT(answer.metric("error"), 1e-4) << keys << ", " << solver;
    }
  }
}

// One variable is in far smaller units than the others. The other eigenvalues are those of the Schur complement.
TEST(Subspace, ResolvesGradedCovarianceBelowNormwiseRounding) {
  Random random(1);
  MatrixXd samples = test::make_gaussian_matrix(200, 70, random);
  samples.col(0) *= 1e9;
  const MatrixXd a = samples.transpose().lazyProduct(samples);
  const MatrixXd complement = a.bottomRightCorner(69, 69) - a.col(0).tail(69).lazyProduct(a.row(0).tail(69)) / a(0, 0);
  linalg::SymmetricEigen eigensolver(69);
  eigensolver.compute(as_span(complement));
  VectorXd expected(6);
  expected << a(0, 0), as_vector(eigensolver.values()).reverse().head(5);
  expect_eigenpairs(solve_subspace(Subspace(a, 6)), a, expected, 1e-10 * expected);
}

TEST(Subspace, SolvesBothEndsOfNumericallySingularKernel) {
  constexpr Index n = 150;
  MatrixXd a(n, n);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) a(i, j) = std::exp(-std::pow(static_cast<double>(i - j) / 30, 2));
  }
  linalg::SymmetricEigen eigensolver(n);
  eigensolver.compute(as_span(a));
  const VectorXd eigenvalues = as_vector(eigensolver.values());
  const VectorXd tolerances = VectorXd::Constant(30, 1e-12);
  expect_eigenpairs(solve_subspace(Subspace(a, 30)), a, eigenvalues.reverse(), tolerances);
  expect_eigenpairs(solve_subspace(Subspace(a, 30, smallest)), a, eigenvalues, tolerances);
}

TEST(Subspace, IsInvariantToLargeDiagonalShift) {
  const test::GridProblem grid(12, 2);
  const MatrixXd a = grid.stiffness.to_dense().matrix();
  const Answer answer = solve_subspace(Subspace(MatrixXd(a + 1e9 * MatrixXd::Identity(144, 144)), 6, smallest));
  expect_eigenpairs(answer, a, grid.eigenvalues, VectorXd::Constant(6, 1e-6));
}

TEST(Subspace, SolvesGeneralizedProblemWithConsistentMass) {
  const test::GridProblem grid(8, 2);
  const MatrixXd k = grid.stiffness.to_dense().matrix();
  const MatrixXd m = grid.mass.to_dense().matrix();
  const VectorXd tolerances = VectorXd::Constant(6, 1e-10);
  for (const HermitianMatrix& mass : {HermitianMatrix(grid.mass), HermitianMatrix(m)}) {
    EXPECT_TRUE(check_derivatives(Subspace(grid.stiffness, mass, 3)).passed());
    for (const char* solver : {"lanczos", "cg", "trust-region", "lbfgs"}) {
      SCOPED_TRACE(solver);
      expect_eigenpairs(solve_subspace(Subspace(grid.stiffness, mass, 6, smallest), {}, solver), k,
                        grid.generalized_eigenvalues, tolerances, m);
      expect_eigenpairs(solve_subspace(Subspace(k, mass, 6), {}, solver), k, grid.generalized_eigenvalues.reverse(),
                        tolerances, m);
    }
  }
}

// A dense mass matrix of this order would take 13 GB.
TEST(Subspace, KeepsMassSparseWithPenalty) {
  const test::GridProblem grid(198, 2, 1e30);
  const Answer answer = solve_subspace(Subspace(grid.stiffness, grid.mass, 4, smallest));
  EXPECT_EQ(answer.result.status, Status::minimum);
  EXPECT_NEAR(answer.metric("trace") / grid.generalized_eigenvalues.head(4).sum(), 1, 1e-10);
}

TEST(Subspace, ReportsNoFalseSuccessWithPenaltyAndMass) {
  const test::GridProblem grid(5, 2, 1e30);
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    const Result result =
        solve_subspace(Subspace(grid.stiffness, grid.mass, 1, smallest), {.seed = seed, .max_iterations = 2000}, "cg")
            .result;
    EXPECT_TRUE(!result.succeeded() || std::abs(result.cost / grid.generalized_eigenvalues[0] - 1) < 1e-6) << seed;
  }
}

TEST(Subspace, LanczosObeysRunOptions) {
  const Subspace problem(test::GridProblem(14, 3).stiffness, 5, smallest);
  const Answer answer = solve_subspace(problem, {.trace = true});
  ASSERT_EQ(answer.result.trace.size(), answer.result.iterations + 1);
  EXPECT_EQ(answer.result.trace.back().cost, answer.result.cost);
  EXPECT_EQ(solve_subspace(problem).result.coordinates, answer.result.coordinates);

  const Result resumed = solve_subspace(problem, {.start = answer.point, .max_iterations = 0}).result;
  EXPECT_EQ(resumed.status, Status::minimum);
  EXPECT_EQ(resumed.iterations, 0);
  EXPECT_EQ(solve_subspace(problem, {.verify = false}).result.status, Status::stationary);
  EXPECT_EQ(solve_subspace(problem, {.target = 2 * answer.result.cost}).result.status, Status::solved);
  EXPECT_EQ(solve_subspace(problem, {.max_seconds = 0}).result.status, Status::limit);

  const Result limited = solve_subspace(problem, {.max_iterations = 1}).result;
  EXPECT_EQ(limited.status, Status::limit);
  EXPECT_LT(limited.cost, answer.result.trace[0].cost);
  const auto check_point = [&](const Progress& progress, ConstSpan x) {
    EXPECT_LT(problem.manifold().constraint_error(x), 1e-12);
    return progress.iteration < 2;
  };
  EXPECT_EQ(solve_subspace(problem, {.callback = check_point}).result.status, Status::interrupted);
  EXPECT_THROW(test::solve_builtin("relu", "lanczos"), Unsupported);
}

TEST(Subspace, RejectsInvalidMass) {
  const MatrixXd a = MatrixXd::Identity(3, 3);
  EXPECT_THAT([&] { Subspace(a, MatrixXd::Identity(2, 2), 1); },
              test::throws_input_error("order of the matrix, 3, got 2"));
  EXPECT_THAT([&] { Subspace(a, test::to_sparse_matrix(-a), 1); },
              test::throws_input_error("mass must be positive definite"));
}

using SubspaceData = test::PublicDataTest;

// Each of the 40 clamped rows of this matrix is a row of the identity.
TEST_F(SubspaceData, KeepsRepeatedEigenvalueOfStiffnessMatrix) {
  const Answer answer =
      test::solve_builtin(Spec("subspace:k=40,which=smallest").set("file", get_data_path("matrices/bcsstk14.mtx")));
  EXPECT_EQ(answer.result.status, Status::minimum);
  EXPECT_NEAR(answer.metric("trace"), 40, 1e-9);
}

TEST(Subspace, RejectsKAboveMatrixOrder) {
  EXPECT_THAT([] { Subspace(MatrixXd::Identity(2, 2), 3); }, test::throws_input_error("k must be in [1, 2], got 3"));
}

}  // namespace
}  // namespace ridable
