#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/iterate.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <algorithm>
#include <utility>

namespace ridable {
namespace {

void remove_span(ConstSpan orthonormal_vectors, Span v) {
  for (ConstSpan rest = orthonormal_vectors; !rest.empty(); rest = rest.subspan(v.size())) {
    linalg::axpy(-linalg::dot(rest.first(v.size()), v), rest.first(v.size()), v);
  }
}

}  // namespace

Iterate::Iterate(RunState& run)
    : run_(run),
      space_(run.manifold().make_tangent_space()),
      evaluator_(run.make_evaluator()),
      x_(run.allocate(run.manifold().point_size())),
      gradient_(run.allocate_tangent()) {
  if (evaluator_->derivatives() == Evaluator::Derivatives::euclidean) {
    euclidean_gradient_ = run.allocate(std::ssize(x_));
    euclidean_hessian_ = run.allocate(std::ssize(x_));
  }
}

void Iterate::move_to(ConstSpan x) {
  linalg::copy(x, x_);
  space_->move_to(x_);
  on_point_changed();
}

void Iterate::move_from(Iterate& origin, ConstSpan v, double t) {
  space_->move_from(*origin.space_, v, t, x_);
  if (space_->is_valid()) return on_point_changed();
  invalidate_cache();
  cost_ = not_a_number;
  has_gradient_ = has_euclidean_gradient_ = true;
  for (const Span gradient : {gradient_, euclidean_gradient_}) linalg::fill(gradient, not_a_number);
}

void Iterate::update_along_line(ConstSpan v, double t) {
  space_->move_from(*space_, v, t, x_);
  invalidate_cache();
  evaluator_->line_restriction()->slide_to(x_, t);
  max_gradient_norm_since_refresh_ = std::max(max_gradient_norm_since_refresh_, gradient_norm());
  // Incremental updates may use single precision, so re-evaluate before their error dominates the gradient.
  if (gradient_norm() < 256 * float_epsilon * max_gradient_norm_since_refresh_) on_point_changed();
}

BlockMinimization::Sweep Iterate::sweep_blocks(double overshoot) {
  const double previous_cost = cost();
  const BlockMinimization::Sweep sweep_result = evaluator_->block_minimization()->sweep(overshoot);
  ++run_.evaluations().gradient;
  cost_ = previous_cost - sweep_result.decrease;
  gradient_norm_ = sweep_result.gradient_norm;
  has_gradient_ = has_euclidean_gradient_ = false;
  has_pending_sweep_ = true;
  return sweep_result;
}

ConstSpan Iterate::point() {
  if (has_pending_sweep_) evaluator_->block_minimization()->write_point(x_);
  return x_;
}

bool Iterate::refresh() {
  if (max_gradient_norm_since_refresh_ < 0 && !has_pending_sweep_) return false;
  has_pending_sweep_ ? move_to(point()) : on_point_changed();
  return true;
}

void Iterate::on_point_changed() {
  invalidate_cache();
  max_gradient_norm_since_refresh_ = -1;
  evaluator_->move_to(x_);
}

void Iterate::invalidate_cache() {
  cost_.reset();
  has_pending_sweep_ = has_symmetry_basis_ = false;
  invalidate_gradient();
}

void Iterate::invalidate_gradient() {
  gradient_norm_.reset();
  has_gradient_ = has_euclidean_gradient_ = false;
}

double Iterate::cost() {
  if (!cost_) {
    ++run_.evaluations().cost;
    cost_ = evaluator_->cost();
  }
  return *cost_;
}

ConstSpan Iterate::gradient() {
  if (has_gradient_) return gradient_;
  if (has_pending_sweep_) refresh();
  if (run_.differences().replaces_gradient) {
    run_.differences().compute_gradient(*this, gradient_);
  } else if (euclidean_gradient_.empty()) {
    ++run_.evaluations().gradient;
    evaluator_->gradient(gradient_);
  } else {
    space_->gradient(euclidean_gradient(), gradient_);
  }
  has_gradient_ = true;
  return gradient_;
}

double Iterate::gradient_norm() {
  if (!gradient_norm_) gradient_norm_ = linalg::norm(gradient());
  return *gradient_norm_;
}

double Iterate::compute_slope(ConstSpan v) {
  const auto [slope, squared_norm] = linalg::multi_dot(gradient(), v, gradient());
  gradient_norm_ = std::sqrt(squared_norm);
  return slope;
}

ConstSpan Iterate::euclidean_gradient() {
  if (run_.differences().replaces_gradient || euclidean_gradient_.empty()) return {};
  if (has_pending_sweep_) refresh();
  if (!std::exchange(has_euclidean_gradient_, true)) {
    ++run_.evaluations().gradient;
    evaluator_->gradient(euclidean_gradient_);
  }
  return euclidean_gradient_;
}

void Iterate::apply_hessian(ConstSpan v, Span out, Precision precision) {
  FiniteDifferences& differences = run_.differences();
  if (!differences.replaces_hessian) {
    const bool is_euclidean = !euclidean_gradient_.empty();
    const auto method = precision == Precision::single ? &Evaluator::rough_hessian : &Evaluator::hessian;
    (*evaluator_.*method)(is_euclidean ? space_->embed(v) : v, is_euclidean ? euclidean_hessian_ : out);
    differences.replaces_hessian = !evaluator_->has_hessian();
  }
  if (differences.replaces_hessian) return differences.apply_hessian(*this, v, out, precision);
  ++run_.evaluations().hessian;
  if (!euclidean_gradient_.empty()) space_->hessian(euclidean_gradient(), v, euclidean_hessian_, out);
}

void Iterate::project(Span v) {
  space_->project(v);
  remove_symmetries(v);
}

void Iterate::remove_symmetries(Span v) {
  evaluator_->remove_symmetries(v);
  if (may_have_symmetries_) remove_span(get_symmetry_basis(), v);
}

ConstSpan Iterate::get_symmetry_basis() {
  if (!may_have_symmetries_ || std::exchange(has_symmetry_basis_, true)) return symmetry_basis_;
  symmetry_basis_.clear();
  Vector directions;
  evaluator_->list_symmetries(directions);
  may_have_symmetries_ = !directions.empty();
  Vector tangent(may_have_symmetries_ ? gradient_.size() : 0);
  for (ConstSpan rest = directions; !rest.empty(); rest = rest.subspan(x_.size())) {
    const ConstSpan direction = rest.first(x_.size());
    space_->invert_embedding(direction, tangent);
    for (int pass = 0; pass < 2; ++pass) remove_span(symmetry_basis_, tangent);
    // A generator may depend on the earlier ones, or be absent from the tangent space.
    if (!(linalg::norm(space_->embed(tangent)) > std::sqrt(epsilon) * linalg::norm(direction))) continue;
    space_->project(tangent);
    linalg::scale(1 / linalg::norm(tangent), tangent, tangent);
    symmetry_basis_.append_range(tangent);
  }
  return symmetry_basis_;
}

void Iterate::move_gradient_to(Iterate& destination) {
  gradient();
  std::swap(gradient_, destination.gradient_);
  destination.has_gradient_ = std::exchange(has_gradient_, false);
}

}  // namespace ridable
