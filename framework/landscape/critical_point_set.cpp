// Groups search results into critical points up to symmetry, and classifies them by the signs of the Hessian
// eigenvalues. The tests for equivalence and for symmetry directions are heuristics specific to this library.
#include <ridable/framework/base/error.hpp>
#include <ridable/framework/landscape/critical_point_set.hpp>

#include <algorithm>
#include <ranges>

namespace ridable {

void CriticalPointSet::add_point(PointAnalysis analysis, SearchMethod method) {
  update_min_cost(analysis.cost);
  CriticalPoint& point = find_or_insert(std::move(analysis)).point;
  ++point.count;
  point.descents += static_cast<Index>(method == SearchMethod::descent);
}

CriticalPointEntry& CriticalPointSet::find_or_insert(PointAnalysis analysis) {
  if (analysis.is_goal_reached) {
    if (!goal_entry_) goal_entry_ = CriticalPointEntry{.point = {}, .analysis = {.cost = infinity}};
    if (analysis.cost < goal_entry_->analysis.cost) goal_entry_->analysis = std::move(analysis);
    return *goal_entry_;
  }
  const double cost = analysis.cost;
  const auto first = entries_by_cost_.lower_bound(cost - 2 * analysis.cost_tolerance);
  const auto last = entries_by_cost_.upper_bound(cost + 2 * analysis.cost_tolerance);
  for (auto candidate = first; candidate != last; ++candidate) {
    if (are_equivalent(candidate->second.analysis, analysis)) return candidate->second;
  }
  return entries_by_cost_.emplace(cost, CriticalPointEntry{.point = {}, .analysis = std::move(analysis)})->second;
}

// `a` and `b` have equal costs. Equal spectra indicate a symmetry that Problem::distance does not account for. Along a
// continuous family of critical points the eigenvalues may vary, but their signs do not.
bool CriticalPointSet::are_equivalent(const PointAnalysis& a, const PointAnalysis& b) const {
  const auto are_close = [&](double x, double y) {
    return std::abs(x - y) <= a.curvature_tolerance + b.curvature_tolerance;
  };
  if (std::ranges::equal(a.spectrum, b.spectrum, are_close)) return true;
  if (a.nullity() > 0 && a.nullity() == b.nullity() && a.morse_index() == b.morse_index()) return true;
  try {
    return scales_.problem.distance(a.point, b.point) <= 1e-3 * scales_.length_scale;
  } catch (const Unsupported&) {
    return false;
  }
}

// A null direction is a symmetry if Newton's method, started one step along it, converges to a nearby critical point of
// equal cost. For any other null direction it returns to `analysis.point`.
bool CriticalPointSet::are_null_directions_symmetries(const PointAnalysis& analysis) const {
  const double step_length = 0.05 * scales_.length_scale;
  NewtonSearch origin_search(scales_, analysis.point);
  origin_search.compute_spectrum(DenseHessian::Output::vectors);
  for (Index k = 0; k < analysis.nullity(); ++k) {
    const Vector perturbed_point =
        origin_search.retract(origin_search.eigenvector(analysis.morse_index() + k), step_length);
    NewtonSearch newton_search(scales_, perturbed_point);
    if (!newton_search.find_critical_point()) return false;
    const PointAnalysis end_analysis = newton_search.analyze_point();
    const double perturbation_norm = (as_vector(perturbed_point) - as_vector(analysis.point)).norm();
    if ((as_vector(end_analysis.point) - as_vector(perturbed_point)).norm() > perturbation_norm / 4 ||
        std::abs(end_analysis.cost - analysis.cost) > end_analysis.cost_tolerance + analysis.cost_tolerance) {
      return false;
    }
  }
  return true;
}

void CriticalPointSet::classify_entry(CriticalPointEntry& entry) const {
  using enum CriticalPoint::Kind;
  const PointAnalysis& analysis = entry.analysis;
  CriticalPoint& point = entry.point;
  point.cost = analysis.cost;
  point.coordinates = analysis.point;
  point.index = analysis.morse_index();
  if (analysis.is_goal_reached) {
    point.kind = global;
    return;
  }
  const Index nullity = analysis.nullity();
  const Index positive_eigenvalue_count = std::ssize(analysis.spectrum) - point.index - nullity;
  const auto is_nondegenerate = [&] { return nullity == 0 || are_null_directions_symmetries(analysis); };
  point.curvature = analysis.min_curvature;
  if (point.index > 0) {
    point.kind = positive_eigenvalue_count == 0 && is_nondegenerate() ? maximum : saddle;
    return;
  }
  const bool is_minimum = is_nondegenerate();
  if (is_minimum && positive_eigenvalue_count > 0) point.curvature = analysis.spectrum[nullity];
  if (!goal_entry_ && analysis.cost <= min_cost_ + 2 * analysis.cost_tolerance) {
    point.kind = global;
  } else {
    point.kind = is_minimum ? spurious : degenerate;
  }
}

std::vector<CriticalPointEntry> CriticalPointSet::classify_all() && {
  if (goal_entry_) entries_by_cost_.emplace(goal_entry_->analysis.cost, *goal_entry_);
  std::vector entries(std::from_range, entries_by_cost_ | std::views::values | std::views::as_rvalue);
  parallel_for_dynamic(std::ssize(entries), [&](Index k) { classify_entry(entries[k]); });
  return entries;
}

}  // namespace ridable
