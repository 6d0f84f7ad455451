#include <ridable/ridable.hpp>

#include "support/errors.hpp"

namespace ridable {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

template <class M, class Target>
auto make_nearest_point_problem(M manifold, const Target& target) {
  return make_problem(std::move(manifold), {.cost = [=](auto x) { return (x - target).squaredNorm() / 2; },
                                            .gradient = [=](auto x, auto out) { out = x - target; }});
}

void expect_equal_with_zeros(const MatrixXd& actual, const MatrixXd& expected) {
  EXPECT_LT((actual - expected).norm(), 1e-7) << actual;
  EXPECT_TRUE(((actual.array() == 0) == (expected.array() == 0)).all()) << actual;
}

TEST(Proximal, WeightsAndGroupsFollowTheLayout) {
  const MatrixXd target{{6, 4, 12}, {8, -3, -5}};
  const auto problem = make_nearest_point_problem(EuclideanMatrices(2, 3), target);
  const auto solve = [&](const NormPenalty& penalty) { return minimize(penalize(problem, penalty)).point(); };
  using enum NormPenalty::Groups;
  expect_equal_with_zeros(solve(L1Penalty(MatrixXd{{1, 5, 2}, {0, 4, 1}})), MatrixXd{{5, 0, 10}, {8, 0, -4}});
  expect_equal_with_zeros(solve(GroupL1Penalty(10.5, rows)), MatrixXd{{1.5, 1, 3}, {0, 0, 0}});
  expect_equal_with_zeros(solve(GroupL1Penalty({5, 6, 0}, columns)), MatrixXd{{3, 0, 12}, {4, 0, -5}});
  expect_equal_with_zeros(solve(GroupL1Penalty(7, Eigen::MatrixXi{{0, 0, 0}, {-1, 1, 1}})),
                          MatrixXd{{3, 2, 6}, {8, 0, 0}});
}

TEST(Proximal, PenalizesModulusInOneFactorOfProduct) {
  const Eigen::Vector3d direction(2, 0.1, -1);
  const Eigen::Vector2cd target(Complex(3, 4), Complex(0.6, 0.6));
  const auto problem = make_problem(
      Product(Sphere(3), ComplexEuclidean(2)),
      {.cost = [&](auto x) { return (std::get<1>(x) - target).squaredNorm() / 2 - direction.dot(std::get<0>(x)); }});
  const auto result = minimize(penalize(problem, L1Penalty({0.0, 1.0})));
  const auto [x, z] = result.point();
  EXPECT_EQ(result.solver, "proximal");
  EXPECT_LT((x - direction.normalized()).norm(), 1e-6);
  EXPECT_LT(std::abs(z[0] - Complex(2.4, 3.2)), 1e-6);
  EXPECT_EQ(z[1], 0.0);
  EXPECT_NEAR(result.cost, 0.5 + 0.36 + 4 - direction.norm(), 1e-10);
}

TEST(Proximal, AcceptsOwnPenaltyAsFunctionsOrClass) {
  struct NonnegativeOrthant : Penalty {
    double value(ConstSpan x) const override { return as_vector(x).minCoeff() >= 0 ? 0 : infinity; }
    void prox(ConstSpan y, double /*step*/, Span out) const override { as_vector(out) = as_vector(y).cwiseMax(0); }
  };
  const auto problem = make_nearest_point_problem(Sphere(3), Eigen::Vector3d(3, -1, 4));
  const RunOptions options{.start = Eigen::Vector3d(1, 1, -1)};
  const auto from_functions = penalize(problem, {.value = [](auto x) { return x.minCoeff() >= 0 ? 0 : infinity; },
                                                 .prox = [](auto y, double, auto out) { out = y.cwiseMax(0); }});
  for (const auto& penalized : {from_functions, penalize(problem, std::make_shared<NonnegativeOrthant>())}) {
    const auto result = Proximal().solve(penalized, options);
    EXPECT_EQ(result.status, Status::minimum);
    expect_equal_with_zeros(result.point(), Eigen::Vector3d(0.6, 0, 0.8));
  }
}

TEST(Proximal, IgnoresCertificateOfCostWithoutPenalty) {
  const auto problem = make_problem(Sphere(4), {.cost = [](auto) { return 0; },
                                                .gradient = [](auto, auto out) { out.setZero(); },
                                                .certifies = [](auto, double) { return true; },
                                                .scale = GradientScale{1, 1}});
  const Result result = minimize(penalize(problem, L1Penalty(1)), {.start = VectorXd::Ones(4)});
  EXPECT_EQ(result.status, Status::minimum);
  EXPECT_NEAR(result.cost, 1, 1e-14);
}

TEST(Penalize, AcceptsSumOfTerms) {
  LeastSquaresProblem problem;
  for (const double target : {3.0, 0.5}) {
    problem.add_residual([=](const auto& x) { return x - target; }, problem.add_variable(0.1));
  }
  const Result result = minimize(penalize(std::move(problem), L1Penalty(1)));
  expect_equal_with_zeros(result.point(), Eigen::Vector2d(2, 0));
}

TEST(Penalize, RejectsInvalidInput) {
  const auto problem = make_nearest_point_problem(EuclideanMatrices(2, 3), MatrixXd::Ones(2, 3).eval());
  EXPECT_THAT([&] { penalize(problem, L1Penalty(MatrixXd::Ones(3, 2))); },
              test::throws_input_error("the point's shape 2 x 3, got shape 3 x 2"));
  EXPECT_THAT([&] { penalize(problem, L1Penalty({1, 2})); }, test::throws_input_error("is no product"));
  EXPECT_THAT([&] { penalize(penalize(problem, L1Penalty(1)), L1Penalty(1)); },
              test::throws_input_error("already has a penalty"));
  EXPECT_THAT([&] { penalize(problem, {.value = [](auto) { return 0; }}); }, test::throws_input_error("'prox'"));
  EXPECT_THAT([] { L1Penalty({1, 2, 3}).bind(Product(Sphere(2), Sphere(2))); },
              test::throws_input_error("each of the 2 factors"));
  EXPECT_THROW(TrustRegion().solve(penalize(problem, L1Penalty(1))), Unsupported);
}

}  // namespace
}  // namespace ridable
