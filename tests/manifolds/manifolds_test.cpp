#include <ridable/framework/checks/axioms.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/euclidean.hpp>
#include <ridable/manifolds/oblique.hpp>
#include <ridable/manifolds/product.hpp>
#include <ridable/manifolds/sphere.hpp>
#include <ridable/manifolds/unit_modulus.hpp>

#include "support/errors.hpp"
#include "support/points.hpp"

#include <rapidcheck.h>

#include <numbers>

namespace ridable {
namespace {

using std::numbers::pi;
using test::make_random_point;
using test::throws_input_error;
using testing::ElementsAre;
using testing::IsEmpty;

using ManifoldList = std::vector<std::shared_ptr<const Manifold>>;

template <class... M>
ManifoldList make_manifold_list(const M&... manifolds) {
  return {std::make_shared<M>(manifolds)...};
}

// Returns the manifolds that the ElementaryManifolds tests cover.
ManifoldList make_elementary_manifolds(Index n, Index k) {
  return make_manifold_list(Euclidean(n), ComplexEuclidean(n), EuclideanMatrices(n, k), ComplexEuclideanMatrices(n, k),
                            Sphere(n), ComplexSphere(n), SphereMatrices(n, k), ComplexSphereMatrices(k, n),
                            UnitModulusMatrices(n, k), Oblique(n, k), ObliqueRows(n, k), ComplexOblique(n, k),
                            ComplexObliqueRows(n, k), UnitModulus(n),
                            Product(Euclidean(k), Product(Sphere(n), UnitModulus(k)), ObliqueRows(k, n)));
}

Vector compute_log(const Manifold& manifold, ConstSpan x, ConstSpan y) {
  const auto space = manifold.make_tangent_space();
  Vector step(manifold.tangent_size());
  space->move_to(x);
  space->log(y, step);
  return step;
}

TEST(ElementaryManifolds, SatisfyAxiomsInDimensionsZeroAndOneAndAtOddSizes) {
  for (const auto& [n, k] : {std::pair(1, 1), {2, 1}, {1, 3}, {2, 2}, {3, 5}, {17, 3}}) {
    for (const auto& manifold : make_elementary_manifolds(n, k)) {
      EXPECT_THAT(check_axioms(*manifold), IsEmpty()) << manifold->name();
    }
  }
}

TEST(ElementaryManifolds, SatisfyAxiomsAtRandomSizes) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    const Index n = *rc::gen::inRange(1, 20);
    const Index k = *rc::gen::inRange(1, 5);
    const auto manifold = *rc::gen::elementOf(make_elementary_manifolds(n, k));
    RC_ASSERT(check_axioms(*manifold, seed) == std::vector<std::string>());
  }));
}

TEST(ElementaryManifolds, SatisfyAxiomsAtLargeSizeAndExtremeLengthScales) {
  for (const auto& manifold : make_manifold_list(Oblique(7, 151), Euclidean(3, {1e-9}), Euclidean(3, {1e9}),
                                                 Product(Euclidean(2, {1e3}), Sphere(3), Euclidean(2, {1e-3})))) {
    EXPECT_THAT(check_axioms(*manifold), IsEmpty()) << manifold->name();
  }
}

TEST(ElementaryManifolds, HaveExpectedDimensions) {
  std::vector<Index> dimensions;
  for (const auto& manifold : make_elementary_manifolds(5, 3)) dimensions.push_back(manifold->dimension());
  EXPECT_THAT(dimensions, ElementsAre(5, 10, 15, 30, 4, 9, 14, 29, 15, 12, 10, 27, 25, 5, 3 + 4 + 3 + 12));
}

TEST(ElementaryManifolds, RejectSizesBelowOne) {
  EXPECT_THAT([] { return Sphere(0); }, throws_input_error("at least 1, got rows=0"));
  EXPECT_THAT([] { return Oblique(3, 0); }, throws_input_error("at least 1, got rows=3, columns=0"));
  EXPECT_THAT([] { return Euclidean(-2); }, throws_input_error("at least 1, got rows=-2"));
  EXPECT_THAT([] { return UnitModulus(-2); }, throws_input_error("at least 1, got rows=-2"));
}

TEST(ElementaryManifolds, LogOfBasePointIsZero) {
  for (const auto& manifold : make_elementary_manifolds(4, 3)) {
    const Vector x = make_random_point(*manifold);
    EXPECT_EQ(linalg::norm(compute_log(*manifold, x, x)), 0) << manifold->name();
  }
}

TEST(Spheres, DistanceAndLogAreAccurateForSmallAngles) {
  const Vector x{0.6, 0.8, 0};
  const Vector y{0.6, 0.8, 1e-9};
  EXPECT_NEAR(Sphere(3).distance(x, y), 1e-9, 1e-15);
  EXPECT_NEAR(compute_log(Sphere(3), x, y)[2], 1e-9, 1e-15);
}

TEST(Spheres, LogOfAntipodeIsTangentWithNormPi) {
  for (const auto& manifold : make_manifold_list(Sphere(2), Sphere(7), ComplexSphere(3), UnitModulus(1))) {
    for (std::uint64_t seed = 1; seed <= 20; ++seed) {
      const Vector x = make_random_point(*manifold, seed);
      Vector antipode = x;
      linalg::scale(-1, x, antipode);
      const Vector step = compute_log(*manifold, x, antipode);
      EXPECT_NEAR(linalg::norm(step), pi, 1e-14) << manifold->name();
      EXPECT_NEAR(linalg::dot(step, x), 0, 1e-14) << manifold->name();
    }
  }
}

TEST(Spheres, DistanceIsPiInDimensionZero) { EXPECT_DOUBLE_EQ(Sphere(1).distance(Vector{1.0}, Vector{-1.0}), pi); }

TEST(Layouts, RoundTripThroughArraysAndFlatCoordinates) {
  EXPECT_TRUE(rc::check([](bool is_complex, bool is_row_major) {
    const auto size_generator = rc::gen::inRange<Index>(1, 5);
    const Layout layout{*size_generator, *size_generator, is_complex ? Field::complex : Field::real, is_row_major,
                        *size_generator};
    const Vector x = make_random_point(EuclideanManifold(layout));
    for (const Array& array : {layout.to_array(x), Array(as_vector(x))}) {
      Vector round_trip_point(x.size(), 0);
      layout.from_array(array, round_trip_point);
      RC_ASSERT(round_trip_point == x);
    }
  }));
}

TEST(Layouts, ToArrayMatchesView) {
  const ComplexOblique column_manifold(3, 2);
  const ObliqueRows row_manifold(3, 2);
  const Vector x = make_random_point(column_manifold);
  const Vector y = make_random_point(row_manifold);
  EXPECT_TRUE(column_manifold.layout().to_array(x).matrix<Complex>() == column_manifold.view(x));
  EXPECT_TRUE(row_manifold.layout().to_array(y).matrix() == row_manifold.view(y));
  EXPECT_NEAR(column_manifold.view(x).col(1).norm(), 1, 1e-15);
  EXPECT_NEAR(row_manifold.view(y).row(2).norm(), 1, 1e-15);
}

TEST(Layouts, FromArrayRejectsTransposedShape) {
  Vector x(6);
  EXPECT_THAT([&] { Oblique(3, 2).layout().from_array(Array(Shape{2, 3}), x); }, throws_input_error("shape 2 x 3"));
}

}  // namespace
}  // namespace ridable
