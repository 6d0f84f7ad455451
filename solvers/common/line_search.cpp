#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/common/line_search.hpp>

#include <algorithm>

namespace ridable {
namespace {

constexpr double armijo_constant = 1e-4;
constexpr int max_line_search_trial_count = 50;

struct LineSample {
  double t = 0;
  double decrease = 0;
  double slope = not_a_number;  // not evaluated if the Armijo condition fails
};

double compute_secant_step(const LineSample& a, const LineSample& b) {
  return b.slope > a.slope ? a.t - a.slope * (b.t - a.t) / (b.slope - a.slope) : infinity;
}

// Returns the minimizer of the quadratic interpolant, clamped to the central 80% of the bracket.
double interpolate_step(const LineSample& low, const LineSample& high) {
  const double bracket_width = high.t - low.t;
  const double quadratic_term = low.decrease - high.decrease - low.slope * bracket_width;
  const double t = high.slope > 0 ? compute_secant_step(low, high)  //
                                  : low.t - low.slope * bracket_width * bracket_width / (2 * quadratic_term);
  return std::clamp(std::isnan(t) ? 0 : t, low.t + 0.1 * bracket_width, low.t + 0.9 * bracket_width);
}

}  // namespace

double LineSearch::take_step(ConstSpan direction, double slope, double initial_step) {
  if (!(slope < 0)) return 0;
  LineRestriction* const restriction = run_.current().evaluator().line_restriction();
  if (options_.use_exact_step && restriction != nullptr) return take_exact_step(*restriction, direction, slope);
  return search({direction, 1, linalg::norm(direction), slope}, initial_step);
}

double LineSearch::take_gradient_step(double initial_step) {
  const double norm = run_.current().gradient_norm();
  return norm * norm > 0 ? search({run_.current().gradient(), -1, norm, -norm * norm}, initial_step) : 0;
}

double LineSearch::take_exact_step(LineRestriction& restriction, ConstSpan direction, double slope) {
  const double t = restriction.best_step(direction, slope);
  if (!(t > 0 && t < infinity)) return 0;
  run_.current().move_gradient_to(run_.trial());
  run_.current().update_along_line(direction, t);
  return estimated_optimal_step_ = t;
}

double LineSearch::search(const Line& line, double initial_step) {
  double t = take_estimated_step(line, initial_step);
  if (t == 0) run_.watchdog().confirm();
  if (run_.watchdog().has_reverted) return 0;
  if (t > 0) return t;

  // Near a minimum, the step for the Hessian's typical curvature is far shorter than the manifold's size.
  const double long_step = run_.scales().extent / line.norm / 4;
  if (initial_step == 0 && !run_.has_problem_defined_scale() && !run_.scaling().ready()) {
    const double curvature = run_.hessian_norm() * line.norm * line.norm;
    initial_step = -line.slope < curvature * long_step ? -line.slope / curvature : 0;
  }
  t = initial_step > 0 ? take_wolfe_step(line, initial_step) : 0;
  // `initial_step` may be so short that the cost change is below rounding error.
  return t > 0 ? t : take_wolfe_step(line, long_step);
}

// Tries the step `t` and then the secant step, without the cost. Armijo's condition is on the trapezoidal rule.
double LineSearch::take_estimated_step(const Line& line, double t) {
  const double min_slope = options_.wolfe_curvature_constant * line.slope;
  const double max_slope = options_.use_strong_wolfe ? -min_slope : (2 * armijo_constant - 1) * line.slope;
  for (int trial_index = 0; trial_index < 2 && t > 0 && run_.watchdog().allows_step(t * line.norm); ++trial_index) {
    run_.trial().move_from(run_.current(), line.vector, line.sign * t);
    final_slope_ = line.sign * run_.trial().compute_slope(line.vector);
    if (!std::isfinite(final_slope_)) break;
    estimated_optimal_step_ = std::min(compute_secant_step({0, 0, line.slope}, {t, 0, final_slope_}), 16 * t);
    if (final_slope_ >= min_slope && final_slope_ <= max_slope) {
      run_.watchdog().accept_estimate(-t * (line.slope + final_slope_) / 2, t * line.norm);
      return t;
    }
    t = estimated_optimal_step_;
  }
  return 0;
}

double LineSearch::take_wolfe_step(const Line& line, double initial_step) {
  const double max_step = 16 * run_.scales().extent / line.norm;
  const double max_slope = -options_.wolfe_curvature_constant * line.slope;
  const LineSample origin{0, 0, line.slope};
  const auto accept_step = [&](const LineSample& sample) {
    estimated_optimal_step_ = std::min(compute_secant_step(origin, sample), 16 * sample.t);
    final_slope_ = sample.slope;
    run_.accept();
    return sample.t;
  };

  LineSample low = origin;
  LineSample high{infinity};
  LineSample best = origin;
  double t = std::min(initial_step, max_step);
  for (int trial_index = 0; trial_index < max_line_search_trial_count; ++trial_index) {
    LineSample candidate{t, run_.try_step(line.vector, line.sign * t)};
    if (candidate.decrease < -armijo_constant * t * line.slope) {
      high = candidate;
      if (candidate.decrease == -infinity) run_.watchdog().disable();
    } else {
      candidate.slope = line.sign * run_.trial().compute_slope(line.vector);
      run_.watchdog().record_accuracy(candidate.decrease, -t * (line.slope + candidate.slope) / 2, t * line.norm);
      const bool is_too_short = candidate.slope < -max_slope && t < max_step;
      const bool is_too_long = options_.use_strong_wolfe && candidate.slope > max_slope;
      if (!is_too_short && !is_too_long) return accept_step(candidate);
      (is_too_short ? low : high) = candidate;
      if (candidate.decrease > best.decrease) best = candidate;
    }
    if ((high.t - low.t) * line.norm < epsilon * run_.scales().length) break;
    t = high.t < infinity ? interpolate_step(low, high)
                          : std::min(std::clamp(compute_secant_step(origin, low), 1.1 * t, 8 * t), max_step);
  }

  // No trial satisfied the curvature condition: the cost is nonsmooth, its domain ends, or the gradient is incorrect.
  if (best.decrease <= 2 * run_.scales().cost_noise) return 0;
  run_.try_step(line.vector, line.sign * best.t);
  return accept_step(best);
}

}  // namespace ridable
