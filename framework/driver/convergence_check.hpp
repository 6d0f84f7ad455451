// Classifies a point at which the gradient is small or the solver has stalled. The tests on the Newton step are the
// relative function, X- and singular convergence tests of Dennis, Gay and Welsch, "An adaptive nonlinear least-squares
// algorithm", 1981, except that all must hold.
#pragma once

#include <ridable/framework/driver/quadratic_model.hpp>
#include <ridable/framework/solver.hpp>

namespace ridable {

class ConvergenceCheck {
 public:
  ConvergenceCheck(RunState& run, bool escapes_saddles) : run_(run), escapes_saddles_(escapes_saddles) {}

  /// `has_own_measure` means that the solver's own stationarity measure is within the tolerance.
  ConvergenceDecision classify_point(bool has_own_measure);

  /// Whether the last decision was a Newton step within the tolerances, so that no further one is needed.
  bool is_refined() const { return is_refined_; }
  /// The gradient norm below which a check can succeed. At an exact fit, the cost itself shows convergence, so this is
  /// the largest norm that classify_point() accepts.
  double compute_gradient_threshold() const;
  /// The tolerance on the remaining decrease at the last point.
  double get_decrease_tolerance() const { return tolerances_.decrease; }

 private:
  void update_tolerances();
  NewtonStep compute_newton_step();
  std::optional<ConvergenceDecision> test_newton_step();
  ConvergenceDecision test_curvature(bool has_own_measure);
  bool search_flat_directions(const CurvatureEstimate& curvature);
  Termination conclude(double curvature = 0) const;
  bool count_step();
  bool switch_to_dense_model();

  RunState& run_;
  bool escapes_saddles_;
  double initial_cost_ = run_.current().cost();
  bool is_dense_ = run_.manifold().tangent_size() <= max_default_dense_size;
  std::unique_ptr<QuadraticModel> model_;
  StepTolerances tolerances_;
  bool resolves_gradient_ = false;           // whether the Newton step must account for nearly all of the gradient
  const char* stationary_reason_ = nullptr;  // why the point cannot be a `minimum`
  bool is_refined_ = false;
  bool was_refined_ = false;
  int unconfirmed_step_count_ = 0;
};

}  // namespace ridable
