#pragma once

#include <ridable/framework/driver/dense_hessian.hpp>
#include <ridable/framework/landscape/problem_scales.hpp>

#include <optional>
#include <vector>

namespace ridable {

/// The cost and derivative information at one point.
struct PointAnalysis {
  Vector point{};
  double cost = 0;
  double cost_tolerance = 0;  ///< bound on the difference between `cost` and the nearby critical value
  double gradient_norm = 0;
  bool is_goal_reached = false;
  double min_curvature = 0;
  std::vector<double> spectrum{};  ///< ascending Hessian eigenvalues; empty unless uses_dense_hessian
  double curvature_tolerance = 0;  ///< eigenvalues up to this magnitude are treated as zero

  Index morse_index() const;
  Index nullity() const;
};

/// A single-threaded search for a critical point. find_critical_point() and compute_spectrum() require
/// `scales.uses_dense_hessian`.
class NewtonSearch {
 public:
  NewtonSearch(const ProblemScales& scales, ConstSpan start);

  /// Runs a damped Newton method on the gradient, which converges to critical points of any Morse index. Returns true
  /// if it reached a critical point or the problem's goal.
  bool find_critical_point();

  PointAnalysis analyze_point();

  /// Returns the Hessian eigenvalues at the current point. eigenvector() refers to the last call that computed them.
  ConstSpan compute_spectrum(DenseHessian::Output output = DenseHessian::Output::values);
  ConstSpan eigenvector(Index k) const { return hessian_->eigenvector(k); }

  /// Returns the retraction of `t * v` at the current point.
  Vector retract(ConstSpan v, double t);
  void move_to(ConstSpan x) { run_.current().move_to(x); }
  double gradient_norm() { return run_.current().gradient_norm(); }

 private:
  bool is_goal_reached() { return run_.current().evaluator().reached_goal().value_or(false); }
  std::optional<double> take_levenberg_marquardt_step(double& radius);

  const ProblemScales& scales_;
  RunOptions options_;
  RunState run_;
  Span step_;
  std::optional<DenseHessian> hessian_;
};

}  // namespace ridable
