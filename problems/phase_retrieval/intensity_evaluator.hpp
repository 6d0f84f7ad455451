// The cost sum p r^2 / (4m) of phase_retrieval.hpp and its derivatives, for given row weights p.
#pragma once

#include <ridable/framework/evaluator.hpp>
#include <ridable/problems/phase_retrieval/measurements.hpp>

namespace ridable {

struct IntensityCost {
  const PhaseMeasurements& measurements;
  ConstSpan weights;
  double signal_norm;
  double gradient_scale;  ///< the mean curvature at the signal times `signal_norm`
  double cost_at_zero;
};

/// `cost.measurements` and `cost.weights` must outlive the evaluator. Its cost is the mean over this rank's rows, and
/// its certificate and line search are collective, for all rows.
std::unique_ptr<Evaluator> make_intensity_evaluator(const IntensityCost& cost);

}  // namespace ridable
