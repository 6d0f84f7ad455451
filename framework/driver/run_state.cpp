#include <ridable/framework/base/require.hpp>
#include <ridable/framework/driver/quadratic_model.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <algorithm>

namespace ridable {
namespace {

// Applies E^+ P E^+' for the evaluator's operator P and the embedding E, which is the inverse of E' P^-1 E if the
// manifold is open in its coordinates.
class ConvertedPreconditioner : public Preconditioner {
 public:
  explicit ConvertedPreconditioner(RunState& run) : run_(run) {}

  void apply(ConstSpan /*x*/, ConstSpan v, Span out) override {
    Iterate& current = run_.current();
    current.space().invert_gradient(v, gradient_);
    current.evaluator().preconditioner()->precondition(gradient_, direction_);
    current.space().invert_embedding(direction_, out);
  }

 private:
  RunState& run_;
  Span gradient_ = run_.allocate(run_.manifold().point_size());
  Span direction_ = run_.allocate(run_.manifold().point_size());
};

}  // namespace

RunState::RunState(const Problem& problem, const RunOptions& options, InitialMeasurement measurement)
    : Run(problem, options.seed), options_(options), defers_scaling_(measurement == InitialMeasurement::hessian_norm) {
  options.validate();
  current_ = &first_iterate_;
  trial_ = &second_iterate_;
  const Span x = scratch_point_;
  if (options.start.shape().empty()) {
    Random random(options.seed, Random::Stream::start);
    problem.start(random, x);
  } else {
    manifold().read_point(options.start, x);
    require(linalg::all_finite(x), "start must be finite, got an entry that is NaN or infinity");
    if (!(manifold().constraint_error(x) <= 4 * epsilon)) manifold().normalize(x);
    if (!linalg::all_finite(x)) throw_input_error("start cannot be normalized to a point of {}", manifold().name());
  }
  current().move_to(x);

  const bool measures = measurement != InitialMeasurement::none;
  if (measures) current().gradient();  // has_gradient() is valid only after the first call
  if (!current().evaluator().has_gradient()) {
    differences_.replace_gradient();
    evaluations_ = {};
  }
  if (!current().evaluator().scale() && current().space().extent()) {
    current().space().random_direction(random_, hessian_probe_.direction);
    has_ambient_tangents_ =
        std::ranges::equal(current().space().embed(hessian_probe_.direction), hessian_probe_.direction);
  }
  measures ? measure_scales() : update_scales();
}

Span RunState::allocate(Index size) {
  const Index padded_size = (size + 7) / 8 * 8;
  if (padded_size > std::ssize(free_storage_)) {
    Index total_size = size;
    for (const Vector& buffer : heap_storage_) total_size += std::ssize(buffer);
    require_memory(8 * static_cast<double>(total_size), "the solver workspace");
    return heap_storage_.emplace_back(size);
  }
  return std::exchange(free_storage_, free_storage_.subspan(padded_size)).first(size);
}

std::unique_ptr<Evaluator> RunState::make_evaluator() {
  return workspace_ ? workspace_->make_evaluator() : problem_.make_evaluator();
}

double RunState::try_step(ConstSpan v, double t) {
  trial().move_from(current(), v, t);
  if (!std::isfinite(trial().cost())) return -infinity;
  const double decrease = current().cost() - trial().cost();
  double noise = noise_.get_cost_bound(current().cost());
  // A significant increase that neither the slope nor the curvature explains suggests that the noise has grown.
  // The margin covers a current cost that was accepted because its own error is negative.
  if (decrease < -noise && !has_problem_defined_scale_ && std::abs(t * linalg::dot(v, current().gradient())) <= noise &&
      -decrease > noise + hessian_norm_ * std::pow(t * scaling_.compute_norm(v), 2)) {
    if (!noise_.is_current) noise_.measure();
    noise = 4 * scales_.cost_noise;
  }
  if (decrease < -noise) return decrease;
  if (!trial().is_finite()) return -infinity;
  if (decrease > noise) return decrease;
  const auto [initial_slope, final_slope] = linalg::multi_dot(v, current().gradient(), trial().gradient());
  return std::min(-t * (initial_slope + final_slope) / 2, decrease + noise);
}

ConstSpan RunState::precondition(ConstSpan v, Span out) {
  if (!uses_preconditioner()) adapt_preconditioner();
  if (!is_preconditioned()) return v;
  preconditioner_->apply(current().point(), v, out);
  current().project(out);
  return out;
}

bool RunState::adapt_preconditioner() {
  if (!uses_preconditioner()) {
    problem_preconditioner_ = problem_.make_preconditioner();
    if (!problem_preconditioner_ && current().evaluator().preconditioner() != nullptr) {
      problem_preconditioner_ = std::make_unique<ConvertedPreconditioner>(*this);
    }
    preconditioner_ = problem_preconditioner_ ? problem_preconditioner_.get() : &scaling_;
  }
  const Index product_count = evaluations_.gradient + evaluations_.hessian;
  if (problem_preconditioner_) return problem_preconditioner_->adapt(current(), product_count);
  // The scales of single variables have much sampling error, so they serve only if those of the factors do not.
  const bool has_changed = scaling_.adapt(current(), product_count);
  // In few dimensions, a solver resolves the rest with fewer products than measuring the factors takes.
  if (scaling_.varies_within_factor() || manifold().tangent_size() <= max_default_dense_size) {
    return std::exchange(preconditioner_, &scaling_) != &scaling_ || has_changed;
  }
  const bool was_scaled = std::exchange(preconditioner_, &factor_scaling_) == &scaling_ && scaling_.ready();
  return factor_scaling_.adapt(current(), product_count) || was_scaled;
}

const std::vector<std::vector<Index>>& RunState::get_factor_coordinates() {
  if (factor_coordinates_) return *factor_coordinates_;
  std::vector<std::vector<Index>>& factors = factor_coordinates_.emplace();
  for (Index i = 0; const std::size_t label : manifold().label_factors()) {
    factors.resize(std::max(factors.size(), label + 1));
    factors[label].push_back(i++);
  }
  return factors;
}

void RunState::update_scales() {
  const double manifold_length = manifold().length_scale();
  const double point_norm = current().space().extent().value_or(manifold_length);
  // Relative accuracy is unattainable at the origin, so the length has a lower bound, by a factor of epsilon^(1/4).
  scales_.length = std::clamp(point_norm, 0x1p-13 * manifold_length, manifold_length);
  scales_.extent = std::max(scales_.length, point_norm);
  scales_.long_step = std::max(manifold_length, point_norm);

  scaled_extent_ = scales_.extent;
  if (scaling_.ready() && has_ambient_tangents_) {
    scaled_extent_ =
        std::max(scaling_.compute_norm(current().point()), std::sqrt(scaling_.diagonal().minCoeff()) * scales_.length);
  }

  // The default scale is the variation of the gradient over one length. The cost is unsuitable because it may include
  // any constant, and the gradient because it vanishes at a saddle.
  const std::optional<GradientScale> problem_scale = current().evaluator().scale();
  has_problem_defined_scale_ = problem_scale.has_value();
  scales_.gradient = problem_scale.value_or(GradientScale{hessian_norm_ * std::min(scales_.length, scaled_extent_),
                                                          hessian_norm_ * scaled_extent_ + gradient_term_magnitude_});
  scales_.gradient_noise = noise_.get_gradient_bound();
  // A measured noise may be too low, and a solver that is asked for less than the true one only wanders.
  const double margin = scales_.gradient_noise > noise_.estimate_gradient_rounding() ? 4 : 1;
  scales_.gradient_tolerance = std::max(options_.tolerance * scales_.gradient.typical, margin * scales_.gradient_noise);
  scales_.cost_noise = noise_.get_cost_bound(current().cost());
}

Eigen::ArrayXd RunState::compute_variable_sizes(double min_size) {
  if (has_ambient_tangents_) return as_vector(current().point()).array().abs().max(min_size);
  return Eigen::ArrayXd::Constant(manifold().tangent_size(), std::max(scales_.extent, min_size));
}

void RunState::measure_scales() {
  update_scales();
  if (differences_.replaces_gradient) differences_.calibrate_gradient();
  if (!has_problem_defined_scale_) probe_hessian();
}

void RunState::probe_hessian() {
  auto& [direction, product, step] = hessian_probe_;
  // Elsewhere than in flat space, a later product has zero entries where the point has converged to an axis.
  // A screen that measures the rows overwrites the probe, so the difference is then repeated once.
  for (bool may_screen = evaluations_.gradient <= 1 ? !defers_scaling_ : has_ambient_tangents_;; may_screen = false) {
    differences_.sample_direction(direction);
    step = differences_.compute_step(
        current(), direction, differences_.replaces_gradient ? 0x1p-6 : FiniteDifferences::default_relative_step);
    differences_.compute_forward_difference(current(), direction, step, product);
    while (!std::isfinite(linalg::norm(product)) && step > epsilon * scales_.length) {
      differences_.compute_forward_difference(current(), direction, step /= 1024, product);
    }
    adopt_hessian_norm(product);
    if (!may_screen || !scaling_.screen(product)) break;
  }

  // The terms g_i x_i of the Euclidean gradient cancel in the Riemannian one. Their sum is invariant to rescaling x_i.
  const auto g = as_vector(current().euclidean_gradient());
  const double term_sum = g.size() > 0 ? g.cwiseProduct(as_vector(current().point())).lpNorm<1>() : 0;
  gradient_term_magnitude_ = current().gradient_norm() + term_sum / scales_.extent;
  update_scales();
}

void RunState::adopt_hessian_norm(ConstSpan product) {
  const double norm_ratio = linalg::norm(product) / scaling_.compute_norm(hessian_probe_.direction);
  hessian_norm_ = std::isfinite(norm_ratio) ? norm_ratio : 0;
  update_scales();
}

}  // namespace ridable
