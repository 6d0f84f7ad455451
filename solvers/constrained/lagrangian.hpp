// The augmented Lagrangian of a constrained problem, as a problem without constraints:
//
//   f + sum_i (w_i^2 - lambda_i^2) / (2 mu_i),   w_i = lambda_i + mu_i c_i, clamped to >= 0 for an inequality
#pragma once

#include <ridable/framework/driver/run_state.hpp>
#include <ridable/solvers/constrained/constraint_set.hpp>

namespace ridable {

/// Belongs to one run, which changes its public members between iterations.
class Lagrangian : public Problem {
 public:
  /// The arguments must outlive this object.
  Lagrangian(const Problem& original, const RunOptions& options);
  ~Lagrangian() override;

  const Manifold& manifold() const override;
  std::unique_ptr<Evaluator> make_evaluator() const override;
  /// The start of the options or of the original problem, within the Box.
  void start(Random& /*random*/, Span out) const override { std::ranges::copy(start_, out.begin()); }
  std::unique_ptr<Preconditioner> make_preconditioner() const override { return std::move(preconditioner); }
  bool is_smooth() const override { return original_.is_smooth(); }

  const ConstraintSet& constraint_set() const { return constraints_; }
  /// The calls of the original cost and gradient.
  const EvaluationCounts& get_call_counts() const;
  bool uses_differences() const { return original_run_->differences().replaces_gradient; }
  /// Returns the tangent space of the original manifold at `iterate`.
  TangentSpace& get_full_space(Iterate& iterate) const;
  /// Makes only the equalities act as equalities.
  void reset_min_weights();
  /// Adapts the steps of a finite-difference gradient, if there is one, to the point `x`.
  void calibrate_differences(ConstSpan x) const;

 private:
  friend class LagrangianEvaluator;
  struct Objective;

  const Problem& original_;
  ConstraintSet constraints_{original_};
  std::unique_ptr<Objective> objective_;
  std::unique_ptr<RunState> original_run_;  // of objective_
  Vector start_;

 public:
  Eigen::ArrayXd multipliers = Eigen::ArrayXd::Zero(constraints_.penalized_count());  ///< lambda
  Eigen::ArrayXd penalties =
      Eigen::ArrayXd::Zero(constraints_.penalized_count());  ///< mu; 0 gives the plain Lagrangian
  /// The least value of each w: 0 for an inequality, and -infinity for a constraint that acts as an equality.
  Eigen::ArrayXd min_weights;
  mutable std::unique_ptr<Preconditioner> preconditioner;  ///< passes to the run when it asks for one
  mutable Index non_finite_count = 0;  ///< the number of points at which the cost or a constraint was not finite
};

/// Keeps the original cost, its gradient and the constraint values when it is moved to the same point.
class LagrangianEvaluator : public Evaluator {
 public:
  explicit LagrangianEvaluator(const Lagrangian& lagrangian) : lagrangian_(lagrangian) {}
  static LagrangianEvaluator& from(Iterate& iterate) { return static_cast<LagrangianEvaluator&>(iterate.evaluator()); }

  void move_to(ConstSpan x) override;
  double cost() override;
  /// Constraints have no second derivatives, so the run takes differences of this gradient for the Hessian.
  void gradient(Span out) override;

  double get_original_cost() { return original_.cost(); }
  /// Euclidean.
  ConstSpan get_original_gradient();
  /// Of the penalized constraints.
  const Eigen::ArrayXd& get_values();
  /// Returns w.
  const Eigen::ArrayXd& compute_weights();

 private:
  void record_undefined_point();

  const Lagrangian& lagrangian_;
  Iterate original_{*lagrangian_.original_run_};
  Eigen::ArrayXd values_{lagrangian_.constraint_set().penalized_count()};
  Eigen::ArrayXd weights_;
  Vector converted_gradient_;
  bool has_point_ = false;
  bool has_values_ = false;
};

}  // namespace ridable
