#include <ridable/framework/driver/multistart.hpp>
#include <ridable/framework/driver/solve_sequence.hpp>

#include <fmt/format.h>

#include <cmath>
#include <cstdio>

namespace ridable {
namespace {

// Returns (constraint violation, cost), which is lexicographically smaller for the better result. The cost of a success
// is lowered by its uncertainty, so that a failure takes precedence only if its cost is significantly lower.
std::pair<double, double> compute_result_sort_key(const Result& result, double length_scale) {
  if (result.status == Status::solved) return {0, -infinity};
  const double noise_level = std::sqrt(epsilon);  // half of the digits
  if (result.succeeded()) {
    return {0, result.cost - result.gradient_norm * length_scale - noise_level * std::abs(result.cost)};
  }
  const double violation = result.violation.value_or(0);
  if (std::isnan(violation) || std::isnan(result.cost)) return {infinity, infinity};
  return {violation <= noise_level ? 0 : violation, result.cost};
}

void print_line(const RunOptions& options, const std::string& line) {
  if (options.write_line) return options.write_line(line);
  std::puts(line.c_str());
  std::fflush(stdout);
}

// Returns `options` for a single run, whose callback does the printing.
RunOptions make_single_run_options(const RunOptions& options) {
  RunOptions run_options = options;
  run_options.start_count = 1;
  if (!std::exchange(run_options.verbose, false)) return run_options;
  print_line(options,
             fmt::format("{:>9} {:>19} {:>13} {:>9} {:>9}", "iteration", "cost", "gradient norm", "calls", "seconds"));
  run_options.callback = [&options](const Progress& progress, LazyPoint x) {
    const auto& [cost_count, gradient_count, hessian_count] = progress.evaluations;
    print_line(options,
               fmt::format("{:9} {:19.12g} {:13.2e} {:9} {:9.3f}", progress.iteration, progress.cost,
                           progress.gradient_norm, cost_count + gradient_count + hessian_count, progress.seconds));
    return !options.callback || options.callback(progress, x);
  };
  return run_options;
}

}  // namespace

bool keep_better_result(Result& best, Result other, const Manifold& manifold) {
  const bool is_better = best.succeeded() && other.succeeded() && other.status != Status::solved
                             ? other.cost < best.cost
                             : compute_result_sort_key(other, manifold.length_scale()) <
                                   compute_result_sort_key(best, manifold.length_scale());
  if (is_better) {
    best = std::move(other);
  } else if (other.status == Status::interrupted) {
    best.status = Status::interrupted;
    best.message = std::move(other.message);
  }
  return is_better;
}

Result run_from_each_start(const Solver& solver, const Problem& problem, const RunOptions& options,
                           FunctionRef<Result(const RunOptions&)> solve, FunctionRef<void()> on_improvement) {
  options.validate();
  const Stopwatch stopwatch;
  RunOptions run_options = make_single_run_options(options);
  SolveSequence sequence(solver, options);
  Random seeds(options.seed);
  Result best;
  Index run_count = 0;
  do {
    Result result = sequence.run_stage(solve, run_options);
    if (options.verbose) print_line(options, to_string(result));
    if (run_count++ == 0) {
      best = std::move(result);
      on_improvement();
    } else if (keep_better_result(best, std::move(result), problem.manifold())) {
      on_improvement();
    }
    run_options.start = {};
    run_options.seed = seeds.next_uint64();
    run_options.max_seconds = options.max_seconds - stopwatch.elapsed_seconds();
  } while (run_count < options.start_count && best.status != Status::solved && best.status != Status::interrupted &&
           run_options.max_seconds > 0);
  if (options.start_count == 1) return best;
  best.message += fmt::format(" (the best of {} starts)", run_count);
  return sequence.merge_statistics(std::move(best));
}

}  // namespace ridable
