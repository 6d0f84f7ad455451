#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/distributed/collective_calls.hpp>
#include <ridable/framework/driver/multistart.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/registry/job.hpp>

#include <algorithm>

namespace ridable {

double Answer::metric(std::string_view name) const {
  const auto match = std::ranges::find(metrics, name, &Metric::name);
  require(match != metrics.end(), "Answer::metrics has no metric '{}'", name);
  return std::visit([](auto value) { return static_cast<double>(value); }, match->value);
}

std::shared_ptr<const Problem> Job::find_problem_by_point_size(Index point_size) const {
  return point_size == problem().manifold().point_size() ? problem_ : nullptr;
}

Answer Job::run(const Solver& solver, const RunOptions& options) const {
  // Rank 0 alone decides whether a distributed problem gets another start.
  if ((options.start_count == 1 && !options.verbose) || is_distributed(problem())) return run_once(solver, options);
  Answer latest;
  Answer best;
  const auto solve = [&](const RunOptions& run_options) { return (latest = run_once(solver, run_options)).result; };
  Result result = run_from_each_start(solver, problem(), options, solve, [&] { std::swap(best, latest); });
  best.result = std::move(result);
  return best;
}

Answer Job::run_once(const Solver& solver, const RunOptions& options) const {
  const linalg::ThreadLimit thread_limit(options.threads);
  const Stopwatch stopwatch;
  std::optional<Status> stop_status;
  const CancellationScope cancellation([&] {
    if (!stop_status) stop_status = options.poll_stop_request(stopwatch);
    return stop_status.has_value();
  });

  // After the callback returns false, all subsequent solves of this job stop at iteration 0.
  std::optional<RunOptions> latched_options;
  bool should_continue = true;
  if (options.callback) {
    latched_options.emplace(options).callback = [&](const Progress& progress, LazyPoint point) {
      return should_continue = should_continue && options.callback(progress, point);
    };
  }
  Answer answer = compute_answer(solver, latched_options ? *latched_options : options);
  answer.result.solver = solver.traits().name;
  if (stop_status && answer.result.status != *stop_status && answer.result.status < Status::non_finite) {
    answer.result.status = *stop_status;
    answer.result.message = stop_status == Status::limit ? "the time limit is reached" : "stopped on request";
  }
  return answer;
}

Answer Job::compute_answer(const Solver& solver, const RunOptions& options) const {
  return make_answer(problem(), solver.solve(problem(), options));
}

Answer Job::make_answer(const Problem& problem, Result result) {
  const Stopwatch stopwatch;
  Answer answer{.result = std::move(result)};
  answer.output = answer.point = problem.manifold().layout().to_array(answer.result.coordinates);
  problem.describe(answer);
  answer.result.seconds.verify += stopwatch.elapsed_seconds();
  return answer;
}

}  // namespace ridable
