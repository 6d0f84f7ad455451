#include <ridable/problems/ordinal/embedding.hpp>
#include <ridable/problems/ordinal/ordinal.hpp>
#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/problems.hpp"
#include "support/public_data.hpp"
#include "support/temporary_directory.hpp"

#include <fmt/format.h>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using test::make_gaussian_matrix;
using enum MarginLoss;

double compute_margin(const MatrixXd& x, Triplet t) {
  return (x.row(t.anchor) - x.row(t.far)).squaredNorm() - (x.row(t.anchor) - x.row(t.near)).squaredNorm();
}

// Samples triplets of the rows of `x`, and reverses each comparison with probability `flip_probability`.
std::vector<Triplet> sample_triplets(const MatrixXd& x, Index triplet_count, double flip_probability, Random& random) {
  std::vector<Triplet> triplets;
  const auto sample_item_index = [&] { return static_cast<std::int32_t>(random.uniform_index(x.rows())); };
  while (std::ssize(triplets) < triplet_count) {
    Triplet t{sample_item_index(), sample_item_index(), sample_item_index()};
    if ((compute_margin(x, t) < 0) != (random.uniform() < flip_probability)) std::swap(t.near, t.far);
    if (t.anchor != t.near && t.anchor != t.far && t.near != t.far) triplets.push_back(t);
  }
  return triplets;
}

TEST(Ordinal, HingeLossIsZeroOnlyForSatisfiedTriplet) {
  const Eigen::Vector3d collinear_points(0, 1, 3);  // q = 9 - 1
  EXPECT_EQ(test::evaluate_at_point(Ordinal({{0, 1, 2}}, 3, 1, hinge), collinear_points).cost, 0);
  EXPECT_EQ(test::evaluate_at_point(Ordinal({{0, 2, 1}}, 3, 1, hinge), collinear_points).cost, 9);
}

TEST(Ordinal, CostsMatchFormulasAcrossDimensionsAndScales) {
  Random random(1);
  for (const Index dimension : {1, 4, 5, 11}) {
    for (const double scale : {1e-30, 1.0, 1e4, 1e30}) {
      const MatrixXd x = scale * make_gaussian_matrix(12, dimension, random);
      const std::vector<Triplet> triplets = sample_triplets(x, 700, 0.3, random);
      Eigen::ArrayXd q(700);
      for (Index t = 0; t < q.size(); ++t) q[t] = compute_margin(x, triplets[t]);
      const double centered_squared_norm = (x.rowwise() - x.colwise().mean()).squaredNorm();
      const auto evaluate_cost = [&](MarginLoss loss) {
        return test::evaluate_at_point(Ordinal(triplets, 12, dimension, loss), x).cost;
      };
      EXPECT_NEAR(evaluate_cost(hinge) / (1 - q).max(0).sum(), 1, 1e-12);
      EXPECT_NEAR(evaluate_cost(squared_hinge) / (1 - q).max(0).square().mean(), 0.5, 1e-12);
      const double loss_sum = ((-q).max(0) + (-q.abs()).exp().log1p()).sum();
      EXPECT_NEAR(evaluate_cost(logistic) * 700 / (loss_sum + 0.05 * centered_squared_norm), 1, 1e-12);
    }
  }
}

TEST(Ordinal, SinglePrecisionFilterKeepsAllActiveTriplets) {
  Random random(2);
  const MatrixXd x = (10 * make_gaussian_matrix(20, 2, random)).array() + 1e8;
  const std::vector<Triplet> triplets = sample_triplets(x, 2000, 0.3, random);
  double expected = 0;
  for (const Triplet t : triplets) expected += std::max(0.0, 1 - compute_margin(x, t));
  EXPECT_NEAR(test::evaluate_at_point(Ordinal(triplets, 20, 2, hinge), x).cost / expected, 1, 1e-12);
}

TEST(Ordinal, DerivativesMatchFiniteDifferences) {
  Random random(3);
  for (const Index dimension : {2, 5, 9}) {
    const std::vector<Triplet> triplets =
        sample_triplets(make_gaussian_matrix(10, dimension, random), 300, 0.1, random);
    for (const MarginLoss loss : {squared_hinge, logistic}) {
      EXPECT_TRUE(check_derivatives(Ordinal(triplets, 10, dimension, loss)).passed());
    }
  }
}

TEST(Ordinal, DistanceAndProjectionRemoveRigidMotions) {
  Random random(4);
  const MatrixXd x = make_gaussian_matrix(9, 2, random);
  const Ordinal problem(sample_triplets(x, 50, 0.1, random), 9, 2);
  const MatrixXd reflected_points = (x * MatrixXd{{0.6, 0.8}, {0.8, -0.6}}).array() + 5;
  EXPECT_LT(problem.distance(as_span(x), as_span(reflected_points)), 1e-13);

  const auto evaluator = problem.make_evaluator();
  evaluator->move_to(as_span(x));
  MatrixXd gradient(9, 2);
  evaluator->gradient(as_span(gradient));
  MatrixXd v = (gradient + x * MatrixXd{{0, 1}, {-1, 0}}).array() + 3;
  evaluator->remove_symmetries(as_span(v));
  EXPECT_LT((v - gradient).norm(), 1e-13);
}

TEST(Ordinal, SatisfiesAllTripletsOfDefaultInstance) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const Answer answer = test::solve_builtin("ordinal", "", {.seed = seed});
    EXPECT_EQ(answer.result.status, Status::solved);
    EXPECT_EQ(answer.metric("accuracy"), 1);
    EXPECT_LT(answer.metric("error"), 0.01);
  }
}

TEST(Ordinal, AccuracyIsHalfForRandomPointsAndZeroForCoincidentPoints) {
  EXPECT_NEAR(test::solve_builtin("ordinal", "", {.max_iterations = 0}).metric("accuracy"), 0.5, 0.05);
  const RunOptions zero_start_options{.start = MatrixXd::Zero(50, 2), .verify = false};
  EXPECT_EQ(test::solve_builtin("ordinal", "", zero_start_options).metric("accuracy"), 0);
}

TEST(Ordinal, ReportsDisconnectedGroups) {
  const auto get_message = [](std::vector<Triplet> triplets) {
    return Embedding(Ordinal(std::move(triplets), 7, 2), {}).run(Lbfgs(), {}).result.message;
  };
  EXPECT_THAT(get_message({{0, 1, 2}, {3, 4, 5}, {4, 5, 6}}), testing::HasSubstr("2 disconnected groups"));
  EXPECT_THAT(get_message({{0, 1, 2}, {2, 3, 4}, {4, 5, 6}}), testing::Not(testing::HasSubstr("disconnected")));
}

TEST(Ordinal, RejectsItemIndexOutOfRange) {
  EXPECT_THAT([] { Ordinal({{0, 1, 3}}, 3, 2); }, test::throws_input_error("(0, 1, 3)"));
}

class OrdinalFileTest : public test::TemporaryDirectoryTest {
 protected:
  Answer solve_from_file(double flip_probability, const std::string& prefix) const {
    Random random(5);
    std::string text;
    for (const Triplet t : sample_triplets(make_gaussian_matrix(30, 2, random), 5000, flip_probability, random)) {
      text += fmt::format("{0}{1},{0}{2},{0}{3}\n", prefix, t.anchor, t.near, t.far);
    }
    return test::solve_builtin(Spec("ordinal").set("file", write_file("t.csv", text)));
  }
};

TEST_F(OrdinalFileTest, ReportsSolvedForConsistentTriplets) {
  const Answer answer = solve_from_file(0, "");
  EXPECT_EQ(answer.result.status, Status::solved);
  EXPECT_THAT(answer.names, testing::IsEmpty());
}

TEST_F(OrdinalFileTest, ReportsMinimumForNoisyTriplets) {
  const Answer answer = solve_from_file(0.1, "item ");
  EXPECT_EQ(answer.result.status, Status::minimum);
  EXPECT_GT(answer.metric("accuracy"), 0.85);
  EXPECT_THAT(answer.names, testing::SizeIs(30));
}

using OrdinalDatasetTest = test::PublicDataTest;

TEST_F(OrdinalDatasetTest, ReachesTestAccuracyThresholdOnMaterialDataset) {
  const Answer answer = test::solve_builtin(Spec("ordinal")
                                                .set("file", get_data_path("triplets/material_train.csv"))
                                                .set("test", get_data_path("triplets/material_test.csv")));
  EXPECT_EQ(answer.result.status, Status::minimum);
  EXPECT_GE(answer.metric("test_accuracy"), 0.86);
}

}  // namespace
}  // namespace ridable
