// Finds zeros of the gradient g by the Levenberg-Marquardt method on |g|^2 (Levenberg, Quarterly of Applied
// Mathematics, 1944; Marquardt, SIAM Journal on Applied Mathematics, 1963). With Hessian eigenpairs (l_k, u_k), the
// step is
//
//   s = -sum_k l_k / (l_k^2 + d^2) <g, u_k> u_k,   d = |g| / radius,
//
// so that |s| <= radius / 2.
#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/driver/quadratic_model.hpp>
#include <ridable/framework/landscape/newton_search.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <algorithm>

namespace ridable {
namespace {

double get_max_magnitude(ConstSpan sorted_values) {
  return sorted_values.empty() ? 0 : std::max(-sorted_values.front(), sorted_values.back());
}

}  // namespace

Index PointAnalysis::morse_index() const {
  return std::ranges::count_if(spectrum, [&](double value) { return value < -curvature_tolerance; });
}

Index PointAnalysis::nullity() const {
  return std::ranges::count_if(spectrum, [&](double value) { return std::abs(value) <= curvature_tolerance; });
}

NewtonSearch::NewtonSearch(const ProblemScales& scales, ConstSpan start)
    : scales_(scales),
      options_{.start = scales.manifold.layout().to_array(start), .threads = 1},
      run_(scales.problem, options_),
      step_(run_.allocate_tangent()) {
  if (scales.uses_dense_hessian) hessian_.emplace(run_);
}

// Keeps symmetry directions as zero eigenvalues, so that declared and undeclared symmetries are handled identically.
ConstSpan NewtonSearch::compute_spectrum(DenseHessian::Output output) {
  hessian_->evaluate(DenseHessian::Symmetries::keep);
  hessian_->decompose(output);
  return hessian_->eigenvalues();
}

Vector NewtonSearch::retract(ConstSpan v, double t) {
  Vector x(scales_.manifold.point_size());
  run_.current().space().retract(v, t, x);
  return x;
}

bool NewtonSearch::find_critical_point() {
  constexpr int max_step_count = 100;
  constexpr int stagnation_window = 8;
  const double negligible_gradient_norm = 1e-15 * scales_.median_gradient_norm;
  double radius = std::max(scales_.length_scale, run_.scales().extent);
  double last_step_length = 0;
  double reference_gradient_norm = infinity;
  for (int k = 0; k < max_step_count; ++k) {
    if (!run_.current().is_finite() || poll_cancellation()) return false;
    if (is_goal_reached()) return true;
    if (gradient_norm() <= std::max(run_.scales().gradient_noise, negligible_gradient_norm)) break;
    // Stop on stagnation: nonzero local minima of the gradient norm need not be located accurately.
    if (k % stagnation_window == 0 && gradient_norm() > 0.7 * std::exchange(reference_gradient_norm, gradient_norm())) {
      break;
    }
    const std::optional<double> step_length = take_levenberg_marquardt_step(radius);
    if (!step_length) break;
    last_step_length = *step_length;
    run_.measure_scales();
  }
  // The step length test excludes costs with a horizontal asymptote, where the gradient vanishes but the steps do not.
  return gradient_norm() <= std::max(1e-10 * run_.scales().gradient.typical, 16 * run_.scales().gradient_noise) ||
         (gradient_norm() <= 100 * negligible_gradient_norm && last_step_length <= 0.01 * scales_.length_scale);
}

// Shrinks `radius` until a step decreases the gradient norm. Returns the step length, or nullopt on failure.
std::optional<double> NewtonSearch::take_levenberg_marquardt_step(double& radius) {
  constexpr int max_attempt_count = 12;
  const ConstSpan eigenvalues = compute_spectrum(DenseHessian::Output::vectors);
  const double eigenvalue_noise = 1e-10 * get_max_magnitude(eigenvalues) + run_.differences().estimate_hessian_error();
  for (int attempt = 0; attempt < max_attempt_count; ++attempt, radius /= 4) {
    const double damping = std::max(gradient_norm() / radius, eigenvalue_noise);
    linalg::fill(step_, 0);
    for (Index k = 0; k < std::ssize(eigenvalues); ++k) {
      const double damped_magnitude = std::hypot(eigenvalues[k], damping);
      const double gradient_component = linalg::dot(run_.current().gradient(), eigenvector(k));
      linalg::axpy(-(eigenvalues[k] / damped_magnitude) * (gradient_component / damped_magnitude), eigenvector(k),
                   step_);
    }
    if (!linalg::all_finite(step_)) break;
    run_.trial().move_from(run_.current(), step_, 1);
    if (run_.trial().is_finite() && run_.trial().gradient_norm() < gradient_norm()) {
      run_.accept();
      radius = std::min(2 * radius, 16 * std::max(scales_.length_scale, run_.scales().extent));
      return linalg::norm(step_);
    }
  }
  return std::nullopt;
}

PointAnalysis NewtonSearch::analyze_point() {
  Iterate& current = run_.current();
  const double length_scale = scales_.length_scale;
  const double gradient_norm_bound = std::max(gradient_norm(), run_.scales().gradient_noise);
  PointAnalysis analysis{.point = Vector(current.point().begin(), current.point().end()),
                         .cost = current.cost(),
                         .cost_tolerance = run_.scales().cost_noise +
                                           (gradient_norm_bound + 1e-12 * scales_.median_gradient_norm) * length_scale,
                         .gradient_norm = gradient_norm(),
                         .is_goal_reached = is_goal_reached()};
  if (analysis.is_goal_reached || !current.is_finite()) return analysis;
  if (!scales_.uses_dense_hessian) {
    analysis.min_curvature = make_krylov_model(run_)->estimate_min_curvature().value;
    return analysis;
  }
  const ConstSpan eigenvalues = compute_spectrum();
  analysis.spectrum.assign(eigenvalues.begin(), eigenvalues.end());
  if (!eigenvalues.empty()) analysis.min_curvature = eigenvalues.front();
  // Near a degenerate critical point the curvature is O(sqrt(gradient norm)); the cubic x^3 attains this bound.
  const double gradient_scale = std::max(scales_.median_gradient_norm, get_max_magnitude(eigenvalues) * length_scale);
  analysis.curvature_tolerance = 4 * std::sqrt(std::max(gradient_norm_bound, epsilon * gradient_scale)) *
                                     std::sqrt(gradient_scale) / length_scale +
                                 run_.differences().estimate_hessian_error() + hessian_->eigenvalue_error();
  return analysis;
}

}  // namespace ridable
