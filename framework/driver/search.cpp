#include <ridable/framework/driver/search.hpp>
#include <ridable/framework/linalg/vector.hpp>

namespace ridable {
namespace {

constexpr double step_ratio = 3;  // three Newton steps reach the minimum of a quartic

double measure_decrease(RunState& run, ConstSpan v, double t) {
  run.trial().move_from(run.current(), v, t);
  return std::isfinite(run.trial().cost()) ? run.current().cost() - run.trial().cost() : -infinity;
}

// Lengthens the step `t`, which decreases the cost by `decrease`, while that gains more than noise. Returns the total.
double extrapolate_step(RunState& run, ConstSpan v, double t, double decrease) {
  while (run.trial().is_finite() && std::abs(t) * linalg::norm(v) * epsilon < run.scales().long_step) {
    run.probe().move_from(run.current(), v, t *= step_ratio);
    const double next_decrease = run.current().cost() - run.probe().cost();
    if (!(next_decrease > decrease + run.scales().cost_noise && run.probe().is_finite())) break;
    decrease = next_decrease;
    run.exchange_trial_and_probe();
  }
  return run.trial().is_finite() ? decrease : -infinity;
}

bool is_decreasing(RunState& run, ConstSpan v, double t, double decrease, double significance) {
  return decrease > run.scales().cost_noise && extrapolate_step(run, v, t, decrease) > significance;
}

// The cost may decrease at the edge of a plateau before it rises.
FlatDirection bisect_plateau_edge(RunState& run, ConstSpan v, double rising_step, double resolution,
                                  double significance) {
  for (double level_step = 0; std::abs(rising_step - level_step) > resolution && !run.poll_stop_request();) {
    const double t = (level_step + rising_step) / 2;
    const double decrease = measure_decrease(run, v, t);
    if (is_decreasing(run, v, t, decrease, significance)) return FlatDirection::decreasing;
    if (t == level_step || t == rising_step) break;
    (decrease < -significance ? rising_step : level_step) = t;
  }
  return FlatDirection::plateau;
}

// Where two components of a model coincide, a line of critical points has both minima and saddles (Fukumizu and Amari,
// "Local minima and plateaus in hierarchical structures of multilayer perceptrons", 2000).
bool search_level_line(RunState& run, ConstSpan v, const std::vector<double>& steps, double significance) {
  if (steps.empty() || std::ssize(v) > max_default_dense_size) return false;
  // A symmetry leaves the Hessian as it is, which one product shows.
  const auto& [probe_direction, probe_product, probe_step] = run.hessian_probe();
  Eigen::VectorXd product(v.size());
  run.trial().move_from(run.current(), v, std::ranges::max(steps, {}, [](double t) { return std::abs(t); }));
  run.differences().compute_forward_difference(run.trial(), probe_direction, probe_step, as_span(product));
  if (as_vector(probe_product).isApprox(product, std::sqrt(FiniteDifferences::truncation_allowance))) return false;

  const Vector origin(std::from_range, run.current().point());
  const double required_cost = run.current().cost() - significance;
  const std::unique_ptr<QuadraticModel> model = make_dense_model(run);
  for (const double t : steps) {
    run.trial().move_from(run.current(), v, t);
    run.accept();
    model->invalidate();
    const CurvatureEstimate curvature = model->estimate_min_curvature();
    if (curvature.direction.empty()) {
      run.accept();
    } else if (search_negative_curvature(run, curvature) && run.trial().cost() < required_cost) {
      return true;
    } else {
      run.current().move_to(origin);
    }
  }
  return false;
}

}  // namespace

bool search_descent(RunState& run, ConstSpan v, double t, double curvature) {
  const double slope = linalg::dot(run.current().gradient(), v);
  for (double fraction = 1; fraction > epsilon && !run.poll_stop_request(); fraction /= step_ratio) {
    const double step = slope > 0 ? -fraction * t : fraction * t;
    const double decrease = run.try_step(v, step);
    if (!(decrease > 0 && decrease >= -0.1 * step * (slope + step * curvature / 2))) continue;
    if (fraction == 1 && decrease > run.scales().cost_noise) extrapolate_step(run, v, step, decrease);
    return true;
  }
  return false;
}

bool search_negative_curvature(RunState& run, const CurvatureEstimate& curvature) {
  const double norm = linalg::norm(curvature.direction);
  return search_descent(run, curvature.direction, run.manifold().length_scale() / norm, curvature.value * norm * norm);
}

FlatDirection search_flat_direction(RunState& run, ConstSpan v, double min_length, double significance) {
  const double max_step = 4 * run.scales().long_step / linalg::norm(v);
  const double min_step = min_length / linalg::norm(v);
  // Models saturate at large parameters, so the steps shorten geometrically as the ray passes nearest to the origin.
  const double origin_step =
      run.has_ambient_tangents() ? -linalg::dot(run.current().point(), v) / linalg::dot(v, v) : 0;
  const auto advance = [&](double t) {
    const double next_t = t * step_ratio * step_ratio;
    const double approach = origin_step - (origin_step - t) / step_ratio;
    const bool is_approaching = t * (origin_step - t) > std::abs(t) * 10 * min_step;
    return is_approaching && std::abs(approach) < std::abs(next_t) ? approach : next_t;
  };
  bool has_level_ray = false;
  double rising_step = 0;
  std::vector<double> level_steps;
  for (const double sign : {1, -1}) {
    double decrease = 0;
    double t = sign * min_step;
    // The margin of 100 keeps a change near `significance` from counting as a difference between the rays.
    for (; std::abs(t) <= max_step && !run.poll_stop_request(); t = advance(t)) {
      decrease = measure_decrease(run, v, t);
      if (is_decreasing(run, v, t, decrease, significance)) return FlatDirection::decreasing;
      if (decrease < -100 * significance) break;
      level_steps.push_back(t);
    }
    has_level_ray |= decrease >= -significance;
    if (decrease < -100 * significance) rising_step = t;
  }
  if (has_level_ray && rising_step != 0)
    return bisect_plateau_edge(run, v, rising_step, std::sqrt(epsilon) * min_step, significance);
  return search_level_line(run, v, level_steps, significance) ? FlatDirection::decreasing : FlatDirection::symmetry;
}

bool search_inward_direction(RunState& run) {
  Iterate& current = run.current();
  const Span direction = run.scratch_point();
  if (!current.space().compute_inward_direction({}, direction)) return false;
  run.watchdog().confirm();
  const ConstSpan g = current.euclidean_gradient();
  // A problem with Riemannian derivatives handles its own geometry.
  if (g.empty() && !run.differences().replaces_gradient) return false;
  current.space().compute_inward_direction(g, direction);
  const double required_decrease = current.gradient_norm() * run.scales().length +
                                   (g.empty() ? run.scales().cost_noise : 16 * epsilon * std::abs(current.cost()));
  const double decrease_rate = g.empty() ? infinity : -linalg::dot(g, direction);
  const double max_step =
      std::max(linalg::norm(current.point()), run.manifold().length_scale()) / linalg::norm(direction);
  Vector x(direction.size());
  for (double t = max_step; t > epsilon * max_step && t * decrease_rate > required_decrease; t /= step_ratio) {
    linalg::axpby(1, current.point(), t, direction, x);
    run.probe().move_to(x);
    if (!run.probe().space().is_valid()) continue;
    if (!(current.cost() - run.probe().cost() > required_decrease && run.probe().is_finite())) continue;
    run.exchange_trial_and_probe();
    return true;
  }
  return false;
}

}  // namespace ridable
