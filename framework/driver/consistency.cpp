#include <ridable/framework/checks/gradient_diagnosis.hpp>
#include <ridable/framework/driver/consistency.hpp>
#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

constexpr double truncation_allowance = FiniteDifferences::truncation_allowance;

// An error of a tenth of the gradient, or of sqrt(tolerance) of its scale, does not prevent convergence.
bool is_slope_wrong(RunState& run, ConstSpan v) {
  Iterate& current = run.current();
  const auto change = [&](double t) {
    run.probe().move_from(current, v, t);
    return run.probe().cost() - current.cost();
  };
  const RunScales& scales = run.scales();
  // At shorter steps than the probe's, a quantized cost would seem constant.
  const double min_step = run.hessian_probe().step / 4;
  const double h = select_difference_step(change, scales.cost_noise, min_step, 256 * min_step);
  if (h == min_step) return false;
  const double error = std::abs((8 * (change(h) - change(-h)) - change(2 * h) + change(-2 * h)) / (12 * h) -
                                linalg::dot(current.gradient(), v));
  const double harmless_error = current.gradient_norm() / 10 + truncation_allowance * scales.gradient.typical;
  return std::isfinite(error) && error > 16 * scales.cost_noise / h + scales.gradient_noise +
                                             harmless_error / std::sqrt(run.manifold().dimension());
}

// Returns the change of the cost between two representatives of the current point, or 0 if there is only one.
double measure_invariance_error(RunState& run) {
  const Span x = run.scratch_point();
  linalg::copy(run.current().point(), x);
  if (!run.manifold().randomize_representative(run.random(), x)) return 0;
  run.probe().move_to(x);
  return std::abs(run.probe().cost() - run.current().cost());
}

// Returns the slope along the declared symmetries at the run's probe, in excess of what inexact directions explain.
// Even at a saddle, a false symmetry has a slope there.
double measure_symmetry_error(RunState& run) {
  const ConstSpan basis = run.probe().get_symmetry_basis();
  if (basis.empty()) return 0;
  const auto g = as_vector(run.probe().gradient());
  return as_matrix(basis, g.size(), std::ssize(basis) / g.size()).transpose().lazyProduct(g).norm() -
         truncation_allowance * g.norm();
}

// Repeats the probe with a step that suits the cost, and rejects the Hessian if `product`, unless empty, disagrees.
void compare_with_central_difference(RunState& run, ConstSpan product, bool is_probe_noise) {
  FiniteDifferences& differences = run.differences();
  run.precision = Precision::full;  // selects differences that shorten their step
  const ConstSpan v = run.hessian_probe().direction;
  Vector reference(v.size());
  const double relative_error =
      truncation_allowance + 4 * differences.compute_central_difference(run.current(), v, reference);
  if (relative_error < 1 || is_probe_noise) run.adopt_hessian_norm(reference);
  const double error = product.empty() ? 0 : linalg::compute_distance(product, reference);
  const double max_error = relative_error * linalg::norm(reference) + differences.estimate_hessian_error();
  if (relative_error < 1 && !product.empty() && run.current().evaluator().has_hessian())
    differences.replaces_hessian = !(error <= max_error);
}

}  // namespace

std::optional<std::string> test_consistency(RunState& run, ConsistencyScope scope) {
  if (!run.problem().is_smooth() || run.manifold().dimension() == 0) return std::nullopt;
  if (run.has_problem_defined_scale()) run.probe_hessian();
  FiniteDifferences& differences = run.differences();
  Iterate& current = run.current();
  const RunScales& scales = run.scales();
  const auto& [v, y, h] = run.hessian_probe();
  const double y_norm = linalg::norm(y);

  const double symmetry_error = measure_symmetry_error(run);
  double cost_error = 0;
  double hessian_error = 0;
  Vector product(scope == ConsistencyScope::gradient ? 0 : v.size());
  if (!differences.replaces_gradient) {
    const auto [slope, curvature] = linalg::multi_dot(v, current.gradient(), y);
    cost_error = std::abs(run.probe().cost() - current.cost() - h * (slope + h * curvature / 2)) -
                 truncation_allowance * h * h * y_norm;
    if (!product.empty()) {
      // A rejected Hessian is tested again, since the fault may have been in the differences, or at that point only.
      const bool was_replaced = run.evaluations().hessian > 0 && std::exchange(differences.replaces_hessian, false);
      current.apply_hessian(v, product, run.precision);
      hessian_error = linalg::compute_distance(product, y) - truncation_allowance * y_norm;
      differences.replaces_hessian |= was_replaced && !(hessian_error <= 0);
    }
  }
  const double invariance_error = measure_invariance_error(run);
  const double cost_rounding = run.noise().estimate_cost_rounding(current.cost());
  // An earlier measurement may be obsolete.
  const bool is_noise_rounding =
      scales.gradient_noise <= run.noise().estimate_gradient_rounding() || differences.replaces_gradient;
  if (scope != ConsistencyScope::stall && is_noise_rounding && cost_error <= cost_rounding &&
      symmetry_error <= scales.gradient_noise && invariance_error <= cost_rounding &&
      hessian_error <= run.noise().estimate_gradient_rounding() / h) {
    return std::nullopt;
  }

  const bool trusts_scale =
      run.has_problem_defined_scale() && scope != ConsistencyScope::stall && invariance_error <= cost_rounding;
  if (!differences.replaces_gradient && !trusts_scale) run.noise().measure();
  // Another representative has independent errors in all terms, and the noise measurement may show only some.
  if (invariance_error > 1024 * std::max(scales.cost_noise, cost_rounding)) {
    return fmt::format(
        "the cost differs by {:.2g} between two representatives of one point of {}; it must be invariant",
        invariance_error, run.manifold().name());
  }
  if (symmetry_error > 16 * scales.gradient_noise) {
    return "the gradient has a component along the declared symmetries; check both";
  }
  if (differences.replaces_gradient) return std::nullopt;
  const bool is_cost_explained = cost_error <= 2 * scales.cost_noise + h * scales.gradient_noise;
  const bool is_probe_noise = y_norm * h <= scales.gradient_noise;
  if (!is_cost_explained || is_probe_noise || !(hessian_error <= scales.gradient_noise / h)) {
    compare_with_central_difference(run, product, is_probe_noise);
  }
  if ((scope == ConsistencyScope::stall || !is_cost_explained) && is_slope_wrong(run, v)) {
    return fmt::format("{}; check the derivatives (check_derivatives, ridable.check or `ridable check`)",
                       diagnose_gradient(run));
  }
  return std::nullopt;
}

}  // namespace ridable
