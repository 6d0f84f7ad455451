// The proximal gradient step at a point x of a manifold, with the gradient g, the penalty h and the step size t:
//
//   v = argmin over tangent v of <g, v> + <v, D^-1 v> / (2 t) + h(x + v)
//
// (Chen, Ma, So and Zhang, "Proximal gradient method for nonsmooth optimization over the Stiefel manifold", 2020). The
// diagonal D scales the variables. With the basis B of the normal space, z = x + v is the proximal map of
// y = x - t D (g + B lambda), for the multiplier lambda that makes B' v = 0. That maximizes a concave dual function.
#pragma once

#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/penalty.hpp>
#include <ridable/solvers/proximal/normal_space.hpp>

namespace ridable {

bool has_same_zeros(ConstSpan a, ConstSpan b);

class TangentProx {
 public:
  explicit TangentProx(RunState& run);

  /// Adopts the run's scaling of the variables as D, if the penalty supports it.
  void update_scaling();
  /// Multiplies `v` by D to the power `sign` / 2.
  void scale(Span v, int sign) const;
  /// Returns <a, D^-1 b>.
  double dot(ConstSpan a, ConstSpan b) const;

  /// Computes the step at `at`, until |B' v| <= accuracy |v|. `at` must not move while the derivative is in use.
  void solve(Iterate& at, double step_size, double accuracy);
  ConstSpan input() const { return y_; }
  ConstSpan output() const { return z_; }
  ConstSpan step() const { return v_; }
  /// Includes the normal part of the Euclidean gradient, if the problem has one.
  ConstSpan multiplier() const { return multiplier_; }
  bool allows_longer_step() const;

  /// Changes the input so that the zeros of the point are inside the threshold of the proximal map, not at its edge.
  void restrict_to_support();
  /// Prepares differentiate(), after solve().
  void linearize();
  /// Applies the derivative of z with respect to y to `w`, with lambda following y.
  void differentiate(Span w);
  double get_derivative_error() const { return has_exact_derivative() ? 1e-11 : 1e-6; }
  bool has_mask_derivative() const { return penalty_->get_derivative_kind() == Penalty::Derivative::mask; }
  bool has_exact_derivative() const {
    return penalty_->get_derivative_kind() != Penalty::Derivative::finite_difference;
  }

  /// Moves `destination` to a point of the manifold near the proximal map of `y`, with the same zeros if possible.
  /// Returns the penalty there, or infinity if it finds none. Invalidates the results of solve().
  double move_to_output(ConstSpan y, Iterate& destination);
  /// Whether the last move_to_output() could not keep the zeros.
  bool has_filled_zeros() const { return has_filled_zeros_; }

  NormalSpace& normal_space() { return normal_space_; }

 private:
  double evaluate_prox();
  void factor(double shift);
  void move_along(ConstSpan coefficients, double length, Span y) const;
  bool search_line(FunctionRef<void()> update_residual, Span y, double accuracy);
  // Moves `y` until `v` is tangent. `evaluate` computes `v` from `y`, and returns the tolerance.
  void find_multiplier(FunctionRef<double()> evaluate, Span y, ConstSpan v, int max_iteration_count);

  RunState& run_;
  NormalSpace normal_space_{run_};
  const Penalty* penalty_ = run_.problem().penalty();
  std::unique_ptr<Penalty> scaled_penalty_;
  bool is_factored_ = normal_space_.is_factorable() && has_mask_derivative();
  Eigen::ArrayXd root_scales_;  // D^(1/2), or empty for the identity
  // Of a point whose entries are at most 1.
  double rounding_error_ = epsilon * std::min(run_.manifold().length_scale(), std::sqrt(run_.manifold().point_size()));
  double step_size_ = 0;
  bool has_filled_zeros_ = false;
  Span y_ = run_.allocate_tangent();
  Span z_ = run_.allocate_tangent();
  Span v_ = run_.allocate_tangent();
  Span scratch_ = run_.allocate_tangent();
  Span uncorrected_point_ = run_.allocate_tangent();
  Span multiplier_ = run_.allocate(normal_space_.size());
  Span multiplier_change_ = run_.allocate(normal_space_.size());  // of the last find_multiplier(), times t
  Span residual_ = run_.allocate(normal_space_.size());
  Span preconditioned_ = run_.allocate(normal_space_.size());
  Span direction_ = run_.allocate(normal_space_.size());
};

}  // namespace ridable
