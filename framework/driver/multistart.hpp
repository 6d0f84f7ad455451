#pragma once

#include <ridable/framework/solver.hpp>

namespace ridable {

/// Keeps in `best` the better of two runs on one problem, and returns whether that is `other`. An interruption of the
/// later run, `other`, is reported in any case.
bool keep_better_result(Result& best, Result other, const Manifold& manifold);

/// Implements RunOptions::start_count and verbose. `solve` makes one run with the options that it is given, and
/// `on_improvement` is called whenever that run is the best so far. Returns the best, with the statistics of all.
Result run_from_each_start(const Solver& solver, const Problem& problem, const RunOptions& options,
                           FunctionRef<Result(const RunOptions&)> solve, FunctionRef<void()> on_improvement);

}  // namespace ridable
