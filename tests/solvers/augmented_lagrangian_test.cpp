#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/problems.hpp"

namespace ridable {
namespace {

using Eigen::MatrixXd;
using Eigen::Vector2d;
using Eigen::VectorXd;

auto make_nonnegative_pca_problem(const MatrixXd& a) {
  return constrain(make_problem(Sphere(a.rows()), {.cost = [&](auto x) { return -x.dot(a * x); },
                                                   .gradient = [&](auto x, auto out) { out = -2 * a * x; }}),
                   {.inequalities = a.rows(),
                    .values = [](auto x, auto out) { out = -x; },
                    .gradient = [](auto, auto weights, auto out) { out = -weights; }});
}

TEST(AugmentedLagrangian, NonnegativePcaSatisfiesKktConditions) {
  Random random(1);
  for (const char* inner_solver : {"lbfgs", "trust-region", "cg", "cubic", "gd"}) {
    for (const Index n : {3, 20, 120}) {
      const MatrixXd b = test::make_gaussian_matrix(n, n, random);
      const MatrixXd a = b * b.transpose() / n;
      const auto solver = test::get_registry().make_solver(Spec("augmented-lagrangian").set("inner", inner_solver));
      const auto result = solver->solve(make_nonnegative_pca_problem(a));
      SCOPED_TRACE(testing::Message() << inner_solver << ", " << n << ": " << result.message);
      const VectorXd x = result.point();
      const VectorXd lambda = as_vector(result.multipliers);
      const VectorXd lagrangian_gradient = -2 * a * x - lambda;
      EXPECT_EQ(result.status, Status::minimum);
      EXPECT_LT((lagrangian_gradient - x.dot(lagrangian_gradient) * x).norm(), 1e-6);
      EXPECT_GT(x.minCoeff(), -1e-6);
      EXPECT_GE(lambda.minCoeff(), 0);
      EXPECT_LT(lambda.cwiseProduct(x).cwiseAbs().maxCoeff(), 1e-6);
      EXPECT_EQ(result.violation, std::max(0.0, -x.minCoeff()));
      EXPECT_NEAR(result.cost, -x.dot(a * x), 1e-14);
    }
  }
}

// The minimizer of x + y on the circle of radius sqrt(2) is (-1, -1), with Lagrange multiplier 1/2.
auto make_circle_constrained_problem(double cost_scale, double constraint_scale, double squared_radius = 2) {
  return constrain(make_problem(Euclidean(2), {.cost = [=](auto x) { return cost_scale * x.sum(); },
                                               .gradient = [=](auto, auto out) { out.setConstant(cost_scale); }}),
                   {.equalities = 1,
                    .values = [=](auto x, auto out) { out[0] = constraint_scale * (x.squaredNorm() - squared_radius); },
                    .gradient = [=](auto x, auto weights, auto out) { out = 2 * constraint_scale * weights[0] * x; }});
}

TEST(AugmentedLagrangian, EscapesConstrainedMaximumAtAnyScale) {
  for (const double cost_scale : {1e-10, 1.0, 1e10}) {
    for (const double constraint_scale : {1e-8, 1.0, 1e8}) {
      const auto result = AugmentedLagrangian().solve(make_circle_constrained_problem(cost_scale, constraint_scale),
                                                      {.start = Vector2d(1, 1)});
      EXPECT_EQ(result.status, Status::minimum) << result.message;
      EXPECT_LT((result.point() + Vector2d(1, 1)).norm(), 1e-6);
      EXPECT_NEAR(result.multipliers[0] * constraint_scale / cost_scale, 0.5, 1e-6);
    }
  }
}

TEST(AugmentedLagrangian, ReportsInfeasibleConstraintsAsUnsolved) {
  const auto result = AugmentedLagrangian().solve(make_circle_constrained_problem(1, 1, -1));
  EXPECT_EQ(result.status, Status::unsolved);
  EXPECT_NEAR(result.violation.value_or(0), 1, 1e-6);
}

// The nearest point of a box clips each entry.
TEST(AugmentedLagrangian, BoundsNeedNoFunctions) {
  Random random(1);
  for (const Index n : {2, 40}) {
    const MatrixXd target = test::make_gaussian_matrix(n, 3, random);
    const MatrixXd upper = test::make_gaussian_matrix(n, 3, random).cwiseAbs();
    const auto problem =
        make_problem(EuclideanMatrices(n, 3), {.cost = [&](auto x) { return (x - target).squaredNorm(); },
                                               .gradient = [&](auto x, auto out) { out = 2 * (x - target); }});
    const auto result = minimize(constrain(problem, {.bounds = {0, upper}}));
    EXPECT_EQ(result.status, Status::minimum) << result.message;
    EXPECT_LT((result.point() - target.cwiseMax(0).cwiseMin(upper)).norm(), 1e-7);
    EXPECT_EQ(result.violation, 0);
    EXPECT_THAT([&] { minimize(constrain(problem, {.bounds = {.upper = Vector2d(1, 1)}})); },
                test::throws_input_error("bounds: expected a point of shape"));
  }
}

TEST(AugmentedLagrangian, OtherSolversRejectConstraints) {
  EXPECT_THAT([] { TrustRegion().solve(make_circle_constrained_problem(1, 1)); },
              test::throws_input_error("use augmented-lagrangian"));
}

}  // namespace
}  // namespace ridable
