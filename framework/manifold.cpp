#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/manifold.hpp>

namespace ridable {
namespace {

void require_identity_embedding(TangentSpace& space, ConstSpan v, std::size_t point_size) {
  if (v.size() != point_size || space.embed(v).data() != v.data()) {
    throw Unsupported("this manifold overrides embed, but not invert_embedding and invert_gradient");
  }
}

}  // namespace

void TangentSpace::gradient(ConstSpan g, Span out) {
  linalg::copy(g, out);
  project(out);
}

void TangentSpace::invert_embedding(ConstSpan w, Span out) {
  require_identity_embedding(*this, out, w.size());
  linalg::copy(w, out);
  project(out);
}

void TangentSpace::invert_gradient(ConstSpan v, Span out) {
  require_identity_embedding(*this, v, out.size());
  linalg::copy(v, out);
}

void TangentSpace::exp(ConstSpan /*v*/, double /*t*/, Span /*out*/) {
  throw Unsupported("this manifold does not implement exp");
}

void TangentSpace::log(ConstSpan /*y*/, Span /*out*/) { throw Unsupported("this manifold does not implement log"); }

void TangentSpace::random_direction(Random& random, Span out) {
  linalg::sample_normal_entries(random, out);
  project(out);
  const double direction_norm = linalg::norm(out);
  linalg::scale(direction_norm > 1e-10 ? 1 / direction_norm : 0, out, out);
}

Manifold::Manifold(const Sizes& sizes) : sizes_(sizes) {
  const Layout& shape = layout();
  require(shape.rows > 0 && shape.columns > 0 && shape.copies > 0,
          "manifold sizes must be at least 1, got rows={}, columns={}, copies={}", shape.rows, shape.columns,
          shape.copies);
  require_memory(static_cast<double>(shape.rows) * static_cast<double>(shape.columns) *
                     static_cast<double>(shape.copies) * sizeof(double),
                 "a manifold point");
  require(length_scale() > 0 && length_scale() < infinity, "length_scale must be positive and finite, got {}",
          length_scale());
}

void Manifold::read_point(const StartPoint& point, Span out) const {
  if (!point.components().empty()) {
    throw_input_error("expected a point of {}, got a tuple of {} components", name(), point.components().size());
  }
  layout().from_array(point, out);
}

double Manifold::distance(ConstSpan x, ConstSpan y) const {
  const auto space = make_tangent_space();
  Vector step(tangent_size());
  space->move_to(x);
  space->log(y, step);
  return linalg::norm(step);
}

}  // namespace ridable
