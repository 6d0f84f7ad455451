#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/constrained/box.hpp>

namespace ridable {
namespace {

class BoxTangentSpace : public TangentSpace {
 public:
  explicit BoxTangentSpace(const Box& box) : box_(box) {}

  TangentSpace& base() { return *base_; }

  void move_from(TangentSpace& origin, ConstSpan v, double t, Span x) override {
    base_->move_from(Box::get_base_space(origin), v, t, x);
    box_.clip(x);
    is_base_current_ = true;
    move_to(x);
  }

  void project(Span v) override {
    base_->project(v);
    as_vector(v).array() *= is_free_;
  }

  void retract(ConstSpan v, double t, Span out) override {
    base_->retract(v, t, out);
    box_.clip(out);
  }

  void gradient(ConstSpan g, Span out) override {
    base_->gradient(g, out);
    if (box_.margins.size() == 0) {
      const auto x = as_vector(point()).array();
      const auto slope = as_vector(out).array();
      is_free_ = ((x > box_.lower() || slope < 0) && (x < box_.upper() || slope > 0)).cast<double>();
    }
    as_vector(out).array() *= is_free_;
  }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    base_->hessian(g, v, h, out);
    as_vector(out).array() *= is_free_;
  }

  // At a vertex every direction is zero, and a step along one is NaN.
  bool is_valid() override { return base_->is_valid() && linalg::all_finite(point()); }
  ConstSpan embed(ConstSpan v) override { return base_->embed(v); }
  void invert_embedding(ConstSpan w, Span out) override { base_->invert_embedding(w, out); }
  void invert_gradient(ConstSpan v, Span out) override { base_->invert_gradient(v, out); }
  std::optional<double> extent() const override { return base_->extent(); }
  bool compute_inward_direction(ConstSpan g, Span out) override { return base_->compute_inward_direction(g, out); }

 private:
  void prepare() override {
    if (!std::exchange(is_base_current_, false)) base_->move_to(point());
    const auto x = as_vector(point()).array();
    is_free_ = (x - box_.lower()).min(box_.upper() - x);
    if (box_.margins.size() > 0) is_free_ -= box_.margins;
    is_free_ = (is_free_ > 0).cast<double>();
  }

  const Box& box_;
  std::unique_ptr<TangentSpace> base_ = box_.base().make_tangent_space();
  bool is_base_current_ = false;
  Eigen::ArrayXd is_free_;  // 1 or 0
};

}  // namespace

Box::Box(const Manifold& base, Vector lower, Vector upper)
    : Manifold({base.layout(), base.dimension(), base.length_scale()}),
      base_(base),
      lower_(std::move(lower)),
      upper_(std::move(upper)) {}

std::vector<bool> Box::find_flat_coordinates(const Manifold& manifold) {
  const Index size = manifold.point_size();
  std::vector<bool> is_flat(size, false);
  if (manifold.tangent_size() != size) return is_flat;
  Random random(1);
  Vector x(size);
  Vector step(size);
  manifold.random_point(random, x);
  random.fill_normal(step);
  const std::unique_ptr<TangentSpace> space = manifold.make_tangent_space();
  space->move_to(x);
  Vector end = step;
  space->project(end);
  space->retract(Vector(end), 1, end);
  for (Index i = 0; i < size; ++i) is_flat[i] = end[i] == x[i] + step[i];
  return is_flat;
}

TangentSpace& Box::get_base_space(TangentSpace& space) { return static_cast<BoxTangentSpace&>(space).base(); }

std::unique_ptr<TangentSpace> Box::make_tangent_space() const { return std::make_unique<BoxTangentSpace>(*this); }

void Box::random_point(Random& random, Span out) const {
  base_.random_point(random, out);
  move_inside(random, out);
}

void Box::exclude_bounds_at(ConstSpan x) {
  for (Index i = 0; i < std::ssize(x); ++i) {
    const double shift = epsilon * std::max(std::abs(x[i]), std::min(upper_[i] - lower_[i], length_scale()));
    if (upper_[i] - lower_[i] <= shift) continue;
    if (x[i] == lower_[i]) lower_[i] += shift;
    if (x[i] == upper_[i]) upper_[i] -= shift;
  }
}

void Box::move_inside(Random& random, Span x) const {
  for (Index i = 0; i < std::ssize(x); ++i) {
    if (x[i] >= lower_[i] && x[i] <= upper_[i]) continue;
    const double distance = random.uniform() * std::min(upper_[i] - lower_[i], length_scale());
    x[i] = x[i] < lower_[i] ? lower_[i] + distance : upper_[i] - distance;
  }
}

}  // namespace ridable
