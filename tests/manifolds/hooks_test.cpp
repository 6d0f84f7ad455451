// Tests the optional virtual functions of Manifold and TangentSpace, and solves on manifolds with two components.
#include <ridable/ridable.hpp>

#include "support/points.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using test::make_random_point;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

template <class... M>
std::vector<std::shared_ptr<const Manifold>> share_manifolds(const M&... manifolds) {
  return {std::make_shared<M>(manifolds)...};
}

bool is_valid_point(const Manifold& manifold, const Vector& x) {
  const auto space = manifold.make_tangent_space();
  space->move_to(x);
  return space->is_valid();
}

bool is_valid_after_step(const Manifold& manifold, Vector x, const Vector& v, double t) {
  const auto space = manifold.make_tangent_space();
  space->move_to(x);
  space->move_from(*space, v, t, x);
  return space->is_valid();
}

// The roots (1, 2) move by v / 2 to (-2, 3), and embed(v) = y v.
TEST(MoveFrom, PreservesSignsOfSquareRootsWithoutChangingPoint) {
  for (const auto& manifold : share_manifolds(Positive(2), Power(Positive(1), 2), Product(Positive(1), Positive(1)),
                                              Power(Product(Positive(1)), 2))) {
    SCOPED_TRACE(manifold->name());
    const Vector start{1, 4};
    const Vector v{-6, 2};
    const Vector ones{1, 1};
    const auto origin = manifold->make_tangent_space();
    const auto space = manifold->make_tangent_space();
    Vector x(2);
    origin->move_to(start);
    space->move_from(*origin, v, 1, x);
    EXPECT_THAT(x, ElementsAre(4, 9));
    EXPECT_THAT(Vector(std::from_range, space->embed(ones)), ElementsAre(-2, 3));
    EXPECT_THAT(Vector(std::from_range, origin->embed(ones)), ElementsAre(1, 2));

    space->move_from(*space, v, 1, x);
    EXPECT_THAT(x, ElementsAre(25, 16));
    EXPECT_THAT(Vector(std::from_range, space->embed(ones)), ElementsAre(-5, 4));

    space->move_to(x);
    EXPECT_THAT(Vector(std::from_range, space->embed(ones)), ElementsAre(5, 4));
  }
}

// The smallest eigenvalue of [1, 1 - gap; 1 - gap, 1] is gap.
TEST(IsValid, SpdMarginIsScaleInvariant) {
  const SymmetricPositiveDefinite manifold(2);
  for (const double scale : {1.0, 0x1p-100, 0x1p100}) {
    for (const double gap : {-0.5, 0.0, epsilon, 2 * epsilon, 8 * epsilon, 1e-8, 1.0}) {
      const Vector x{1, scale * (1 - gap), scale * (1 - gap), scale * scale};
      EXPECT_EQ(is_valid_point(manifold, x), gap > 3 * epsilon) << scale << ", " << gap;
    }
  }
  for (const double entry : {infinity, not_a_number, 1e-310}) EXPECT_FALSE(is_valid_point(manifold, {1, 0, 0, entry}));
}

// The smallest eigenvalue of [1, i (1 - gap); -i (1 - gap), 1] is gap.
TEST(IsValid, HpdRequiresMargin) {
  for (const double gap : {-0.5, 0.0, 2 * epsilon, 16 * epsilon, 1.0}) {
    EXPECT_EQ(is_valid_point(HermitianPositiveDefinite(2), {1, 0, 0, gap - 1, 0, 1 - gap, 1, 0}), gap > 5 * epsilon)
        << gap;
  }
}

TEST(IsValid, RejectsOverflowAndZeroFactor) {
  EXPECT_TRUE(is_valid_after_step(Positive(1), {1}, {1}, 1e150));
  EXPECT_FALSE(is_valid_after_step(Positive(1), {1}, {1}, 1e160));
  EXPECT_TRUE(is_valid_after_step(Hyperbolic(1), {1, 0}, {1}, 300));
  EXPECT_FALSE(is_valid_after_step(Hyperbolic(1), {1, 0}, {1}, 400));
  EXPECT_FALSE(is_valid_after_step(Power(Hyperbolic(1), 2), {1, 0, 1, 0}, {0, 1}, 400));
  EXPECT_FALSE(is_valid_after_step(Product(Euclidean(1), Positive(1)), {1, 1}, {0, 1}, 1e160));
  EXPECT_FALSE(is_valid_after_step(Stiefel(2, 1), {1, 0}, {0, 1}, 1e160));
  EXPECT_TRUE(is_valid_point(FixedRankPsd(2, 2), {1, 1, 1, 1}));
  EXPECT_FALSE(is_valid_point(FixedRankPsd(2, 2), {1, 0, 1, 0}));
}

TEST(InwardDirection, IsNonzeroOnlyInFactorsWithBoundary) {
  const Vector x{7, 1, 0, 0, 1};
  Vector direction(5, not_a_number);
  const auto space = Product(Euclidean(1), SymmetricPositiveDefinite(2)).make_tangent_space();
  space->move_to(x);
  EXPECT_TRUE(space->compute_inward_direction(Vector{-1, -3, 0, 0, 2}, direction));
  EXPECT_THAT(direction, Pointwise(DoubleNear(1e-14), Vector{0, 3, 0, 0, 0}));
  EXPECT_TRUE(space->compute_inward_direction({}, direction));
  EXPECT_THAT(direction, ElementsAre(0, 1, 0, 0, 1));

  const auto space_without_boundary = Product(Euclidean(1), Euclidean(4)).make_tangent_space();
  space_without_boundary->move_to(x);
  EXPECT_FALSE(space_without_boundary->compute_inward_direction({}, direction));
}

// G = [0, 2 i; -2 i, 0] has the eigenvalues 2 and -2, so the positive part of -G is I - G / 2.
TEST(InwardDirection, IsPositivePartOfNegatedHermitianGradient) {
  const Vector x{1, 0, 0, 0, 0, 0, 1, 0};
  Vector direction(8, not_a_number);
  const auto space = HermitianPositiveDefinite(2).make_tangent_space();
  space->move_to(x);
  EXPECT_TRUE(space->compute_inward_direction(Vector{0, 0, 0, -2, 0, 2, 0, 0}, direction));
  EXPECT_THAT(direction, Pointwise(DoubleNear(1e-14), Vector{1, 0, 0, 1, 0, -1, 1, 0}));
}

// Checks that another representative has the same `compute_invariant(view)`.
void expect_same_invariant(const auto& manifold, const Vector& x, auto compute_invariant) {
  SCOPED_TRACE(manifold.name());
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    Random random(seed, Random::Stream::verification);
    Vector y = x;
    ASSERT_TRUE(manifold.randomize_representative(random, y));
    const auto expected = compute_invariant(manifold.view(x));
    EXPECT_LT((compute_invariant(manifold.view(std::as_const(y))) - expected).norm(), 1e-13 * expected.norm());
    EXPECT_LT(manifold.constraint_error(y), 1e-13);
    EXPECT_GT((as_vector(y) - as_vector(x)).norm(), 1e-4);
  }
}

TEST(RandomizeRepresentative, PreservesOuterProduct) {
  const auto compute_outer_product = [](auto x) { return x.lazyProduct(x.adjoint()).eval(); };
  const auto check_manifold = [&](const auto& manifold) {
    expect_same_invariant(manifold, make_random_point(manifold), compute_outer_product);
  };
  const MatrixXd b = Eigen::Vector4d(1, 2, 3, 4).asDiagonal();
  for (const Index k : {1, 2, 4}) {
    check_manifold(Grassmann(4, k));
    check_manifold(ComplexGrassmann(4, k));
    check_manifold(GeneralizedGrassmann(b, k));
    check_manifold(FixedRankPsd(4, k));
    check_manifold(ComplexFixedRankPsd(4, k));
  }
  expect_same_invariant(FixedRankPsd(2, 2), {1, 0, 0, 1e-12}, compute_outer_product);
}

TEST(RandomizeRepresentative, PreservesFixedRankMatrixAndChangesFactorNorms) {
  const auto multiply_factors = [](auto x) -> MatrixXd {
    return std::get<0>(x).lazyProduct(std::get<1>(x).transpose());
  };
  expect_same_invariant(FixedRank(2, 2, 2), {1e3, 2e-3, 3e3, 1e-3, 2e-3, 1e3, 1e-3, 4e3}, multiply_factors);
  expect_same_invariant(FixedRank(2, 2, 2), {1, 0, 0, 1e-12, 1, 0, 0, 1e-12}, multiply_factors);
  for (const Index rank : {1, 3}) {
    const FixedRank manifold(5, 4, rank);
    Vector x = make_random_point(manifold);
    expect_same_invariant(manifold, x, multiply_factors);
    const double original_norm = std::get<0>(manifold.view(x)).norm();
    Random random(2);
    manifold.randomize_representative(random, x);
    EXPECT_GT(std::get<0>(manifold.view(x)).norm(), 1.4 * original_norm);
  }
}

TEST(RandomizeRepresentative, PreservesComplexFixedRankMatrix) {
  const ComplexFixedRank manifold(5, 4, 3);
  expect_same_invariant(manifold, make_random_point(manifold),
                        [](auto x) { return std::get<0>(x).lazyProduct(std::get<1>(x).adjoint()).eval(); });
}

TEST(RandomizeRepresentative, ChangesOnlyQuotientFactors) {
  Random random(1);
  Vector x{5, 1, 0, 0, 1};
  EXPECT_FALSE(Product(Euclidean(1), Stiefel(2, 2)).randomize_representative(random, x));
  EXPECT_TRUE(Product(Euclidean(1), Power(Grassmann(2, 1), 2)).randomize_representative(random, x));
  EXPECT_THAT(x, Pointwise(DoubleNear(1e-15), Vector{5, -1, 0, 0, -1}));
}

TEST(SwitchComponent, NegatesDeterminant) {
  const MatrixXd b = Eigen::Vector2d(1, 4).asDiagonal();
  for (const auto& manifold : share_manifolds(Stiefel(2, 2), GeneralizedStiefel(b, 2), Power(Stiefel(2, 2), 1),
                                              Product(Product(Stiefel(2, 2)), Sphere(3)))) {
    SCOPED_TRACE(manifold->name());
    Vector x = make_random_point(*manifold);
    const double determinant = x[0] * x[3] - x[1] * x[2];
    EXPECT_TRUE(manifold->switch_component({}));
    EXPECT_TRUE(manifold->switch_component(x));
    EXPECT_NEAR(x[0] * x[3] - x[1] * x[2], -determinant, 1e-15);
    EXPECT_LT(manifold->constraint_error(x), 1e-13);
  }
  Vector sign{1};
  EXPECT_TRUE(Sphere(1).switch_component(sign));
  EXPECT_THAT(sign, ElementsAre(-1));
}

TEST(SwitchComponent, ReturnsFalseUnlessThereAreExactlyTwoComponents) {
  for (const auto& manifold :
       share_manifolds(Stiefel(3, 2), ComplexStiefel(2, 2), SpecialOrthogonal(2), Grassmann(2, 2), Simplex(1),
                       ComplexSphere(1), Power(Stiefel(2, 2), 2), Product(Power(Stiefel(2, 2), 2), Stiefel(2, 2)))) {
    Vector x = make_random_point(*manifold);
    EXPECT_FALSE(manifold->switch_component({})) << manifold->name();
    EXPECT_FALSE(manifold->switch_component(x)) << manifold->name();
    EXPECT_EQ(x, make_random_point(*manifold)) << manifold->name();
  }
}

// |Q - I|^2 on O(3). Its minimum is 0 on the rotations, and 4 on the matrices with determinant -1.
auto make_identity_distance_problem() {
  return make_problem(Stiefel(3, 3), {.cost = [](auto q) { return (q - MatrixXd::Identity(3, 3)).squaredNorm(); },
                                      .gradient = [](auto q, auto out) { out = 2 * (q - MatrixXd::Identity(3, 3)); }});
}

TEST(TwoComponents, SolveReturnsBetterComponentWithMergedStatistics) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const Result result = TrustRegion().solve(make_identity_distance_problem(), {.seed = seed, .trace = true});
    EXPECT_TRUE(result.succeeded()) << seed;
    EXPECT_NEAR(result.cost, 0, 1e-12) << seed;
    EXPECT_EQ(result.trace.back().iteration, result.iterations) << seed;
  }
}

TEST(TwoComponents, ExplicitStartSelectsComponent) {
  const MatrixXd reflection = Eigen::Vector3d(-1, 1, 1).asDiagonal();
  EXPECT_NEAR(TrustRegion().solve(make_identity_distance_problem(), {.start = reflection}).cost, 4, 1e-12);
}

TEST(TwoComponents, SolvesShareIterationLimitAndStopOnInterruption) {
  const auto problem = make_identity_distance_problem();
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    const Index iteration_count = TrustRegion().solve(problem, {.seed = seed}).iterations;
    // The last iteration may be a step within the tolerance, which a run at its limit omits.
    for (Index limit = 0; limit < iteration_count - 1; ++limit) {
      SCOPED_TRACE(testing::Message() << seed << ", " << limit);
      const Result result = TrustRegion().solve(problem, {.seed = seed, .max_iterations = limit});
      EXPECT_LE(result.iterations, limit);
      EXPECT_THAT(std::string(to_string(result.status)) + result.message, testing::HasSubstr("limit"));
      if (result.succeeded()) {
        EXPECT_NEAR(result.cost, result.cost > 2 ? 4 : 0, 1e-10);
      }

      const auto callback = [&](const Progress& progress, LazyPoint) { return progress.iteration < limit; };
      EXPECT_EQ(TrustRegion().solve(problem, {.seed = seed, .callback = callback}).status, Status::interrupted);
    }
  }
}

TEST(TwoComponents, ConstrainedSolveReturnsFeasibleComponent) {
  // Minimizes tr Q subject to tr Q >= 1. Reflections in O(2) have trace 0: a lower cost, but infeasible.
  const auto problem = constrain(
      make_problem(Stiefel(2, 2),
                   {.cost = [](auto q) { return q.trace(); }, .gradient = [](auto, auto out) { out.setIdentity(); }}),
      {.inequalities = 1,
       .values = [](auto q, auto out) { out[0] = 1 - q.trace(); },
       .gradient = [](auto, auto weights, auto out) { out = -weights[0] * MatrixXd::Identity(2, 2); }});
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    const Result result = AugmentedLagrangian().solve(problem, {.seed = seed});
    EXPECT_TRUE(result.succeeded()) << seed;
    EXPECT_NEAR(result.cost, 1, 1e-6) << seed;
  }
}

}  // namespace
}  // namespace ridable
