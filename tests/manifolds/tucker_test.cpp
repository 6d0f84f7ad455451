#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/points.hpp"

namespace ridable {
namespace {

using Eigen::MatrixXd;
using test::make_random_point;
using test::throws_input_error;
using testing::IsEmpty;

// Returns the tensor of order 3 as a matrix, with one row for each index of its first axis.
MatrixXd expand_tucker_tensor(const auto& point) {
  const auto& [core, u1, u2, u3] = point;
  MatrixXd kronecker_product(u2.rows() * u3.rows(), u2.cols() * u3.cols());
  for (Index i = 0; i < u2.rows(); ++i) {
    for (Index j = 0; j < u2.cols(); ++j) {
      kronecker_product.block(i * u3.rows(), j * u3.cols(), u3.rows(), u3.cols()) = u2(i, j) * u3;
    }
  }
  return MatrixXd(u1.lazyProduct(core)).lazyProduct(kronecker_product.transpose());
}

TEST(Tucker, SatisfiesAxioms) {
  for (const auto& [shape, ranks] : std::vector<std::pair<Shape, Shape>>{{{4}, {1}},
                                                                         {{5, 4}, {2, 2}},
                                                                         {{5, 4, 6}, {3, 2, 4}},
                                                                         {{2, 2, 2}, {2, 2, 2}},
                                                                         {{3, 4, 2, 5}, {2, 1, 2, 3}}}) {
    EXPECT_THAT(check_axioms(TuckerManifold(shape, ranks)), IsEmpty()) << format_shape(shape);
  }
  EXPECT_THAT(check_axioms(Power(Product(Tucker({3, 3}, {2, 2}), Sphere(2)), 2)), IsEmpty());
}

TEST(Tucker, RejectsImpossibleRanks) {
  EXPECT_THAT([] { Tucker({5, 3}, {4, 4}); }, throws_input_error("ranks[1] must be in [1, 3], got 4"));
  EXPECT_THAT([] { Tucker({9, 9, 9}, {2, 5, 2}); }, throws_input_error("product of the others, got ranks (2, 5, 2)"));
  EXPECT_THAT([] { TuckerManifold({5, 3}, {2}); },
              throws_input_error("same number of elements, at least 1, got 2 and 1"));
}

// Any change of the core and the factors, within their spans too, moves the tensor by the norm of its tangent vector.
TEST(Tucker, MetricIsFrobeniusNormOfTensor) {
  const Tucker manifold({5, 4, 6}, {3, 2, 4});
  const Vector x = make_random_point(manifold, 1);
  const Vector change = make_random_point(manifold, 2);
  const auto space = manifold.make_tangent_space();
  space->move_to(x);
  Vector v(x.size());
  space->invert_embedding(change, v);
  const auto expand_at = [&](double t) {
    const Eigen::VectorXd y = as_vector(x) + t * as_vector(change);
    return expand_tucker_tensor(manifold.view(y));
  };
  EXPECT_NEAR((expand_at(1e-5) - expand_at(-1e-5)).norm() / 2e-5, as_vector(v).norm(), 1e-8);
}

TEST(Tucker, NormalizeAndRandomizeRepresentativePreserveTensor) {
  const Tucker manifold({5, 4, 6}, {3, 2, 4});
  Random random(1);
  Vector x(manifold.point_size());
  random.fill_normal(x);
  const MatrixXd expected = expand_tucker_tensor(manifold.view(x));
  manifold.normalize(x);
  EXPECT_LT(manifold.constraint_error(x), 1e-13);
  EXPECT_TRUE(expand_tucker_tensor(manifold.view(x)).isApprox(expected));
  manifold.randomize_representative(random, x);
  EXPECT_TRUE(expand_tucker_tensor(manifold.view(x)).isApprox(expected));
}

TEST(Tucker, RecoversTensorFromTupleStart) {
  const Tucker manifold({5, 4, 3}, {3, 2, 2});
  const Vector target_point = make_random_point(manifold, 7);
  const MatrixXd target = expand_tucker_tensor(manifold.view(target_point));
  const Vector start = make_random_point(manifold, 1);
  const auto problem =
      make_problem(manifold, {.cost = [&](auto x) { return (expand_tucker_tensor(x) - target).squaredNorm(); }});
  const auto result = minimize(problem, {.start = manifold.view(start)});
  EXPECT_EQ(result.status, Status::minimum);
  EXPECT_TRUE(expand_tucker_tensor(result.point()).isApprox(target, 1e-6));
}

}  // namespace
}  // namespace ridable
