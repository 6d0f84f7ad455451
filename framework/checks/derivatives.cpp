#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/framework/checks/gradient_diagnosis.hpp>
#include <ridable/framework/distributed/collective_calls.hpp>
#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/penalty.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace ridable {
namespace {

constexpr Index sample_direction_count = 6;
constexpr Index sample_step_count = 12;  // each step is 1/4 of the previous one

using DirectionArray = Eigen::Array<double, sample_direction_count, 1>;
using DirectionStepArray = Eigen::Array<double, sample_direction_count, sample_step_count>;

// Cost changes at steps +t and -t along random retraction curves, for geometrically decreasing t.
struct CostSamples {
  explicit CostSamples(RunState& run) : rounding_error(run.scales().cost_noise / noise_bound_factor) {
    for (Index i = 0; i < sample_direction_count; ++i) {
      tangents[i] = run.allocate_tangent();
      run.current().space().random_direction(run.random(), tangents[i]);
      for (Index k = 0; k < sample_step_count; ++k) {
        t(i, k) = std::ldexp(run.scales().extent, -2 * static_cast<int>(k + 1));
        run.trial().move_from(run.current(), tangents[i], t(i, k));
        forward_changes(i, k) = run.trial().cost() - run.current().cost();
        run.trial().move_from(run.current(), tangents[i], -t(i, k));
        backward_changes(i, k) = run.trial().cost() - run.current().cost();
      }
    }
  }

  DirectionArray compute_inner_products(ConstSpan vector) const {
    return DirectionArray::NullaryExpr([&](Index i) { return linalg::dot(tangents[i], vector); });
  }

  std::array<Span, sample_direction_count> tangents;
  DirectionStepArray t;
  DirectionStepArray forward_changes;
  DirectionStepArray backward_changes;
  double rounding_error;
};

// Finite-difference estimates of a derivative along each direction, with an error estimate.
struct DerivativeEstimate {
  DirectionArray values = DirectionArray::Constant(not_a_number);
  double uncertainty = infinity;

  // Selects the step that minimizes the change from the previous step's estimate plus the rounding error.
  DerivativeEstimate(const DirectionStepArray& estimates, const DirectionStepArray& rounding_error) {
    for (Index k = 1; k < sample_step_count; ++k) {
      const double error_estimate =
          (estimates.col(k) - estimates.col(k - 1)).matrix().norm() + rounding_error.col(k).matrix().norm();
      if (error_estimate < uncertainty) {
        uncertainty = error_estimate;
        values = estimates.col(k);
      }
    }
  }

  double compute_relative_error(const DirectionArray& analytic) const {
    const double magnitude = std::max(values.matrix().norm(), analytic.matrix().norm());
    return magnitude == 0 ? 0 : (analytic - values).matrix().norm() / magnitude;
  }

  bool is_consistent_with(const DirectionArray& analytic) const {
    return (analytic - values).matrix().norm() <= 1e-7 * values.matrix().norm() + 4 * uncertainty;
  }

  // Returns c such that `analytic` is c times the estimate, or nullopt if there is none.
  std::optional<double> find_scale_factor(const DirectionArray& analytic) const {
    const double factor = analytic.square().sum() / (analytic * values).sum();
    return is_consistent_with(analytic / factor) ? std::optional(factor) : std::nullopt;
  }
};

// Estimates p in remainder = O(t^p) from the shortest steps at which it exceeds 1000 times `rounding_error`.
std::optional<double> estimate_convergence_order(const DirectionStepArray& remainder, double rounding_error) {
  const auto remainder_norms = remainder.matrix().colwise().norm().eval();
  for (Index k = sample_step_count - 1; k > 0; --k) {
    if (remainder_norms[k] > 1e3 * rounding_error) return std::log2(remainder_norms[k - 1] / remainder_norms[k]) / 2;
  }
  return std::nullopt;
}

std::string format_diagnosis(const char* derivative_name, const DerivativeEstimate& estimate,
                             const DirectionArray& analytic) {
  if (!analytic.allFinite()) return fmt::format("the {} is not finite", derivative_name);
  if (!estimate.values.allFinite()) return "the cost is not finite at or near this point";
  if (estimate.is_consistent_with(analytic)) return fmt::format("the {} agrees with the cost", derivative_name);
  const std::optional<double> factor = estimate.find_scale_factor(analytic);
  if (!factor) return fmt::format("the {} does not match the cost", derivative_name);
  if (std::abs(*factor + 1) < 1e-3) return fmt::format("the {} has the wrong sign", derivative_name);
  return fmt::format("the {} is {:.4g} times the expected value", derivative_name, *factor);
}

Finding compare_derivative(const char* derivative_name, const DerivativeEstimate& estimate,
                           const DirectionArray& analytic, std::optional<double> slope) {
  return {estimate.is_consistent_with(analytic), estimate.compute_relative_error(analytic), slope,
          format_diagnosis(derivative_name, estimate, analytic)};
}

// Returns the directional derivatives that result from conjugating the Euclidean gradient.
DirectionArray compute_conjugated_slopes(RunState& run, const CostSamples& samples) {
  const Span conjugated_gradient = run.allocate(run.manifold().point_size());
  const Span gradient = run.allocate_tangent();
  as_vector<Complex>(conjugated_gradient) = as_vector<Complex>(run.current().euclidean_gradient()).conjugate();
  run.current().space().gradient(conjugated_gradient, gradient);
  return samples.compute_inner_products(gradient);
}

Finding check_gradient(RunState& run, const CostSamples& samples) {
  const auto& [tangents, t, forward_changes, backward_changes, rounding_error] = samples;
  const DerivativeEstimate estimate((forward_changes - backward_changes) / (2 * t), rounding_error / t);
  const DirectionArray analytic = samples.compute_inner_products(run.current().gradient());
  Finding result =
      compare_derivative("gradient", estimate, analytic,
                         estimate_convergence_order(forward_changes - t.colwise() * analytic, rounding_error));

  const bool may_be_conjugated = !result.passed && !estimate.find_scale_factor(analytic) &&
                                 run.manifold().layout().field == Field::complex &&
                                 !run.current().euclidean_gradient().empty();
  if (may_be_conjugated) {
    if (const std::optional<double> factor = estimate.find_scale_factor(compute_conjugated_slopes(run, samples))) {
      result.message =
          fmt::format("the gradient is conjugated{}; expected d/dRe + i d/dIm",
                      std::abs(*factor - 1) < 1e-3 ? "" : fmt::format(" and multiplied by {:.4g}", *factor));
    }
  }
  return result;
}

std::optional<Finding> check_hessian(RunState& run, const CostSamples& samples) {
  const auto& [tangents, t, forward_changes, backward_changes, rounding_error] = samples;
  const Span product = run.allocate_tangent();
  Eigen::Matrix<double, sample_direction_count, sample_direction_count> projected_hessian;
  double max_product_norm = 0;
  for (Index i = 0; i < sample_direction_count; ++i) {
    run.current().apply_hessian(tangents[i], product);
    projected_hessian.col(i) = samples.compute_inner_products(product);
    max_product_norm = std::max(max_product_norm, linalg::norm(product));
  }
  if (!run.current().evaluator().has_hessian()) return std::nullopt;

  const DirectionArray slopes = samples.compute_inner_products(run.current().gradient());
  const DirectionArray analytic = projected_hessian.diagonal();
  const DirectionStepArray remainder = forward_changes - t.colwise() * slopes - t.square().colwise() * analytic / 2;
  Finding result = compare_derivative(
      "Hessian", {(forward_changes + backward_changes) / t.square(), 2 * rounding_error / t.square()}, analytic,
      estimate_convergence_order(remainder, rounding_error));

  // The Taylor expansion depends only on the symmetric part, so symmetry requires a separate check.
  const double asymmetry = (projected_hessian - projected_hessian.transpose()).norm();
  if (asymmetry > 1e-7 * max_product_norm + 16 * run.scales().gradient_noise / run.scales().length) {
    result.passed = false;
    result.error = std::max(result.error, asymmetry / projected_hessian.norm());
    result.message = "the Hessian is not symmetric; check for a missing transpose or term";
  }
  return result;
}

// A random combination of the constraints, as a cost.
class ConstraintSum : public Problem {
 public:
  ConstraintSum(RunState& run, Index count) : problem_(run.problem()), weights_(count) {
    // An inequality with an infinite limit has no differences to compare with.
    problem_.constraints()->values(run.current().point(), weights_);
    for (double& weight : weights_) weight = weight == -infinity ? 0 : run.random().normal();
  }

  const Manifold& manifold() const override { return problem_.manifold(); }
  std::unique_ptr<Evaluator> make_evaluator() const override { return std::make_unique<SumEvaluator>(*this); }

 private:
  struct SumEvaluator : Evaluator {
    explicit SumEvaluator(const ConstraintSum& sum) : sum(sum) {}

    void move_to(ConstSpan point) override { x = point; }
    void gradient(Span out) override { sum.problem_.constraints()->gradient(x, sum.weights_, out); }

    double cost() override {
      Vector values(sum.weights_.size());
      sum.problem_.constraints()->values(x, values);
      const auto weights = as_vector(sum.weights_).array();
      return (weights == 0).select(0, weights * as_vector(values).array()).sum();
    }

    const ConstraintSum& sum;
    ConstSpan x;
  };

  const Problem& problem_;
  Vector weights_;
};

// Returns the finding if the gradients of the problem's constraints are wrong.
std::optional<Finding> find_constraint_error(RunState& run) {
  const Constraints* const constraints = run.problem().constraints();
  const Index count = constraints != nullptr ? constraints->equalities() + constraints->inequalities() : 0;
  if (count <= 0) return std::nullopt;
  const ConstraintSum sum(run, count);
  Finding finding =
      check_derivatives(sum, {.start = as_vector(run.current().point()), .seed = run.options().seed}).gradient;
  finding.message = "in the constraints, " + finding.message;
  return finding.passed ? std::nullopt : std::optional(std::move(finding));
}

}  // namespace

std::string diagnose_gradient(RunState& run) {
  const Finding finding = check_gradient(run, CostSamples(run));
  return finding.passed ? "the gradient does not match the cost" : finding.message;
}

DerivativeCheck check_derivatives(const Problem& problem, const RunOptions& options) {
  if (is_distributed(problem)) return check_distributed(problem, options);
  RunState run(problem, options);
  if (problem.penalty() != nullptr) {
    if (const char* const message = diagnose_penalty(*problem.penalty(), run.current().point(), 1, run.random())) {
      return {.gradient = {.error = not_a_number, .message = message}, .hessian = {}};
    }
  }
  if (auto finding = find_constraint_error(run)) return {.gradient = std::move(*finding), .hessian = {}};
  if (run.differences().replaces_gradient) {
    const char* const message = "nothing to check: the problem has no gradient and uses finite differences";
    return {.gradient = {.passed = true, .message = message}, .hessian = {}, .is_cost_only = true};
  }
  run.noise().measure();
  const CostSamples samples(run);
  DerivativeCheck check{check_gradient(run, samples), check_hessian(run, samples)};
  if (!check.gradient.passed && check.hessian && !check.hessian->passed) {
    check.hessian->message += "; the Riemannian Hessian depends on the gradient, so fix the gradient first";
  }
  return check;
}

}  // namespace ridable
