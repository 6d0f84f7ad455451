#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/constrained/penalty_control.hpp>

namespace ridable {

PenaltyControl::PenaltyControl(Lagrangian& lagrangian, RunState& run, double relative_penalty)
    : relative_penalties(Eigen::ArrayXd::Constant(lagrangian.multipliers.size(), relative_penalty)),
      lagrangian_(lagrangian),
      run_(run) {
  // A slope acts as a curvature over the whole distance that the point may have to move.
  const double distance = std::max({1.0, measure_violation(), run_.scales().extent / length_});
  balanced_penalty_ = std::max(scales_.curvature / scales_.cost, 1 / distance);
  relative_penalties *= balanced_penalty_;
}

PenaltyControl::Scales PenaltyControl::sample_scales() const {
  constexpr int probe_count = 8;
  LagrangianEvaluator& probe = LagrangianEvaluator::from(run_.trial());
  TangentSpace& space = lagrangian_.get_full_space(run_.current());
  Vector direction(run_.manifold().tangent_size());
  const auto move_probe = [&](double step) {
    space.random_direction(run_.random(), direction);
    run_.trial().move_from(run_.current(), direction, step);
    return run_.trial().space().is_valid();
  };

  // Steps of a finite length give a scale to a constraint whose gradient vanishes.
  const auto coordinate_count = static_cast<double>(run_.manifold().dimension() + 1);
  Eigen::ArrayXd squared_changes = Eigen::ArrayXd::Zero(lagrangian_.multipliers.size());
  for (int probe_index = 0; probe_index < probe_count && squared_changes.size() > 0; ++probe_index) {
    if (!move_probe(length_ / std::sqrt(coordinate_count))) continue;
    const Eigen::ArrayXd changes = probe.get_values() - evaluator().get_values();
    squared_changes += changes.isFinite().select(changes.square() / probe_count, 0);
  }

  Eigen::VectorXd gradient(direction.size());
  space.gradient(evaluator().get_original_gradient(), as_span(gradient));
  double slope_change = 0;
  if (const double step = FiniteDifferences::default_relative_step * run_.scales().extent; move_probe(step)) {
    Eigen::VectorXd nearby_gradient(direction.size());
    lagrangian_.get_full_space(run_.trial()).gradient(probe.get_original_gradient(), as_span(nearby_gradient));
    if (nearby_gradient.allFinite()) slope_change = (nearby_gradient - gradient).norm() / step * length_;
  }
  const double slope = std::max(gradient.norm(), slope_change);
  return {slope > 0 ? slope * length_ : 1, slope_change * length_,
          (squared_changes > 0 && squared_changes < infinity).select(squared_changes.sqrt() * coordinate_count, 1)};
}

bool PenaltyControl::update_scales() {
  const Eigen::ArrayXd violations = lagrangian_.constraint_set().compute_violations(evaluator().get_values());
  // The solution is no nearer to the origin than the violation allows.
  length_ = std::max(run_.scales().length, length_ * std::min(1.0, 10 * measure_violation()));
  Scales scales = sample_scales();
  // The violation bounds the new scale from below, so that a vanishing constraint gradient does not shrink it.
  scales.constraints = scales.constraints.max(violations.min(scales_.constraints));
  // Within a factor of 10, C_i follows F so that mu_i stays constant, and the inner solver's curvature valid.
  const Eigen::ArrayXd neutral_scales = scales_.constraints * std::sqrt(scales.cost / scales_.cost);
  const Eigen::ArrayX<bool> has_changed = (neutral_scales / scales.constraints).square().log10().abs() > 1;
  scales_ = {scales.cost, scales.curvature, has_changed.select(scales.constraints, neutral_scales)};
  return has_changed.any();
}

void PenaltyControl::apply(const Eigen::ArrayXd& max_penalties) {
  lagrangian_.penalties = relative_penalties.min(max_penalties) * scales_.cost / scales_.constraints.square();
  run_.current().move_to(run_.current().point());
}

double PenaltyControl::measure_violation() const {
  return compute_max_or_zero(lagrangian_.constraint_set().compute_violations(evaluator().get_values()) /
                             scales_.constraints);
}

// The error w_i c_i in the cost dominates at a degenerate constraint, whose multiplier is unbounded.
Eigen::ArrayXd PenaltyControl::measure_errors() const {
  const Eigen::ArrayXd& weights = evaluator().compute_weights();
  const Eigen::ArrayXd shifts =
      (weights != 0).select(evaluator().get_values(), lagrangian_.multipliers / lagrangian_.penalties);
  const double cost_range = 10 * scales_.cost * std::max(run_.scales().extent / length_, 1.0);
  return shifts.abs() * scales_.constraints.inverse().max(weights.abs() / cost_range);
}

Eigen::ArrayXd PenaltyControl::measure_terms() const {
  return (lagrangian_.multipliers.abs() * scales_.constraints / scales_.cost).max(1);
}

}  // namespace ridable
