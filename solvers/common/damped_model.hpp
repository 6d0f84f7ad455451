#pragma once

#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/gauss_newton_model.hpp>
#include <ridable/framework/linalg/sparse/block_solver.hpp>

namespace ridable {

inline GaussNewtonModel& get_model(Iterate& iterate) { return *iterate.evaluator().gauss_newton_model(); }

/// Moves `target` from `origin` by a step with `coefficients`. `tangent` is overwritten.
inline void move_by_coefficients(Iterate& origin, ConstSpan coefficients, Span tangent, Iterate& target) {
  get_model(origin).convert_to_tangent(origin.space(), coefficients, tangent);
  target.move_from(origin, tangent, 1);
}

/// The matrix A of a GaussNewtonModel at one iterate, and a factor of M = A + lambda D. M also has a multiple of the
/// diagonal of A at the level of its rounding error, so that a free gauge does no harm.
class DampedModel {
 public:
  explicit DampedModel(RunState& run);

  Span allocate_coefficients() { return run_.allocate(run_.manifold().dimension()); }

  /// Whether a factorization takes less than a millisecond. Such a problem is typically a curve fit with several
  /// basins, and gets cautious steps: D is the largest diagonal of A so far, so that a parameter cannot escape to where
  /// it has no effect. Otherwise D is the current diagonal, which lets a distant point of bundle adjustment move.
  bool is_cheap() const { return weights_.size() <= 200; }

  /// Computes A, and returns whether it is finite. Unless `is_tentative`, also updates D and the rounding errors.
  bool linearize(Iterate& iterate, bool is_tentative = false);
  /// Forgets the earlier values of D.
  void reset_weights();

  /// Returns the least lambda >= `damping`, on a geometric scale, with which M is positive definite, or nullopt.
  std::optional<double> factor(double damping);
  /// The same with the current diagonal of A in place of D.
  std::optional<double> factor_with_resolution(double resolution);

  struct Step {
    double decrease = 0;  ///< as A predicts
    double length = 0;    ///< in the D-norm
  };
  /// Writes -M^-1 `gradient` to `step`. Returns nullopt if M proves to be indefinite.
  std::optional<Step> solve(ConstSpan gradient, Span step);
  /// Returns the change of lambda that takes the length of `step` to `radius`, by Newton's method on 1 / length.
  double estimate_damping_change(ConstSpan step, double radius);

  /// Whether `damping` adds less to M than the shifts for rounding.
  bool is_negligible(double damping) const {
    return (damping * as_vector(weights_).array() <=
            min_damping_ * as_vector(solver_.get_diagonal()).array().abs().max(epsilon * as_vector(weights_).array()))
        .all();
  }
  double compute_length(ConstSpan step) const;
  linalg::BlockSolver& solver() { return solver_; }
  ConstSpan weights() const { return weights_; }
  ConstSpan shifts() const { return shifts_; }
  /// The D-norm of the variables' sizes.
  double get_extent() const { return extent_; }
  /// The norm of the change in the residuals from rounding the variables.
  double get_residual_noise() const { return residual_noise_; }
  /// The norm of the residuals, and a bound on the error of a difference of costs.
  double estimate_residual_norm();
  double estimate_cost_noise();

 private:
  std::optional<double> factor_shifted(double damping, const auto& weights);

  RunState& run_;
  linalg::BlockSolver solver_;
  Span weights_ = allocate_coefficients();
  Span max_diagonal_ = allocate_coefficients();
  Span shifts_ = allocate_coefficients();
  Span scratch_ = allocate_coefficients();
  double min_damping_ = 0;
  double extent_ = 0;
  double residual_noise_ = 0;
};

}  // namespace ridable
