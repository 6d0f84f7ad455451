#include <ridable/framework/driver/solve_sequence.hpp>
#include <ridable/framework/linalg/random.hpp>

#include <algorithm>

namespace ridable {

RunOptions SolveSequence::make_stage_options(StartPoint start) const {
  RunOptions options = options_;
  options.start = std::move(start);
  options.seed = Random(options.seed + totals_.evaluations.gradient).next_uint64();
  options.max_iterations = std::max<Index>(0, options.max_iterations - totals_.iterations);
  options.max_seconds = std::max(0.0, options.max_seconds - stopwatch_.elapsed_seconds());
  return options;
}

Result SolveSequence::solve(const Problem& problem, const RunOptions& stage_options) {
  return run_stage([&](const RunOptions& options) { return solver_.solve(problem, options); }, stage_options);
}

Result SolveSequence::run_stage(FunctionRef<Result(const RunOptions&)> stage, const RunOptions& stage_options) {
  const auto add_offsets = [this, start_seconds = stopwatch_.elapsed_seconds()](Progress progress) {
    progress.iteration += totals_.iterations;
    progress.seconds += start_seconds;
    progress.evaluations = progress.evaluations + totals_.evaluations;
    return progress;
  };
  RunOptions options = stage_options;
  if (options.callback) {
    options.callback = [&](const Progress& progress, LazyPoint x) {
      return stage_options.callback(add_offsets(progress), x);
    };
  }
  Result result = stage(options);
  for (const Progress& row : result.trace) totals_.trace.push_back(add_offsets(row));
  totals_.iterations += result.iterations;
  totals_.evaluations = totals_.evaluations + result.evaluations;
  totals_.verify_evaluations = totals_.verify_evaluations + result.verify_evaluations;
  totals_.seconds.solve = stopwatch_.elapsed_seconds() - result.seconds.verify;
  return result;
}

Result SolveSequence::merge_statistics(Result result) const {
  result.iterations = totals_.iterations;
  result.evaluations = totals_.evaluations;
  result.verify_evaluations = totals_.verify_evaluations;
  result.seconds = {.solve = totals_.seconds.solve, .verify = stopwatch_.elapsed_seconds() - totals_.seconds.solve};
  result.trace = totals_.trace;
  return result;
}

}  // namespace ridable
