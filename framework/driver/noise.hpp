// Measures the noise of the cost and the gradient by ECNoise (More and Wild, "Estimating computational noise", 2011):
// along a short ray, a smooth function is a cubic, so the residuals of a cubic fit are noise.
// The noise includes the effect of rounding each coordinate, so it is componentwise.
#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/iterate.hpp>

namespace ridable {

/// The ratio of a bound to a standard deviation: 3, times 2 for the uncertainty of an estimate from 4 samples.
constexpr double noise_bound_factor = 6;

/// Until the first measurement, the bounds are those of double-precision rounding for the largest curvature.
class RIDABLE_API NoiseModel {
 public:
  explicit NoiseModel(RunState& run) : run_(run) {}

  /// These measure at the run's current point, overwrite its probe, and update its scales.
  void measure_cost();
  void measure();
  /// Adopts independent errors with the standard deviations `deviations`, as of a finite-difference gradient.
  void set_gradient_deviations(ConstSpan deviations);

  /// The bound on the error of a cost difference, at a point with the cost `cost`.
  double get_cost_bound(double cost) const;
  double get_gradient_bound() const;
  /// The bound on the error of <gradient, v>.
  double get_slope_bound(ConstSpan v) const;

  /// Whether `slope` may be the error of <gradient, v>. Only a current measurement or the problem's scale can show
  /// that.
  bool hides_slope(double slope, ConstSpan v) const;

  /// Whether the cost has lost more than a quarter of its digits beyond rounding, as in single precision.
  bool is_cost_noisy() const;

  double estimate_cost_rounding(double cost) const;
  double estimate_gradient_rounding() const;

  bool is_current = false;  ///< whether the gradient's noise was measured at the current point

 private:
  Eigen::MatrixXd sample_noise(FunctionRef<Eigen::VectorXd(Iterate&)> evaluate, double known_bound);

  RunState& run_;
  std::optional<double> cost_deviation_;
  double cost_at_measurement_ = 0;
  Eigen::MatrixXd gradient_samples_;  // S with covariance S S'
};

}  // namespace ridable
