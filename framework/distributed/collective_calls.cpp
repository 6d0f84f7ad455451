#include <ridable/framework/distributed/archive.hpp>
#include <ridable/framework/distributed/collective_calls.hpp>
#include <ridable/framework/distributed/whole_problem.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

const DistributedCost& get_distributed_cost(const Problem& problem) {
  return dynamic_cast<const DistributedCost&>(problem);
}

// Returns `options` with the smallest time limit of all ranks, and this rank's share of the cores.
RunOptions combine_run_options(RunOptions options, const RankGroup& ranks) {
  options.validate();
  // A ThreadLimit of the caller remains in effect if it is lower.
  if (options.threads == 0) options.threads = std::min(ranks.get_thread_count(), linalg::get_thread_count());
  double negated_time_limit = -options.max_seconds;
  ranks.maximize_values({&negated_time_limit, 1});
  options.max_seconds = -negated_time_limit;
  return options;
}

// Calls task(whole_problem, root_options) on rank 0, with the interrupts of all ranks.
void coordinate_call(const std::string& call_name, const Problem& problem, const RunOptions& options,
                     FunctionRef<void(const Problem&, const RunOptions&)> task) {
  PartitionServer server(problem, get_distributed_cost(problem), options);
  const RankGroup& ranks = server.get_partition().ranks;
  ranks.require_equal("the call", fmt::format("{} on {} with {} coordinates", call_name, problem.manifold().name(),
                                              problem.manifold().point_size()));
  RunOptions root_options = combine_run_options(options, ranks);
  const linalg::ThreadLimit thread_limit(root_options.threads);
  if (!ranks.is_root()) return server.serve_requests();
  root_options.interrupt = [&] { return server.has_interrupted_rank() || options.is_interrupted(); };
  task(*make_whole_problem(problem, server), root_options);
  server.submit_request({.method = PartitionServer::Method::finish}, {});
}

void broadcast_result(const RankGroup& ranks, const RunOptions& options, Result& result) {
  broadcast_fields(ranks, [&](auto& archive) {
    auto& [status, message, cost, gradient_norm, curvature, iterations, evaluations, verify_evaluations, seconds, trace,
           coordinates, multipliers, violation, solver] = result;
    archive(status, message, cost, gradient_norm, curvature, iterations, evaluations, verify_evaluations, seconds,
            trace, coordinates, multipliers, violation, solver);
  });
  if (result.status != Status::interrupted) return;
  double interrupted_rank = options.is_interrupted() ? ranks.get_rank() : -1;
  ranks.maximize_values({&interrupted_rank, 1});
  if (interrupted_rank >= 0) result.message += fmt::format(" by rank {}", interrupted_rank);
}

}  // namespace

bool is_distributed(const Problem& problem) {
  const auto* const cost = dynamic_cast<const DistributedCost*>(&problem);
  return cost != nullptr && cost->get_partition().ranks.is_distributed();
}

Result solve_distributed(const Solver& solver, const Problem& problem, const RunOptions& options) {
  const RankGroup ranks = get_distributed_cost(problem).get_partition().ranks;
  Result result;
  ranks.run([&] {
    coordinate_call("solve", problem, options, [&](const Problem& whole_problem, const RunOptions& root_options) {
      result = solver.solve(whole_problem, root_options);
    });
    broadcast_result(ranks, options, result);
  });
  return result;
}

DerivativeCheck check_distributed(const Problem& problem, const RunOptions& options) {
  const RankGroup ranks = get_distributed_cost(problem).get_partition().ranks;
  DerivativeCheck check;
  ranks.run([&] {
    coordinate_call("check", problem, options, [&](const Problem& whole_problem, const RunOptions& root_options) {
      check = check_derivatives(whole_problem, root_options);
    });
    bool has_hessian = check.hessian.has_value();
    Finding hessian = check.hessian.value_or(Finding());
    broadcast_fields(ranks, [&](auto& archive) {
      archive(check.is_cost_only, has_hessian);
      for (Finding* const finding : {&check.gradient, &hessian})
        archive(finding->passed, finding->error, finding->slope, finding->message);
    });
    if (has_hessian) check.hessian = hessian;
  });
  return check;
}

Result solve_on_root(const Solver& solver, const Problem& problem, const RunOptions& options, const RankGroup& ranks) {
  if (!ranks.is_distributed()) return solver.solve(problem, options);
  constexpr double poll_interval_seconds = 0.05;
  const auto is_any_rank_interrupted = [&] { return ranks.sum_value(options.is_interrupted() ? 1 : 0) > 0; };
  RunOptions root_options = combine_run_options(options, ranks);
  Result result;
  if (ranks.is_root()) {
    Stopwatch stopwatch;
    bool is_interrupted = is_any_rank_interrupted();
    root_options.interrupt = [&] {
      if (is_interrupted || stopwatch.elapsed_seconds() < poll_interval_seconds) return is_interrupted;
      stopwatch = {};
      ranks.broadcast_flag(true);
      return is_interrupted = is_any_rank_interrupted();
    };
    result = solver.solve(problem, root_options);
    ranks.broadcast_flag(false);
  } else {
    do {
      is_any_rank_interrupted();
    } while (ranks.broadcast_flag(false));
  }
  broadcast_result(ranks, options, result);
  return result;
}

}  // namespace ridable
