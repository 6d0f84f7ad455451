#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/error.hpp>
#include <ridable/framework/distributed/collective_calls.hpp>
#include <ridable/framework/driver/multistart.hpp>
#include <ridable/framework/driver/solve_sequence.hpp>
#include <ridable/framework/solver.hpp>

#include <fmt/format.h>

#include <array>
#include <utility>

namespace ridable {
namespace {

// Returns the initial point for `seed` if it is the manifold's random point, or nullopt if the problem chooses its own.
std::optional<Vector> sample_default_start(const Problem& problem, std::uint64_t seed) {
  Vector problem_start(problem.manifold().point_size());
  Vector random_start(problem_start.size());
  Random problem_random(seed, Random::Stream::start);
  Random manifold_random = problem_random;
  problem.start(problem_random, problem_start);
  problem.manifold().random_point(manifold_random, random_start);
  if (problem_start != random_start) return std::nullopt;
  return random_start;
}

// Both stages get an explicit start, so that a nested Solver::solve() stays in its component.
Result solve_both_components(const Solver& solver, const Problem& problem, const RunOptions& options, Span start) {
  const Manifold& manifold = problem.manifold();
  SolveSequence sequence(solver, options);
  RunOptions first_options = options;
  first_options.start = manifold.layout().to_array(start);
  Result best = sequence.solve(problem, first_options);
  if (best.status == Status::solved || best.status == Status::limit || best.status == Status::interrupted) return best;

  manifold.switch_component(start);
  Result other = sequence.solve(problem, sequence.make_stage_options(manifold.layout().to_array(start)));
  const std::array outcomes{std::pair(other.status, other.cost), std::pair(best.status, best.cost)};
  const auto [status, cost] = outcomes[keep_better_result(best, std::move(other), manifold) ? 1 : 0];
  if (is_inconclusive(status) && status != Status::interrupted) {
    best.message += fmt::format("; the solve in the manifold's other component ended with status {} at cost {:g}",
                                to_string(status), cost);
  }
  return sequence.merge_statistics(std::move(best));
}

}  // namespace

Result Solver::solve(const Problem& problem, const RunOptions& options) const {
  if (is_distributed(problem)) return solve_distributed(*this, problem, options);
  if (traits().requires_smooth_cost && !problem.is_smooth()) {
    throw Unsupported(fmt::format("{} needs a smooth cost, but this cost is nonsmooth; use {}", traits().name,
                                  problem.preferred_solver()));
  }
  if (problem.constraints() != nullptr && problem.penalty() != nullptr) {
    throw Unsupported(
        "no solver supports a penalty together with constraints or bounds; a penalty's prox can include "
        "a convex constraint");
  }
  if (problem.constraints() != nullptr && !traits().supports_constraints) {
    throw Unsupported(fmt::format("{} does not support this problem's constraints; use {}", traits().name,
                                  problem.preferred_solver()));
  }
  if (problem.penalty() != nullptr && !traits().supports_penalty) {
    throw Unsupported(fmt::format("{} does not support this problem's penalty; use proximal", traits().name));
  }
  if (options.start_count != 1 || options.verbose) {
    const auto solve_once = [&](const RunOptions& run_options) { return solve(problem, run_options); };
    return run_from_each_start(*this, problem, options, solve_once, [] {});
  }
  const auto is_stop_requested = [&options, stopwatch = Stopwatch()] {
    return options.poll_stop_request(stopwatch).has_value();
  };
  const CancellationScope cancellation(std::cref(is_stop_requested));
  // No step leaves a connected component, so the result from one random start would depend on the seed.
  std::optional<Vector> start;
  if (options.start.shape().empty() && problem.manifold().switch_component({})) {
    start = sample_default_start(problem, options.seed);
  }
  Result result = start ? solve_both_components(*this, problem, options, *start) : minimize(problem, options);
  result.solver = traits().name;
  return result;
}

}  // namespace ridable
