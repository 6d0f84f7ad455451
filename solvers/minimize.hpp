#pragma once

#include <ridable/framework/solver.hpp>

namespace ridable {

/// Solves `problem` with its Problem::preferred_solver(), which Result::solver names.
RIDABLE_API Result minimize(const Problem& problem, const RunOptions& options = {});

template <class M>
ResultOn<M> minimize(const ProblemOn<M>& problem, const RunOptions& options = {}) {
  return {minimize(static_cast<const Problem&>(problem), options), problem.manifold()};
}

template <class P>
P::ResultType minimize(const P& problem, const RunOptions& options = {}) {
  return {minimize(static_cast<const Problem&>(problem), options), problem};
}

/// Adds every solver of the library.
void register_solvers(Registry& registry);

}  // namespace ridable
