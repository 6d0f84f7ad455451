#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/proximal/tangent_prox.hpp>

namespace ridable {
namespace {

// The limits of the dual iteration for a step, for a product with the derivative, and for one correction of an output.
constexpr int max_dual_iteration_count = 100;
constexpr int max_linear_iteration_count = 1000;
constexpr int max_correction_iteration_count = 8;

}  // namespace

bool has_same_zeros(ConstSpan a, ConstSpan b) {
  return std::ranges::equal(a, b, [](double first, double second) { return (first == 0) == (second == 0); });
}

TangentProx::TangentProx(RunState& run) : run_(run) {
  linalg::fill(multiplier_, not_a_number);  // solve() then estimates it
}

void TangentProx::update_scaling() {
  if (!run_.scaling().ready() || !run_.current().space().extent()) return;
  Eigen::ArrayXd factors = run_.scaling().diagonal().inverse();
  if (normal_space_.size() > 0) {
    // The constrained coordinates share a factor, which keeps the dual problem well-conditioned.
    run_.random().fill_normal(scratch_);
    normal_space_.move_to(run_.current().point());
    normal_space_.reduce(scratch_, residual_);
    const auto is_constrained = as_vector(residual_).array() != 0;
    factors = is_constrained.select(is_constrained.select(factors, infinity).minCoeff(), factors);
  }
  scaled_penalty_ = run_.problem().penalty()->scale_steps(as_span(factors));
  if (!scaled_penalty_) return;
  penalty_ = scaled_penalty_.get();
  root_scales_ = factors.sqrt();
}

void TangentProx::scale(Span v, int sign) const {
  if (root_scales_.size() == 0) return;
  if (sign > 0) as_vector(v).array() *= root_scales_;
  if (sign < 0) as_vector(v).array() /= root_scales_;
}

double TangentProx::dot(ConstSpan a, ConstSpan b) const {
  if (root_scales_.size() == 0) return linalg::dot(a, b);
  return (as_vector(a).array() * as_vector(b).array() / root_scales_.square()).sum();
}

// y -= length D B coefficients. With matrix coefficients, the manifold has no flat factor, so D is the identity.
void TangentProx::move_along(ConstSpan coefficients, double length, Span y) const {
  if (root_scales_.size() == 0) return normal_space_.add(-length, coefficients, y);
  as_vector(y).array() -= length * root_scales_.square() * as_vector(coefficients).array();
}

// Computes z and v from y, and returns |v|.
double TangentProx::evaluate_prox() {
  penalty_->prox(y_, step_size_, z_);
  return std::sqrt(linalg::axpby_dot(1, z_, -1, normal_space_.point(), v_, v_));
}

void TangentProx::factor(double shift) {
  normal_space_.factor([&](ConstSpan w, Span out) { penalty_->differentiate_prox(y_, step_size_, z_, w, out); }, shift);
}

// Moves `y` along direction_ to a root of the dual function's slope. That is monotone and piecewise smooth, and may be
// constant up to the root, so each secant joins two points on one side of it. Returns false if it finds no root.
bool TangentProx::search_line(FunctionRef<void()> update_residual, Span y, double accuracy) {
  struct Sample {
    double length;
    double slope;
  };
  Sample lower{0, linalg::dot(direction_, residual_)};
  Sample upper{infinity, not_a_number};
  Sample last = lower;
  const double tolerance = accuracy * lower.slope;
  double length = root_scales_.size() == 0 ? 1 : dot(direction_, direction_) / linalg::dot(direction_, direction_);
  for (int k = 0; k < 20 && std::abs(last.slope) > tolerance; ++k) {
    move_along(direction_, length - last.length, y);
    update_residual();
    last = {length, linalg::dot(direction_, residual_)};
    Sample other = std::exchange(last.slope > 0 ? lower : upper, last);
    if (other.length == infinity) other = lower;
    length += last.slope * (length - other.length) / (other.slope - last.slope);
    if (!(length > lower.length && length < std::min(upper.length, 100 * last.length))) {
      length = upper.length < infinity ? (lower.length + upper.length) / 2 : 10 * last.length;
    }
  }
  linalg::axpy(last.length, direction_, multiplier_change_);
  return std::abs(last.slope) <= tolerance;
}

// Nonlinear conjugate gradients, which need no derivative of the proximal map. Where the dual Hessian can be factored,
// it is the preconditioner, which makes this a regularized semismooth Newton method.
void TangentProx::find_multiplier(FunctionRef<double()> evaluate, Span y, ConstSpan v, int max_iteration_count) {
  double tolerance = evaluate();
  if (normal_space_.size() == 0) return;
  const auto update_residual = [&] {
    tolerance = evaluate();
    normal_space_.reduce(v, residual_);
  };
  normal_space_.reduce(v, residual_);
  for (const Span vector : {multiplier_change_, direction_, preconditioned_}) linalg::fill(vector, 0);
  const bool is_linear = y.data() != y_.data();  // the second point of a line search is then exact
  double previous_product = infinity;
  for (int k = 0; k < max_iteration_count && !run_.poll_stop_request(); ++k) {
    const double residual_norm = linalg::norm(residual_);
    if (!(residual_norm > tolerance)) return;
    if (is_factored_ && k % 3 == 2) {
      // Where the dual function is linear, this limits the step to a hundredth of the threshold.
      factor(std::clamp(100 * residual_norm / linalg::compute_distance(y_, z_), 1e-10, 1.0));
      previous_product = infinity;
    }
    const double overlap = linalg::dot(residual_, preconditioned_);
    linalg::copy(residual_, preconditioned_);
    normal_space_.solve(preconditioned_);
    const double product = linalg::dot(residual_, preconditioned_);
    const double beta = std::max((product - overlap) / std::exchange(previous_product, product), 0.0);
    if (!(linalg::axpby_dot(1, preconditioned_, beta, direction_, direction_, residual_) > 0)) {
      linalg::copy(preconditioned_, direction_);
    }
    if (!search_line(update_residual, y, is_linear ? 1e-3 : 0.2)) break;
  }
}

void TangentProx::solve(Iterate& at, double step_size, double accuracy) {
  step_size_ = step_size;
  normal_space_.move_to(at.point());
  // The multiplier removes the normal part of a Euclidean gradient, which saves a projection.
  const ConstSpan g = at.euclidean_gradient().empty() ? at.gradient() : at.euclidean_gradient();
  if (root_scales_.size() == 0) {
    linalg::axpby(1, at.point(), -step_size, g, y_);
  } else {
    as_vector(y_) = as_vector(at.point()).array() - step_size * root_scales_.square() * as_vector(g).array();
  }
  if (normal_space_.size() == 0) return void(evaluate_prox());

  if (!linalg::all_finite(multiplier_)) {
    normal_space_.reduce(g, multiplier_);
    linalg::scale(-1, multiplier_, multiplier_);
  }
  normal_space_.transport(multiplier_);
  move_along(multiplier_, step_size, y_);
  find_multiplier([&] { return std::max(accuracy * evaluate_prox(), rounding_error_); }, y_, v_,
                  max_dual_iteration_count);
  linalg::axpy(1 / step_size, multiplier_change_, multiplier_);
}

// An input far beyond the point would lose the point's digits.
bool TangentProx::allows_longer_step() const { return linalg::norm(y_) < 16 * run_.scales().long_step; }

void TangentProx::restrict_to_support() {
  auto y = as_vector(y_).array();
  y = (as_vector(normal_space_.point()).array() == 0).select((1 - 1e-12) * (y - as_vector(z_).array()), y);
  evaluate_prox();
}

// Columns with disjoint supports are orthogonal without a constraint, so the matrix may be singular.
void TangentProx::linearize() {
  if (is_factored_) factor(1e-13);
}

void TangentProx::differentiate(Span w) {
  if (is_factored_) {
    penalty_->differentiate_prox(y_, step_size_, z_, w, scratch_);
    normal_space_.reduce(scratch_, residual_);
    normal_space_.solve(residual_);
    move_along(residual_, 1, scratch_);
    return penalty_->differentiate_prox(y_, step_size_, z_, scratch_, w);
  }
  const double tolerance = get_derivative_error() * linalg::norm(w);
  const auto evaluate = [&] {
    penalty_->differentiate_prox(y_, step_size_, z_, w, scratch_);
    return tolerance;
  };
  find_multiplier(evaluate, w, scratch_, max_linear_iteration_count);
  linalg::copy(scratch_, w);
}

// Normalizing may fill in zeros or leave the penalty's domain. Solving for the multiplier again at the normalized point
// is Newton's method for the manifold's equations. It is slow where they are nearly dependent on the support, as while
// the supports of two columns separate. Then the normalized point serves, as in the method without this correction.
double TangentProx::move_to_output(ConstSpan y, Iterate& destination) {
  const Penalty& penalty = *run_.problem().penalty();
  const bool has_threshold = normal_space_.size() > 0 && has_exact_derivative();
  const Span x = scratch_;
  linalg::copy(y, y_);
  penalty_->prox(y_, step_size_, z_);
  const auto try_point = [&](ConstSpan point) {
    const double value = penalty.value(point);
    if (value < infinity) destination.move_to(point);
    return value;
  };
  has_filled_zeros_ = false;
  double min_distance = infinity;
  for (int k = 0, last_progress = 0; k <= last_progress + 3; ++k) {
    // An entry that only orthogonality holds at zero is at the edge of the threshold. If removing such entries has
    // prevented progress, they are needed.
    auto z = as_vector(z_).array();
    if (has_threshold && k <= last_progress + 1) {
      linalg::assign_entries(z_, (z.abs() <= 1e-10 * as_vector(y_).array().abs()).select(0, z));
    }
    linalg::copy(z_, x);
    normal_space_.normalize(x);
    const double distance = linalg::compute_distance(x, z_);
    if (!std::isfinite(distance)) return infinity;
    const bool has_progress = distance < min_distance / 2;
    const bool is_converged = distance <= (has_progress ? 16 * rounding_error_ : 128 * epsilon * linalg::norm(x));
    if (is_converged || has_same_zeros(x, z_)) {
      if (const double value = try_point(is_converged ? z_ : x); value < infinity || is_converged) return value;
    }
    if (k == 0) linalg::copy(x, uncorrected_point_);
    if (has_progress) std::tie(min_distance, last_progress) = std::pair(distance, k);
    normal_space_.move_to(x);
    const auto evaluate = [&] {
      evaluate_prox();
      return std::max(distance * std::clamp(distance, 1e-4, 0.1), rounding_error_);
    };
    find_multiplier(evaluate, y_, v_, max_correction_iteration_count);
  }
  has_filled_zeros_ = true;
  return try_point(uncorrected_point_);
}

}  // namespace ridable
