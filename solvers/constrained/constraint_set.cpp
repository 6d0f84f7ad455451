#include <ridable/framework/base/require.hpp>
#include <ridable/framework/bounds.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/constrained/constraint_set.hpp>

namespace ridable {
namespace {

Vector read_limit(const Manifold& manifold, const Bounds::Limit& limit) {
  Vector coordinates(manifold.point_size());
  try {
    limit.values().size() == 1 ? linalg::fill(coordinates, limit.values()[0]) : manifold.read_point(limit, coordinates);
  } catch (const InputError& error) {
    throw_input_error("bounds: {}", error.what());
  }
  return coordinates;
}

}  // namespace

ConstraintSet::ConstraintSet(const Problem& problem) : functions_(*problem.constraints()) {
  require(functions_.equalities() >= 0 && functions_.inequalities() >= 0,
          "constraint counts must be >= 0, got equalities={}, inequalities={}", functions_.equalities(),
          functions_.inequalities());
  if (functions_.bounds() == nullptr) return;
  const Manifold& manifold = problem.manifold();
  Vector lower = read_limit(manifold, functions_.bounds()->lower);
  Vector upper = read_limit(manifold, functions_.bounds()->upper);
  for (Index i = 0; i < std::ssize(lower); ++i) {
    require(lower[i] <= upper[i] && lower[i] < infinity && upper[i] > -infinity,
            "bounds must admit a finite value, got lower={} and upper={} for coordinate {}", lower[i], upper[i], i);
    if (lower[i] > -infinity) bounds_.push_back({i, -1, lower[i]});
    if (upper[i] < infinity) bounds_.push_back({i, 1, upper[i]});
  }
  if (bounds_.empty()) return;

  const std::vector<bool> is_flat = Box::find_flat_coordinates(manifold);
  const auto flat_bounds =
      std::ranges::stable_partition(bounds_, [&](const Bound& bound) { return !is_flat[bound.coordinate]; });
  penalized_count_ = size() - std::ssize(flat_bounds);
  for (const Bound& bound : std::ranges::subrange(bounds_.begin(), flat_bounds.begin())) {
    (bound.sign < 0 ? lower : upper)[bound.coordinate] = bound.sign * infinity;
  }
  if (!flat_bounds.empty()) box_ = std::make_unique<Box>(manifold, std::move(lower), std::move(upper));
}

void ConstraintSet::compute_values(ConstSpan x, Span out) const {
  if (function_count_ > 0) functions_.values(x, out.first(function_count_));
  // An inequality with an infinite limit must stay finite when it is multiplied by a zero weight.
  for (double& value : out.subspan(equality_count_, function_count_ - equality_count_)) value = std::max(value, -1e100);
  for (Index i = function_count_; i < std::ssize(out); ++i) out[i] = get_bound(i).evaluate(x);
}

void ConstraintSet::compute_gradient(ConstSpan x, ConstSpan weights, Span out) const {
  const ConstSpan function_weights = weights.first(function_count_);
  as_vector(function_weights).isZero(0) ? linalg::fill(out, 0) : functions_.gradient(x, function_weights, out);
  for (Index i = function_count_; i < std::ssize(weights); ++i) {
    out[get_bound(i).coordinate] += get_bound(i).sign * weights[i];
  }
}

Eigen::ArrayXd ConstraintSet::compute_violations(const Eigen::ArrayXd& values) const {
  Eigen::ArrayXd violations = (values < 0).select(0, values);
  violations.head(equality_count_) = values.head(equality_count_).abs();
  return violations;
}

}  // namespace ridable
