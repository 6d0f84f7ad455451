#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/common/damped_model.hpp>

namespace ridable {
namespace {

// An inexact step gains about as much as an exact one.
constexpr double linear_tolerance = 1e-2;

}  // namespace

DampedModel::DampedModel(RunState& run) : run_(run) { reset_weights(); }

void DampedModel::reset_weights() { linalg::fill(max_diagonal_, 0); }

bool DampedModel::linearize(Iterate& iterate, bool is_tentative) {
  std::shared_ptr<const linalg::BlockMatrix> matrix = get_model(iterate).compute_matrix();
  min_damping_ = matrix->estimate_relative_rounding();
  solver_.set_matrix(std::move(matrix));
  const double gradient_norm = iterate.gradient_norm();
  const auto diagonal = as_vector(solver_.get_diagonal()).array().abs();
  const bool is_finite = std::isfinite(gradient_norm + diagonal.sum());
  if (is_tentative || !is_finite) return is_finite;
  auto max_diagonal = as_vector(max_diagonal_).array();
  max_diagonal = (diagonal <= (is_cheap() ? infinity : 0)).select(max_diagonal.max(diagonal), diagonal);
  // Without curvature, a step of the manifold's length scale is taken to change the cost by its own size.
  const double length = run_.manifold().length_scale();
  const double scale = std::max(2 * std::abs(iterate.cost()), length * gradient_norm);
  as_vector(weights_) = (max_diagonal > 0).select(max_diagonal, scale > 0 ? scale / (length * length) : 1);
  get_model(iterate).measure_variables(scratch_);
  extent_ = compute_length(scratch_);
  residual_noise_ = epsilon * std::sqrt((diagonal * as_vector(scratch_).array().square()).sum());
  return true;
}

std::optional<double> DampedModel::factor_shifted(double damping, const auto& weights) {
  const auto diagonal = as_vector(solver_.get_diagonal()).array().abs();
  for (; damping < 1 / epsilon / epsilon && !run_.poll_stop_request(); damping = 16 * std::max(damping, min_damping_)) {
    as_vector(shifts_) =
        damping * weights + min_damping_ * (diagonal > 0).select(diagonal, as_vector(weights_).array());
    if (solver_.factor(shifts_)) return damping;
  }
  return std::nullopt;
}

std::optional<double> DampedModel::factor(double damping) {
  return factor_shifted(damping, as_vector(weights_).array());
}

std::optional<double> DampedModel::factor_with_resolution(double resolution) {
  const auto diagonal = as_vector(solver_.get_diagonal()).array().abs();
  return factor_shifted(resolution, (diagonal > 0).select(diagonal, as_vector(weights_).array()));
}

double DampedModel::compute_length(ConstSpan step) const {
  return std::sqrt((as_vector(weights_).array() * as_vector(step).array().square()).sum());
}

std::optional<DampedModel::Step> DampedModel::solve(ConstSpan gradient, Span step) {
  as_vector(step) = -as_vector(gradient);
  if (!solver_.solve(step, linear_tolerance)) return std::nullopt;
  const auto s = as_vector(step).array();
  return Step{(s * (as_vector(shifts_).array() * s - as_vector(gradient).array())).sum() / 2, compute_length(step)};
}

double DampedModel::estimate_damping_change(ConstSpan step, double radius) {
  const double length = compute_length(step);
  const auto direction = as_vector(weights_).cwiseProduct(as_vector(step)) / length;
  as_vector(scratch_) = direction;
  solver_.solve(scratch_, 10 * linear_tolerance);
  return (length / radius - 1) / direction.dot(as_vector(scratch_));
}

double DampedModel::estimate_residual_norm() { return std::sqrt(2 * std::abs(run_.current().cost())); }

double DampedModel::estimate_cost_noise() {
  const double norm = estimate_residual_norm();
  return 4 * (residual_noise_ + 8 * epsilon * norm) * (norm + residual_noise_);
}

}  // namespace ridable
