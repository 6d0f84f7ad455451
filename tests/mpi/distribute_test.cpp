// Every rank runs every test, so a test must not return early between collective calls.
#include <ridable/framework/distributed/mpi.hpp>
#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"

#include <gmock/gmock.h>

namespace ridable::test {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using testing::HasSubstr;

constexpr Index sample_size = 5;

auto throws_rank_error(const std::string& expected_substring) {
  return testing::ThrowsMessage<RankError>(HasSubstr(expected_substring));
}

// The mean of -(a'x)^2 over the rows a. `on_call` precedes each evaluation.
Functions<Sphere> make_variance_functions(const MatrixXd& rows, const std::function<void()>& on_call = [] {}) {
  const MatrixXd hessian = -2 * rows.transpose() * rows / rows.rows();  // NaN without rows
  return {.cost = [=](auto x) { return on_call(), x.dot(hessian * x) / 2; },
          .gradient = [=](auto x, auto out) { on_call(), out = hessian * x; },
          .hessian = [=](auto /*x*/, auto v, auto out) { on_call(), out = hessian * v; }};
}

Functions<Sphere> make_batch_functions(const MatrixXd& rows) {
  Functions<Sphere> functions = make_variance_functions(rows);
  if (rows.rows() == 0) return functions;
  functions.mini_batches.term_count = rows.rows();
  functions.mini_batches.gradient = [=](auto x, auto indices, auto out) {
    out.setZero();
    for (const Index i : indices) out -= 2 * rows.row(i).dot(x) / std::ssize(indices) * rows.row(i).transpose();
  };
  return functions;
}

class DistributeTest : public testing::Test {
 protected:
  static MatrixXd make_samples() {
    Random random(1);
    return make_gaussian_matrix(60, sample_size, random) * VectorXd::LinSpaced(sample_size, 1, 3).asDiagonal();
  }

  // The sizes increase with the rank.
  MatrixXd get_unequal_rows() const {
    const auto get_boundary = [&](Index k) { return samples.rows() * k * k / (last_rank + 1) / (last_rank + 1); };
    return samples.middleRows(get_boundary(rank), get_boundary(rank + 1) - get_boundary(rank));
  }

  auto distribute_mean(Functions<Sphere> functions) const {
    return distribute(make_problem(sphere, std::move(functions)), ranks, rows.rows());
  }

  static void expect_same_result(const Result& actual, const Result& expected, double tolerance = 1e-12) {
    EXPECT_TRUE(actual.succeeded()) << actual;
    EXPECT_EQ(actual.status, expected.status);
    EXPECT_NEAR(actual.cost, expected.cost, tolerance * std::abs(expected.cost));
    EXPECT_LT((actual.point() - expected.point()).norm(), std::sqrt(tolerance) / 10);
  }

  // The exception must reach every rank, and leave the group usable.
  void expect_failure_on_all_ranks(int failing_rank, FunctionRef<void()> call, const std::string& message) const {
    if (rank == failing_rank) {
      EXPECT_THAT(call, testing::ThrowsMessage<std::domain_error>(testing::StrEq(message)));
    } else {
      EXPECT_THAT(call, throws_rank_error("rank " + std::to_string(failing_rank) + ": " + message));
    }
    EXPECT_EQ(ranks.sum_value(1), last_rank + 1);
  }

  RankGroup ranks{make_mpi_communicator()};
  int rank = ranks.get_rank();
  int last_rank = ranks.get_rank_count() - 1;
  Sphere sphere{sample_size};
  MatrixXd samples = make_samples();
  MatrixXd rows = get_unequal_rows();
  FunctionProblem<Sphere> whole = make_problem(sphere, make_batch_functions(samples));
};

TEST_F(DistributeTest, CombinesValuesOfAllRanks) {
  Vector values(100'000, rank);  // large enough that a send blocks until it is received
  ranks.sum_values(values);
  EXPECT_THAT(values, testing::Each(last_rank * (last_rank + 1) / 2));
  std::array extremes{1.0 * rank, -1.0 * rank};
  ranks.maximize_values(extremes);
  EXPECT_THAT(extremes, testing::ElementsAre(last_rank, 0));
  EXPECT_EQ(ranks.broadcast_bytes(ranks.gather_bytes(std::to_string(rank))),
            std::string("0123456789").substr(0, last_rank + 1));
  for (const Index count : {0, 1, 13}) {
    const RowPartition partition(ranks, ranks.partition(count).size());
    EXPECT_EQ(partition.rows.begin, ranks.partition(count).begin);
    EXPECT_EQ(partition.total_row_count, count);
  }
}

TEST_F(DistributeTest, MeanOfUnequalPartitionsMatchesOneProcess) {
  const auto problem = distribute_mean(make_variance_functions(rows));
  VectorXd eigenvector = VectorXd::Ones(sample_size);
  for (int k = 0; k < 500; ++k) eigenvector = (samples.transpose() * (samples * eigenvector)).normalized();
  const double eigenvalue = (samples * eigenvector).squaredNorm() / 60;
  EXPECT_NEAR(minimize(problem).cost, -eigenvalue, 1e-12);
  expect_same_result(TrustRegion().solve(problem), TrustRegion().solve(whole));
  expect_same_result(Lbfgs().solve(problem), Lbfgs().solve(whole));
  expect_same_result(ConjugateGradient().solve(problem), ConjugateGradient().solve(whole));
  EXPECT_NEAR(minimize(problem, {.start_count = 3}).cost, -eigenvalue, 1e-12);
  EXPECT_EQ(minimize(problem).coordinates, minimize(problem).coordinates);
}

TEST_F(DistributeTest, AddsCostsWithoutTermCount) {
  const Result result = minimize(distribute(make_problem(sphere, make_variance_functions(samples)), ranks));
  EXPECT_NEAR(result.cost, (last_rank + 1) * minimize(whole).cost, 1e-11);
}

TEST_F(DistributeTest, SkipsEmptyPartitions) {
  for (const int owner : {0, last_rank}) {
    rows = samples.topRows(rank == owner ? samples.rows() : 0);
    const auto problem = distribute_mean(make_batch_functions(rows));
    expect_same_result(TrustRegion().solve(problem), TrustRegion().solve(whole));
    expect_same_result(StochasticGradient().solve(problem), StochasticGradient().solve(whole));
  }
}

TEST_F(DistributeTest, MiniBatchesMatchOneProcess) {
  const auto problem = distribute(make_problem(sphere, make_batch_functions(rows)), ranks);
  const RunOptions options{.max_iterations = 3};
  const Result result = StochasticGradient().solve(problem, options);
  EXPECT_LT((result.point() - StochasticGradient().solve(whole, options).point()).norm(), 1e-13);
}

TEST_F(DistributeTest, UsesDifferencesIfOneRankLacksADerivative) {
  Functions<Sphere> functions = make_variance_functions(rows);
  if (rank == last_rank) functions.hessian = {};
  EXPECT_FALSE(check_derivatives(distribute_mean(functions)).hessian);
  if (rank == last_rank) functions.gradient = {};
  EXPECT_NEAR(minimize(distribute_mean(functions)).cost, minimize(whole).cost, 1e-10);
}

TEST_F(DistributeTest, AppliesConstraintsAndPenaltiesOnce) {
  const auto problem = distribute_mean(make_variance_functions(rows));
  expect_same_result(minimize(penalize(problem, L1Penalty(0.5))), minimize(penalize(whole, L1Penalty(0.5))), 1e-10);
  const ConstraintFunctions<Sphere> plane{
      .equalities = 1,
      .values = [](auto x, auto out) { out[0] = x.sum(); },
      .gradient = [](auto, auto weights, auto out) { out.setConstant(weights[0]); }};
  const Result result = minimize(constrain(problem, plane));
  expect_same_result(result, minimize(constrain(whole, plane)), 1e-8);
  EXPECT_EQ(result.multipliers.size(), 1);
}

TEST_F(DistributeTest, SumsLeastSquaresProblems) {
  LeastSquaresProblem local_problem;
  const auto x = local_problem.add_variable(Eigen::Vector2d(5, 5));
  local_problem.add_residual([target = Eigen::Vector2d(rank, 1)](const auto& y) { return (y - target).eval(); }, x);
  const auto result = minimize(distribute(std::move(local_problem), ranks));
  EXPECT_LT((result[x] - Eigen::Vector2d(last_rank / 2.0, 1)).norm(), 1e-7);
}

TEST_F(DistributeTest, CheckFindsWrongGradientOnOneRank) {
  Functions<Sphere> functions = make_variance_functions(rows);
  const DerivativeCheck check = check_derivatives(distribute_mean(functions));
  EXPECT_TRUE(check.passed() && check.hessian);
  if (rank == last_rank) functions.gradient = make_variance_functions(2 * rows).gradient;
  EXPECT_FALSE(check_derivatives(distribute_mean(functions)).gradient.passed);
}

TEST_F(DistributeTest, PreparesEachPointOnce) {
  const auto count_preparations = [&](const RankGroup& group) {
    Index count = 0;
    const VectorXd diagonal = VectorXd::LinSpaced(sample_size, 1, 2);
    const auto prepare = [&](auto x) -> VectorXd { return ++count, diagonal.cwiseProduct(x); };
    const auto problem = make_problem(
        sphere, prepare,
        {.cost = [](auto x, auto& y) { return x.dot(y); }, .gradient = [](auto, auto& y, auto out) { out = 2 * y; }});
    Lbfgs().solve(distribute(problem, group, 1), {.max_iterations = 3});
    return count;
  };
  EXPECT_EQ(count_preparations(ranks), count_preparations(RankGroup()));
}

TEST_F(DistributeTest, SolvesIndependentlyOnSplitCommunicators) {
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &communicator);
  const RankGroup group(make_mpi_communicator(communicator));
  MPI_Comm_free(&communicator);
  const linalg::Range range = group.partition(samples.rows());
  const double scale = 1 + rank % 2;
  const auto functions = make_variance_functions(scale * samples.middleRows(range.begin, range.size()));
  EXPECT_NEAR(minimize(distribute(make_problem(sphere, functions), group, range.size())).cost,
              scale * scale * minimize(whole).cost, 1e-11);
}

TEST_F(DistributeTest, ExceptionInAnEvaluationEndsAllRanks) {
  for (int failing_rank = 0; failing_rank <= last_rank; ++failing_rank) {
    for (const int failing_call : {0, 7}) {
      int call_count = 0;
      const auto problem = distribute_mean(make_variance_functions(rows, [&] {
        if (rank == failing_rank && call_count++ == failing_call) throw std::domain_error("bad sample");
      }));
      expect_failure_on_all_ranks(failing_rank, [&] { minimize(problem); }, "bad sample");
    }
  }
}

TEST_F(DistributeTest, ExceptionInTheCallbackEndsAllRanks) {
  const auto problem = distribute_mean(make_variance_functions(rows));
  const RunOptions options{.callback = [](const Progress&) { throw std::domain_error("bad iterate"); }};
  expect_failure_on_all_ranks(0, [&] { minimize(problem, options); }, "bad iterate");
}

TEST_F(DistributeTest, ExceptionBetweenAnyCollectiveCallsEndsAllRanks) {
  Vector values(100'000, 0);
  const std::array<std::function<void()>, 3> calls{
      [&] { ranks.sum_on_root(values); }, [&] { ranks.broadcast_values(values); }, [&] { ranks.sum_values(values); }};
  for (int failing_rank = 0; failing_rank <= last_rank; ++failing_rank) {
    for (int k = 0; k < 9; ++k) {
      const auto task = [&] {
        calls[k / 3]();
        if (rank == failing_rank) throw std::domain_error("bad file");
        calls[k % 3]();
      };
      expect_failure_on_all_ranks(failing_rank, [&] { ranks.run(task); }, "bad file");
    }
  }
}

TEST_F(DistributeTest, TimeLimitOrInterruptOnOneRankEndsAllRanks) {
  const auto problem = distribute_mean(make_variance_functions(rows));
  for (const int stopping_rank : {0, last_rank}) {
    EXPECT_EQ(minimize(problem, {.max_seconds = rank == stopping_rank ? 0 : infinity}).status, Status::limit);
    int poll_count = 0;
    const Result result =
        GradientDescent().solve(problem, {.interrupt = [&] { return rank == stopping_rank && ++poll_count > 10; }});
    EXPECT_EQ(result.status, Status::interrupted);
    EXPECT_THAT(result.message, HasSubstr("by rank " + std::to_string(stopping_rank)));
  }
}

TEST_F(DistributeTest, RejectsRanksThatDisagree) {
  const bool is_last = rank == last_rank;
  const auto problem = distribute_mean(make_variance_functions(rows));
  const auto resized = distribute(make_problem(Sphere(is_last ? 6 : 5), make_variance_functions(rows)), ranks);
  EXPECT_THAT([&] { minimize(resized); }, throws_rank_error("Sphere(6) with 6 coordinates, but solve on Sphere(5)"));
  EXPECT_THAT([&] { is_last ? void(check_derivatives(problem)) : void(minimize(problem)); },
              throws_rank_error("the call is check on"));
  EXPECT_THAT([&] { is_last ? void(ranks.sum_value(1)) : void(minimize(problem)); },
              throws_rank_error("different calls"));
  Vector values(is_last ? 3 : 2, 0);
  EXPECT_THAT([&] { ranks.sum_values(values); }, throws_rank_error("has 2 values, but rank"));
  const auto local_problem = make_problem(sphere, make_variance_functions(rows));
  EXPECT_THAT([&] { distribute(local_problem, ranks, is_last ? std::optional<Index>(4) : std::nullopt); },
              throws_rank_error("a mean with a term_count, but a sum"));
  EXPECT_THAT([&] { distribute(local_problem, ranks, 0); }, throws_input_error("term_count must be > 0 on some rank"));
  EXPECT_THAT([&] { problem.make_evaluator(); }, throws_input_error("can only be solved and checked"));
}

TEST_F(DistributeTest, RankThatExitsEndsTheOthers) {
  if (rank == last_rank) {
    ranks = {};
    return;
  }
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT([&] { distribute(whole, ranks); }, throws_rank_error(std::to_string(last_rank) + " has exited"));
  }
}

TEST_F(DistributeTest, SharesTheCoresOfAMachine) {
  const linalg::ThreadLimit thread_limit(12);
  const RankGroup group(make_mpi_communicator());
  // A launcher may bind ranks to different cores, which they then need not share.
  cpu_set_t affinity{};
  sched_getaffinity(0, sizeof affinity, &affinity);
  std::vector<cpu_set_t> affinities(last_rank + 1);
  MPI_Allgather(&affinity, sizeof affinity, MPI_BYTE, affinities.data(), sizeof affinity, MPI_BYTE, MPI_COMM_WORLD);
  const auto is_shared = [&](const cpu_set_t& other) { return CPU_EQUAL(&affinity, &other); };
  EXPECT_EQ(group.get_thread_count(), 12 / std::ranges::count_if(affinities, is_shared));
}

}  // namespace
}  // namespace ridable::test

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  GTEST_FLAG_SET(brief, true);
  testing::InitGoogleMock(&argc, argv);
  const int exit_code = RUN_ALL_TESTS();
  MPI_Finalize();
  return exit_code;
}
