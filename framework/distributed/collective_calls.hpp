// Rank 0 runs the solver or the check, the other ranks evaluate for it, and all of them return its result.
#pragma once

#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/framework/distribute.hpp>
#include <ridable/framework/solver.hpp>

namespace ridable {

/// Whether `problem` is a DistributedCost with several ranks, as the two functions below require.
bool is_distributed(const Problem& problem);

Result solve_distributed(const Solver& solver, const Problem& problem, const RunOptions& options);
DerivativeCheck check_distributed(const Problem& problem, const RunOptions& options);

/// Collective. Rank 0 alone solves `problem`, which is not distributed. The other ranks' time limits and interrupts
/// apply.
Result solve_on_root(const Solver& solver, const Problem& problem, const RunOptions& options, const RankGroup& ranks);

}  // namespace ridable
