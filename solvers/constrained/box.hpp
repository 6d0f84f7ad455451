// A manifold with bounds on some of its flat coordinates. A retraction ends at a bound, and the tangent space omits the
// coordinates that the gradient presses against one. Any solver on it is a two-metric projection method (Bertsekas,
// "Projected Newton methods for optimization problems with simple constraints", 1982).
#pragma once

#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/manifold.hpp>

namespace ridable {

class Box : public Manifold {
 public:
  /// `base` must outlive this object. `lower` and `upper` are infinite for a coordinate that is not flat.
  Box(const Manifold& base, Vector lower, Vector upper);

  /// Returns for each coordinate of a point whether steps change it as in Euclidean space.
  static std::vector<bool> find_flat_coordinates(const Manifold& manifold);
  /// Returns the base manifold's tangent space, in which no coordinate is fixed, for a tangent space of a Box.
  static TangentSpace& get_base_space(TangentSpace& space);

  std::string name() const override { return base_.name(); }
  std::unique_ptr<TangentSpace> make_tangent_space() const override;
  void random_point(Random& random, Span out) const override;
  void normalize(Span x) const override { base_.normalize(x); }
  double constraint_error(ConstSpan x) const override { return base_.constraint_error(x); }
  bool randomize_representative(Random& random, Span x) const override {
    return base_.randomize_representative(random, x);
  }
  std::vector<int> label_factors() const override { return base_.label_factors(); }

  const Manifold& base() const { return base_; }
  auto lower() const { return as_vector(lower_).array(); }
  auto upper() const { return as_vector(upper_).array(); }
  void clip(Span x) const { as_vector(x) = as_vector(x).array().max(lower()).min(upper()); }
  /// Moves the coordinates that are outside the bounds to random interior values.
  void move_inside(Random& random, Span x) const;

  /// Moves the bounds that `x` touches inward by a rounding error, for a cost such as x log x that is undefined there.
  void exclude_bounds_at(ConstSpan x);

  /// If not empty, the coordinates within these distances of a bound are fixed, whatever the gradient.
  Eigen::ArrayXd margins;

 private:
  const Manifold& base_;
  Vector lower_;
  Vector upper_;
};

}  // namespace ridable
