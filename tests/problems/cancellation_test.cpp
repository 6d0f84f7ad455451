// Time limits and interrupts in the phases outside the solver's loop.
#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/lbfgs.hpp>

#include "support/problems.hpp"

#include <gmock/gmock.h>

#include <set>

namespace ridable {
namespace {

// Returns the indices of the interrupt polls that a complete run makes in `phase`.
std::vector<int> list_polls_in_phase(const Spec& spec, std::string_view phase) {
  std::vector<int> poll_indices;
  int poll_count = 0;
  test::solve_builtin(spec, "", {.interrupt = [&] {
                        if (PhaseScope::get_current_name().load() == phase) poll_indices.push_back(poll_count);
                        ++poll_count;
                        return false;
                      }});
  return poll_indices;
}

Answer solve_until_poll(const Spec& spec, int poll_index) {
  int poll_count = 0;
  return test::solve_builtin(spec, "", {.interrupt = [&] { return poll_count++ >= poll_index; }});
}

TEST(Cancellation, InterruptInEachPhaseGivesValidOutput) {
  for (const auto& [spec, phase] : {std::pair("maxcut:n=60,rank=2", "rank lifting"),
                                    {"community", "certificate"},
                                    {"phase-sync:n=40,noise=10", "rank lifting"},
                                    {"rotation-sync:n=30,noise=1", "rank lifting"},
                                    {"pose-graph:n=60,noise=1", "rank lifting"},
                                    {"pose-graph:n=60,loss=cauchy", "outlier rejection"},
                                    {"dictionary:n=8", "rounding"},
                                    {"completion", "initialization"},
                                    {"phase-retrieval:masks=8", "initialization"}}) {
    SCOPED_TRACE(spec);
    const Shape expected_shape = test::solve_builtin(spec).output.shape();
    const std::vector<int> poll_indices = list_polls_in_phase(spec, phase);
    ASSERT_THAT(poll_indices, testing::Not(testing::IsEmpty()));
    for (const int poll_index : {poll_indices.front(), poll_indices[poll_indices.size() / 2], poll_indices.back()}) {
      const Answer answer = solve_until_poll(spec, poll_index);
      EXPECT_EQ(answer.result.status, Status::interrupted) << "poll " << poll_index;
      EXPECT_EQ(answer.output.shape(), expected_shape);
      EXPECT_TRUE(linalg::all_finite(answer.output.values()));
    }
  }
}

TEST(Cancellation, SmallMaxCutKeepsBestPointAndProvedBound) {
  const Spec spec = "maxcut:n=60,rank=2";
  const double optimum = test::solve_builtin(spec).metric("relaxation");
  for (const int poll_index : list_polls_in_phase(spec, "rank lifting")) {
    const Answer answer = solve_until_poll(spec, poll_index);
    EXPECT_EQ(answer.metric("proved"), 1);
    EXPECT_GE(answer.metric("upper_bound"), optimum);
    EXPECT_GE(solve_until_poll(spec, poll_index + 1).metric("relaxation"), answer.metric("relaxation") - 1e-9);
  }
}

TEST(Cancellation, LargeMaxCutReportsCutWithoutBound) {
  const Answer answer = test::solve_builtin("maxcut:n=20000", "", {.max_seconds = 0});
  EXPECT_EQ(answer.result.status, Status::limit);
  EXPECT_EQ(answer.metric("upper_bound"), infinity);
  EXPECT_EQ(answer.metric("proved"), 0);
  EXPECT_GT(answer.metric("cut"), 30000);  // half the edges
  EXPECT_THAT(std::set(answer.output.values().begin(), answer.output.values().end()), testing::ElementsAre(-1, 1));
}

TEST(Cancellation, PreprocessingCountsTowardTimeLimit) {
  Instance instance = test::get_registry().make_instance("eigenvector");
  instance.preparation_timings.solve = 1000;
  const Result result = instance.solve(Lbfgs(), {.max_seconds = 999}).result;
  EXPECT_EQ(result.status, Status::limit);
  EXPECT_EQ(result.iterations, 0);
}

TEST(Cancellation, ThrowingPredicateAbortsSetUp) {
  for (const char* spec : {"ica", "spd-mean"}) {
    const CancellationScope scope([]() -> bool { throw std::range_error("cancelled"); });
    EXPECT_THROW(test::get_registry().make_instance(spec), std::range_error) << spec;
  }
  EXPECT_FALSE(poll_cancellation());
}

}  // namespace
}  // namespace ridable
