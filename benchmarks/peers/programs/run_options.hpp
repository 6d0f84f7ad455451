// The options of the sparse least-squares programs. If METHOD is "target" the run stops once the cost is at most
// TOLERANCE; if it is "default", the solver's own criteria apply.
#pragma once

#include <ridable/framework/run_options.hpp>

#include "user_cost.hpp"

inline ridable::RunOptions make_run_options(const SolveRequest& request) {
  ridable::RunOptions options{.threads = get_requested_thread_count()};
  if (request.method == "target") options.target = request.tolerance;
  return options;
}
