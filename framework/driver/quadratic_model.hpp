// The quadratic model m(s) = <g, s> + <s, H s> / 2 of the cost at a run's current point, as far as termination needs
// it.
#pragma once

#include <ridable/framework/driver/run_state.hpp>

namespace ridable {

struct NewtonStep {
  ConstSpan tangent{};                                      ///< may be empty if the step is within the tolerances
  double length = 0;                                        ///< |s|
  double decrease = 0;                                      ///< -m(s), half the squared Newton decrement
  enum { complete, truncated, failed } outcome = complete;  ///< `failed` if the budget of products ended first
};

struct CurvatureEstimate {
  double value = not_a_number;  ///< an upper bound on the smallest eigenvalue; NaN if the test was inconclusive
  double threshold = 0;         ///< the largest |curvature| that the gradient and errors can cause along a symmetry
  ConstSpan direction{};        ///< a tangent with curvature `value` < -threshold, or empty
  double newton_length = 0;     ///< a bound on the length of the Newton step
};

/// What a converged point may leave to gain.
struct StepTolerances {
  double length = 0;
  double decrease = 0;
  double residual = 0;                   ///< the norm of a part of the gradient that cannot hide a significant decrease
  double negligible_cost = 0;            ///< a model minimum of at most this magnitude is an exact fit
  double exact_fit_decrease = infinity;  ///< a predicted decrease of at least this much shows an exact fit

  bool accepts(const NewtonStep& step) const {
    return step.outcome != NewtonStep::truncated && step.length <= length &&
           (step.decrease <= decrease || step.decrease >= exact_fit_decrease);
  }
};

class QuadraticModel {
 public:
  virtual ~QuadraticModel() = default;

  /// Discards what is known of an earlier point.
  virtual void invalidate() {}
  virtual NewtonStep compute_newton_step(const StepTolerances& tolerances) = 0;
  virtual CurvatureEstimate estimate_min_curvature() = 0;
  /// Returns tangents whose curvature is unresolved, or changes the cost by at most `max_change` across the
  /// size of the variables. Requires estimate_min_curvature().
  virtual std::vector<ConstSpan> find_flat_directions(double max_change) = 0;
  /// Returns the smallest eigenvalue to about three digits, from an estimate with a direction.
  virtual double refine_curvature(const CurvatureEstimate& estimate) { return estimate.value; }
};

/// Up to this tangent size, a decomposition takes no more products than conjugate gradients.
constexpr Index max_default_dense_size = 32;
/// Up to this tangent size, a decomposition takes a fraction of a second, and replaces conjugate gradients that fail.
constexpr Index max_dense_size = 800;

RIDABLE_API std::unique_ptr<QuadraticModel> make_dense_model(RunState& run);
RIDABLE_API std::unique_ptr<QuadraticModel> make_krylov_model(RunState& run);
/// For a run whose Hessian is derived from another's, and has the additional error `hessian_error`.
std::unique_ptr<QuadraticModel> make_krylov_model(RunState& run, Index max_product_count, double hessian_error);

/// Along a symmetry, the curvature is the gradient norm times the orbit's curvature, assumed to be at most 10 / length.
/// The lower bound lets a zero Hessian pass as positive semidefinite.
inline double compute_curvature_threshold(RunState& run) {
  return std::max(10 * run.current().gradient_norm() / run.scales().length + run.differences().estimate_hessian_error(),
                  1e-100);
}

}  // namespace ridable
