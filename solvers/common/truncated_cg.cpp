#include <ridable/framework/driver/quadratic_model.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/common/truncated_cg.hpp>

namespace ridable {
namespace {

// Up to this tangent size, a decomposition takes milliseconds.
constexpr Index max_automatic_exact_size = 200;
// Up to this tangent size, CG takes about as many products as a decomposition.
constexpr Index max_small_flat_size = 10;

// Up to this many products, solving further is cheaper than another iteration, which restarts CG.
constexpr Index quadratic_product_limit = 10;

Index compute_default_product_limit(const RunState& run) { return 10 + 2 * run.manifold().dimension(); }

class SteihaugTointSubproblem : public Subproblem {
 public:
  explicit SteihaugTointSubproblem(RunState& run) : run_(run), cg_(run) {}

  ModelStep solve(double radius) override {
    if (!exact_ && prefers_exact_steps()) exact_ = make_exact_subproblem(run_, true);
    if (exact_) return exact_->solve(radius);
    return step_ = cg_.minimize([=](const ModelLine& line) -> std::optional<double> {
      if (line.curvature > 0 && line.compute_squared_length(line.compute_optimal_step()) < radius * radius) return {};
      const double radius_slack = radius * radius - line.ss;
      return (std::sqrt(line.sd * line.sd + line.dd * radius_slack) - line.sd) / line.dd;
    });
  }

  // Backtracks along the rejected step, on which the model is a quadratic with known coefficients.
  ModelStep shrink_step(double radius) override {
    if (exact_) return exact_->shrink_step(radius);
    const double t = radius / step_.length;
    const double slope = linalg::dot(run_.current().gradient(), step_.direction);
    return {step_.direction, t, radius, -t * slope + t * t * (step_.predicted_decrease + slope)};
  }

 private:
  bool prefers_exact_steps() {
    if (run_.has_problem_defined_scale()) return false;
    if (!run_.uses_preconditioner()) run_.adapt_preconditioner();
    const Index size = run_.manifold().tangent_size();
    if (cg_.is_ill_conditioned()) return size <= max_automatic_exact_size;
    if (run_.scaling().ready()) return size <= max_default_dense_size;
    return starts_at_unlike_sizes_;
  }

  // The start shows the sizes of the variables before a step in the wrong norm can leave its basin.
  bool has_unlike_sizes() const {
    const Index size = run_.manifold().tangent_size();
    if (size > max_small_flat_size || size != run_.manifold().dimension() || !run_.has_ambient_tangents()) return false;
    const auto sizes = as_vector(run_.current().point()).array().abs();
    return (sizes > 0 && 10 * sizes <= sizes.maxCoeff()).any();
  }

  RunState& run_;
  bool starts_at_unlike_sizes_ = has_unlike_sizes();
  TruncatedCg cg_;
  std::unique_ptr<Subproblem> exact_;
  ModelStep step_;
};

}  // namespace

TruncatedCg::TruncatedCg(RunState& run) : run_(run), cg_(run), max_product_count_(compute_default_product_limit(run)) {}

ModelStep TruncatedCg::minimize(TruncationRule truncation_rule) {
  double residual_tolerance = compute_residual_tolerance(true);
  cg_.initialize(run_.current().gradient(), 0, run_.precision);
  ModelLine line{.dd = linalg::dot(cg_.direction(), cg_.direction())};
  for (Index k = 1; line.dd > 0; ++k) {
    line.slope = cg_.slope();
    line.curvature = cg_.measure_curvature();
    const std::optional<double> truncated_step = truncation_rule(line);
    const double step = truncated_step.value_or(line.compute_optimal_step());
    cg_.take_step(step);
    line.ss = line.compute_squared_length(step);
    // Near a minimum that is not isolated, CG stagnates before it reaches the residual for quadratic convergence.
    if (k == quadratic_product_limit && !run_.has_problem_defined_scale())
      residual_tolerance = compute_residual_tolerance(false);
    if (truncated_step || cg_.squared_residual_norm() <= residual_tolerance * residual_tolerance) break;
    if (run_.poll_stop_request() || (k % 32 == 0 && run_.adapt_preconditioner())) break;
    is_ill_conditioned_ |= k >= 2 * run_.manifold().dimension();
    if (k == max_product_count_) {
      increase_product_limit();
      break;
    }

    const double beta = cg_.update_direction();
    if (run_.is_preconditioned()) {
      const auto inner_products = linalg::multi_dot(cg_.direction(), cg_.solution(), cg_.direction());
      line.sd = inner_products[0];
      line.dd = inner_products[1];
    } else {  // the residual is orthogonal to all earlier directions
      line.sd = beta * (line.sd + step * line.dd);
      line.dd = cg_.squared_residual_norm() + beta * beta * line.dd;
    }
  }
  return {cg_.solution(), 1, std::sqrt(line.ss), -cg_.model_value()};
}

// A residual of O(|g|^p) gives convergence of order p, which is 2 or 1.5. One far below the run's gradient tolerance is
// unnecessary.
double TruncatedCg::compute_residual_tolerance(bool is_quadratic) const {
  const double g = run_.current().gradient_norm();
  const double tolerance = run_.scales().gradient_tolerance;
  // Below the tolerance, the run continues because the scale is that of much stiffer directions.
  if (g <= tolerance) return g / 100;
  const double ratio = g / run_.scales().gradient.magnitude;
  return std::max(g * std::min(0.1, is_quadratic ? ratio : std::sqrt(ratio)), tolerance / 2);
}

// On an ill-conditioned model, CG needs many times `dimension` iterations, and a restart discards the Krylov subspace.
void TruncatedCg::increase_product_limit() {
  max_product_count_ = std::min(2 * max_product_count_, 128 * compute_default_product_limit(run_));
  run_.precision = Precision::full;
}

std::unique_ptr<Subproblem> make_truncated_cg(Run& run) {
  return std::make_unique<SteihaugTointSubproblem>(RunState::from(run));
}

}  // namespace ridable
