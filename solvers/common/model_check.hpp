// Classifies the point at which a solver with a DampedModel has stopped. A regular point takes a few Hessian products
// with the factor at hand. A small problem that is singular, stalled or on a plateau is left to the driver's dense
// model. A large one, typically with a free gauge, is tested with shifts that set the resolution.
#pragma once

#include <ridable/framework/solver.hpp>
#include <ridable/solvers/common/local_newton.hpp>

namespace ridable {

class ModelCheck {
 public:
  ModelCheck(RunState& run, DampedModel& model, LocalNewton& newton) : run_(run), model_(model), newton_(newton) {}

  /// Unless `stalled`, the undamped model predicts no more than the tolerance; `on_plateau` if it needs a long step.
  enum class State { converged, on_plateau, stalled };

  /// The decrease that a converged point may leave.
  double compute_tolerance();
  /// See Stepper::classify_point().
  std::optional<ConvergenceDecision> classify_point(State state);

 private:
  double compute_min_tolerance();
  bool tighten_tolerance();
  std::optional<ConvergenceDecision> test_curvature(double shift_fraction);
  std::optional<ConvergenceDecision> test_with_resolution(State state);

  RunState& run_;
  DampedModel& model_;
  LocalNewton& newton_;
  double initial_cost_ = run_.current().cost();
  double relative_tolerance_ = run_.options().tolerance;
  LocalNewton::Outcome outcome_ = LocalNewton::Outcome::failed;
};

}  // namespace ridable
