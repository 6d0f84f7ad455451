#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <bit>

namespace ridable {
namespace {

constexpr Index noise_point_count = 8;  // as More and Wild recommend
// The assumed rounding error of a sum of about 64 terms, in units of epsilon times their magnitude.
constexpr double rounding_factor = 8;

// Returns the residuals of each row's least-squares fit by a polynomial in `positions`.
Eigen::MatrixXd remove_polynomial(Eigen::MatrixXd rows, const Eigen::VectorXd& positions, int degree) {
  Eigen::MatrixXd basis(positions.size(), degree + 1);
  for (int k = 0; k <= degree; ++k) {
    basis.col(k) = positions.array().pow(k);
    for (int j = 0; j < k; ++j) basis.col(k) -= basis.col(k).dot(basis.col(j)) * basis.col(j);
    basis.col(k).normalize();
    const Eigen::VectorXd coefficients = rows.lazyProduct(basis.col(k));
    rows -= coefficients.lazyProduct(basis.col(k).transpose());
  }
  return rows;
}

// A step in proportion to each coordinate suits variables of any magnitude.
Eigen::VectorXd sample_relative_direction(RunState& run) {
  Iterate& current = run.current();
  Eigen::VectorXd direction(run.manifold().tangent_size());
  current.space().random_direction(run.random(), as_span(direction));
  if (run.has_ambient_tangents() && run.scales().extent == current.space().extent()) {
    direction.array() *= as_vector(current.point()).array() * (std::sqrt(direction.size()) / run.scales().extent);
    current.project(as_span(direction));
  }
  return direction;
}

// Whether at least half of the columns repeat the one before.
bool has_repeated_columns(const Eigen::MatrixXd& table) {
  const Index n = table.cols() - 1;
  return 2 * (table.leftCols(n).array() == table.rightCols(n).array()).colwise().all().count() >= n;
}

}  // namespace

// Returns a matrix S such that S S' estimates the covariance of the noise in `evaluate`. A noise above `known_bound`
// takes a second measurement.
Eigen::MatrixXd NoiseModel::sample_noise(FunctionRef<Eigen::VectorXd(Iterate&)> evaluate, double known_bound) {
  Iterate& current = run_.current();
  const double extent = run_.scales().extent;
  Eigen::VectorXd direction = sample_relative_direction(run_);

  // Irregular positions cannot resonate with a quantization. They exclude 0, where the cost may not be differentiable.
  const Eigen::VectorXd positions =
      Eigen::VectorXd::LinSpaced(noise_point_count, 1, noise_point_count).array().pow(1.1);
  const Eigen::VectorXd value = evaluate(current);
  Eigen::MatrixXd samples = Eigen::MatrixXd::Zero(value.size(), noise_point_count);
  // The spacing starts at 8 float ulps, but short enough for features of the manifold's length scale to be smooth. It
  // changes by ECNoise's factor of 100, in one direction.
  const double initial_spacing = 8 * float_epsilon * std::min(1.0, 100 * run_.scales().length / extent);
  int previous_trend = 0;
  bool is_confirming = false;
  for (double spacing = std::max(initial_spacing, 8 * epsilon); spacing > epsilon && spacing < 0.1;) {
    Eigen::MatrixXd table(value.size(), noise_point_count);
    for (Index k = 0; k < noise_point_count; ++k) {
      run_.probe().move_from(current, as_span(direction), positions[k] * spacing * extent);
      table.col(k) = evaluate(run_.probe()) - value;
    }
    const bool is_too_short = has_repeated_columns(table);
    table = remove_polynomial(table, positions, 3) / std::sqrt(noise_point_count - 4);
    // A quartic explains 99.9% of pure noise with a probability of 1e-4.
    const bool is_smooth = 32 * remove_polynomial(table, positions, 4).norm() < table.norm();
    const bool is_too_long = is_smooth || !table.allFinite();
    // Fast variation looks like noise, but only noise persists at a shorter spacing.
    if (is_confirming && (is_too_short || !(100 * table.norm() < samples.norm()))) break;
    is_confirming = !is_too_short && !is_too_long && previous_trend <= 0 && table.norm() > known_bound;
    const int trend = is_too_short ? 1 : -static_cast<int>(is_too_long || is_confirming);
    if (table.allFinite() && !(is_too_short && previous_trend < 0)) samples = table;
    if (trend == 0 || trend == -std::exchange(previous_trend, trend)) break;
    // The cost may depend only on coordinates that are near zero.
    if (is_too_short && spacing > 100 * float_epsilon)
      current.space().random_direction(run_.random(), as_span(direction));
    spacing *= is_too_short ? 100 : 0.01;
  }
  return samples;
}

void NoiseModel::measure_cost() {
  // The changes of a cost that was rounded before a cancellation are multiples of a quantum, which bounds its noise.
  double quantum = infinity;
  const auto evaluate_cost = [&](Iterate& at) {
    const double change = std::abs(at.cost() - run_.current().cost());
    if (std::isnormal(change)) {
      const int zero_bit_count = std::min(std::countr_zero(std::bit_cast<std::uint64_t>(change)), 52);
      quantum = std::min(quantum, std::ldexp(epsilon, std::ilogb(change) + zero_bit_count));
    }
    return Eigen::VectorXd::Constant(1, at.cost());
  };
  const double deviation = sample_noise(evaluate_cost, run_.scales().cost_noise).stableNorm();
  cost_deviation_ = std::max(deviation, quantum < infinity ? quantum / std::sqrt(12.0) : 0);
  cost_at_measurement_ = std::abs(run_.current().cost());
  run_.update_scales();
}

void NoiseModel::measure() {
  // The calibration of a finite-difference gradient determines its noise.
  if (!run_.differences().replaces_gradient)
    gradient_samples_ = sample_noise([](Iterate& at) { return as_vector(at.gradient()); }, get_gradient_bound());
  is_current = true;
  measure_cost();
}

void NoiseModel::set_gradient_deviations(ConstSpan deviations) {
  gradient_samples_ = as_vector(deviations).asDiagonal();
  is_current = true;
  run_.update_scales();
}

double NoiseModel::estimate_cost_rounding(double cost) const {
  return rounding_factor * (rounding_factor * epsilon * std::abs(cost) +
                            estimate_gradient_rounding() * std::min(run_.scales().length, run_.scaled_extent()));
}

double NoiseModel::estimate_gradient_rounding() const {
  return rounding_factor * epsilon * run_.scales().gradient.magnitude;
}

// Noise that is relative to the cost shrinks with it. Noise that does not will cause a stall and a new measurement.
double NoiseModel::get_cost_bound(double cost) const {
  if (!cost_deviation_) return estimate_cost_rounding(cost);
  const double ratio = std::abs(cost) < cost_at_measurement_ ? std::abs(cost) / cost_at_measurement_ : 1;
  return noise_bound_factor * (*cost_deviation_ * ratio + epsilon * std::abs(cost));
}

double NoiseModel::get_gradient_bound() const {
  return std::max(noise_bound_factor * linalg::norm(as_span(gradient_samples_)), estimate_gradient_rounding());
}

double NoiseModel::get_slope_bound(ConstSpan v) const {
  if (gradient_samples_.size() == 0) return estimate_gradient_rounding() * linalg::norm(v);
  double squared_sum = 0;
  for (const auto& sample : gradient_samples_.colwise()) squared_sum += std::pow(linalg::dot(as_span(sample), v), 2);
  return noise_bound_factor * std::sqrt(squared_sum);
}

bool NoiseModel::is_cost_noisy() const {
  return std::pow(epsilon, 0.25) * run_.scales().cost_noise > estimate_cost_rounding(run_.current().cost());
}

bool NoiseModel::hides_slope(double slope, ConstSpan v) const {
  return std::abs(slope) <= (is_current || run_.has_problem_defined_scale() ? get_slope_bound(v) : 0);
}

}  // namespace ridable
