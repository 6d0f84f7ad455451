// Truncated conjugate gradients on the model <g, s> + <s, H s> / 2 (Steihaug, "The conjugate gradient method and trust
// regions in large scale optimization", 1983). Step lengths use the Riemannian norm instead of the preconditioner's
// norm, so that they remain comparable when the preconditioner is rebuilt.
#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/driver/hessian_cg.hpp>
#include <ridable/solvers/common/subproblem.hpp>

#include <algorithm>
#include <optional>

namespace ridable {

/// The model along s + t d: its first and second derivatives at t = 0, and ss = <s, s>, sd = <s, d>, dd = <d, d>.
struct ModelLine {
  double slope = 0;
  double curvature = 0;
  double ss = 0;
  double sd = 0;
  double dd = 0;

  double compute_optimal_step() const { return curvature > 0 ? -slope / curvature : infinity; }
  double compute_squared_length(double t) const { return std::max(ss + t * (2 * sd + t * dd), 0.0); }
};

class TruncatedCg {
 public:
  /// Returns the final step along the line to truncate the iteration, or nullopt to take the CG step and continue.
  using TruncationRule = FunctionRef<std::optional<double>(const ModelLine&)>;

  explicit TruncatedCg(RunState& run);

  ModelStep minimize(TruncationRule truncation_rule);

  /// Whether rounding has made CG need twice the `dimension` products of exact arithmetic.
  bool is_ill_conditioned() const { return is_ill_conditioned_; }

 private:
  double compute_residual_tolerance(bool is_quadratic) const;
  void increase_product_limit();

  RunState& run_;
  HessianCg cg_;
  Index max_product_count_;
  bool is_ill_conditioned_ = false;
};

}  // namespace ridable
