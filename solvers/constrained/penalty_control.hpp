// Chooses the penalties of a Lagrangian, and measures its errors, independently of units:
//
//   mu_i = rho_i F / C_i^2
//
// F and C_i are the variations of the cost and of constraint i over one length, and rho_i is the relative penalty.
#pragma once

#include <ridable/solvers/constrained/lagrangian.hpp>

namespace ridable {

/// Every method applies to the current point of the run, and those that sample overwrite its trial.
class PenaltyControl {
 public:
  /// `run` minimizes `lagrangian`.
  PenaltyControl(Lagrangian& lagrangian, RunState& run, double relative_penalty);

  /// Samples F and C, and adopts the changes that exceed the sampling error. Returns whether there are any.
  bool update_scales();
  /// Sets the Lagrangian's penalties from rho, limited to `max_penalties`, and re-evaluates the point.
  void apply(const Eigen::ArrayXd& max_penalties);
  void apply() { apply(relative_penalties); }

  /// Returns the largest violation relative to C.
  double measure_violation() const;
  /// Returns each constraint's relative error in feasibility, complementarity and the cost.
  Eigen::ArrayXd measure_errors() const;
  /// Returns each term of the Lagrangian relative to F, and at least 1. Its negative curvature grows with them.
  Eigen::ArrayXd measure_terms() const;

  double cost_scale() const { return scales_.cost; }
  /// The rho at which the penalties are as stiff as the cost, at the start.
  double balanced_penalty() const { return balanced_penalty_; }
  double gradient_scale() const { return scales_.cost / length_; }
  const Eigen::ArrayXd& constraint_scales() const { return scales_.constraints; }

  Eigen::ArrayXd relative_penalties;  ///< rho

 private:
  struct Scales {
    double cost;
    double curvature;  // the part of `cost` that is due to its Hessian
    Eigen::ArrayXd constraints;
  };

  Scales sample_scales() const;
  LagrangianEvaluator& evaluator() const { return LagrangianEvaluator::from(run_.current()); }

  Lagrangian& lagrangian_;
  RunState& run_;
  double balanced_penalty_ = 1;
  double length_ = run_.manifold().length_scale();
  Scales scales_ = sample_scales();
};

inline double compute_max_or_zero(const Eigen::ArrayXd& values) {
  return values.size() > 0 ? values.maxCoeff<Eigen::PropagateNaN>() : 0;
}

}  // namespace ridable
