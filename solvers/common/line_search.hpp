// A bracketing line search for the Wolfe conditions on phi(t) = f(retract(t d)):
//
//   phi(t) <= phi(0) + c1 t phi'(0),   phi'(t) >= c2 phi'(0),   c1 = 1e-4
//
// See Nocedal and Wright, "Numerical Optimization", 2006. Where the run's CostWatchdog allows it, phi is not evaluated.
#pragma once

#include <ridable/framework/driver/run_state.hpp>

namespace ridable {

class RIDABLE_API LineSearch {
 public:
  struct Options {
    double wolfe_curvature_constant = 0.9;  ///< c2
    bool use_strong_wolfe = false;          ///< also require phi'(t) <= -c2 phi'(0)
    bool use_exact_step = false;            ///< use the evaluator's LineRestriction, if it has one
  };

  LineSearch(Run& run, Options options) : run_(RunState::from(run)), options_(options) {}

  /// Moves run.current() along `direction` and returns the step t, or 0 if no step decreases the cost. `slope` is
  /// phi'(0); `initial_step` = 0 selects a default. After a step, run.trial().gradient() is the previous gradient.
  double take_step(ConstSpan direction, double slope, double initial_step);
  /// The same along the negative gradient.
  double take_gradient_step(double initial_step);

  /// The secant estimate of the minimizer of phi in the last successful search.
  double estimated_optimal_step() const { return estimated_optimal_step_; }
  /// phi'(t) for the last successful search, unless that was exact.
  double final_slope() const { return final_slope_; }

 private:
  struct Line {
    ConstSpan vector;
    double sign;  // the direction is sign * vector
    double norm;
    double slope;
  };

  double take_exact_step(LineRestriction& restriction, ConstSpan direction, double slope);
  double search(const Line& line, double initial_step);
  double take_estimated_step(const Line& line, double t);
  double take_wolfe_step(const Line& line, double initial_step);

  RunState& run_;
  Options options_;
  double estimated_optimal_step_ = 0;
  double final_slope_ = 0;
};

}  // namespace ridable
