#pragma once

#include <string>

namespace ridable {

class RunState;

/// Names the likely mistake in a gradient that disagrees with the cost at the run's current point.
std::string diagnose_gradient(RunState& run);

}  // namespace ridable
