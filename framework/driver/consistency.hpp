// Tests the cost f, its gradient g and its Hessian H against each other along a random unit tangent v:
//
//   f(h v) - f(0) = h <g, v> + h^2 <v, y> / 2 + O(h^3),   H v = y + O(h),   y = (g(h v) - g(0)) / h
//
// A discrepancy above rounding error is attributed to noise, then to the step h, and only then to a derivative.
#pragma once

#include <ridable/framework/driver/run_state.hpp>

#include <string>

namespace ridable {

/// Each scope includes the ones before it. `stall` measures the noise and the slope even without a discrepancy.
enum class ConsistencyScope { gradient, hessian, stall };

/// Must directly follow RunState::measure_scales(). Adapts the noise model and the difference step, and replaces a
/// wrong Hessian by differences. Returns a diagnosis if the gradient is wrong or the cost does not suit the manifold.
std::optional<std::string> test_consistency(RunState& run, ConsistencyScope scope);

}  // namespace ridable
