#include <ridable/framework/base/require.hpp>
#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <algorithm>

namespace ridable {

// Richardson extrapolation of the odd and even parts cancels the polynomial, and leaves the truncation error.
double select_difference_step(FunctionRef<double(double)> change, double noise, double min_step, double max_step) {
  std::array<Eigen::Array2d, 2> previous_parts{Eigen::Array2d::Zero(), Eigen::Array2d::Zero()};
  double step = min_step = std::max(epsilon * max_step, min_step);
  int failure_count = 0;  // one failure may be an outlier of the noise
  for (double t = step; t <= max_step && failure_count < 2; t *= 4) {
    Eigen::Array2d parts = (change(t) + change(-t) * Eigen::Array2d(-1, 1)) / 2;
    // Where the rounding of the values exceeds the noise, the error of a slope grows with the step.
    if (!(epsilon * parts.abs().sum() <= 16 * noise)) break;
    parts = std::exchange(previous_parts[0], parts) - parts / Eigen::Array2d(4, 16);
    parts = std::exchange(previous_parts[1], parts) - parts / Eigen::Array2d(64, 256);
    failure_count = parts.abs().maxCoeff() <= noise || t < 16 * min_step ? 0 : failure_count + 1;
    if (failure_count == 0) step = t / 4;
  }
  return step;
}

void FiniteDifferences::replace_gradient() {
  const Index size = run_.manifold().tangent_size();
  if (size > max_coordinate_count) {
    throw Unsupported(
        fmt::format("finite differences support at most {} tangent coordinates, but {} has {}; "
                    "set 'gradient' or use automatic differentiation",
                    max_coordinate_count, run_.manifold().name(), size));
  }
  replaces_gradient = replaces_hessian = true;
  sample_.emplace(run_);
  axis_ = run_.allocate_tangent();
  steps_ = run_.allocate_tangent();
  linalg::fill(steps_, default_relative_step * run_.manifold().length_scale());
}

// Each axis has its own step, because variables may differ by orders of magnitude.
void FiniteDifferences::calibrate_gradient() {
  Iterate& current = run_.current();
  run_.noise().measure_cost();
  const double noise = run_.scales().cost_noise;
  const double max_step = run_.scales().long_step / 8;
  const auto change = [&](double t) { return compute_cost_change(current, t); };
  const auto compute_even_part = [&](double t) { return std::abs(change(t) + change(-t)) / 2; };
  Vector deviations(steps_.size(), 0);
  is_nonsmooth = false;
  for (Index j = 0; j < std::ssize(steps_) && !run_.poll_stop_request(); ++j) {
    const double axis_norm = project_axis(current, j);
    const double h = steps_[j] = axis_norm > 0 ? select_difference_step(change, noise, 0, max_step) : max_step;
    deviations[j] = axis_norm * noise / (noise_bound_factor * h);
    // Beside a jump of the slope, the step is so short that the cost changes by little more than noise, and the even
    // part grows linearly: by 4 over these steps, instead of at least 16.
    const double far_step = 256 * h;
    if (4 * far_step > max_step) continue;
    const double even_part = compute_even_part(far_step);
    is_nonsmooth |=
        even_part > 16 * noise && even_part < 1e6 * noise && compute_even_part(4 * far_step) < 8 * even_part;
  }
  current.invalidate_gradient();
  run_.noise().set_gradient_deviations(deviations);
}

// Coordinate j of the gradient is the directional derivative along the projection of axis j.
void FiniteDifferences::compute_gradient(Iterate& iterate, Span out) {
  linalg::fill(out, 0);
  const double noise = run_.noise().get_cost_bound(iterate.cost());
  for (Index j = 0; j < std::ssize(out); ++j) {
    if (run_.poll_stop_request()) return linalg::fill(out, not_a_number);
    const double axis_norm = project_axis(iterate, j);
    // The step was calibrated at another point, so it shrinks while the third difference dominates, as near a barrier.
    for (double h = steps_[j]; axis_norm > 0 && h > std::sqrt(epsilon) * steps_[j]; h /= 8) {
      const double forward = compute_cost_change(iterate, h);
      const double backward = compute_cost_change(iterate, -h);
      const double outer_difference = compute_cost_change(iterate, 2 * h) - compute_cost_change(iterate, -2 * h);
      out[j] = axis_norm * (8 * (forward - backward) - outer_difference) / (12 * h);
      const double third_difference = std::abs(outer_difference - 2 * (forward - backward));
      if (third_difference <= std::abs(forward) + std::abs(backward) + 16 * noise) break;
    }
  }
  iterate.space().project(out);
}

// Sets axis_ to the normalized projection of axis j. Returns the norm of the projection, or 0 if that is rounding
// error.
double FiniteDifferences::project_axis(Iterate& iterate, Index j) {
  linalg::fill(axis_, 0);
  axis_[j] = 1;
  iterate.space().project(axis_);
  const double axis_norm = linalg::norm(axis_);
  linalg::scale(1 / axis_norm, axis_, axis_);
  return axis_norm > std::sqrt(epsilon) ? axis_norm : 0;
}

double FiniteDifferences::compute_cost_change(Iterate& iterate, double t) {
  sample_->move_from(iterate, axis_, t);
  return sample_->cost() - iterate.cost();
}

// Returns the length over which the cost is assumed to vary along each axis, or an empty array if that is the extent.
Eigen::ArrayXd FiniteDifferences::compute_axis_lengths(double relative_step) {
  if (replaces_gradient) return (as_vector(steps_) / (4 * relative_step)).cwiseMin(run_.scales().long_step);
  const double root = std::sqrt(run_.manifold().tangent_size());
  if (!run_.has_ambient_tangents() || (!run_.scaling().ready() && run_.scales().extent <= root * run_.scales().length))
    return {};
  const Eigen::ArrayXd lengths = (root * run_.compute_variable_sizes(run_.scales().length)).min(run_.scales().extent);
  return run_.scaling().ready() ? lengths.min(run_.scaled_extent() * run_.scaling().diagonal().rsqrt()) : lengths;
}

void FiniteDifferences::sample_direction(Span out) {
  run_.current().space().random_direction(run_.random(), out);
  const Eigen::ArrayXd lengths = compute_axis_lengths(compute_relative_step());
  if (lengths.size() == 0 || run_.manifold().dimension() == 0) return;
  as_vector(out).array() *= lengths;
  run_.current().space().project(out);
  as_vector(out).normalize();
}

double FiniteDifferences::compute_step(Iterate& iterate, ConstSpan v, double relative_length) {
  const double extent = run_.scales().extent;
  const Eigen::ArrayXd lengths = compute_axis_lengths(relative_length);
  double step =
      relative_length / (lengths.size() > 0 ? std::sqrt(linalg::sum_entries((as_vector(v).array() / lengths).square()))
                                            : linalg::norm(v) / extent);
  if (!iterate.euclidean_gradient().empty() && iterate.space().extent()) {
    // Near a rank-deficient matrix, a short tangent step causes a large change in the factors.
    const double magnification = linalg::norm(iterate.space().embed(v)) / linalg::norm(v);
    step *= std::min(1.0, std::max(linalg::norm(iterate.point()) / extent, 1.0) / magnification);
  }
  return step;
}

// For a relative noise e in the gradient, the optimal steps are e^(1/3) for a central difference and e^(1/2) for a
// forward one, which needs one gradient instead of two.
void FiniteDifferences::apply_hessian(Iterate& iterate, ConstSpan v, Span out, Precision precision) {
  if (precision == Precision::full || replaces_gradient) return void(compute_central_difference(iterate, v, out));
  const double relative_step = compute_relative_step();
  compute_forward_difference(iterate, v, compute_step(iterate, v, relative_step) * std::sqrt(relative_step), out);
}

void FiniteDifferences::compute_forward_difference(Iterate& iterate, ConstSpan v, double h, Span out) {
  if (!(h < infinity)) return run_.probe().move_to(iterate.point()), linalg::fill(out, 0);
  const ConstSpan forward = evaluate_gradient(iterate, v, h);
  linalg::assign_entries(gradient_difference_, (as_vector(forward) - as_vector(evaluate_gradient(iterate, v, 0))) / h);
  convert_to_product(iterate, v, out);
}

// The ratio of the second to the first difference of the slope is that of the step to the length over which the
// curvature varies. If it is too large, shorter steps are tried until noise dominates, and the best is used.
double FiniteDifferences::compute_central_difference(Iterate& iterate, ConstSpan v, Span out) {
  const double relative_step = compute_relative_step();
  double h = compute_step(iterate, v, relative_step);
  if (!(h < infinity)) return linalg::fill(out, 0), 0;
  const double noise = run_.noise().get_slope_bound(v);
  const double max_ratio = truncation_allowance * relative_step / default_relative_step;
  // Along a flat direction, the first difference vanishes. The reference is then the curvature of other directions.
  double reference = h * run_.hessian_norm() * std::pow(run_.scaling().compute_norm(v), 2);
  double min_ratio = not_a_number;
  for (const double min_step = std::sqrt(epsilon) * h; h > min_step; h /= 64, reference = 0) {
    const ConstSpan forward = evaluate_gradient(iterate, v, h);
    linalg::copy(forward, gradient_difference_);
    const ConstSpan backward = evaluate_gradient(iterate, v, -h);
    const ConstSpan velocity = iterate.euclidean_gradient().empty() ? v : iterate.space().embed(v);
    const auto [forward_slope, backward_slope, slope] =
        linalg::multi_dot(velocity, gradient_difference_, backward, evaluate_gradient(iterate, v, 0));
    const double second_difference = std::abs(forward_slope + backward_slope - 2 * slope);
    const double ratio = (second_difference + noise) / (std::abs(forward_slope - backward_slope) + reference);
    if (std::isnan(min_ratio) || ratio < min_ratio / 2) {
      min_ratio = ratio;
      linalg::assign_entries(gradient_difference_, (as_vector(gradient_difference_) - as_vector(backward)) / (2 * h));
      convert_to_product(iterate, v, out);
    }
    if (ratio <= max_ratio || second_difference <= 4 * noise || (replaces_gradient && !std::isnan(ratio))) break;
  }
  return min_ratio;
}

// Prefers Euclidean gradients, since the metric may vary much faster than the cost.
ConstSpan FiniteDifferences::evaluate_gradient(Iterate& iterate, ConstSpan v, double t) {
  if (t != 0) run_.probe().move_from(iterate, v, t);
  Iterate& at = t != 0 ? run_.probe() : iterate;
  const ConstSpan gradient = at.euclidean_gradient().empty() ? at.gradient() : at.euclidean_gradient();
  gradient_difference_.resize(gradient.size());
  return gradient;
}

void FiniteDifferences::convert_to_product(Iterate& iterate, ConstSpan v, Span out) {
  const ConstSpan g = iterate.euclidean_gradient();
  if (!g.empty()) return iterate.space().hessian(g, v, gradient_difference_, out);
  linalg::copy(gradient_difference_, out);
  iterate.space().project(out);
}

double FiniteDifferences::compute_relative_step() const {
  const double relative_noise = run_.scales().gradient_noise / (noise_bound_factor * run_.scales().gradient.magnitude);
  return relative_noise > 2 * epsilon ? std::min(std::cbrt(relative_noise), 0.25) : default_relative_step;
}

double FiniteDifferences::estimate_hessian_error() {
  const RunScales& scales = run_.scales();
  const double relative_step = compute_relative_step();
  const double length = replaces_gradient ? compute_axis_lengths(relative_step).minCoeff() : run_.scaled_extent();
  return scales.gradient_noise / (length * (replaces_hessian ? relative_step : 0.25));
}

}  // namespace ridable
