#include <ridable/framework/constrain.hpp>
#include <ridable/framework/landscape/landscape.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/make_problem.hpp>
#include <ridable/manifolds/euclidean.hpp>
#include <ridable/manifolds/sphere.hpp>
#include <ridable/solvers/trust_region.hpp>

#include "support/errors.hpp"
#include "support/problems.hpp"

#include <gmock/gmock.h>

namespace ridable {
namespace {

using enum CriticalPoint::Kind;
using test::get_registry;
using test::throws_input_error;
using testing::AllOf;
using testing::Contains;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

testing::Matcher<CriticalPoint> matches_critical_point(CriticalPoint::Kind kind, double cost, Index index,
                                                       double curvature, double tolerance = 1e-8) {
  return AllOf(testing::Field("kind", &CriticalPoint::kind, kind),
               testing::Field("cost", &CriticalPoint::cost, DoubleNear(cost, tolerance)),
               testing::Field("index", &CriticalPoint::index, index),
               testing::Field("curvature", &CriticalPoint::curvature,
                              testing::Optional(DoubleNear(curvature, 100 * tolerance))));
}

Landscape explore_with_trust_region(const Problem& problem) { return explore(problem, TrustRegion(), {.starts = 60}); }

// f = factor (x_1^2 + 2 x_2^2 + 4 x_3^2) on the sphere.
auto make_quadratic_problem(double factor, bool has_gradient = true) {
  const Eigen::Vector3d weights = factor * Eigen::Vector3d(1, 2, 4);
  Functions<Sphere> functions{.cost = [=](auto x) { return weights.dot(x.cwiseAbs2()); }};
  if (has_gradient) functions.gradient = [=](auto x, auto g) { g = 2 * weights.cwiseProduct(x); };
  return make_problem(Sphere(3), functions);
}

TEST(Landscape, FindsEveryCriticalValueOfTwoReluUnits) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const Landscape landscape_2d = explore(get_registry(), "relu:units=2,dimension=2", {.seed = seed});
    EXPECT_THAT(landscape_2d.points, ElementsAre(matches_critical_point(global, 0, 0, 0.340845057),
                                                 matches_critical_point(saddle, 0.148336613233521, 1, -0.694748993),
                                                 matches_critical_point(saddle, 0.355443394420068, 1, -0.401855774),
                                                 matches_critical_point(maximum, 1.562550175606616, 2, -1.401855774)));
    EXPECT_TRUE(landscape_2d.is_benign());
    // For dimension >= 4, the fifth critical point is a continuous family.
    for (const char* spec : {"relu:dimension=3", "relu:dimension=4"}) {
      const Landscape higher_dimensional_landscape = explore(get_registry(), spec, {.seed = seed});
      EXPECT_EQ(higher_dimensional_landscape.points.size(), 5) << spec;
      EXPECT_THAT(higher_dimensional_landscape.points,
                  Contains(matches_critical_point(saddle, 0.087185220638, 1, -0.194516361)));
    }
  }
}

TEST(Landscape, FindsTheSpuriousMinimumOfEightReluUnits) {
  const Landscape landscape = explore(get_registry(), "relu:units=8", {.should_find_saddles = false});
  EXPECT_THAT(landscape.points, Contains(matches_critical_point(spurious, 0.024057977164, 0, 0.01251121)));
  EXPECT_FALSE(landscape.is_benign());
}

TEST(Landscape, SkipsSaddleSearchAboveDimensionLimit) {
  const Landscape landscape = explore(get_registry(), "eigenvector:n=150", {.starts = 8});
  ASSERT_EQ(landscape.points.size(), 1);
  EXPECT_NEAR(landscape.points[0].cost, -1, 1e-9);
  EXPECT_EQ(landscape.points[0].descents, 8);
  EXPECT_THAT(landscape.format_verdict(), HasSubstr("The search covered only minima"));
  EXPECT_FALSE(landscape.ridability);
}

TEST(Landscape, IsScaleInvariantWithAndWithoutGradient) {
  for (const double scale : {1e-12, 1.0, 1e12}) {
    for (const bool has_gradient : {true, false}) {
      const double tolerance = 1e-6 * scale;
      EXPECT_THAT(explore_with_trust_region(make_quadratic_problem(scale, has_gradient)).points,
                  ElementsAre(matches_critical_point(global, scale, 0, 2 * scale, tolerance),
                              matches_critical_point(saddle, 2 * scale, 1, -2 * scale, tolerance),
                              matches_critical_point(maximum, 4 * scale, 2, -6 * scale, tolerance)));
    }
  }
}

// On the circle f = sin^2 t, so f' = sin 2t and f'' = 2 cos 2t, which is 1 at t = pi / 6.
TEST(Landscape, EstimatesTheRidabilityConstants) {
  const Landscape landscape = explore_with_trust_region(
      make_problem(Sphere(2), {.cost = [](auto x) { return x[1] * x[1]; },
                               .gradient = [](auto x, auto g) { g = Eigen::Vector2d(0, 2 * x[1]); }}));
  ASSERT_TRUE(landscape.ridability);
  EXPECT_NEAR(landscape.ridability->alpha, 1, 1e-6);
  EXPECT_NEAR(landscape.ridability->gamma, 1, 1e-6);
  EXPECT_NEAR(landscape.ridability->delta, 0.2618, 0.04);
  EXPECT_NEAR(landscape.ridability->beta, 0.5, 0.06);
}

TEST(Landscape, DistinguishesSymmetryFromDegeneracy) {
  // With u = x^2 + y^2, df/du = (u - 1.5)(u - 2.5): two circles of critical points.
  const Landscape symmetric_landscape = explore_with_trust_region(make_problem(
      Euclidean(2),
      {.cost = [](auto x) { return x.squaredNorm() * (std::pow(x.squaredNorm() - 3, 2) / 3 + 0.75); },
       .gradient = [](auto x, auto g) { g = 2 * (x.squaredNorm() - 1.5) * (x.squaredNorm() - 2.5) * x; }}));
  EXPECT_THAT(symmetric_landscape.points,
              ElementsAre(matches_critical_point(global, 0, 0, 7.5), matches_critical_point(spurious, 25.0 / 12, 0, 10),
                          matches_critical_point(maximum, 2.25, 1, -6)));

  const Landscape degenerate_landscape = explore_with_trust_region(make_problem(
      Euclidean(2), {.cost = [](auto x) { return std::pow(x[0], 3) + 0.75 * std::pow(x[0], 4) + x[1] * x[1]; },
                     .gradient = [](auto x, auto g) { g = Eigen::Vector2d(3 * x[0] * x[0] * (1 + x[0]), 2 * x[1]); }}));
  EXPECT_THAT(degenerate_landscape.points, ElementsAre(matches_critical_point(global, -0.25, 0, 2),
                                                       matches_critical_point(degenerate, 0, 0, 0, 1e-7)));
  EXPECT_FALSE(degenerate_landscape.is_benign());
  EXPECT_FALSE(degenerate_landscape.ridability);
}

TEST(Landscape, FindsTheMaximumAtTheOriginOfPhaseRetrieval) {
  const Landscape landscape = explore(get_registry(), "phase-retrieval:n=4,m=100");
  EXPECT_TRUE(landscape.is_benign());
  EXPECT_EQ(landscape.points.back().kind, maximum);
  EXPECT_EQ(landscape.points.back().index, 8);
  EXPECT_LT(as_vector(landscape.points.back().coordinates).norm(), 1e-9);
}

TEST(Landscape, MergesPointsThatReachGoal) {
  const Landscape landscape = explore(get_registry(), "feasibility:n=2,m=20", {.starts = 40});
  EXPECT_EQ(landscape.count(global), 1);
  EXPECT_TRUE(landscape.is_benign());
}

TEST(Landscape, IsIndependentOfThreadCount) {
  const auto explore_to_json = [](int thread_count) {
    const linalg::ThreadLimit thread_limit(thread_count);
    return to_json(explore(get_registry(), "phase-retrieval:n=3,m=12", {.starts = 150}));
  };
  EXPECT_EQ(explore_to_json(1), explore_to_json(3));
}

TEST(Landscape, RejectsUnsupportedProblemsAndInvalidOptions) {
  EXPECT_THAT([] { explore(get_registry(), "feasibility:loss=hinge"); }, throws_input_error("expected a smooth cost"));
  EXPECT_THAT([] { explore(get_registry(), "relu", {.starts = 0}); },
              throws_input_error("starts must be in [1, 100000], got 0"));
  const auto constrained_problem =
      constrain(make_quadratic_problem(1), {.equalities = 1,
                                            .values = [](auto x, auto out) { out = x.head(1); },
                                            .gradient = [](auto, auto w, auto g) { g = Eigen::Vector3d(w[0], 0, 0); }});
  EXPECT_THAT([&] { explore_with_trust_region(constrained_problem); }, throws_input_error("constraints"));
}

}  // namespace
}  // namespace ridable
