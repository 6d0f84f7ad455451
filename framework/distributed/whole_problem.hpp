// What the solver on rank 0 sees of a distributed problem.
#pragma once

#include <ridable/framework/distributed/partition_server.hpp>

namespace ridable {

/// Returns the problem whose evaluators submit requests to `server`, and whose other parts are those of `problem`.
std::unique_ptr<Problem> make_whole_problem(const Problem& problem, PartitionServer& server);

/// Returns this rank's evaluator at the point of `evaluator`, which is the argument itself in a single process.
Evaluator& get_local_evaluator(Evaluator& evaluator);

}  // namespace ridable
