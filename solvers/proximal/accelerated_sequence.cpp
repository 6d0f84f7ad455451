#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/proximal/accelerated_sequence.hpp>

namespace ridable {

void AcceleratedSequence::start() {
  record_step(run_.current().point());
  momentum_step_count_ = 1;
}

void AcceleratedSequence::record_step(ConstSpan previous_point) {
  linalg::axpby(1, prox_.output(), -1, previous_point, momentum_);
  linalg::copy(prox_.output(), point_);
  linalg::copy(prox_.step(), step_);
  squared_step_length_ = prox_.dot(step_, step_);
}

// Along an eigenvector with the curvature c, successive steps have a ratio r with r^2 = (1 - t c) (2 r - 1). So a
// negative ratio gives the step size 1 / c. A single one may be due to a change of the support. Otherwise the step size
// grows ever more slowly, since each overshoot disturbs the momentum.
double AcceleratedSequence::adapt_step_size(double step_size, double ratio) {
  const double r = std::max(ratio, std::exchange(previous_ratio_, ratio));
  ++total_step_count_;
  if (r < 0) return step_size / (1 + r * r / (1 - 2 * r));
  return prox_.allows_longer_step() ? step_size * (1 + 1 / (5 + total_step_count_)) : step_size;
}

std::optional<double> AcceleratedSequence::advance(double step_size, Index step_count, double min_length) {
  Iterate& trial = run_.trial();
  for (Index k = 0; k < step_count; ++k) {
    linalg::axpby(1, point_, momentum_step_count_ > 1 ? 1 : 0, momentum_, momentum_);
    prox_.normal_space().normalize(momentum_);
    if (!linalg::all_finite(momentum_)) return std::nullopt;
    trial.move_to(momentum_);
    if (checks_cost && !std::isfinite(trial.cost())) return std::nullopt;
    prox_.solve(trial, step_size, 0.1);

    const double product = prox_.dot(prox_.step(), step_);
    const double previous_squared_length = squared_step_length_;
    record_step(point_);
    if (!std::isfinite(squared_step_length_)) return std::nullopt;
    momentum_step_count_ = prox_.dot(step_, momentum_) < 0 ? 1 : momentum_step_count_ + 1;
    if (squared_step_length_ <= min_length * min_length || run_.poll_stop_request()) break;
    // The ratio is limited to the cosine of the angle between the steps.
    const double length_product = std::sqrt(previous_squared_length) * std::sqrt(squared_step_length_);
    if (length_product > 0) {
      step_size = adapt_step_size(step_size, product / std::max(previous_squared_length, length_product));
    }
  }
  return step_size;
}

void AcceleratedSequence::translate(ConstSpan displacement) {
  if (!empty()) linalg::axpy(1, displacement, point_);
}

double AcceleratedSequence::estimate_path_length() const {
  return static_cast<double>(momentum_step_count_) * std::sqrt(prox_.dot(momentum_, momentum_));
}

}  // namespace ridable
