// Preconditioned conjugate gradients on the model m(s) = <b, s> + <s, (H + shift I) s> / 2, where H is the Hessian at
// the run's current point. Without a preconditioner, the vector updates are fused as in Chen and Carson,
// "Predict-and-recompute conjugate gradient variants", SIAM J. Sci. Comput., 2020.
#pragma once

#include <ridable/framework/driver/run_state.hpp>

namespace ridable {

/// The caller runs the loop (measure_curvature, take_step, update_direction) and handles nonpositive curvature.
class RIDABLE_API HessianCg {
 public:
  explicit HessianCg(RunState& run) : run_(run) {}

  /// Resets the solution to s = 0.
  void initialize(ConstSpan b, double shift, Precision precision);

  /// Returns <d, (H + shift I) d> for the search direction d. Takes one Hessian product.
  double measure_curvature();

  double slope() const { return -residual_dot_z_; }

  /// Returns the step along d that minimizes the model. Requires measure_curvature().
  double compute_optimal_step() const { return residual_dot_z_ / curvature_; }
  void take_step(double step);

  /// Sets d = -z + beta d, where z is the preconditioned residual, and returns beta.
  double update_direction();

  ConstSpan solution() const { return solution_; }
  ConstSpan direction() const { return direction_; }
  double model_value() const { return model_value_; }
  double squared_residual_norm() const { return squared_residual_norm_; }

 private:
  RunState& run_;
  Span solution_ = run_.allocate_tangent();
  Span residual_ = run_.allocate_tangent();
  Span direction_ = run_.allocate_tangent();
  Span product_ = run_.allocate_tangent();
  double shift_ = 0;
  Precision precision_ = Precision::full;
  double model_value_ = 0;
  double curvature_ = 0;
  double residual_dot_product_ = 0;
  double squared_product_norm_ = 0;
  double squared_residual_norm_ = 0;
  double residual_dot_z_ = 0;
  std::optional<double> beta_;  // set if take_step() has already updated the direction
};

}  // namespace ridable
