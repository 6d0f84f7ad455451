// Runs manifolds at sizes where their loops are split among threads.
#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/manifolds/ball.hpp>
#include <ridable/manifolds/euclidean.hpp>
#include <ridable/manifolds/groups.hpp>
#include <ridable/manifolds/hyperbolic.hpp>
#include <ridable/manifolds/positive.hpp>
#include <ridable/manifolds/power.hpp>
#include <ridable/manifolds/spd.hpp>
#include <ridable/manifolds/sphere.hpp>

#include <gtest/gtest.h>

namespace ridable {
namespace {

// Returns the outputs of the tangent space's methods, one after another.
Eigen::VectorXd evaluate_geometry(const Manifold& manifold, int thread_count) {
  Random random(1);
  Vector x(manifold.point_size());
  Vector g(x.size());
  Vector y(x.size());
  Vector v(manifold.tangent_size());
  Vector w(v.size());
  manifold.random_point(random, x);
  random.fill_normal(g);

  const linalg::ThreadLimit thread_limit(thread_count);
  std::vector<double> outputs;
  const auto space = manifold.make_tangent_space();
  const auto next_space = manifold.make_tangent_space();
  space->move_to(x);
  space->random_direction(random, v);
  outputs.append_range(space->embed(v));
  space->hessian(g, v, x, w);
  outputs.append_range(w);
  next_space->move_from(*space, v, 3, y);
  outputs.append_range(y);
  next_space->gradient(g, w);
  outputs.append_range(w);
  next_space->invert_embedding(g, w);
  outputs.append_range(w);
  EXPECT_TRUE(next_space->is_valid());
  return as_vector(outputs);
}

void expect_geometry_of_one_thread(const Manifold& manifold) {
  const Eigen::VectorXd expected = evaluate_geometry(manifold, 1);
  for (const int thread_count : {2, 3, 16}) {
    EXPECT_LT((evaluate_geometry(manifold, thread_count) - expected).cwiseAbs().maxCoeff<Eigen::PropagateNaN>(), 1e-10)
        << manifold.name() << " on " << thread_count << " threads";
  }
}

TEST(ThreadedManifold, HasGeometryOfOneThread) {
  expect_geometry_of_one_thread(Positive(20001));
  expect_geometry_of_one_thread(BallRows(5001, 3));
  expect_geometry_of_one_thread(ComplexStiefel(701, 9));
  expect_geometry_of_one_thread(Power(SymmetricPositiveDefinite(4), 1001));
  expect_geometry_of_one_thread(Power(SpecialOrthogonal(3), 3001));
  expect_geometry_of_one_thread(Power(Hyperbolic(2), 9001));
  expect_geometry_of_one_thread(Product(Sphere(3000), Euclidean(1), Positive(3001), Sphere(2999)));
}

TEST(SampleNormalEntries, HasUncorrelatedBlocksOfUnitVariance) {
  Eigen::MatrixXd blocks(4096, 6);
  Random random(1);
  linalg::sample_normal_entries(random, as_span(blocks));
  const Eigen::MatrixXd covariance = blocks.transpose().lazyProduct(blocks) / 4096;
  EXPECT_LT((covariance - Eigen::MatrixXd::Identity(6, 6)).cwiseAbs().maxCoeff(), 0.08);
}

}  // namespace
}  // namespace ridable
