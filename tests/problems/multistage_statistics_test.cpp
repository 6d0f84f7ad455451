// The statistics of jobs and solvers that consist of several solves.
#include <ridable/framework/constrain.hpp>
#include <ridable/framework/make_problem.hpp>
#include <ridable/manifolds/sphere.hpp>
#include <ridable/solvers/augmented_lagrangian.hpp>
#include <ridable/solvers/lbfgs.hpp>

#include "support/problems.hpp"

#include <array>

namespace ridable {
namespace {

std::array<Index, 3> to_array(const EvaluationCounts& counts) { return {counts.cost, counts.gradient, counts.hessian}; }

// Sums the statistics of the individual solves.
struct RecordingSolver : Lbfgs {
  Result minimize(const Problem& problem, const RunOptions& options) const override {
    Result result = Lbfgs().solve(problem, options);
    ++solve_count;
    totals.iterations += result.iterations;
    totals.evaluations = totals.evaluations + result.evaluations;
    totals.verify_evaluations = totals.verify_evaluations + result.verify_evaluations;
    return result;
  }

  mutable int solve_count = 0;
  mutable Result totals;
};

RunOptions make_recording_options(std::vector<Progress>& callback_rows) {
  return {.trace = true, .callback = [&callback_rows](const Progress& progress, LazyPoint) {
            callback_rows.push_back(progress);
            return true;
          }};
}

void expect_cumulative_progress(const std::vector<Progress>& callback_rows, const Result& result) {
  ASSERT_EQ(callback_rows.size(), result.trace.size());
  Progress previous;
  for (std::size_t i = 0; i < callback_rows.size(); previous = callback_rows[i++]) {
    const Progress& row = callback_rows[i];
    ASSERT_EQ(row.iteration, result.trace[i].iteration);
    ASSERT_EQ(row.seconds, result.trace[i].seconds);
    ASSERT_EQ(to_array(row.evaluations), to_array(result.trace[i].evaluations)) << "row " << i;
    ASSERT_GE(row.seconds, previous.seconds);
    ASSERT_GE(row.evaluations.gradient, previous.evaluations.gradient);
  }
  EXPECT_EQ(previous.iteration, result.iterations);
  EXPECT_LE(previous.evaluations.gradient, result.evaluations.gradient);
  EXPECT_LE(previous.seconds, result.seconds.solve + result.seconds.verify);
}

TEST(MultistageStatistics, JobsSumAllSolvesAndReportCumulativeProgress) {
  for (const char* spec : {"maxcut:n=60,rank=2", "phase-sync:n=40,noise=10", "rotation-sync",
                           "pose-graph:n=50,initialization=random", "ica", "dictionary", "ordinal"}) {
    SCOPED_TRACE(spec);
    const RecordingSolver solver;
    std::vector<Progress> callback_rows;
    const Result result =
        test::get_registry().make_instance(spec).solve(solver, make_recording_options(callback_rows)).result;
    EXPECT_GT(solver.solve_count, 1);
    EXPECT_EQ(result.iterations, solver.totals.iterations);
    EXPECT_EQ(to_array(result.evaluations), to_array(solver.totals.evaluations));
    EXPECT_EQ(to_array(result.verify_evaluations), to_array(solver.totals.verify_evaluations));
    expect_cumulative_progress(callback_rows, result);
  }
}

// Minimizes x_0 on the unit sphere subject to x_1 = `offset`, which is infeasible for `offset` > 1.
TEST(MultistageStatistics, AugmentedLagrangianCountsEveryCall) {
  const Array solution = Eigen::Vector3d(-0.8, 0.6, 0);
  for (const auto& [offset, start] : {std::pair(0.6, Array()), {0.6, solution}, {2, Array()}}) {
    SCOPED_TRACE(testing::Message() << "offset " << offset << ", start size " << start.size());
    EvaluationCounts calls;
    const auto problem =
        constrain(make_problem(Sphere(3),
                               {.cost = [&](auto x) { return ++calls.cost, x[0]; },
                                .gradient = [&](auto, auto out) { ++calls.gradient, out = Eigen::Vector3d::UnitX(); }}),
                  {.equalities = 1,
                   .values = [&](auto x, auto out) { out[0] = x[1] - offset; },
                   .gradient = [](auto, auto weights, auto out) { out = Eigen::Vector3d(0, weights[0], 0); }});
    std::vector<Progress> callback_rows;
    RunOptions options = make_recording_options(callback_rows);
    options.start = start;
    const Result result = AugmentedLagrangian().solve(problem, options);
    EXPECT_EQ(result.status, offset < 1 ? Status::minimum : Status::unsolved);
    EXPECT_GT(result.verify_evaluations.gradient, 0);
    EXPECT_EQ(to_array(result.evaluations + result.verify_evaluations), to_array(calls));
    expect_cumulative_progress(callback_rows, result);
  }
}

TEST(MultistageStatistics, RestartAtSolutionCountsEveryCall) {
  const Eigen::VectorXd diagonal = Eigen::VectorXd::LinSpaced(20, 1, 20);
  EvaluationCounts calls;
  const auto problem = make_problem(
      Sphere(20), {.cost = [&](auto x) { return ++calls.cost, x.dot(diagonal.cwiseProduct(x)); },
                   .gradient = [&](auto x, auto out) { ++calls.gradient, out = 2 * diagonal.cwiseProduct(x); },
                   .hessian = [&](auto, auto v, auto out) { ++calls.hessian, out = 2 * diagonal.cwiseProduct(v); }});
  const Result result = AugmentedLagrangian().solve(problem, {.start = Eigen::VectorXd::Unit(20, 0)});
  EXPECT_EQ(result.status, Status::minimum);
  EXPECT_EQ(result.iterations, 0);
  EXPECT_GT(result.verify_evaluations.hessian, 0);
  EXPECT_EQ(to_array(result.evaluations + result.verify_evaluations), to_array(calls));
}

}  // namespace
}  // namespace ridable
