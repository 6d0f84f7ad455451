#pragma once

#include <ridable/framework/solver.hpp>

namespace ridable {

/// Several solves (stages) that share the budget of one RunOptions and are reported as one run. The clock starts at
/// construction, so the work between stages counts too.
class SolveSequence {
 public:
  /// `solver` and `options` must outlive this object.
  SolveSequence(const Solver& solver, const RunOptions& options) : solver_(solver), options_(options) {}

  /// Returns the sequence's options with `start`, a derived seed, and the remaining iterations and time.
  RunOptions make_stage_options(StartPoint start = {}) const;

  /// Runs one stage and returns its own result. The Progress passed to the callback continues from the earlier stages.
  Result solve(const Problem& problem, const RunOptions& stage_options);
  Result run_stage(FunctionRef<Result(const RunOptions&)> stage, const RunOptions& stage_options);

  /// Returns `result` with the iterations, evaluations, timings and trace of all stages. The time after the last
  /// stage's iterations counts as Timings::verify.
  Result merge_statistics(Result result) const;

  Index get_iteration_count() const { return totals_.iterations; }

 private:
  const Solver& solver_;
  const RunOptions& options_;
  Stopwatch stopwatch_;
  Result totals_;  // only the statistics are used
};

}  // namespace ridable
