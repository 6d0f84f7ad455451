// Estimates the constants (alpha, beta, gamma, delta) of Sun, Qu and Wright, "When Are Nonconvex Problems Not Scary?",
// 2015. The estimator is specific to this library. alpha and gamma are half the smallest curvature magnitude over the
// saddles and over the minima. Along rays from those points, delta is half the shortest distance at which the curvature
// decreases to gamma, and beta is the smallest gradient norm on the boundaries of the resulting neighborhoods.
#include <ridable/framework/landscape/ridability.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <algorithm>

namespace ridable {
namespace {

constexpr Index rays_per_origin = 8;
constexpr std::size_t max_origin_count = 12;  // applies to minima and to saddles separately

// A ray from a critical point, orthogonal to the Hessian's null space. `ray_index` 0 and 1 select the two signs of the
// eigenvector whose nonzero eigenvalue has the smallest magnitude; other indices select random directions.
class Ray {
 public:
  Ray(const ProblemScales& scales, const PointAnalysis& analysis, Index ray_index)
      : length_scale_(scales.length_scale),
        origin_(scales, analysis.point),
        end_(scales, analysis.point),
        direction_(scales.manifold.tangent_size(), 0.0) {
    const ConstSpan eigenvalues = origin_.compute_spectrum(DenseHessian::Output::vectors);
    const auto get_magnitude = [&](Index k) {
      return std::abs(eigenvalues[k]) > analysis.curvature_tolerance ? std::abs(eigenvalues[k]) : infinity;
    };
    Random random(ray_index);
    Index min_magnitude_index = 0;
    for (Index k = 0; k < std::ssize(eigenvalues); ++k) {
      if (get_magnitude(k) < infinity) linalg::axpy(random.normal(), origin_.eigenvector(k), direction_);
      if (get_magnitude(k) < get_magnitude(min_magnitude_index)) min_magnitude_index = k;
    }
    if (ray_index < 2) linalg::scale(ray_index == 0 ? 1 : -1, origin_.eigenvector(min_magnitude_index), direction_);
    linalg::scale(1 / linalg::norm(direction_), direction_, direction_);
  }

  NewtonSearch& move_to_distance(double t) {
    end_.move_to(origin_.retract(direction_, t));
    return end_;
  }

  // Bisects for the largest distance, up to `length_scale_`, at which the spectrum satisfies `predicate`.
  double find_max_distance(FunctionRef<bool(ConstSpan)> predicate) {
    double lower_bound = 0;
    double upper_bound = length_scale_ / 64;
    for (; predicate(move_to_distance(upper_bound).compute_spectrum()); upper_bound *= 2) {
      lower_bound = upper_bound;
      if (lower_bound >= length_scale_) return lower_bound;
    }
    for (int k = 0; k < 4 || (lower_bound == 0 && k < 40); ++k) {
      const double midpoint = (lower_bound + upper_bound) / 2;
      (predicate(move_to_distance(midpoint).compute_spectrum()) ? lower_bound : upper_bound) = midpoint;
    }
    return lower_bound;
  }

 private:
  double length_scale_;
  NewtonSearch origin_;
  NewtonSearch end_;
  Vector direction_;
};

// Returns the minimum of `evaluate_ray` over all rays from `origins`.
double find_min_over_rays(const ProblemScales& scales, const std::vector<const CriticalPointEntry*>& origins,
                          FunctionRef<double(const PointAnalysis&, Ray&)> evaluate_ray) {
  std::vector<double> values(origins.size() * rays_per_origin);
  parallel_for_dynamic(std::ssize(values), [&](Index k) {
    const PointAnalysis& analysis = origins[k / rays_per_origin]->analysis;
    Ray ray(scales, analysis, k % rays_per_origin);
    values[k] = evaluate_ray(analysis, ray);
  });
  return std::ranges::fold_left(values, infinity, std::ranges::min);
}

// Truncates `entries` to the `max_origin_count` smallest curvature magnitudes, and returns half the smallest.
double select_smallest_curvatures(std::vector<const CriticalPointEntry*>& entries) {
  const auto get_magnitude = [](const CriticalPointEntry* entry) { return std::abs(*entry->point.curvature); };
  std::ranges::stable_sort(entries, {}, get_magnitude);
  entries.resize(std::min(entries.size(), max_origin_count));
  return entries.empty() ? infinity : get_magnitude(entries.front()) / 2;
}

}  // namespace

std::optional<Ridability> estimate_ridability(const ProblemScales& scales, std::span<const CriticalPointEntry> entries,
                                              std::span<const GradientNormMinimum> gradient_norm_minima) {
  std::vector<const CriticalPointEntry*> minima;
  std::vector<const CriticalPointEntry*> saddles;
  for (const CriticalPointEntry& entry : entries) {
    if (!(std::abs(entry.point.curvature.value_or(0)) > entry.analysis.curvature_tolerance)) return std::nullopt;
    (entry.point.index == 0 ? minima : saddles).push_back(&entry);
  }
  if (minima.empty()) return std::nullopt;

  const double alpha = select_smallest_curvatures(saddles);
  const double gamma = select_smallest_curvatures(minima);
  const auto find_convexity_radius = [&](const PointAnalysis& analysis, Ray& ray) {
    return ray.find_max_distance([&](ConstSpan spectrum) { return spectrum[analysis.nullity()] >= gamma; });
  };
  const double delta = find_min_over_rays(scales, minima, find_convexity_radius) / 2;

  const auto evaluate_minimum_boundary_gradient_norm = [&](const PointAnalysis&, Ray& ray) {
    return ray.move_to_distance(delta).gradient_norm();
  };
  const auto evaluate_saddle_boundary_gradient_norm = [&](const PointAnalysis&, Ray& ray) {
    const double t = ray.find_max_distance([&](ConstSpan spectrum) { return spectrum.front() <= -alpha; });
    return t < scales.length_scale ? ray.move_to_distance(t).gradient_norm() : infinity;
  };
  double beta = std::min(find_min_over_rays(scales, minima, evaluate_minimum_boundary_gradient_norm),
                         find_min_over_rays(scales, saddles, evaluate_saddle_boundary_gradient_norm));
  for (const auto& [gradient_norm, min_curvature] : gradient_norm_minima) {
    if (min_curvature > -alpha) beta = std::min(beta, gradient_norm);
  }
  return Ridability{.alpha = alpha, .beta = beta, .gamma = gamma, .delta = delta};
}

}  // namespace ridable
