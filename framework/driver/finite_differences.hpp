// Approximates a missing gradient by fourth-order central differences of f(t) = cost(retract(v, t)),
//
//   f'(0) = (8 (f(h) - f(-h)) - (f(2h) - f(-2h))) / (12 h) + O(h^4),
//
// and a missing Hessian by differences of the gradient. The cost is evaluated only on the manifold.
#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/iterate.hpp>
#include <ridable/framework/linalg/memory.hpp>

namespace ridable {

/// Returns the longest step in [min_step, max_step] over which a function is a quartic to within `noise` (Lepski's
/// method). `change(t)` is its value at t minus that at 0. Truncation and noise balance at this step.
double select_difference_step(FunctionRef<double(double)> change, double noise, double min_step, double max_step);

class RIDABLE_API FiniteDifferences {
 public:
  /// A gradient takes 4 cost evaluations per tangent coordinate.
  static constexpr Index max_coordinate_count = 500;
  /// epsilon^(1/3), the optimal central step for an exact gradient.
  static constexpr double default_relative_step = 0x1p-18;

  /// The relative truncation error of a forward difference with that step, for a cost that varies over 1/32 of the
  /// extent.
  static constexpr double truncation_allowance = 32 * default_relative_step;

  explicit FiniteDifferences(RunState& run) : run_(run) {}

  /// Throws Unsupported if the tangent size exceeds `max_coordinate_count`.
  void replace_gradient();
  /// Measures the cost's noise and selects the step for each axis, at the run's current point.
  void calibrate_gradient();
  void compute_gradient(Iterate& iterate, Span out);

  void apply_hessian(Iterate& iterate, ConstSpan v, Span out, Precision precision);
  /// Writes the Hessian product by a central difference, and returns a bound on its relative error.
  double compute_central_difference(Iterate& iterate, ConstSpan v, Span out);
  /// Writes the Hessian product by a forward difference with the step `h`. The run's probe is left at its end.
  void compute_forward_difference(Iterate& iterate, ConstSpan v, double h, Span out);
  /// Returns the step along `v` that changes the variables by `relative_length` times their size.
  double compute_step(Iterate& iterate, ConstSpan v, double relative_length);
  /// Writes a random unit tangent along which each variable changes in proportion to its step.
  void sample_direction(Span out);
  /// Returns a bound on the error of a Hessian product with a unit vector, whether differenced or not.
  double estimate_hessian_error();

  bool replaces_gradient = false;
  bool replaces_hessian = false;
  bool is_nonsmooth = false;  ///< whether calibrate_gradient() found the cost not differentiable

 private:
  double compute_relative_step() const;
  Eigen::ArrayXd compute_axis_lengths(double relative_step);
  ConstSpan evaluate_gradient(Iterate& iterate, ConstSpan v, double t);
  void convert_to_product(Iterate& iterate, ConstSpan v, Span out);
  double project_axis(Iterate& iterate, Index j);
  double compute_cost_change(Iterate& iterate, double t);

  RunState& run_;
  std::optional<Iterate> sample_;
  Span axis_;
  Span steps_;
  Vector gradient_difference_;
};

}  // namespace ridable
