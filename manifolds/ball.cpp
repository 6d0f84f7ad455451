#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/ball.hpp>
#include <ridable/manifolds/oblique.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

// Drops the last coordinate s of each unit vector y = (x, s), where x has `n` entries.
class EquatorialProjection : public Reparametrization {
 public:
  explicit EquatorialProjection(Index n) : n_(n) {}

  void to_inner(ConstSpan x, Span y) const override {
    append_coordinates(x, y, [&](Index j) {
      const double square = 1 - view_outer(x).col(j).squaredNorm();
      return square > square_error_ ? std::sqrt(square) : 0;
    });
  }

  void to_outer(ConstSpan y, Span x) const override {
    for_each_ball(y, [&](Index j) { std::copy_n(&y[j * (n_ + 1)], n_, &x[j * n_]); });
  }

  void pushforward(ConstSpan /*y*/, ConstSpan dy, Span out) const override { to_outer(dy, out); }

  void pullback(ConstSpan /*y*/, ConstSpan g, Span out) const override {
    append_coordinates(g, out, [](Index /*j*/) { return 0.0; });
  }

  // ds = -<x, dx> / s
  void invert_pushforward(ConstSpan y, ConstSpan dx, Span out) const override {
    append_coordinates(dx, out, [&](Index j) {
      return -view_inner(y).col(j).head(n_).dot(view_outer(dx).col(j)) * invert_height(view_inner(y)(n_, j));
    });
  }

  void invert_pullback(ConstSpan y, ConstSpan g, Span out) const override {
    for_each_ball(y, [&](Index j) {
      const double weight = view_inner(g)(n_, j) * invert_height(view_inner(y)(n_, j));
      view_outer(out).col(j) = view_inner(g).col(j).head(n_) - weight * view_inner(y).col(j).head(n_);
    });
  }

  // x determines only s^2, to within rounding. Keeping the reference's s gives it all digits near the boundary.
  void select_nearest_preimage(ConstSpan reference, Span y) const override {
    for_each_ball(y, [&](Index j) {
      const Index i = j * (n_ + 1) + n_;
      const bool is_preimage = std::abs(y[i] * y[i] - reference[i] * reference[i]) <= 2 * square_error_;
      y[i] = is_preimage ? reference[i] : std::copysign(y[i], reference[i]);
    });
  }

 private:
  template <class Element>
  using Columns = decltype(as_matrix(std::span<Element>(), 0, 0));

  template <class Element>
  Columns<Element> view_outer(std::span<Element> x) const {
    return as_matrix(x, n_, std::ssize(x) / n_);
  }
  template <class Element>
  Columns<Element> view_inner(std::span<Element> y) const {
    return as_matrix(y, n_ + 1, std::ssize(y) / (n_ + 1));
  }

  template <class Visitor>
  void for_each_ball(ConstSpan y, const Visitor& visit) const {
    linalg::parallel_for_each(std::ssize(y) / (n_ + 1), 8 + n_, visit);
  }

  void append_coordinates(ConstSpan x, Span y, auto compute_last_coordinate) const {
    for_each_ball(y, [&](Index j) {
      std::copy_n(&x[j * n_], n_, &y[j * (n_ + 1)]);
      y[j * (n_ + 1) + n_] = compute_last_coordinate(j);
    });
  }

  // 1 / s, or 0 on the boundary, where no tangent vector moves x radially.
  double invert_height(double s) const { return s / (s * s + square_error_); }

  Index n_;
  double square_error_ = 4 * epsilon * std::sqrt(n_);  // the rounding error of 1 - |x|^2
};

Index get_ball_dimension(const Layout& layout) {
  require(layout.rows >= 1 && layout.columns >= 1, "Ball: sizes must be at least 1, got rows={}, columns={}",
          layout.rows, layout.columns);
  return layout.by_rows ? layout.columns : layout.rows;
}

std::shared_ptr<const Manifold> make_lifted_spheres(const Layout& layout) {
  const Index n = get_ball_dimension(layout);
  return std::make_shared<Oblique>(n + 1, layout.by_rows ? layout.rows : layout.columns);
}

}  // namespace

BallProductManifold::BallProductManifold(const Layout& layout)
    : ReparametrizedManifold(make_lifted_spheres(layout),
                             std::make_shared<EquatorialProjection>(get_ball_dimension(layout)), layout) {}

std::string BallProductManifold::name() const {
  return fmt::format("Ball{}({})", layout().by_rows ? "Rows" : "", format_shape(layout().shape()));
}

// Samples in the interior, because the radial gradient tends to zero at the boundary.
void BallProductManifold::random_point(Random& random, Span out) const {
  ReparametrizedManifold::random_point(random, out);
  linalg::scale(0.75, out, out);
}

}  // namespace ridable
