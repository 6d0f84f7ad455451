#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/common/local_newton.hpp>

namespace ridable {

ConstSpan LocalNewton::convert_direction() {
  get_model(run_.current()).convert_to_tangent(run_.current().space(), direction_, tangent_);
  return tangent_;
}

Iterate& LocalNewton::move_probe(double t) {
  run_.probe().move_from(run_.current(), tangent_, t);
  return run_.probe();
}

// The step balances rounding and truncation, for residuals that are linear over a change of their own norm.
void LocalNewton::multiply_by_hessian(double direction_norm) {
  Iterate& current = run_.current();
  const double norm = model_.estimate_residual_norm();
  const double noise = std::max(model_.get_residual_noise(), 1024 * epsilon * norm);
  const double length = std::max(std::sqrt(noise * norm), 1024 * noise);
  const double t = (length > 0 ? length : std::sqrt(epsilon)) / direction_norm;
  convert_direction();
  linalg::copy(move_probe(t).gradient(), difference_);
  // Far from the origin, the step is so long that the curvature of the valley matters.
  const bool is_central = noise > 1e-10 * norm;
  const double factor = (is_central ? 0.5 : 1) / t;
  linalg::axpby(factor, difference_, -factor, (is_central ? move_probe(-t) : current).gradient(), difference_);
  current.space().project(difference_);
  get_model(current).convert_to_coefficients(current.space(), difference_, product_);
}

LocalNewton::Outcome LocalNewton::solve(const Settings& settings) {
  const auto [shift_fraction, absolute_tolerance, relative_tolerance, max_iteration_count, tests_singularity] =
      settings;
  const auto direction = as_vector(direction_).array();
  linalg::fill(solution_, 0);
  linalg::fill(direction_, 0);
  decrease_ = 0;
  double tolerance = 0;
  double previous_norm = infinity;
  double squared_direction_norm = 0;  // in M
  for (Index k = 0; k <= max_iteration_count && !run_.poll_stop_request(); ++k) {
    linalg::copy(residual_, product_);
    model_.solver().precondition(product_);
    const double squared_norm = linalg::dot(residual_, product_);
    if (k == 0) tolerance = std::max(absolute_tolerance, relative_tolerance * std::sqrt(squared_norm));
    if (squared_norm <= tolerance * tolerance) return Outcome::converged;
    const double beta = squared_norm / std::exchange(previous_norm, squared_norm);
    linalg::axpby(1, product_, beta, direction_, direction_);
    squared_direction_norm = squared_norm + beta * beta * squared_direction_norm;

    // A null vector has about 1 / dimension of the first direction.
    const double shift_curvature = (as_vector(model_.shifts()).array() * direction.square()).sum();
    if (tests_singularity && 16 * static_cast<double>(direction.size()) * shift_curvature > squared_direction_norm)
      return Outcome::singular;
    multiply_by_hessian(std::sqrt(squared_direction_norm));
    curvature_ = linalg::dot(direction_, product_);
    const double shifted_curvature = curvature_ + shift_fraction * shift_curvature;
    curvature_ /= direction.square().sum();
    if (!(shifted_curvature > 0)) return std::isnan(shifted_curvature) ? Outcome::failed : Outcome::negative_curvature;
    const double step = squared_norm / shifted_curvature;
    decrease_ += step * squared_norm / 2;
    linalg::axpy(step, direction_, solution_);
    as_vector(residual_).array() -=
        step * (as_vector(product_).array() + shift_fraction * as_vector(model_.shifts()).array() * direction);
  }
  return Outcome::failed;
}

std::optional<double> LocalNewton::compute_step(bool is_damped) {
  linalg::scale(-1, get_model(run_.current()).compute_gradient(), residual_);
  const Outcome outcome =
      solve(is_damped ? Settings{.relative_tolerance = 1e-4, .max_iteration_count = 40, .tests_singularity = false}
                      : Settings{.shift_fraction = 1, .relative_tolerance = 0.1, .max_iteration_count = 20});
  // As in Steihaug's method, the iterate before negative curvature is a descent step. It shows no convergence.
  is_truncated_ = outcome != Outcome::converged;
  if (outcome == Outcome::singular || !(decrease_ > 0)) return std::nullopt;
  return decrease_;
}

LocalNewton::Outcome LocalNewton::test_curvature(double shift_fraction) {
  constexpr double miss_probability = 1e-5;
  model_.solver().sample_gaussian(random_, residual_);
  // The iterations for a condition number of 1000, which is unusual unless M is only the diagonal blocks.
  const Index max_iteration_count = model_.solver().is_iterative() ? 2000 : 200;
  const Outcome outcome = solve({.shift_fraction = shift_fraction,
                                 .absolute_tolerance = miss_probability,
                                 .max_iteration_count = max_iteration_count,
                                 .tests_singularity = shift_fraction == 0});
  if (outcome != Outcome::converged) return outcome;
  const auto squares = as_vector(solution_).array().square();
  curvature_ = (2 * decrease_ - shift_fraction * (as_vector(model_.shifts()).array() * squares).sum()) / squares.sum();
  return outcome;
}

// The direction changes the residuals by a thousandth of their norm, and two digits of its typical slope must agree.
bool LocalNewton::is_gradient_consistent() {
  Iterate& current = run_.current();
  const double norm = model_.estimate_residual_norm();
  const auto size = static_cast<double>(direction_.size());
  random_.fill_normal(direction_, norm / 1024 / std::sqrt(size));
  as_vector(direction_).array() /= as_vector(model_.weights()).array().sqrt();
  convert_direction();
  const double forward_cost = move_probe(1).cost();
  const double error = (forward_cost - move_probe(-1).cost()) / 2 - linalg::dot(current.gradient(), tangent_);
  return !(std::abs(error) > norm * norm / 1024 / 100 / std::sqrt(size) + model_.estimate_cost_noise());
}

}  // namespace ridable
