#include <ridable/framework/base/require.hpp>
#include <ridable/framework/forwarding_evaluator.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/constrained/lagrangian.hpp>

namespace ridable {
namespace {

// Counts the calls of the cost. Finite differences step outside a Box, where it may be undefined. There this
// extrapolates it quadratically from the nearest point p inside: f(p + d) = 3 f(p) - 3 f(p - d) + f(p - 2 d).
class ObjectiveEvaluator : public ForwardingEvaluator {
 public:
  ObjectiveEvaluator(std::unique_ptr<Evaluator> wrapped, const Box* box, EvaluationCounts& counts)
      : ForwardingEvaluator(std::move(wrapped), Cost::modified), box_(box), counts_(counts) {}

  void move_to(ConstSpan x) override {
    x_ = x;
    is_outside_ =
        box_ != nullptr && (as_vector(x).array() < box_->lower() || as_vector(x).array() > box_->upper()).any();
    if (!is_outside_) ForwardingEvaluator::move_to(x);
  }

  double cost() override {
    counts_.cost += is_outside_ ? 3 : 1;
    if (!is_outside_) return ForwardingEvaluator::cost();
    const double nearest_cost = evaluate_inside(0);
    return 3 * (nearest_cost - evaluate_inside(1)) + evaluate_inside(2);
  }

  void gradient(Span out) override {
    if (is_outside_) move_inside(0);
    ForwardingEvaluator::gradient(out);
    counts_.gradient += static_cast<Index>(has_gradient());
  }

 private:
  double evaluate_inside(double depth) {
    move_inside(depth);
    return ForwardingEvaluator::cost();
  }

  void move_inside(double depth) {
    sample_.assign(x_.begin(), x_.end());
    box_->clip(sample_);
    as_vector(sample_) += depth * (as_vector(sample_) - as_vector(x_));
    box_->clip(sample_);
    ForwardingEvaluator::move_to(sample_);
  }

  const Box* box_;
  EvaluationCounts& counts_;
  ConstSpan x_;
  Vector sample_;
  bool is_outside_ = false;
};

}  // namespace

struct Lagrangian::Objective : Problem {
  Objective(const Problem& original, const Box* box) : original(original), box(box) {}

  const Manifold& manifold() const override { return original.manifold(); }

  void start(Random& random, Span out) const override {
    original.start(random, out);
    if (box != nullptr) box->move_inside(random, out);
  }

  std::unique_ptr<Evaluator> make_evaluator() const override {
    return std::make_unique<ObjectiveEvaluator>(workspace ? workspace->make_evaluator() : original.make_evaluator(),
                                                box, counts);
  }

  const Problem& original;
  const Box* box;
  std::unique_ptr<Workspace> workspace = original.make_workspace();
  mutable EvaluationCounts counts;
};

Lagrangian::Lagrangian(const Problem& original, const RunOptions& options)
    : original_(original),
      objective_(std::make_unique<Objective>(original, constraints_.box())),
      original_run_(std::make_unique<RunState>(*objective_, options, RunState::InitialMeasurement::none)),
      start_(std::from_range, original_run_->current().point()) {
  if (constraints_.box() != nullptr) constraints_.box()->clip(start_);
  reset_min_weights();
}

void Lagrangian::reset_min_weights() {
  min_weights.setZero(constraints_.penalized_count());
  min_weights.head(constraints_.equality_count()).setConstant(-infinity);
}

Lagrangian::~Lagrangian() = default;

const Manifold& Lagrangian::manifold() const {
  return constraints_.box() != nullptr ? *constraints_.box() : original_.manifold();
}

std::unique_ptr<Evaluator> Lagrangian::make_evaluator() const { return std::make_unique<LagrangianEvaluator>(*this); }

const EvaluationCounts& Lagrangian::get_call_counts() const { return objective_->counts; }

TangentSpace& Lagrangian::get_full_space(Iterate& iterate) const {
  return constraints_.box() != nullptr ? Box::get_base_space(iterate.space()) : iterate.space();
}

void Lagrangian::calibrate_differences(ConstSpan x) const {
  if (!uses_differences()) return;
  original_run_->current().move_to(x);
  original_run_->update_scales();
  original_run_->differences().calibrate_gradient();
}

void LagrangianEvaluator::move_to(ConstSpan x) {
  if (std::exchange(has_point_, true) && std::ranges::equal(x, original_.point())) return;
  original_.move_to(x);
  has_values_ = false;
}

const Eigen::ArrayXd& LagrangianEvaluator::get_values() {
  if (!std::exchange(has_values_, true))
    lagrangian_.constraint_set().compute_values(original_.point(), as_span(values_));
  return values_;
}

const Eigen::ArrayXd& LagrangianEvaluator::compute_weights() {
  weights_ = lagrangian_.multipliers + lagrangian_.penalties * get_values();
  weights_ = (weights_ < lagrangian_.min_weights).select(0, weights_);
  return weights_;
}

double LagrangianEvaluator::cost() {
  const Eigen::ArrayXd& w = compute_weights();
  const Eigen::ArrayXd& lambda = lagrangian_.multipliers;
  // (w - lambda) / mu is c unless w is clamped. Using c itself avoids cancellation.
  const auto shift =
      (w > lagrangian_.min_weights || lagrangian_.penalties == 0).select(values_, -lambda / lagrangian_.penalties);
  const double value = get_original_cost() + (shift * (w + lambda)).sum() / 2;
  if (!std::isfinite(value)) record_undefined_point();
  return value;
}

ConstSpan LagrangianEvaluator::get_original_gradient() {
  const ConstSpan gradient = original_.euclidean_gradient();
  if (!gradient.empty() && original_.evaluator().has_gradient()) return gradient;
  if (!lagrangian_.uses_differences()) original_.gradient();  // has_gradient() is valid only after a call
  if (!lagrangian_.uses_differences() && !original_.evaluator().has_gradient()) {
    lagrangian_.original_run_->differences().replace_gradient();
    lagrangian_.calibrate_differences(original_.point());
    original_.invalidate_gradient();
  }
  converted_gradient_.resize(original_.point().size());
  original_.space().invert_gradient(original_.gradient(), converted_gradient_);
  return converted_gradient_;
}

void LagrangianEvaluator::gradient(Span out) {
  lagrangian_.constraint_set().compute_gradient(original_.point(), as_span(compute_weights()), out);
  linalg::axpy(1, get_original_gradient(), out);
  if (!linalg::all_finite(out)) record_undefined_point();
}

void LagrangianEvaluator::record_undefined_point() {
  ++lagrangian_.non_finite_count;
  if (Box* const box = lagrangian_.constraint_set().box()) box->exclude_bounds_at(original_.point());
}

}  // namespace ridable
