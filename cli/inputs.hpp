// Converts command-line arguments to library types.
#pragma once

#include <ridable/framework/distributed/rank_group.hpp>
#include <ridable/framework/registry/spec.hpp>
#include <ridable/framework/run_options.hpp>

#include "arguments.hpp"

namespace ridable::cli {

/// Collective. Throws if the ranks have different arguments.
Spec to_spec(const ProblemArguments& problem, const RankGroup& ranks = {});

/// Returns `options` with the overrides in `flags` applied. Reads the initial point from `flags.start_path`, if set.
RunOptions to_options(const RunFlags& flags, RunOptions options = {});

}  // namespace ridable::cli
