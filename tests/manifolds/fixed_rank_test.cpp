#include <ridable/framework/checks/axioms.hpp>
#include <ridable/framework/linalg/dense/orthogonal.hpp>
#include <ridable/framework/make_problem.hpp>
#include <ridable/manifolds/fixed_rank.hpp>

#include "support/errors.hpp"
#include "support/problems.hpp"

namespace ridable {
namespace {

using Eigen::MatrixXd;
using testing::IsEmpty;

TEST(FixedRank, SatisfiesAxioms) {
  for (const auto& [m, n, r] : {std::tuple(1, 1, 1), {5, 3, 1}, {4, 9, 3}, {4, 4, 4}}) {
    EXPECT_THAT(check_axioms(FixedRank(m, n, r), n), IsEmpty()) << m << " x " << n;
    EXPECT_THAT(check_axioms(FixedRankPsd(m, r), n), IsEmpty()) << m;
    EXPECT_THAT(check_axioms(ComplexFixedRank(m, n, r), n), IsEmpty()) << m << " x " << n;
    EXPECT_THAT(check_axioms(ComplexFixedRankPsd(m, r), n), IsEmpty()) << m;
  }
}

TEST(FixedRank, RejectsRankOutOfRange) {
  EXPECT_THAT([] { FixedRank(5, 3, 4); }, test::throws_input_error("rank must be in [1, 3] for a 5 x 3 matrix, got 4"));
  EXPECT_THAT([] { FixedRankPsd(5, 0); }, test::throws_input_error("rank must be in [1, 5] for a 5 x 5 matrix, got 0"));
}

// The best rank-3 approximation of U diag(singular_values) V' is its truncated SVD.
class TruncatedSvdTest : public testing::TestWithParam<const char*> {
 protected:
  static Result run_solver(const Problem& problem, const RunOptions& options = {}) {
    return test::get_registry().make_solver(GetParam())->solve(problem, options);
  }

  MatrixXd compose_truncated_svd(const MatrixXd& right_vectors, Index term_count) const {
    return u.leftCols(term_count) * singular_values.head(term_count).asDiagonal() *
           right_vectors.leftCols(term_count).transpose();
  }

  static auto make_approximation_problem(const MatrixXd& a, bool has_hessian = false) {
    const auto gradient = [&a](auto x, auto out) {
      const auto [l, r] = x;
      const MatrixXd g = l * r.transpose() - a;
      std::get<0>(out) = g * r;
      std::get<1>(out) = g.transpose() * l;
    };
    const auto cost = [&a](auto x) { return (std::get<0>(x) * std::get<1>(x).transpose() - a).squaredNorm() / 2; };
    const auto hessian = [&a](auto x, auto direction, auto out) {
      const auto [l, r] = x;
      const auto [dl, dr] = direction;
      const MatrixXd g = l * r.transpose() - a;
      const MatrixXd dg = dl * r.transpose() + l * dr.transpose();
      std::get<0>(out) = dg * r + g * dr;
      std::get<1>(out) = dg.transpose() * l + g.transpose() * dl;
    };
    Functions<FixedRank> functions{.cost = cost, .gradient = gradient};
    if (has_hessian) functions.hessian = hessian;
    return make_problem(FixedRank(a.rows(), a.cols(), 3), functions);
  }

  static MatrixXd multiply_factors(const FixedRank& manifold, const Result& result) {
    const auto [l, r] = manifold.view(result.coordinates);
    return l * r.transpose();
  }

  Random random{7};
  MatrixXd u = linalg::sample_orthogonal_matrix(12, random).matrix();
  MatrixXd v = linalg::sample_orthogonal_matrix(9, random).matrix();
  Eigen::VectorXd singular_values{{5, 3, 2, 1, 0.5}};
};

TEST_P(TruncatedSvdTest, ConvergesWithGradientOnly) {
  const MatrixXd a = compose_truncated_svd(v, 5);
  const auto problem = make_approximation_problem(a);
  const Result result = run_solver(problem);
  EXPECT_EQ(result.status, Status::minimum);
  EXPECT_LT((multiply_factors(problem.manifold(), result) - compose_truncated_svd(v, 3)).norm(), 1e-6);
  EXPECT_GT(result.curvature, 0.1);  // vertical directions contribute no zero eigenvalue
}

TEST_P(TruncatedSvdTest, IterationCountIsBoundedOnIllConditionedMatrix) {
  singular_values << 1, 1e-2, 1e-4, 1e-5, 1e-6;
  const MatrixXd a = compose_truncated_svd(v, 5);
  const auto problem = make_approximation_problem(a, true);
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const Result result = run_solver(problem, {.seed = seed});
    EXPECT_EQ(result.status, Status::minimum);
    EXPECT_LT((multiply_factors(problem.manifold(), result) - compose_truncated_svd(v, 3)).norm(), 1e-7);
    EXPECT_LT(result.iterations, 1000);
  }
}

TEST_P(TruncatedSvdTest, DoesNotReportSaddleAsMinimum) {
  const MatrixXd a = compose_truncated_svd(v, 5);
  MatrixXd start(21, 3);
  start << u.middleCols(1, 3) * singular_values.segment(1, 3).asDiagonal(), v.middleCols(1, 3);
  const Result result = run_solver(make_approximation_problem(a), {.start = start});
  if (result.status != Status::saddle) {
    EXPECT_NEAR(result.cost, (1 + 0.25) / 2, 1e-10);
  }
}

TEST_P(TruncatedSvdTest, PsdApproximationExcludesNegativeEigenvalues) {
  singular_values[4] = -4;
  const MatrixXd a = compose_truncated_svd(u, 5);
  const auto problem =
      make_problem(FixedRankPsd(12, 3), {.cost = [&](auto y) { return (y * y.transpose() - a).squaredNorm() / 2; },
                                         .gradient = [&](auto y, auto out) { out = 2 * (y * y.transpose() - a) * y; }});
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const Result result = run_solver(problem, {.seed = seed});
    const auto y = problem.manifold().view(result.coordinates);
    EXPECT_EQ(result.status, Status::minimum);
    EXPECT_LT((y * y.transpose() - compose_truncated_svd(u, 3)).norm(), 1e-5);
  }
}

TEST_P(TruncatedSvdTest, RejectsRankDeficientInitialPoint) {
  const MatrixXd a = compose_truncated_svd(v, 5);
  EXPECT_THAT([&] { run_solver(make_approximation_problem(a), {.start = MatrixXd::Ones(21, 3)}); },
              test::throws_input_error("FixedRank(12 x 9, rank 3)"));
}

INSTANTIATE_TEST_SUITE_P(FixedRank, TruncatedSvdTest,
                         testing::Values("trust-region", "gd", "perturbed-gd", "cg", "lbfgs"));

}  // namespace
}  // namespace ridable
