#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/problems/completion/completion.hpp>
#include <ridable/problems/completion/row_systems.hpp>
#include <ridable/problems/completion/sampled_residual.hpp>
#include <ridable/problems/completion/single_precision_hessian.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/problems.hpp"
#include "support/temporary_directory.hpp"

#include <Eigen/Cholesky>
#include <fmt/format.h>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using test::throws_input_error;

TEST(SampledResidual, MatchesDenseReferenceForEveryRowPadding) {
  constexpr Index m = 23;
  constexpr Index n = 14;
  Random random(1);
  const MatrixXd mask = (test::make_gaussian_matrix(m, n, random).array() > 0).cast<double>();
  const MatrixXd observed_entries = test::make_gaussian_matrix(m, n, random).cwiseProduct(mask);
  const SparseMatrix sparse_matrix = test::to_sparse_matrix(observed_entries);
  const SparseMatrix transposed_matrix = test::to_sparse_matrix(observed_entries.transpose());
  const auto compute_gradient_and_cost = [&](const MatrixXd& x) {
    const MatrixXd s = mask.cwiseProduct(x.topRows(m) * x.bottomRows(n).transpose() - observed_entries);
    MatrixXd g(x.rows(), x.cols());
    g << s * x.bottomRows(n), s.transpose() * x.topRows(m);
    return std::pair(g, s.squaredNorm() / 2);
  };
  for (Index rank = 1; rank <= 9; ++rank) {
    const RowMajorMatrix<double> x = test::make_gaussian_matrix(m + n, rank, random);
    const RowMajorMatrix<double> v = test::make_gaussian_matrix(m + n, rank, random);
    RowMajorMatrix<double> out(m + n, rank);
    linalg::SampledResidual residual(sparse_matrix, transposed_matrix, rank);
    EXPECT_NEAR(residual.move_to(as_span(x)), compute_gradient_and_cost(x).second, 1e-10);
    residual.apply_hessian(as_span(v), as_span(out));
    EXPECT_TRUE(out.isApprox(
        (compute_gradient_and_cost(x + 1e-5 * v).first - compute_gradient_and_cost(x - 1e-5 * v).first) / 2e-5, 1e-8));
    const auto p = residual.compute_slope_coefficients(as_span(v));
    EXPECT_NEAR(p[0] + 2 * p[1] + 4 * p[2] + 8 * p[3], compute_gradient_and_cost(x + 2 * v).first.cwiseProduct(v).sum(),
                1e-8);
    residual.compute_gradient(as_span(out));
    EXPECT_TRUE(out.isApprox(compute_gradient_and_cost(x).first, 1e-13));
  }
}

// Returns Gaussian values at half of the entries, and zeros elsewhere.
MatrixXd sample_half_of_entries(Index m, Index n, Random& random) {
  const MatrixXd values = test::make_gaussian_matrix(m, n, random);
  return (test::make_gaussian_matrix(m, n, random).array() > 0).select(values, 0);
}

TEST(SinglePrecisionHessian, MatchesDoublePrecisionForEveryRowPadding) {
  Random random(1);
  const MatrixXd matrix = sample_half_of_entries(600, 141, random);
  const SparseMatrix sparse_matrix = test::to_sparse_matrix(matrix);
  const SparseMatrix transposed_matrix = test::to_sparse_matrix(matrix.transpose());
  for (const Index rank : {1, 8, 9, 16, 17, 33}) {
    const RowMajorMatrix<double> x = test::make_gaussian_matrix(741, rank, random);
    const RowMajorMatrix<double> v = test::make_gaussian_matrix(741, rank, random);
    RowMajorMatrix<double> expected(741, rank);
    RowMajorMatrix<double> actual(741, rank);
    linalg::SampledResidual residual(sparse_matrix, transposed_matrix, rank);
    residual.move_to(as_span(x));
    residual.apply_hessian(as_span(v), as_span(expected));
    linalg::SinglePrecisionHessian hessian(sparse_matrix, rank, 7);
    hessian.move_to(as_span(x), residual);
    hessian.apply_hessian(as_span(v), as_span(actual));
    EXPECT_TRUE(actual.isApprox(expected, 1e-6)) << rank;
  }
}

TEST(RowSystems, MatchesDenseCholeskyForEveryRowPadding) {
  Random random(1);
  const MatrixXd matrix = sample_half_of_entries(19, 30, random);
  const MatrixXd mask = (matrix.array() != 0).cast<double>();
  const SparseMatrix sparse_matrix = test::to_sparse_matrix(matrix);
  for (const Index rank : {1, 4, 8, 9, 13, 16, 17, 26}) {
    const RowMajorMatrix<double> y = test::make_gaussian_matrix(30, rank, random);
    const RowMajorMatrix<double> weights = test::make_gaussian_matrix(19, rank, random).array().abs() + 1;
    const RowMajorMatrix<double> b = test::make_gaussian_matrix(19, rank, random);
    RowMajorMatrix<double> x = b;
    RowMajorMatrix<double> out = b;
    linalg::RowSystems systems(sparse_matrix, rank, 7);
    systems.sum_neighbors(as_span(y), as_span(out));
    EXPECT_TRUE(out.isApprox(mask.lazyProduct(y), 1e-6)) << rank;
    systems.sum_signed_neighbors(as_span(y), as_span(out));
    EXPECT_TRUE(out.isApprox(matrix.cwiseSign().lazyProduct(y), 1e-6)) << rank;
    systems.factor_matrices(as_span(y), as_span(weights), as_span(out));
    EXPECT_TRUE(out.isApprox(mask.lazyProduct(y.cwiseAbs2()), 1e-6)) << rank;
    systems.solve_lower(as_span(x));
    systems.solve_upper(as_span(x));
    for (Index i = 0; i < 19; ++i) {
      MatrixXd normal_matrix = y.transpose().lazyProduct(mask.row(i).asDiagonal() * y);
      normal_matrix.diagonal() += weights.row(i);
      EXPECT_TRUE(x.row(i).transpose().isApprox(normal_matrix.llt().solve(b.row(i).transpose()), 1e-3)) << rank;
    }
  }
}

TEST(Completion, AllSolversRecoverHeldOutEntries) {
  for (const char* solver : {"trust-region", "gd", "perturbed-gd", "cg", "lbfgs"}) {
    for (const std::string regularize : {"true", "false"}) {
      const Answer answer =
          test::solve_builtin("completion:rows=60,columns=90,rank=3,regularize=" + regularize, solver);
      EXPECT_EQ(answer.result.status, Status::solved) << solver;
      EXPECT_LT(answer.metric("error"), 1e-8) << solver;
      EXPECT_EQ(answer.output.shape(), (Shape{150, 3}));
    }
  }
}

TEST(Completion, NoisyDataConvergesToTheoreticalRmse) {
  for (const char* spec : {"completion:noise=0.1", "completion:noise=0.1,regularize=false"}) {
    const Answer answer = test::solve_builtin(spec);
    EXPECT_EQ(answer.result.status, Status::minimum);
    EXPECT_NEAR(answer.metric("rmse"), 0.1 * std::sqrt(1 - 1.0 / 5), 0.003);
  }
}

TEST(Completion, ExcessRankIsAsAccurateAsLeastSquaresAtTrueRank) {
  for (const double noise : {1e-6, 1e-2, 0.3, 1.0}) {
    const std::string spec = fmt::format("completion:rows=300,true_rank=3,oversampling=8,noise={}", noise);
    const double expected_error = test::solve_builtin(spec + ",rank=3,regularize=false").metric("error");
    for (const int rank : {3, 5, 20}) {
      const Answer answer = test::solve_builtin(fmt::format("{},rank={}", spec, rank));
      SCOPED_TRACE(fmt::format("noise={}, rank={}", noise, rank));
      EXPECT_EQ(answer.result.status, Status::minimum);
      EXPECT_LT(answer.metric("error"), 1.02 * expected_error);
      EXPECT_NEAR(answer.metric("noise"), noise, 0.05 * noise);
      EXPECT_EQ(answer.output.shape(), (Shape{500, rank}));
    }
  }
}

TEST(Completion, RecoversExactDataWithExcessRankOrFewEntries) {
  for (const char* keys : {"true_rank=2,rank=12", "oversampling=2.2", "condition=1e6",
                           "mean=1e3,offsets=1,true_rank=3,rank=7,oversampling=8",
                           "rows=30,columns=30,rank=10,oversampling=1.5", "rows=8,columns=8,rank=2,oversampling=2"}) {
    const Answer answer = test::solve_builtin(std::string("completion:") + keys);
    EXPECT_EQ(answer.result.status, Status::solved) << keys;
    EXPECT_LT(answer.metric("error"), 1e-6) << keys;
  }
}

TEST(Completion, RecoversSparseMatrixOfRankOneOrTwo) {
  for (const std::string keys : {"rank=1", "rank=1,oversampling=4", "rank=2,oversampling=3"}) {
    for (std::uint64_t seed = 1; seed <= 3; ++seed) {
      const Answer answer = test::solve_builtin("completion:rows=1000,columns=1000," + keys, "", {.seed = seed});
      EXPECT_EQ(answer.result.status, Status::solved) << keys << ", seed " << seed;
      EXPECT_LT(answer.metric("error"), 1e-6) << keys << ", seed " << seed;
    }
  }
}

TEST(Completion, SmallMatrixKeepsWeakComponentAboveNoise) {
  const Spec spec = "completion:rows=13,columns=16,rank=3,oversampling=2.4,condition=10,noise=0.002";
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    EXPECT_EQ(test::solve_builtin(spec, "", {.seed = seed}).metric("effective_rank"), 3) << seed;
  }
}

TEST(Completion, RegularizedCostHasCorrectDerivatives) {
  const Instance instance =
      test::get_registry().make_instance("completion:rows=20,columns=30,true_rank=2,noise=0.3,mean=2");
  EXPECT_TRUE(check_derivatives(instance.problem()).passed());
}

TEST(Completion, AllSolversAndStartsReachSameRegularizedMinimum) {
  const Spec spec = "completion:rows=60,columns=90,true_rank=2,rank=4,noise=0.2";
  const Answer expected = test::solve_builtin(spec);
  EXPECT_EQ(test::solve_builtin(spec, "", {.start = expected.point}).result.iterations, 0);
  const Instance instance = test::get_registry().make_instance(spec);
  EXPECT_NEAR(test::evaluate_at_point(instance.problem(), expected.point).cost, expected.result.cost, 1e-9);
  Random random(1);
  for (const char* solver : {"trust-region", "cg", "lbfgs"}) {
    for (const Array& start : {Array(), Array(test::make_gaussian_matrix(150, 4, random))}) {
      const Result result = test::solve_builtin(spec, solver, {.start = start}).result;
      EXPECT_EQ(result.status, Status::minimum) << solver;
      EXPECT_NEAR(result.cost, expected.result.cost, 1e-9) << solver;
    }
  }
}

TEST(Completion, StartInAnotherBasisReachesRegularizedMinimum) {
  Random random(1);
  for (const std::string spec : {"completion:noise=0.1", "completion:noise=0.001,condition=10",
                                 "completion:noise=0.1,true_rank=3,oversampling=9"}) {
    const double expected_cost = test::solve_builtin(spec).result.cost;
    const Array least_squares_point =
        test::solve_builtin(spec + ",regularize=false", "", {.max_iterations = 100}).point;
    for (const Array& start : {least_squares_point, Array(test::make_gaussian_matrix(400, 5, random))}) {
      const Result result = test::solve_builtin(spec, "", {.start = start}).result;
      EXPECT_EQ(result.status, Status::minimum) << spec;
      EXPECT_NEAR(result.cost, expected_cost, 1e-9 * expected_cost) << spec;
    }
  }
}

// A study compares this cost before it resumes.
TEST(Completion, CostDiffersFromLeastSquaresOnlyOnNoisyData) {
  const auto compute_cost = [](const std::string& keys) {
    const Instance instance = test::get_registry().make_instance("completion:rows=40,columns=40,rank=2," + keys);
    Random random(1);
    Vector x(160);
    instance.problem().manifold().random_point(random, x);
    const auto evaluator = instance.problem().make_evaluator();
    evaluator->move_to(x);
    return evaluator->cost();
  };
  EXPECT_EQ(compute_cost("noise=0"), compute_cost("noise=0,regularize=false"));
  EXPECT_GT(std::abs(compute_cost("noise=0.01") - compute_cost("noise=0.01,regularize=false")), 1);
}

MatrixXd multiply_factors(const Answer& answer, Index row_count) {
  const auto factors = answer.output.matrix();
  return factors.topRows(row_count).lazyProduct(factors.bottomRows(factors.rows() - row_count).transpose());
}

Answer complete_nonzero_entries(const MatrixXd& observed_entries, Index rank) {
  const Completion job(test::to_sparse_matrix(observed_entries), rank);
  return job.run(*test::get_registry().make_solver(job.problem().preferred_solver()), {});
}

// Returns the prediction of alternating ridge regression on the nonzero entries, after subtracting their mean.
MatrixXd predict_by_ridge_als(const MatrixXd& ratings, Index rank, double weight, Random& random) {
  MatrixXd mask = (ratings.array() != 0).cast<double>();
  const double mean = ratings.sum() / mask.sum();
  MatrixXd centered_ratings = ratings - mean * mask;
  MatrixXd left_factor(rank, ratings.rows());
  MatrixXd right_factor = test::make_gaussian_matrix(rank, ratings.cols(), random);
  for (int half_sweep = 0; half_sweep < 30; ++half_sweep) {
    for (Index i = 0; i < mask.rows(); ++i) {
      MatrixXd normal_matrix = weight * MatrixXd::Identity(rank, rank);
      for (Index j = 0; j < mask.cols(); ++j) {
        if (mask(i, j) != 0) normal_matrix += right_factor.col(j).lazyProduct(right_factor.col(j).transpose());
      }
      left_factor.col(i) =
          normal_matrix.llt().solve(right_factor.lazyProduct(centered_ratings.row(i).transpose()).eval());
    }
    left_factor.swap(right_factor);
    mask.transposeInPlace();
    centered_ratings.transposeInPlace();
  }
  return left_factor.transpose().lazyProduct(right_factor).array() + mean;
}

TEST(Completion, PredictsRatingsAsWellAsTunedRidgeAls) {
  constexpr Index m = 300;
  constexpr Index n = 150;
  Random random(1);
  const MatrixXd users = test::make_gaussian_matrix(m, 3, random);
  const MatrixXd items = test::make_gaussian_matrix(n, 3, random);
  for (const double mean : {10.0, 1e4}) {
    MatrixXd truth(m, n);
    MatrixXd ratings = MatrixXd::Zero(m, n);
    for (Index i = 0; i < m; ++i) {
      for (Index j = 0; j < n; ++j) {
        truth(i, j) = mean + (users(i, 0) + items(j, 0) + users.row(i).tail(2).dot(items.row(j).tail(2))) / 2;
        const double probability = 60 * std::pow((i + 1) * (j + 1), -0.8);
        if (random.uniform() < probability) ratings(i, j) = std::round(truth(i, j) + random.normal() / 2);
      }
    }
    const auto compute_error = [&](const MatrixXd& prediction) {
      return (ratings.array() == 0).select(prediction - truth, 0).matrix().norm();
    };
    const Answer answer = complete_nonzero_entries(ratings, 6);
    EXPECT_EQ(answer.result.status, Status::minimum);
    EXPECT_GT(answer.metric("underdetermined"), 0);
    for (const double weight : {0.5, 1.0, 2.0, 4.0, 8.0}) {
      EXPECT_LT(compute_error(multiply_factors(answer, m)),
                compute_error(predict_by_ridge_als(ratings, 6, weight, random)))
          << mean << ", " << weight;
    }
  }
}

TEST(Completion, RareAndEmptyRowsDoNotAffectExactRecovery) {
  Random random(1);
  const MatrixXd left_factor = test::make_gaussian_matrix(80, 3, random);
  const MatrixXd truth = left_factor.lazyProduct(test::make_gaussian_matrix(3, 70, random));
  MatrixXd observed_entries = (test::make_gaussian_matrix(80, 70, random).array() > 0).select(truth, 0);
  observed_entries.topRows(3).setZero();
  observed_entries.leftCols(2).setZero();
  for (const auto& [i, j] : {std::pair(1, 5), {2, 6}, {2, 7}, {9, 1}}) observed_entries(i, j) = truth(i, j);
  for (const Index rank : {3, 6}) {
    const Answer answer = complete_nonzero_entries(observed_entries, rank);
    const MatrixXd prediction = multiply_factors(answer, 80);
    EXPECT_EQ(answer.result.status, Status::solved);
    EXPECT_EQ(answer.metric("underdetermined"), 5);
    EXPECT_EQ(answer.metric("blocks"), 1);
    EXPECT_TRUE(prediction.bottomRightCorner(77, 68).isApprox(truth.bottomRightCorner(77, 68), 1e-8));
    EXPECT_LT(prediction.cwiseAbs().maxCoeff(), 1.5 * truth.cwiseAbs().maxCoeff());
  }
}

TEST(Completion, RareRowsAtLowNoiseNeedFewHessianProducts) {
  for (const std::string noise : {"1e-5", "1e-8"}) {
    const Result result = test::solve_builtin("completion:rows=600,columns=400,rank=4,hubs=0.9,noise=" + noise).result;
    EXPECT_EQ(result.status, Status::minimum) << noise;
    EXPECT_LT(result.evaluations.hessian + result.verify_evaluations.hessian, 400) << noise;
  }
}

TEST(Completion, ReportsDisconnectedBlocks) {
  Random random(1);
  const MatrixXd left_factor = test::make_gaussian_matrix(61, 2, random);
  const MatrixXd truth = left_factor.lazyProduct(test::make_gaussian_matrix(2, 61, random));
  const MatrixXd mask = MatrixXd::NullaryExpr(61, 61, [](Index i, Index j) {
    return i == j || (i % 3 == j % 3 && std::max(i, j) < 60) ? 1.0 : 0.0;  // three interleaved blocks and one entry
  });
  for (const double noise : {0.0, 0.01, 0.3}) {
    const Answer answer =
        complete_nonzero_entries(mask.cwiseProduct(truth + noise * test::make_gaussian_matrix(61, 61, random)), 2);
    EXPECT_EQ(answer.result.status, noise == 0 ? Status::solved : Status::minimum);
    EXPECT_EQ(answer.metric("blocks"), 4);
    EXPECT_THAT(answer.result.message, testing::HasSubstr("4 disconnected blocks"));
  }
}

TEST(Completion, GeneratorRejectsInvalidKeys) {
  for (const std::string key : {"true_rank", "condition", "hubs", "offsets", "rounding"}) {
    EXPECT_THAT([&] { test::solve_builtin("completion:" + key + "=-1"); }, throws_input_error(key + " must be"));
  }
}

TEST(Completion, GeneratedRatingsHaveRareRowsAndRoundingNoise) {
  const Answer answer = test::solve_builtin(
      "completion:rows=600,columns=400,true_rank=2,rank=6,oversampling=8,hubs=1,mean=3,offsets=0.5,rounding=1");
  EXPECT_EQ(answer.result.status, Status::minimum);
  EXPECT_GT(answer.metric("underdetermined"), 0);
  EXPECT_NEAR(answer.metric("noise"), 1 / std::sqrt(12), 0.02);
}

// Expects recovery from 20% of the entries of a matrix with singular values roughly proportional to `singular_values`.
void expect_recovery(const Eigen::VectorXd& singular_values, Index rank, std::uint64_t seed) {
  constexpr Index n = 200;
  Random random(seed);
  const MatrixXd left_factor =
      test::make_gaussian_matrix(n, singular_values.size(), random) * singular_values.asDiagonal();
  const MatrixXd full_matrix = left_factor.lazyProduct(test::make_gaussian_matrix(singular_values.size(), n, random));
  const MatrixXd observed_entries = (test::make_gaussian_matrix(n, n, random).array() > 0.84).select(full_matrix, 0);
  for (const auto cost : {Completion::Cost::regularized, Completion::Cost::least_squares}) {
    const Completion job(test::to_sparse_matrix(observed_entries), rank, {}, cost);
    const auto solver = test::get_registry().make_solver("cg");
    const Answer answer = job.run(*solver, {.seed = seed, .max_iterations = 300});
    const auto factors = answer.output.matrix();
    EXPECT_EQ(answer.result.status, Status::solved) << singular_values;
    EXPECT_EQ(factors.cols(), rank);
    EXPECT_TRUE(full_matrix.isApprox(factors.topRows(n).lazyProduct(factors.bottomRows(n).transpose()), 1e-8));
    EXPECT_EQ(job.run(*solver, {.start = answer.point}).result.iterations, 0);
  }
}

TEST(Completion, RecoversMatrixAtExtremeScales) {
  for (const double scale : {1e-50, 1e50}) expect_recovery(Eigen::Vector2d(scale, scale / 9), 2, 1);
}

TEST(Completion, RecoversIllConditionedMatrix) {
  for (int seed = 1; seed <= 5; ++seed) expect_recovery(Eigen::Vector4d(1, 0.3, 1e-2, 1e-5), 4, seed);
}

TEST(Completion, RecoversMatrixOfLowerRankThanRequested) {
  for (int seed = 1; seed <= 5; ++seed) expect_recovery(Eigen::Vector2d(1, 0.5), 4, seed);
}

class CompletionFileTest : public test::TemporaryDirectoryTest {
 protected:
  Answer solve_entries(const std::string& entries, int rank, const std::string& keys = "") const {
    const auto path = write_file("m.mtx", "%%MatrixMarket matrix coordinate real general\n" + entries);
    return test::solve_builtin("completion:rank=" + std::to_string(rank) + keys + ",file=" + path.string());
  }
};

TEST_F(CompletionFileTest, TreatsExplicitZeroAsObserved) {
  const Answer answer = solve_entries("3 2 4\n1 1 1\n1 2 2\n2 1 3\n3 1 0\n", 1);
  const auto factors = answer.output.matrix();
  const MatrixXd full_matrix = factors.topRows(3) * factors.bottomRows(2).transpose();
  EXPECT_EQ(answer.result.status, Status::solved);
  EXPECT_TRUE(full_matrix.isApprox(MatrixXd{{1, 2}, {3, 6}, {0, 0}}, 1e-8)) << full_matrix;
}

TEST_F(CompletionFileTest, RejectsUnderdeterminedOrAmbiguousInput) {
  const std::string least_squares = ",regularize=false";
  EXPECT_THAT([&] { solve_entries("3 2 4\n1 1 1\n1 2 2\n3 1 3\n3 2 1\n", 1, least_squares); },
              throws_input_error("row 2 has 0 observed entries, expected at least rank=1"));
  EXPECT_THAT([&] { solve_entries("2 3 4\n1 1 1\n2 1 2\n1 2 3\n2 2 1\n", 1, least_squares); },
              throws_input_error("column 3 has 0"));
  EXPECT_THAT([&] { solve_entries("2 2 2\n1 1 1\n2 2 2\n", 1, least_squares); },
              throws_input_error("3 degrees of freedom"));
  EXPECT_THAT([&] { solve_entries("1 1 1\n1 1 0\n", 1); }, throws_input_error("expected a nonzero observed entry"));
  EXPECT_THAT([&] { test::solve_builtin("completion:file=" + write_file("m.csv", "1,1,5,0\n1,2,6,3\n").string()); },
              throws_input_error("which of the 4 columns are row,column,value"));
}

}  // namespace
}  // namespace ridable
