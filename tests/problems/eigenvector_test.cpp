#include <ridable/framework/linalg/dense/orthogonal.hpp>
#include <ridable/framework/linalg/eigen/symmetric_eigen.hpp>
#include <ridable/problems/eigenvector/eigenvector.hpp>
#include <ridable/ridable.hpp>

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
using enum Eigenvector::Which;

MatrixXd make_diagonal_matrix(const VectorXd& entries) { return entries.asDiagonal(); }

TEST(Eigenvector, HessianEigenvaluesEqualTwiceTheSpectralGaps) {
  const Eigenvector problem(make_diagonal_matrix(VectorXd::LinSpaced(5, 1, 5)));
  const test::PointEvaluation evaluation = test::evaluate_at_point(problem, VectorXd::Unit(5, 3));
  EXPECT_EQ(evaluation.cost, -4);
  EXPECT_THAT(evaluation.eigenvalues, testing::Pointwise(testing::DoubleNear(1e-13), {-2, 2, 4, 6}));
}

TEST(Eigenvector, AllSolversRecoverPlantedEigenvector) {
  for (const char* spec : {"eigenvector", "eigenvector:field=complex,which=smallest,n=150", "eigenvector:n=1",
                           "eigenvector:n=2", "eigenvector:n=1,field=complex", "eigenvector:n=20,mass_ratio=100"}) {
    EXPECT_TRUE(check_derivatives(test::get_registry().make_instance(spec).problem()).passed());
    for (const char* solver : {"trust-region", "gd", "perturbed-gd", "cg", "lbfgs", "lanczos"}) {
      const Answer answer = test::solve_builtin(spec, solver);
      EXPECT_EQ(answer.result.status, Status::minimum) << spec << ", " << solver;
      EXPECT_LT(answer.metric("error"), 2e-7);
      EXPECT_NEAR(std::abs(answer.metric("eigenvalue")), 1, 1e-13);
    }
  }
}

// The values of n cover the three curvature tests: dense, iterative with a dense fallback, and iterative with Lanczos.
TEST(Eigenvector, SolversEscapeOrReportSaddlePoint) {
  for (const Index n : {5, 100, 900}) {
    const Eigenvector problem(test::to_sparse_matrix(make_diagonal_matrix(VectorXd::LinSpaced(n, 0, 1))));
    for (const Index k : {Index{0}, n / 2, n - 2}) {
      const RunOptions options{.start = VectorXd::Unit(n, k)};
      const Result gradient_descent_result = GradientDescent().solve(problem, options);
      EXPECT_EQ(gradient_descent_result.status, Status::saddle);
      EXPECT_NEAR(gradient_descent_result.curvature.value_or(0) / (1 + gradient_descent_result.cost), -2, 0.05)
          << n << ", " << k;
      for (const char* solver : {"trust-region", "perturbed-gd", "cg", "lbfgs", "lanczos"}) {
        const Result result = test::get_registry().make_solver(solver)->solve(problem, options);
        EXPECT_EQ(result.status, Status::minimum) << solver;
        EXPECT_NEAR(result.cost, -1, 1e-11) << solver;
      }
    }
  }
}

TEST(Eigenvector, MatchesDenseEigensolverOnIllConditionedMatrices) {
  Random random(1);
  for (int trial = 0; trial < 60; ++trial) {
    // Row scales span up to 5 orders of magnitude and the global scale 24. Every fifth matrix has repeated eigenvalues.
    const Index n = 1 + random.uniform_index(70);
    const VectorXd row_scales = (3.0 * (trial % 3) * test::make_gaussian_matrix(n, 1, random).array().sin()).exp();
    const MatrixXd factor = row_scales.asDiagonal() * test::make_gaussian_matrix(n, n, random);
    MatrixXd a = trial % 2 == 0 ? MatrixXd(factor * factor.transpose()) : factor + factor.transpose();
    if (trial % 5 == 0) {
      const MatrixXd block = std::exchange(a, MatrixXd::Zero(2 * n, 2 * n));
      a.topLeftCorner(n, n) = a.bottomRightCorner(n, n) = block;
    }
    a *= std::pow(10.0, 24 * random.uniform() - 12);
    linalg::SymmetricEigen eigensolver(a.rows());
    eigensolver.compute(as_span(a));
    const auto eigenvalues = as_vector(eigensolver.values());

    for (const auto which : {largest, smallest}) {
      const double expected = which == largest ? -eigenvalues.maxCoeff() : eigenvalues.minCoeff();
      for (const char* solver : {"cg", "lanczos"}) {
        const Result result = test::get_registry().make_solver(solver)->solve(Eigenvector(a, which));
        EXPECT_EQ(result.status, Status::minimum) << trial << ": " << result.message;
        EXPECT_NEAR(result.cost, expected,
                    std::max(1e-8 * std::abs(expected), 1e-14 * eigenvalues.cwiseAbs().maxCoeff()))
            << trial;
      }
    }
  }
}

TEST(Eigenvector, PenaltyOnDiagonalClampsRows) {
  for (const double penalty : {1e13, 1e16, 1e30}) {
    const test::GridProblem grid(7, 3, penalty);
    for (const char* solver : {"lanczos", "cg", "trust-region", "lbfgs"}) {
      const Result result = test::get_registry().make_solver(solver)->solve(Eigenvector(grid.stiffness, smallest));
      EXPECT_EQ(result.status, Status::minimum) << penalty << ", " << solver;
      EXPECT_NEAR(result.cost, grid.eigenvalues[0], 1e-10) << penalty << ", " << solver;
    }
    const Result result =
        test::get_registry().make_solver("lanczos")->solve(Eigenvector(grid.stiffness, grid.mass, smallest));
    EXPECT_NEAR(result.cost, grid.generalized_eigenvalues[0], 1e-10) << penalty;
  }
}

// A diagonal unitary similarity preserves the eigenvalues.
TEST(Eigenvector, SolvesComplexGeneralizedProblem) {
  const test::GridProblem grid(9, 2);
  const auto rotate_phases = [](const SparseMatrix& matrix) {
    SparseEntries entries{.field = Field::complex};
    matrix.for_each([&](Index i, Index j, Complex entry) {
      entries.add(i, j, entry * std::polar(1.0, static_cast<double>(i * i - j * j)));
    });
    return SparseMatrix(matrix.rows(), matrix.rows(), entries);
  };
  const Eigenvector problem(rotate_phases(grid.stiffness), rotate_phases(grid.mass), smallest);
  for (const char* solver : {"lanczos", "cg"}) {
    const Result result = test::get_registry().make_solver(solver)->solve(problem);
    EXPECT_EQ(result.status, Status::minimum) << solver;
    EXPECT_NEAR(result.cost, grid.generalized_eigenvalues[0], 1e-12) << solver;
    EXPECT_LT(problem.manifold().constraint_error(result.coordinates), 1e-13) << solver;
  }
}

TEST(Eigenvector, SinglePrecisionProductsDoNotStallTheTrustRegion) {
  constexpr Index n = 130;
  Random random(2);
  const VectorXd eigenvalues = VectorXd::LinSpaced(n, std::log(1e-10), 0).array().exp();
  for (int trial = 0; trial < 10; ++trial) {
    const MatrixXd q = linalg::sample_orthogonal_matrix(n, random).matrix();
    const MatrixXd a = q * eigenvalues.asDiagonal() * q.transpose();
    const Result result = TrustRegion().solve(Eigenvector(a, smallest), {.start = q.col(1)});
    EXPECT_EQ(result.status, Status::minimum) << trial;
    EXPECT_NEAR(result.cost, 1e-10, 1e-14) << trial;
  }
}

TEST(Eigenvector, AcceptsMatrixFreeOperator) {
  constexpr Index n = 200;
  const auto path_laplacian = linalg::make_operator(n, [](auto x, auto out) {
    out = 2 * x;
    out.head(n - 1) -= x.tail(n - 1);
    out.tail(n - 1) -= x.head(n - 1);
  });
  const Result result = ConjugateGradient().solve(Eigenvector(path_laplacian, smallest));
  EXPECT_EQ(result.status, Status::minimum);
  EXPECT_NEAR(result.cost, 2 - 2 * std::cos(std::numbers::pi / (n + 1)), 1e-14);
}

TEST(Eigenvector, ReportsMinimumForMultipleOfIdentity) {
  for (const Index n : {3, 50}) {
    for (const double eigenvalue : {0.0, 7.0}) {
      const Result result = ConjugateGradient().solve(Eigenvector(eigenvalue * MatrixXd::Identity(n, n)));
      EXPECT_EQ(result.status, Status::minimum) << n << ", " << eigenvalue << ": " << result.message;
      EXPECT_NEAR(result.cost, -eigenvalue, 1e-14);
    }
  }
}

using EigenvectorData = test::PublicDataTest;

TEST_F(EigenvectorData, ExtremeEigenvaluesMatchTheReference) {
  struct Reference {
    std::string name;
    double min_eigenvalue;
    double max_eigenvalue;
  };
  for (const auto& [name, min_eigenvalue, max_eigenvalue] : {Reference{"1138_bus", 0.00351686000748, 30148.794422},
                                                             {"bcsstk14", 1, 11923221332.7},
                                                             {"nos3", 0.0182883943905, 689.903960566},
                                                             {"mhd1280b", 1.4806e-11, 70.3220324235},
                                                             {"fe_4elt2", -3.32882646525, 6.27896510165},
                                                             {"fe_4elt2_laplacian", 0, 13.3730247168},
                                                             {"luxembourg_osm_laplacian", 0, 7.21158603542}}) {
    for (const auto& [which, eigenvalue] : {std::pair{"smallest", min_eigenvalue}, {"largest", max_eigenvalue}}) {
      const Answer answer = test::solve_builtin(
          Spec("eigenvector").set("which", which).set("file", get_data_path("matrices/" + name + ".mtx")));
      EXPECT_EQ(answer.result.status, Status::minimum) << name << ", " << which;
      EXPECT_NEAR(answer.metric("eigenvalue"), eigenvalue,
                  std::max(1e-8 * std::abs(eigenvalue), 1e-14 * max_eigenvalue))
          << name;
    }
  }
}

}  // namespace
}  // namespace ridable
