// Tests that each manifold satisfies the axioms and that every solver converges to a known minimum on it.
#include <ridable/framework/linalg/eigen/symmetric_eigen.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/points.hpp"
#include "support/problems.hpp"

#include <numbers>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using test::make_random_point;
using test::throws_input_error;
using testing::IsEmpty;
using ManifoldPtr = std::shared_ptr<const Manifold>;

constexpr std::array solver_names{"trust-region", "gd", "perturbed-gd", "cg", "lbfgs"};

Result run_solver(const char* solver_name, const Problem& problem, const RunOptions& options = {}) {
  return test::get_registry().make_solver(solver_name)->solve(problem, options);
}

// Any manifold, viewed as one flat vector.
struct FlattenedManifold : ProductManifold {
  explicit FlattenedManifold(const ManifoldPtr& manifold) : ProductManifold({manifold}) {}

  auto view(auto&& x) const { return as_vector(x); }
};

// <x, D x> / 2 - <c, x> for a diagonal D.
FunctionProblem<FlattenedManifold> make_quadratic_problem(const ManifoldPtr& manifold, const VectorXd& d,
                                                          const VectorXd& c) {
  return make_problem(FlattenedManifold(manifold),
                      {.cost = [=](auto x) { return x.dot(d.cwiseProduct(x)) / 2 - c.dot(x); },
                       .gradient = [=](auto x, auto out) { out = d.cwiseProduct(x) - c; },
                       .hessian = [=](auto, auto v, auto out) { out = d.cwiseProduct(v); }});
}

template <class M>
ManifoldPtr make_manifold_ptr(M manifold) {
  return std::make_shared<M>(std::move(manifold));
}

MatrixXd make_metric_matrix(Index n) {
  return MatrixXd(VectorXd::LinSpaced(n, 1, 3).asDiagonal()) + MatrixXd::Constant(n, n, 0.2);
}

Eigen::MatrixXcd make_complex_metric_matrix(Index n) {
  Eigen::MatrixXcd b = make_metric_matrix(n).cast<Complex>();
  b(n - 1, 0) = std::conj(b(0, n - 1) = Complex(0.1, 0.4));
  return b;
}

class AllManifoldsTest : public testing::TestWithParam<std::function<ManifoldPtr()>> {};

TEST_P(AllManifoldsTest, SatisfiesAxioms) {
  const ManifoldPtr manifold = GetParam()();
  EXPECT_THAT(check_axioms(*manifold), IsEmpty()) << manifold->name();
}

TEST_P(AllManifoldsTest, ConstraintErrorIsNotFiniteIfAnyCoordinateIsNan) {
  const ManifoldPtr manifold = GetParam()();
  for (Index i = 0; i < manifold->point_size(); ++i) {
    Vector x = make_random_point(*manifold, 1);
    x[i] = not_a_number;
    EXPECT_FALSE(std::isfinite(manifold->constraint_error(x))) << manifold->name() << ", coordinate " << i;
  }
}

// |X X' - T T'|^2 / 4 for T = `target`, which depends only on the column space of X.
template <class Scalar>
FunctionProblem<FlattenedManifold> make_projector_problem(const ManifoldPtr& manifold, const Vector& target) {
  const auto view_basis = [layout = manifold->layout()](auto& x) {
    return as_matrix<Scalar>(x, layout.rows, layout.columns);
  };
  const auto compute_residual = [=](auto x) -> DynamicMatrix<Scalar> {
    return view_basis(x).lazyProduct(view_basis(x).adjoint()) -
           view_basis(target).lazyProduct(view_basis(target).adjoint());
  };
  return make_problem(
      FlattenedManifold(manifold),
      {.cost = [=](auto x) { return compute_residual(x).squaredNorm() / 4; },
       .gradient = [=](auto x, auto out) { view_basis(out) = compute_residual(x).lazyProduct(view_basis(x)); }});
}

TEST_P(AllManifoldsTest, AllSolversConvergeToKnownMinimum) {
  const ManifoldPtr manifold = GetParam()();
  const Vector target = make_random_point(*manifold, 7);
  const bool is_grassmann = manifold->name().contains("Grassmann");
  const auto problem = !is_grassmann
                           ? make_quadratic_problem(manifold, VectorXd::Ones(manifold->point_size()), as_vector(target))
                       : manifold->layout().field == Field::real ? make_projector_problem<double>(manifold, target)
                                                                 : make_projector_problem<Complex>(manifold, target);
  for (const char* solver_name : solver_names) {
    const Result result = run_solver(solver_name, problem);
    EXPECT_EQ(result.status, Status::minimum) << manifold->name() << ", " << solver_name;
    const double error =
        is_grassmann ? manifold->distance(result.coordinates, target) : (result.point() - as_vector(target)).norm();
    EXPECT_LT(error, 1e-5) << manifold->name() << ", " << solver_name;
  }
}

const std::vector<std::function<ManifoldPtr()>> manifold_factories{
    [] { return make_manifold_ptr(Oblique(3, 5)); },
    [] { return make_manifold_ptr(Grassmann(7, 3)); },
    [] { return make_manifold_ptr(ComplexGrassmann(5, 2)); },
    [] { return make_manifold_ptr(GeneralizedStiefel(make_metric_matrix(5), 2)); },
    [] { return make_manifold_ptr(GeneralizedGrassmann(test::to_sparse_matrix(make_metric_matrix(5)), 2)); },
    [] { return make_manifold_ptr(ComplexGeneralizedStiefel(make_complex_metric_matrix(4), 2)); },
    [] { return make_manifold_ptr(ComplexGeneralizedGrassmann(make_metric_matrix(4), 2)); },
    [] { return make_manifold_ptr(ComplexGeneralizedStiefel(test::to_sparse_matrix(make_metric_matrix(4)), 2)); },
    [] { return make_manifold_ptr(SpecialOrthogonal(3)); },
    [] { return make_manifold_ptr(SpecialOrthogonal(4)); },
    [] { return make_manifold_ptr(Unitary(3)); },
    [] { return make_manifold_ptr(SpecialEuclidean(3)); },
    [] { return make_manifold_ptr(SymmetricPositiveDefinite(4)); },
    [] { return make_manifold_ptr(Hyperbolic(4)); },
    [] { return make_manifold_ptr(Simplex(6)); },
    [] { return make_manifold_ptr(Positive(5)); },
    [] { return make_manifold_ptr(Power(Sphere(3), 4)); },
    [] { return make_manifold_ptr(Power(Euclidean(2), 3)); },
    [] { return make_manifold_ptr(Power(Positive(2), 3)); },
    [] { return make_manifold_ptr(Power(Simplex(3), 3)); },
    [] { return make_manifold_ptr(Power(Hyperbolic(2), 3)); },
    [] { return make_manifold_ptr(Power(SpecialOrthogonal(3), 3)); },
    [] { return make_manifold_ptr(Power(SymmetricPositiveDefinite(2), 2)); },
    [] { return make_manifold_ptr(Power(Power(SpecialEuclidean(2), 2), 2)); },
    [] { return make_manifold_ptr(Product(Simplex(3), Product(Hyperbolic(2), Power(Sphere(3), 2)))); },
    [] { return make_manifold_ptr(ComplexGeneralizedGrassmann(make_complex_metric_matrix(4), 2)); },
    [] { return make_manifold_ptr(HermitianPositiveDefinite(3)); },
    [] { return make_manifold_ptr(DoublyStochastic(4)); },
    [] { return make_manifold_ptr(SymmetricStochastic(5)); },
    [] { return make_manifold_ptr(AffineSubspace(make_metric_matrix(5).topRows(2), VectorXd::Ones(2))); },
    [] { return make_manifold_ptr(AffineSubspaceMatrices(MatrixXd::Ones(2, 6), VectorXd::Ones(2), 3, 2)); },
    [] { return make_manifold_ptr(SymmetricMatrices(3)); },
    [] { return make_manifold_ptr(SkewSymmetricMatrices(4)); },
    [] { return make_manifold_ptr(CenteredMatrices(4, 2)); },
    [] { return make_manifold_ptr(Ball(3)); },
    [] { return make_manifold_ptr(BallRows(4, 2)); },
    [] { return make_manifold_ptr(Essential()); },
    [] { return make_manifold_ptr(Power(Essential(), 2)); },
    [] { return make_manifold_ptr(Power(Ball(2), 3)); },
    [] { return make_manifold_ptr(Power(Product(Ball(2), DoublyStochastic(3), HermitianPositiveDefinite(2)), 2)); },
    // Manifolds of dimension 0, followed by manifolds of dimension 1.
    [] { return make_manifold_ptr(Grassmann(2, 2)); },
    [] { return make_manifold_ptr(SpecialOrthogonal(1)); },
    [] { return make_manifold_ptr(Simplex(1)); },
    [] { return make_manifold_ptr(DoublyStochastic(1)); },
    [] { return make_manifold_ptr(AffineSubspace(make_metric_matrix(3), VectorXd::Ones(3))); },
    [] { return make_manifold_ptr(Grassmann(2, 1)); },
    [] { return make_manifold_ptr(HermitianPositiveDefinite(1)); },
    [] { return make_manifold_ptr(DoublyStochastic(2)); },
    [] { return make_manifold_ptr(SymmetricStochastic(2)); },
    [] { return make_manifold_ptr(Ball(1)); },
    [] { return make_manifold_ptr(SpecialOrthogonal(2)); },
    [] { return make_manifold_ptr(Unitary(1)); },
    [] { return make_manifold_ptr(SymmetricPositiveDefinite(1)); },
    [] { return make_manifold_ptr(Hyperbolic(1)); },
    [] { return make_manifold_ptr(Simplex(2)); },
    [] { return make_manifold_ptr(Positive(1)); },
};
INSTANTIATE_TEST_SUITE_P(Manifolds, AllManifoldsTest, testing::ValuesIn(manifold_factories));

TEST(Geometries, ConstructorsRejectInvalidArguments) {
  EXPECT_THAT([] { Grassmann(2, 3); }, throws_input_error("columns <= rows, got columns=3, rows=2"));
  EXPECT_THAT([] { Hyperbolic(0); }, throws_input_error("at least 1, got rows=0"));
  EXPECT_THAT([] { Positive(-1); }, throws_input_error("at least 1, got rows=-1"));
  EXPECT_THAT([] { Power(Sphere(2), 0); }, throws_input_error("count must be >= 1, got 0"));
  EXPECT_THAT([] { GeneralizedStiefel(-make_metric_matrix(3), 2); }, throws_input_error("B must be positive definite"));
  EXPECT_THAT([] { GeneralizedStiefel(make_complex_metric_matrix(3), 2); }, throws_input_error("B must be real"));
}

TEST(Generalized, SparseFactorKeepsComplexColumnsBOrthonormal) {
  constexpr Index n = 60;
  Random random(1);
  Eigen::MatrixXcd b = 20 * Eigen::MatrixXcd::Identity(n, n);
  for (Index entry = 0; entry < 4 * n; ++entry) {
    const Index i = random.uniform_index(n);
    const Index j = random.uniform_index(n);
    b(i, j) += std::polar(1.0, random.normal());
  }
  b += b.adjoint().eval();
  const ComplexGeneralizedStiefel manifold(test::to_sparse_matrix(b), 3);
  Vector x(manifold.point_size());
  manifold.random_point(random, x);
  const Eigen::MatrixXcd product = b.lazyProduct(manifold.view(x));
  EXPECT_TRUE(manifold.view(x).adjoint().lazyProduct(product).eval().isIdentity(1e-13));
  EXPECT_LT(manifold.constraint_error(x), 1e-13);
}

TEST(Generalized, RandomPointIsBOrthonormal) {
  const ComplexGeneralizedStiefel manifold(make_complex_metric_matrix(4), 2);
  const Vector x = make_random_point(manifold, 1);
  const Eigen::MatrixXcd bx = make_complex_metric_matrix(4).lazyProduct(manifold.view(x));
  EXPECT_TRUE(manifold.view(x).adjoint().lazyProduct(bx).eval().isIdentity(1e-13));
}

TEST(Grassmann, DistanceIsAccurateForSmallAndRightAngles) {
  const Vector x{1, 0, 0, 0, 1, 0};
  EXPECT_NEAR(Grassmann(3, 2).distance(x, Vector{0, 1, 0, 1, 0, 1e-9}), 1e-9, 1e-15);
  EXPECT_NEAR(Grassmann(3, 2).distance(x, Vector{0, 0, 1, 1, 0, 0}), std::numbers::pi / 2, 1e-15);
}

// The minimizer is the sample mean and the span of the first three principal components.
TEST(Grassmann, AllSolversConvergeOnProductWithEuclidean) {
  Random random(1);
  const MatrixXd samples = VectorXd::LinSpaced(12, 1, 4).asDiagonal() * test::make_gaussian_matrix(12, 40, random);
  const auto compute_gram_matrix = [](const MatrixXd& a) -> MatrixXd { return a.lazyProduct(a.transpose()); };
  const VectorXd sample_mean = samples.rowwise().mean();
  const MatrixXd covariance = compute_gram_matrix(samples.colwise() - sample_mean) / 40;
  linalg::SymmetricEigen eigensolver(12);
  eigensolver.compute(as_span(covariance));

  const auto problem = make_problem(Product(Euclidean(12), Grassmann(12, 3)),
                                    {.cost =
                                         [&](auto point) {
                                           const auto [offset, x] = point;
                                           return (offset - sample_mean).squaredNorm() -
                                                  covariance.cwiseProduct(compute_gram_matrix(x)).sum();
                                         },
                                     .gradient =
                                         [&](auto point, auto out) {
                                           std::get<0>(out) = 2 * (std::get<0>(point) - sample_mean);
                                           std::get<1>(out) = -2 * covariance.lazyProduct(std::get<1>(point));
                                         }});
  for (const char* solver_name : solver_names) {
    const Result result = run_solver(solver_name, problem);
    EXPECT_EQ(result.status, Status::minimum) << solver_name;
    EXPECT_NEAR(result.cost, -as_vector(eigensolver.values()).tail(3).sum(), 1e-9) << solver_name;
  }
}

TEST(Rotations, ExpInvertsLogForAnglesUpToPi) {
  constexpr double pi = std::numbers::pi;
  for (const Index n : {2, 3, 4, 5}) {
    const SpecialOrthogonal group(n);
    const auto space = group.make_tangent_space();
    for (const double angle : {0.0, 1e-9, 1.0, 3.0, pi - 1e-4, pi - 1e-8, pi - 1e-13, pi}) {
      const Vector x = make_random_point(group, 1);
      const Vector rotation_basis = make_random_point(group, 2);
      MatrixXd block_rotation = MatrixXd::Identity(n, n);
      for (Index i = 0; i + 1 < n; i += 2) {
        block_rotation.block(i, i, 2, 2) << std::cos(angle), -std::sin(angle), std::sin(angle), std::cos(angle);
      }
      MatrixXd y = group.view(x);
      for (const MatrixXd& factor : {MatrixXd(group.view(rotation_basis)), block_rotation,  //
                                     MatrixXd(group.view(rotation_basis).transpose())}) {
        y = y.lazyProduct(factor).eval();
      }
      Vector step(n * n);
      Vector round_trip_point(n * n);
      space->move_to(x);
      space->log(as_span(y), step);
      space->exp(step, 1, round_trip_point);
      EXPECT_LT((group.view(round_trip_point) - y).cwiseAbs().maxCoeff(), 1e-14) << n << ", " << angle;
      EXPECT_NEAR(linalg::norm(step), angle * std::sqrt(n - n % 2), 1e-14) << n << ", " << angle;
    }
  }
}

TEST(Rotations, DerivativesMatchFiniteDifferencesAtRandomPoint) {
  Random random(1);
  for (const Index n : {2, 3, 6}) {
    const VectorXd d = test::make_gaussian_matrix(n * n, 1, random);
    const VectorXd c = test::make_gaussian_matrix(n * n, 1, random);
    EXPECT_TRUE(check_derivatives(make_quadratic_problem(make_manifold_ptr(SpecialOrthogonal(n)), d, c)).passed()) << n;
  }
}

TEST(Rotations, RejectsReflectionAsInitialPoint) {
  const auto problem =
      make_quadratic_problem(make_manifold_ptr(SpecialOrthogonal(2)), VectorXd::Ones(4), VectorXd::Ones(4));
  EXPECT_THAT([&] { run_solver("cg", problem, {.start = Eigen::Vector4d(0, 1, 1, 0)}); },
              throws_input_error("start cannot be normalized to a point"));
}

// Projects c onto the manifold, starting in the interior, near a non-optimal vertex, and at that vertex.
TEST(PositiveEntries, SolversEscapeNonOptimalVertexAndConvergeToBoundary) {
  const Eigen::Vector4d c(0.9, 0.5, -0.3, 0.1);
  for (const auto& [manifold, expected_point] :
       {std::pair(make_manifold_ptr(Simplex(4)), Eigen::Vector4d(0.7, 0.3, 0, 0)),
        std::pair(make_manifold_ptr(Positive(4)), Eigen::Vector4d(0.9, 0.5, 0, 0.1))}) {
    const auto exact_hessian_problem = make_quadratic_problem(manifold, VectorXd::Ones(4), c);
    const auto finite_difference_problem =
        make_problem(FlattenedManifold(manifold), {.cost = [&](auto x) { return (x - c).squaredNorm() / 2; },
                                                   .gradient = [&](auto x, auto out) { out = x - c; }});
    for (const double small_entry : {0.2, 1e-12, 1e-40, 0.0}) {
      for (const char* solver_name : solver_names) {
        for (const auto* problem : {&exact_hessian_problem, &finite_difference_problem}) {
          const Result result =
              run_solver(solver_name, *problem,
                         {.start = Eigen::Vector4d(small_entry, small_entry, small_entry, 1 - 3 * small_entry)});
          SCOPED_TRACE(manifold->name() + ", " + solver_name + ", " + testing::PrintToString(small_entry));
          if (result.status == Status::saddle && solver_name == std::string("gd")) continue;
          EXPECT_EQ(result.status, Status::minimum);
          EXPECT_LT((result.point() - expected_point).norm(), 1e-6);
          EXPECT_GT(result.point().minCoeff(), 0);
        }
      }
    }
  }
}

TEST(PositiveEntries, LastBitNeighborsHaveSameGradientHessianAndRetraction) {
  const Vector g{0.3, -1.2, 0.8, 2};
  const Vector zero_hessian_product(4, 0);
  for (const ManifoldPtr& manifold : {make_manifold_ptr(Simplex(4)), make_manifold_ptr(Positive(4))}) {
    const auto compute_ambient_results = [&](const Vector& x) {
      const auto space = manifold->make_tangent_space();
      Vector gradient(4);
      Vector hessian_product(4);
      Vector endpoint(4);
      space->move_to(x);
      space->gradient(g, gradient);
      space->hessian(g, gradient, zero_hessian_product, hessian_product);
      space->retract(gradient, -2, endpoint);  // crosses the boundary
      MatrixXd results(4, 3);
      results.col(0) = as_vector(space->embed(gradient));
      results.col(1) = as_vector(space->embed(hessian_product));
      results.col(2) = as_vector(endpoint);
      return results;
    };
    const Vector x{0.1, 0.2, 0.3, 0.4};
    for (Index i = 0; i < 4; ++i) {
      Vector neighbor = x;
      neighbor[i] = std::nextafter(x[i], 1);
      SCOPED_TRACE(manifold->name() + ", entry " + std::to_string(i));
      EXPECT_LT((compute_ambient_results(neighbor) - compute_ambient_results(x)).norm(), 1e-14);
      EXPECT_LT(manifold->distance(x, neighbor), 1e-14);
    }
  }
}

TEST(PositiveEntries, DistanceMatchesFisherMetric) {
  EXPECT_NEAR(Positive(1).distance(Vector{1.0}, Vector{std::nextafter(9.0, 10)}), 4, 1e-14);
  EXPECT_NEAR(Simplex(2).distance(Vector{1, 0}, Vector{0, 1}), std::numbers::pi, 1e-14);
}

TEST(Power, IndexingReturnsFactorView) {
  const auto cost = [](auto x) { return -x[0][0] - x[1][1] - x[2][2]; };
  const auto gradient = [](auto x, auto out) {
    for (Index i = 0; i < x.size(); ++i) out[i] = -VectorXd::Unit(3, i);
  };
  const auto problem = make_problem(Power(Sphere(3), 3), {cost, gradient});
  const auto result = TrustRegion().solve(problem);
  EXPECT_NEAR(result.point()[2][2], 1, 1e-12);
  EXPECT_EQ(Power(SpecialOrthogonal(3), 5).layout().shape(), Shape({5, 3, 3}));
}

}  // namespace
}  // namespace ridable
