#include <ridable/framework/linalg/simd/sphere_kernels.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/common/sphere_product.hpp>
#include <ridable/manifolds/repeatable.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

// The base class rejects an empty layout.
Index count_spheres(const Layout& layout, Index block_length) {
  return layout.size() / std::max<Index>(block_length, 1);
}

void compute_sphere_log(ConstSpan x, ConstSpan y, Span out) {
  const Index block_length = std::ssize(x);
  // Subtracting the nearer of x and -x before projecting avoids cancellation when y is close to either.
  linalg::axpby(1, y, linalg::dot(x, y) >= 0 ? -1 : 1, x, out);
  linalg::remove_radial_components(block_length, x, out, out);
  const double angle = compute_angle(x, y);
  if (angle > 1 && linalg::norm(out) <= 4 * epsilon) {
    // y = -x, so every direction is a geodesic. Use the axis of the entry of x with the smallest magnitude.
    Index axis_index = 0;
    as_vector(x).cwiseAbs().minCoeff(&axis_index);
    linalg::fill(out, 0);
    out[axis_index] = 1;
    linalg::remove_radial_components(block_length, x, out, out);
  }
  const double tangent_norm = linalg::norm(out);
  linalg::scale(tangent_norm > 0 ? angle / tangent_norm : 0, out, out);
}

class SphereProductTangentSpace : public RepeatableTangents {
 public:
  explicit SphereProductTangentSpace(Index block_length) : block_length_(block_length) {}

  std::unique_ptr<TangentSpace> repeated(Index /*copy_count*/) const override {
    return std::make_unique<SphereProductTangentSpace>(block_length_);
  }

  void project(Span v) override { gradient(v, v); }

  void gradient(ConstSpan g, Span out) override { linalg::remove_radial_components(block_length_, point(), g, out); }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    linalg::apply_weingarten_map(block_length_, point(), g, v, h, out);
  }

  void retract(ConstSpan v, double t, Span out) override {
    linalg::step_and_normalize(block_length_, point(), t, v, out);
  }

  void exp(ConstSpan v, double t, Span out) override {
    for (auto offset = 0uz; offset < v.size(); offset += block_length_) {
      const double step_norm = linalg::norm(v.subspan(offset, block_length_));
      linalg::axpby(std::cos(t * step_norm), point().subspan(offset, block_length_),
                    step_norm > 0 ? std::sin(t * step_norm) / step_norm : 0, v.subspan(offset, block_length_),
                    out.subspan(offset, block_length_));
    }
    // Renormalize so that rounding errors do not accumulate over many steps.
    linalg::step_and_normalize(block_length_, out, 0, out, out);
  }

  void log(ConstSpan y, Span out) override {
    for (auto offset = 0uz; offset < y.size(); offset += block_length_) {
      compute_sphere_log(point().subspan(offset, block_length_), y.subspan(offset, block_length_),
                         out.subspan(offset, block_length_));
    }
  }

 private:
  Index block_length_;
};

}  // namespace

double compute_angle(ConstSpan x, ConstSpan y) {
  return 2 * std::atan2((as_vector(x) - as_vector(y)).norm(), (as_vector(x) + as_vector(y)).norm());
}

SphereProductManifold::SphereProductManifold(const Layout& layout)
    : SphereProductManifold(layout, get_scalar_width(layout.field) * (layout.by_rows ? layout.columns : layout.rows)) {}

SphereProductManifold::SphereProductManifold(const Layout& layout, Index block_length)
    : Manifold({.layout = layout,
                .dimension = layout.size() - count_spheres(layout, block_length),
                .length_scale = std::sqrt(static_cast<double>(count_spheres(layout, block_length)))}),
      block_length_(block_length) {}

std::string SphereProductManifold::name() const {
  const bool is_complex = layout().field == Field::complex;
  const char* const prefix = is_complex ? "Complex" : "";
  const std::string shape = format_shape(layout().shape());
  if (block_length_ == point_size()) return fmt::format("{}Sphere({})", prefix, shape);
  if (is_complex && block_length_ == 2) return fmt::format("UnitModulus({})", shape);
  return fmt::format("{}Oblique{}({})", prefix, layout().by_rows ? "Rows" : "", shape);
}

std::unique_ptr<TangentSpace> SphereProductManifold::make_tangent_space() const {
  return std::make_unique<SphereProductTangentSpace>(block_length_);
}

void SphereProductManifold::random_point(Random& random, Span out) const {
  random.fill_normal(out);
  linalg::step_and_normalize(block_length_, out, 0, out, out);
}

void SphereProductManifold::normalize(Span x) const {
  auto blocks = as_matrix(x, block_length_, std::ssize(x) / block_length_);
  for (auto block : blocks.colwise()) block /= block.cwiseAbs().maxCoeff();  // prevents overflow and underflow
  linalg::step_and_normalize(block_length_, x, 0, x, x);
}

double SphereProductManifold::constraint_error(ConstSpan x) const {
  const auto blocks = as_matrix(x, block_length_, std::ssize(x) / block_length_);
  return (blocks.colwise().norm().array() - 1).abs().maxCoeff<Eigen::PropagateNaN>();
}

// The default, |log|, is wrong in dimension 0, where no tangent vector connects the two points.
double SphereProductManifold::distance(ConstSpan x, ConstSpan y) const {
  double squared_distance = 0;
  for (auto offset = 0uz; offset < x.size(); offset += block_length_) {
    const double angle = compute_angle(x.subspan(offset, block_length_), y.subspan(offset, block_length_));
    squared_distance += angle * angle;
  }
  return std::sqrt(squared_distance);
}

// The real Sphere(1) is {-1, 1}.
bool SphereProductManifold::switch_component(Span x) const {
  if (point_size() != 1) return false;
  if (!x.empty()) x[0] = -x[0];
  return true;
}

}  // namespace ridable
