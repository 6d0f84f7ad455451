#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/hyperbolic.hpp>
#include <ridable/manifolds/repeatable.hpp>

#include <fmt/format.h>

#include <numeric>

namespace ridable {
namespace {

// A copy has few coordinates, for which a plain loop is faster than a kernel.
double dot_short(ConstSpan a, ConstSpan b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

double compute_time_coordinate(ConstSpan s) { return std::sqrt(1 + dot_short(s, s)); }

class HyperbolicTangentSpace : public RepeatableTangents {
  // Defined first because their return types are deduced.
  auto slice_ambient(auto coordinates, Index i) const { return coordinates.subspan(i * (n_ + 1), n_ + 1); }
  auto slice_spatial(auto coordinates, Index i) const { return slice_ambient(coordinates, i).last(n_); }
  auto slice_tangent(auto coordinates, Index i) const { return coordinates.subspan(i * n_, n_); }

 public:
  HyperbolicTangentSpace(Index n, Index copy_count)
      : n_(n), copy_count_(copy_count), ambient_vector_((n + 1) * copy_count) {}

  std::unique_ptr<TangentSpace> repeated(Index copy_count) const override {
    return std::make_unique<HyperbolicTangentSpace>(n_, copy_count_ * copy_count);
  }

  // x0 overflows at a distance of about 355 from the origin.
  bool is_valid() override { return linalg::all_finite(point()); }

  void project(Span /*v*/) override {}
  void retract(ConstSpan v, double t, Span out) override { exp(v, t, out); }

  ConstSpan embed(ConstSpan v) override {
    for (Index i = 0; i < copy_count_; ++i) {
      const auto x = as_vector(slice_ambient(point(), i));
      const auto step = as_vector(slice_tangent(v, i));
      auto velocity = as_vector(slice_ambient(Span(ambient_vector_), i));
      velocity[0] = x.tail(n_).dot(step);
      velocity.tail(n_) = step + velocity[0] / (1 + x[0]) * x.tail(n_);
    }
    return ambient_vector_;
  }

  void gradient(ConstSpan g, Span out) override {
    for (Index i = 0; i < copy_count_; ++i) {
      const double time = slice_ambient(point(), i)[0];
      const ConstSpan s = slice_spatial(point(), i);
      const ConstSpan spatial_gradient = slice_spatial(g, i);
      const double radial_coefficient = slice_ambient(g, i)[0] + dot_short(s, spatial_gradient) / (1 + time);
      for (Index k = 0; k < n_; ++k) out[i * n_ + k] = spatial_gradient[k] + radial_coefficient * s[k];
    }
  }

  // The columns of E are orthonormal in the Minkowski metric J, so E'J inverts it.
  void invert_embedding(ConstSpan w, Span out) override {
    linalg::copy(w, ambient_vector_);
    negate_time_coordinates(ambient_vector_);
    gradient(ambient_vector_, out);
  }

  void invert_gradient(ConstSpan v, Span out) override {
    linalg::copy(embed(v), out);
    negate_time_coordinates(out);
  }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    gradient(h, out);
    for (Index i = 0; i < copy_count_; ++i) {
      const double curvature_coefficient = as_vector(slice_ambient(g, i)).dot(as_vector(slice_ambient(point(), i)));
      as_vector(slice_tangent(out, i)) += curvature_coefficient * as_vector(slice_tangent(v, i));
    }
  }

  // The spatial part of cosh(r) x + sinh(r) / |v| embed(v), for r = t |v|. One call of expm1 gives both functions.
  void exp(ConstSpan v, double t, Span out) override {
    for (Index i = 0; i < copy_count_; ++i) {
      const double time = slice_ambient(point(), i)[0];
      const ConstSpan s = slice_spatial(point(), i);
      const ConstSpan step = slice_tangent(v, i);
      const double step_norm = std::sqrt(dot_short(step, step));
      const double growth = std::expm1(std::abs(t) * step_norm);
      const double half_decay = growth / (2 * growth + 2);
      const double step_coefficient = step_norm > 0 ? std::copysign(growth / 2 + half_decay, t) / step_norm : 0;
      const double point_coefficient = 1 + growth * half_decay + step_coefficient * dot_short(s, step) / (1 + time);
      const Span y = slice_ambient(out, i);
      for (Index k = 0; k < n_; ++k) y[k + 1] = point_coefficient * s[k] + step_coefficient * step[k];
      y[0] = compute_time_coordinate(y.last(n_));
    }
  }

  // The Minkowski inner products of y - x with the columns of E form a vector of norm sinh(distance).
  void log(ConstSpan y, Span out) override {
    as_vector(ambient_vector_) = as_vector(y) - as_vector(point());
    invert_embedding(ambient_vector_, out);
    for (Index i = 0; i < copy_count_; ++i) {
      auto step = as_vector(slice_tangent(out, i));
      if (const double step_norm = step.norm(); step_norm > 0) step *= std::asinh(step_norm) / step_norm;
    }
  }

 private:
  void negate_time_coordinates(Span w) const { as_matrix(w, n_ + 1, copy_count_).row(0) *= -1; }

  Index n_;
  Index copy_count_;
  Vector ambient_vector_;
};

}  // namespace

Hyperbolic::Hyperbolic(Index n)
    : Manifold({.layout = {.rows = n > 0 ? n + 1 : n}, .dimension = n, .tangent_size = n}) {}

std::string Hyperbolic::name() const { return fmt::format("Hyperbolic({})", dimension()); }

std::unique_ptr<TangentSpace> Hyperbolic::make_tangent_space() const {
  return std::make_unique<HyperbolicTangentSpace>(dimension(), 1);
}

void Hyperbolic::random_point(Random& random, Span out) const {
  random.fill_normal(out, 1 / std::sqrt(static_cast<double>(dimension())));
  normalize(out);
}

void Hyperbolic::normalize(Span x) const { x[0] = compute_time_coordinate(x.subspan(1)); }

double Hyperbolic::constraint_error(ConstSpan x) const {
  return std::abs(x[0] / compute_time_coordinate(x.subspan(1)) - 1);
}

}  // namespace ridable
