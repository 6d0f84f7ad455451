#include <ridable/problems/unit_diagonal/synchronization.hpp>
#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/problems.hpp"

#include <cmath>
#include <string>

namespace ridable {
namespace {

// Returns a graph whose first `first_group_size` vertices are one community.
Eigen::MatrixXd make_planted_graph(Index n, Index first_group_size, double within, double across) {
  Random random(n);
  Eigen::MatrixXd weights = Eigen::MatrixXd::Zero(n, n);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) {
      const bool is_within = (i < first_group_size) == (j < first_group_size);
      if (random.uniform() < (is_within ? within : across)) weights(i, j) = weights(j, i) = 1;
    }
  }
  return weights;
}

Answer detect_communities(const Eigen::MatrixXd& weights, const RunOptions& options = {}) {
  return Synchronization::communities(test::to_sparse_matrix(weights)).run(SweepsFirst(), options);
}

void expect_first_group_size(const Answer& answer, Index expected_size) {
  const auto signs = as_vector(answer.output.values()).array();
  EXPECT_TRUE((signs.head(expected_size) == 1).all());
  EXPECT_TRUE((signs.tail(signs.size() - expected_size) == -1).all());
}

TEST(Community, RecoversGroupsWithHubsUnequalSizesAndUnevenWeights) {
  for (const std::string keys : {"within=20,degree_spread=1", "group_fraction=0.1", "group_fraction=0.05,across=0.5",
                                 "within=20,group_fraction=0.2,degree_spread=1", "weight_spread=3", "isolated=300",
                                 "across=0,group_fraction=0.1"}) {
    for (std::uint64_t seed = 1; seed <= 2; ++seed) {
      const Answer answer = test::solve_builtin("community:n=400," + keys, "", {.seed = seed});
      EXPECT_TRUE(answer.result.succeeded()) << keys;
      EXPECT_LE(answer.metric("error"), 0.02) << keys;
    }
  }
}

// The groups are weak enough that any change of the start would move some vertices.
TEST(Community, IgnoresIsolatedVerticesAndSmallComponents) {
  constexpr Index n = 100;
  const Eigen::MatrixXd weights = make_planted_graph(n, n / 2, 0.15, 0.08);
  constexpr Index extra_count = 150;
  Eigen::MatrixXd padded_weights = Eigen::MatrixXd::Zero(extra_count + n, extra_count + n);
  padded_weights.bottomRightCorner(n, n) = weights;
  for (Index i = 0; i < 100; i += 2) padded_weights(i, i + 1) = padded_weights(i + 1, i) = 1;
  const Answer expected = detect_communities(weights);
  const Answer actual = detect_communities(padded_weights);
  EXPECT_EQ(actual.result.cost, expected.result.cost);
  EXPECT_EQ(std::abs(as_vector(actual.output.values()).tail(n).dot(as_vector(expected.output.values()))), n);
}

TEST(Community, SeparatesSmallClusterOfNearestNeighborGraph) {
  constexpr Index n = 600;
  Random random(1);
  Eigen::MatrixXd points = test::make_gaussian_matrix(10, n, random);
  points.row(0).head(60).array() += 8;
  Eigen::MatrixXd weights = Eigen::MatrixXd::Zero(n, n);
  for (Index i = 0; i < n; ++i) {
    Eigen::RowVectorXd distances = (points.colwise() - points.col(i)).colwise().norm();
    distances[i] = infinity;
    for (Index k = 0, j = 0; k < 10; ++k) {
      distances.minCoeff(&j);
      distances[j] = infinity;
      weights(i, j) = weights(j, i) = 1;
    }
  }
  weights(0, n - 1) = weights(n - 1, 0) = 1;  // connects the graph
  expect_first_group_size(detect_communities(weights), 60);
}

TEST(Community, SeparatesTwoLargeComponents) {
  expect_first_group_size(detect_communities(make_planted_graph(120, 60, 0.3, 0)), 60);
  expect_first_group_size(detect_communities(make_planted_graph(120, 20, 0.5, 0)), 20);
}

TEST(Community, AcceptsDenseMatrixWithLoopsAndNegativeWeights) {
  Eigen::MatrixXd weights = make_planted_graph(80, 40, 0.6, 0.1);
  weights.diagonal().setConstant(3);
  expect_first_group_size(Synchronization::communities(weights).run(SweepsFirst(), {}), 40);
  weights.topRightCorner(40, 40) *= -1;
  weights.bottomLeftCorner(40, 40) *= -1;
  expect_first_group_size(detect_communities(weights), 40);
}

TEST(Community, PointsOfDisconnectedGraphHaveAllRows) {
  const Spec spec = "community:n=60,within=5,isolated=7";
  const auto check_point_size = [&](const Progress&, ConstSpan point) {
    EXPECT_EQ(point.size(), 2 * 67);
    return true;
  };
  const Answer answer = test::solve_builtin(spec, "", {.callback = check_point_size});
  EXPECT_EQ(answer.point.shape(), Shape({67, 2}));
  const Instance instance = test::get_registry().make_instance(spec);
  EXPECT_NEAR(test::evaluate_at_point(instance.problem(), answer.point).cost, answer.result.cost, 1e-9);
  const Answer resumed_answer = test::solve_builtin(spec, "", {.start = answer.point, .max_iterations = 0});
  EXPECT_NEAR(resumed_answer.result.cost, answer.result.cost, 1e-9);
  EXPECT_THROW(test::solve_builtin(spec, "", {.start = Eigen::MatrixXd::Ones(60, 2)}), InputError);
}

TEST(Community, RequireProofGivesProofOfModularityOptimum) {
  const Eigen::MatrixXd weights = make_planted_graph(12, 6, 0.9, 0.1);
  const Answer answer =
      Synchronization::communities(weights, Synchronization::Centering::automatic, {}, {.require_proof = true})
          .run(SweepsFirst(), {});
  EXPECT_EQ(answer.metric("proved"), 1);
  const Eigen::VectorXd degrees = weights.rowwise().sum();
  const auto compute_modularity = [&](const Eigen::VectorXd& s) {
    return s.dot(weights * s) - std::pow(degrees.dot(s), 2) / degrees.sum();
  };
  for (Index bit_mask = 0; bit_mask < 1 << 11; ++bit_mask) {
    const auto get_sign = [=](Index i) { return (bit_mask >> i & 1) == 1 ? 1.0 : -1.0; };
    ASSERT_LE(compute_modularity(Eigen::VectorXd::NullaryExpr(12, get_sign)),
              compute_modularity(as_vector(answer.output.values())) + 1e-12);
  }
  EXPECT_EQ(test::solve_builtin("community:within=4,require_proof=true").metric("proved"), 0);
}

TEST(Community, RejectsInvalidGeneratorKeys) {
  for (const std::string key : {"group_fraction", "degree_spread", "weight_spread", "isolated"}) {
    EXPECT_THAT([&] { test::solve_builtin("community:" + key + "=-1"); }, test::throws_input_error(key + " must be"));
  }
}

}  // namespace
}  // namespace ridable
