#include <ridable/framework/driver/search.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/common/model_check.hpp>

namespace ridable {
namespace {

// Covers the difference between two estimates of the remaining decrease.
constexpr double decrease_margin = 16;

Termination make_untested_termination() {
  return {Status::stationary, "little decrease is left; curvature not tested"};
}

}  // namespace

double ModelCheck::compute_min_tolerance() {
  return std::max(8 * epsilon * std::abs(run_.current().cost()), std::pow(model_.get_residual_noise(), 2));
}

// Both references are needed: a constant inflates the cost, and a distant start inflates the decrease so far.
double ModelCheck::compute_tolerance() {
  const double cost = run_.current().cost();
  return std::max(relative_tolerance_ * std::min(std::abs(cost), initial_cost_ - cost), compute_min_tolerance());
}

// Returns whether the solver can do better than it did.
bool ModelCheck::tighten_tolerance() {
  const bool can_improve = compute_tolerance() > compute_min_tolerance();
  relative_tolerance_ /= decrease_margin;
  return can_improve;
}

std::optional<ConvergenceDecision> ModelCheck::test_curvature(double shift_fraction) {
  Iterate& current = run_.current();
  outcome_ = newton_.test_curvature(shift_fraction);
  if (outcome_ == LocalNewton::Outcome::converged) {
    // The variance of this slope bounds the squared Newton decrement if the model overestimates the curvature.
    const double slope = linalg::dot(get_model(current).compute_gradient(), newton_.solution());
    const double allowed_decrease = decrease_margin * run_.options().tolerance * std::abs(current.cost());
    if (slope * slope / 2 > allowed_decrease && tighten_tolerance()) return Resume::in_place;
    return Termination{Status::minimum, "little decrease is left, and there is no negative curvature",
                       newton_.get_curvature()};
  }
  if (outcome_ == LocalNewton::Outcome::negative_curvature &&
      search_negative_curvature(run_, {newton_.get_curvature(), 0, newton_.convert_direction()}) &&
      current.cost() - run_.trial().cost() > compute_tolerance() + model_.estimate_cost_noise()) {
    return Resume::after_long_step;
  }
  return std::nullopt;
}

// Along a gauge, the curvature is as large as the gradient, and of either sign. If the cost does not confirm it, the
// resolution was too fine.
std::optional<ConvergenceDecision> ModelCheck::test_with_resolution(State state) {
  for (const double resolution : {1e-6, 1e-4}) {
    const std::optional<double> damping = model_.factor_with_resolution(resolution);
    if (!damping) break;
    if (std::exchange(state, State::converged) == State::stalled) {
      const auto step = model_.solve(get_model(run_.current()).compute_gradient(), newton_.solution());
      if (step && !(step->decrease <= decrease_margin * compute_tolerance())) {
        if (run_.manifold().dimension() <= max_dense_size) return std::nullopt;
        return Termination{Status::stalled,
                           "the derivatives predict a decrease that no step attains; check that the "
                           "terms are smooth and computed in double precision"};
      }
    }
    if (!run_.options().verify) return make_untested_termination();
    if (auto decision = test_curvature(resolution / *damping)) return decision;
  }
  return Termination{Status::stationary, "the curvature test did not converge"};
}

std::optional<ConvergenceDecision> ModelCheck::classify_point(State state) {
  if (run_.manifold().dimension() == 0) return Termination{Status::minimum, "every variable is constant"};
  const bool is_small = run_.manifold().dimension() <= max_default_dense_size;
  if ((is_small && state != State::converged) || !newton_.is_gradient_consistent()) return std::nullopt;
  if (state == State::stalled) return test_with_resolution(state);
  if (!run_.options().verify) return make_untested_termination();
  if (model_.solver().is_iterative()) return test_with_resolution(state);
  if (auto decision = test_curvature(0); decision || is_small) return decision;
  if (outcome_ == LocalNewton::Outcome::singular) {
    const double min_length = std::pow(epsilon, 0.125) * run_.scales().length;
    const double significance = compute_tolerance() + model_.estimate_cost_noise();
    if (search_flat_direction(run_, newton_.convert_direction(), min_length, significance) == FlatDirection::decreasing)
      return Resume::after_long_step;
  }
  return test_with_resolution(state);
}

}  // namespace ridable
