// Conjugate gradients on the true Hessian H at a run's current point, with the factor M of a DampedModel as the
// preconditioner. A product with H is a difference of gradients, whose step is chosen in the norm of M, and so does not
// depend on the units or the origin of the variables.
//
// With a right-hand side that is Gaussian with the covariance M, this is the curvature test of krylov_model.cpp in the
// variables that make M the identity.
#pragma once

#include <ridable/solvers/common/damped_model.hpp>

namespace ridable {

class LocalNewton {
 public:
  LocalNewton(RunState& run, DampedModel& model) : run_(run), model_(model) {}

  /// `singular` means that the shifts of M are a significant part of its curvature along the last search direction.
  enum class Outcome { converged, negative_curvature, singular, failed };

  /// Solves H s = -g to a tenth of the initial residual. Returns the predicted decrease, or nullopt if that fails.
  /// If `is_damped`, M is a poor norm for that, so the residual must be much smaller.
  std::optional<double> compute_step(bool is_damped);
  /// Whether that step stopped short of the tolerance.
  bool is_truncated() const { return is_truncated_; }

  /// Tests whether H plus `shift_fraction` times the shifts of M is positive definite. With a `shift_fraction` of 0,
  /// the outcome may be `singular`.
  Outcome test_curvature(double shift_fraction);

  Span solution() { return solution_; }
  /// Returns the last search direction as a tangent vector.
  ConstSpan convert_direction();
  /// The Rayleigh quotient of H along that direction if that is negative, or else an estimate of its least value.
  double get_curvature() const { return curvature_; }

  /// Returns whether the gradient agrees with a difference of costs along a random direction.
  bool is_gradient_consistent();

 private:
  struct Settings {
    double shift_fraction = 0;
    double absolute_tolerance = 0;  // on the residual, in the norm of M^-1
    double relative_tolerance = 0;
    Index max_iteration_count = 0;
    bool tests_singularity = true;
  };

  /// The right-hand side is residual_.
  Outcome solve(const Settings& settings);
  void multiply_by_hessian(double direction_norm);
  Iterate& move_probe(double t);

  RunState& run_;
  DampedModel& model_;
  Random random_{run_.options().seed, Random::Stream::verification};
  Span solution_ = model_.allocate_coefficients();
  Span residual_ = model_.allocate_coefficients();
  Span direction_ = model_.allocate_coefficients();
  Span product_ = model_.allocate_coefficients();
  Span tangent_ = run_.allocate_tangent();
  Span difference_ = run_.allocate_tangent();
  double decrease_ = 0;
  double curvature_ = 0;
  bool is_truncated_ = false;
};

}  // namespace ridable
