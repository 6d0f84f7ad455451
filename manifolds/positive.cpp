#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/manifolds/positive.hpp>
#include <ridable/manifolds/sphere.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace ridable {
namespace {

// x = y^2. to_inner() takes the nonnegative root, and TangentSpace::move_from() restores the sign of y.
class SquareReparametrization : public Reparametrization {
 public:
  void to_inner(ConstSpan x, Span y) const override {
    linalg::assign_entries(y, as_vector(x).unaryExpr([](double square) { return std::sqrt(std::max(square, 0.0)); }));
  }

  void to_outer(ConstSpan y, Span x) const override {
    const auto square = [](double root) { return std::max(root * root, std::numeric_limits<double>::min()); };
    linalg::assign_entries(x, as_vector(y).unaryExpr(square));
  }

  void pushforward(ConstSpan y, ConstSpan dy, Span out) const override {
    linalg::assign_entries(out, 2 * as_vector(y).cwiseProduct(as_vector(dy)));
  }

  void pullback(ConstSpan y, ConstSpan g, Span out) const override { pushforward(y, g, out); }

  void invert_pushforward(ConstSpan y, ConstSpan dx, Span out) const override {
    linalg::assign_entries(out, as_vector(dx).cwiseQuotient(2 * as_vector(y)));
  }

  void invert_pullback(ConstSpan y, ConstSpan g, Span out) const override { invert_pushforward(y, g, out); }

  void add_curvature_term(ConstSpan g, ConstSpan dy, Span out) const override {
    linalg::assign_entries(out, as_vector(out) + 2 * as_vector(g).cwiseProduct(as_vector(dy)));
  }

  void select_nearest_preimage(ConstSpan reference, Span y) const override {
    const auto copy_sign = [](double magnitude, double sign) { return std::copysign(magnitude, sign); };
    linalg::assign_entries(y, as_vector(y).binaryExpr(as_vector(reference), copy_sign));
  }

  double metric_scale() const override { return 2; }
};

TypicalLength compute_root_length(Index n, TypicalLength typical_entry) {
  return {std::sqrt(static_cast<double>(n) * typical_entry.value)};
}

}  // namespace

ElementwiseSquareManifold::ElementwiseSquareManifold(std::shared_ptr<const Manifold> root_manifold)
    : ReparametrizedManifold(std::move(root_manifold), std::make_shared<SquareReparametrization>()) {}

// Samples in the interior, because the Riemannian gradient tends to zero at the boundary.
void ElementwiseSquareManifold::random_point(Random& random, Span out) const {
  const double typical_entry = length_scale() * length_scale() / static_cast<double>(out.size());
  for (double& entry : out) entry = typical_entry * (0.7 + 0.6 * random.uniform());
  normalize(out);
}

double ElementwiseSquareManifold::constraint_error(ConstSpan x) const {
  return as_vector(x).minCoeff() <= 0 ? infinity : ReparametrizedManifold::constraint_error(x);
}

Positive::Positive(Index n, TypicalLength typical_length)
    : ElementwiseSquareManifold(std::make_shared<Euclidean>(n, compute_root_length(n, typical_length))) {}

std::string Positive::name() const { return fmt::format("Positive({})", point_size()); }

Simplex::Simplex(Index n) : ElementwiseSquareManifold(std::make_shared<Sphere>(n)) {}

std::string Simplex::name() const { return fmt::format("Simplex({})", point_size()); }

}  // namespace ridable
