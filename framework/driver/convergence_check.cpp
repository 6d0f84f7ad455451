#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/driver/convergence_check.hpp>
#include <ridable/framework/driver/search.hpp>
#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/linalg/vector.hpp>

namespace ridable {
namespace {

// Bounds the steps whose decrease only the gradient shows. Newton's method on a quartic gains 7 digits in as many.
constexpr int max_unconfirmed_step_count = 40;
// Covers the uncertainty of the noise and of the scale.
constexpr double gradient_margin = 16;

constexpr const char* plateau_message = "the cost has a plateau here, on which its derivatives predict nothing";
constexpr const char* ill_conditioned_message = "the Hessian is too ill-conditioned to bound the remaining decrease";
constexpr const char* noise_message = "noise hides the curvature";

}  // namespace

ConvergenceDecision ConvergenceCheck::classify_point(bool has_own_measure) {
  was_refined_ = std::exchange(is_refined_, false);
  if (!was_refined_) stationary_reason_ = nullptr;
  const bool is_gradient_small = run_.current().gradient_norm() <= run_.scales().gradient_tolerance;
  const bool trusts_gradient = has_own_measure || (run_.has_problem_defined_scale() && is_gradient_small);
  const bool verifies = run_.options().verify;
  if (trusts_gradient && !verifies) return conclude();
  update_tolerances();
  // On a compact manifold, so small a gradient bounds the decrease without a model.
  if (!verifies && !run_.current().space().extent() && run_.current().gradient_norm() <= tolerances_.residual)
    return conclude();
  const PhaseScope phase("convergence check");
  if (!model_) model_ = is_dense_ ? make_dense_model(run_) : make_krylov_model(run_);
  // A step within the tolerances leaves a positive definite Hessian as it was, and any Hessian to within the resolution
  // of conjugate gradients.
  const bool keeps_model = was_refined_ && (!is_dense_ || model_->estimate_min_curvature().newton_length < infinity);
  if (!keeps_model) model_->invalidate();

  if (!has_own_measure && !keeps_model && (is_dense_ || resolves_gradient_ || !trusts_gradient)) {
    if (const std::optional<ConvergenceDecision> decision = test_newton_step()) return *decision;
  }
  if (!has_own_measure && run_.current().gradient_norm() > gradient_margin * run_.scales().gradient_tolerance) {
    return Termination{
        Status::stalled,
        "no step decreases the cost, but the gradient is not small; the cost may not be differentiable here"};
  }
  return verifies || is_dense_ ? test_curvature(has_own_measure) : conclude();
}

double ConvergenceCheck::compute_gradient_threshold() const {
  const double cost = run_.current().cost();
  const bool is_exact_fit = !run_.has_problem_defined_scale() && !run_.watchdog().is_cost_estimated() && cost > 0 &&
                            cost <= epsilon * run_.options().tolerance * (initial_cost_ - cost);
  return run_.scales().gradient_tolerance * (is_exact_fit ? gradient_margin : 1);
}

void ConvergenceCheck::update_tolerances() {
  const RunScales& scales = run_.scales();
  const double tolerance = std::max(run_.options().tolerance, epsilon);
  const double cost = run_.current().cost();
  // Both references are needed: a constant inflates |cost|, and a distant start inflates the decrease so far.
  const double cost_tolerance = tolerance * std::abs(cost);
  const double progress_tolerance = tolerance * (initial_cost_ - cost);
  // A variable with little curvature may have to move much further than the others, unless the manifold has a size.
  const double min_weight = run_.scaling().ready() ? run_.scaling().diagonal().minCoeff() : 1;
  const double variable_size =
      std::min(scales.long_step / std::sqrt(min_weight * static_cast<double>(run_.manifold().dimension())),
               run_.current().space().extent() ? infinity : scales.long_step);
  const double fine_residual =
      std::max(tolerance * std::sqrt(tolerance) * scales.gradient.typical, epsilon * run_.current().gradient_norm());
  // A warm start need not resolve more of the gradient than a random one, whose decrease the curvature predicts.
  const double cold_progress_tolerance =
      std::max(progress_tolerance, tolerance * scales.gradient.typical * scales.length);
  const double residual =
      resolves_gradient_ ? fine_residual : std::max(cold_progress_tolerance / variable_size, fine_residual);
  tolerances_ = {.length = std::sqrt(tolerance) * scales.length, .decrease = infinity, .residual = residual};
  if (run_.has_problem_defined_scale()) {
    tolerances_.residual = std::max(fine_residual, scales.gradient_noise);
    return;
  }
  tolerances_.residual = std::min(residual, cost_tolerance / variable_size);
  tolerances_.decrease = std::max(std::min(cost_tolerance, progress_tolerance), epsilon * std::abs(cost));
  if (tolerances_.decrease >= run_.current().gradient_norm() * tolerances_.length && tolerances_.decrease > 0) return;

  // Near a cost of zero, the reference is the effect of changing each coordinate by `tolerance` times its magnitude.
  const double min_magnitude = std::sqrt(tolerance) * std::min(scales.length, run_.scaled_extent());
  Eigen::ArrayXd v = run_.compute_variable_sizes(min_magnitude);
  linalg::sample_entries(run_.random(), as_span(v), [](Random& random, Span block) {
    for (double& entry : block) entry *= random.normal();
  });
  run_.current().space().project(as_span(v));
  const double t = run_.has_ambient_tangents() ? tolerance : tolerance / std::sqrt(v.size());
  run_.probe().move_from(run_.current(), as_span(v), t);
  // The stiffest term dominates that effect. A decomposition resolves the others cheaply, so it demands a smaller cost.
  const double change = std::abs(run_.probe().cost() - cost) * (is_dense_ ? std::sqrt(tolerance) : 1);
  if (!std::isfinite(change) || cost < 0 || (cost == 0 && initial_cost_ == 0)) return;
  tolerances_.negligible_cost = std::sqrt(tolerance) * change;
  // At an exact fit of any order, the Newton step predicts between half and all of the cost. More than that is error.
  if (cost <= epsilon * progress_tolerance) tolerances_.exact_fit_decrease = 2 * cost;
  if (cost <= std::min(progress_tolerance, change)) tolerances_.exact_fit_decrease = cost / 2;
  if (cost <= tolerances_.negligible_cost) tolerances_.exact_fit_decrease = 0;
}

NewtonStep ConvergenceCheck::compute_newton_step() {
  NewtonStep step = model_->compute_newton_step(tolerances_);
  if (step.outcome == NewtonStep::failed && switch_to_dense_model()) step = model_->compute_newton_step(tolerances_);
  // A short step from a gradient far above rounding error is no noise.
  const bool may_be_noise = step.length > tolerances_.length ||
                            step.decrease > run_.current().gradient_norm() * step.length ||
                            run_.current().gradient_norm() <= 1024 * run_.scales().gradient_noise;
  if (!tolerances_.accepts(step) && may_be_noise && !run_.has_problem_defined_scale() && !run_.noise().is_current) {
    run_.noise().measure();
    if (is_dense_) step = model_->compute_newton_step(tolerances_);
  }
  if (step.outcome == NewtonStep::failed) stationary_reason_ = ill_conditioned_message;
  return step;
}

std::optional<ConvergenceDecision> ConvergenceCheck::test_newton_step() {
  const NewtonStep step = compute_newton_step();
  const bool is_small = tolerances_.accepts(step);
  if (step.tangent.empty() || (is_small && (was_refined_ || step.length <= epsilon * run_.scales().length)))
    return std::nullopt;
  const RunScales& scales = run_.scales();
  // The step is correlated with the gradient's noise, which increases the slope's error by up to sqrt(dimension).
  const double slope = linalg::dot(run_.current().gradient(), step.tangent);
  const bool is_slope_noise = run_.noise().hides_slope(slope / std::sqrt(run_.manifold().dimension()), step.tangent);
  const bool is_gradient_noise =
      run_.noise().is_cost_noisy() && run_.current().gradient_norm() <= scales.gradient_noise;
  if (step.decrease <= scales.cost_noise && (is_gradient_noise || (is_slope_noise && !is_dense_))) return std::nullopt;

  if (step.length > 0 &&
      search_descent(run_, step.tangent, std::min(1.0, 4 * scales.long_step / step.length), -slope) && count_step()) {
    const double decrease = run_.current().cost() - run_.trial().cost();
    // A prediction near the tolerance bounds the rest only if Newton's method contracts, unlike in a curved valley.
    const bool is_marginal = is_dense_ && step.decrease <= tolerances_.decrease &&
                             decrease > std::max(tolerances_.decrease / 100, scales.cost_noise);
    is_refined_ = is_small && decrease <= 2 * step.decrease + scales.cost_noise &&
                  (!is_marginal || 2 * run_.trial().gradient_norm() <= run_.current().gradient_norm());
    return step.length <= tolerances_.length ? Resume::after_short_step : Resume::after_long_step;
  }
  if (is_small) return std::nullopt;
  if (!(step.decrease <= tolerances_.decrease + run_.scales().cost_noise)) {
    return Termination{Status::stalled,
                       "the derivatives predict a decrease that no step attains; center and scale the data, and check "
                       "that the cost has a minimum"};
  }
  if (step.length > std::max(tolerances_.length, run_.scales().long_step / 100)) stationary_reason_ = plateau_message;
  return std::nullopt;
}

ConvergenceDecision ConvergenceCheck::test_curvature(bool has_own_measure) {
  CurvatureEstimate curvature = model_->estimate_min_curvature();
  if (std::isnan(curvature.value) && switch_to_dense_model()) return classify_point(has_own_measure);
  if (std::isnan(curvature.value)) stationary_reason_ = "the curvature test did not converge";

  if (!curvature.direction.empty()) {
    if (!run_.options().verify) return conclude();
    if (!escapes_saddles_) {
      return Termination{Status::saddle, "negative curvature, which this solver does not follow",
                         model_->refine_curvature(curvature)};
    }
    if (search_negative_curvature(run_, curvature) && count_step()) return Resume::after_long_step;
    if (!run_.differences().replaces_hessian) {
      return Termination{Status::saddle, "negative curvature, but no step along it decreases the cost",
                         curvature.value};
    }
    stationary_reason_ = noise_message;
    return conclude();
  }

  // Small curvature may hide a long Newton step in a part of the gradient that the first test did not resolve.
  if (!is_dense_ && !has_own_measure && !resolves_gradient_ && !(curvature.newton_length <= tolerances_.length)) {
    resolves_gradient_ = true;
    was_refined_ = false;
    update_tolerances();
    if (const std::optional<ConvergenceDecision> decision = test_newton_step()) return *decision;
  }
  if (has_own_measure || run_.has_problem_defined_scale()) return conclude(curvature.value);
  if (search_flat_directions(curvature)) return Resume::after_long_step;
  if (!(curvature.value <= curvature.threshold)) return conclude(curvature.value);
  const RunScales& scales = run_.scales();
  // No scan can show that a cost is constant on an unbounded manifold.
  if (scales.gradient.magnitude == 0 && run_.current().space().extent()) stationary_reason_ = plateau_message;
  // A Hessian with fewer than two digits cannot tell zero curvature from negative curvature.
  const double relative_error =
      run_.differences().estimate_hessian_error() * run_.scaled_extent() / scales.gradient.magnitude;
  if (relative_error > 0.01) stationary_reason_ = noise_message;
  return conclude(curvature.value);
}

// Returns whether the run should continue at its trial point.
bool ConvergenceCheck::search_flat_directions(const CurvatureEstimate& curvature) {
  // Below this curvature, errors that the consistency test allows and higher derivatives may decide.
  const double flat_curvature = FiniteDifferences::truncation_allowance * run_.hessian_norm();
  if (!(curvature.value <= curvature.threshold + flat_curvature)) return false;
  const RunScales& scales = run_.scales();
  const double cost = std::abs(run_.current().cost());
  const double significance = tolerances_.decrease + scales.cost_noise + std::min(cost, tolerances_.negligible_cost);
  const double max_change = 100 * significance + flat_curvature * std::pow(run_.scaled_extent(), 2) /
                                                     static_cast<double>(run_.manifold().dimension());
  return std::ranges::any_of(model_->find_flat_directions(max_change), [&](ConstSpan direction) {
    const FlatDirection shape =
        search_flat_direction(run_, direction, std::sqrt(tolerances_.length * scales.length), significance);
    if (shape == FlatDirection::plateau) stationary_reason_ = plateau_message;
    return shape == FlatDirection::decreasing;
  });
}

Termination ConvergenceCheck::conclude(double curvature) const {
  if (stationary_reason_ != nullptr) return {Status::stationary, stationary_reason_};
  if (!run_.options().verify) return {Status::stationary, "little decrease is left; curvature not tested"};
  return {Status::minimum, "little decrease is left, and there is no negative curvature", curvature};
}

// Returns whether the step to the trial point may be taken.
bool ConvergenceCheck::count_step() {
  const bool is_confirmed = run_.current().cost() - run_.trial().cost() > run_.scales().cost_noise;
  unconfirmed_step_count_ = is_confirmed ? 0 : unconfirmed_step_count_ + 1;
  return unconfirmed_step_count_ <= max_unconfirmed_step_count;
}

bool ConvergenceCheck::switch_to_dense_model() {
  if (is_dense_ || run_.manifold().tangent_size() > max_dense_size || run_.poll_stop_request()) return false;
  model_ = make_dense_model(run_);
  return is_dense_ = true;
}

}  // namespace ridable
