#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/orthonormal_frames.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/common/stiefel_tangent_space.hpp>
#include <ridable/manifolds/stiefel.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

linalg::FrameWorkspace make_frame_workspace(const Layout& layout) {
  return {layout.rows, layout.columns, layout.field};
}

// X'X = I is one equation for each real degree of freedom of a k x k Hermitian matrix.
Index count_orthonormality_constraints(const Layout& layout) {
  const Index k = layout.columns;
  return k + get_scalar_width(layout.field) * k * (k - 1) / 2;
}

}  // namespace

StiefelManifold::StiefelManifold(const Layout& layout)
    : StiefelManifold(layout, layout.size() - count_orthonormality_constraints(layout)) {}

StiefelManifold::StiefelManifold(const Layout& layout, Index dimension)
    : Manifold(
          {.layout = layout, .dimension = dimension, .length_scale = std::sqrt(static_cast<double>(layout.columns))}) {
  require(layout.columns <= layout.rows, "orthonormal columns require columns <= rows, got columns={}, rows={}",
          layout.columns, layout.rows);
}

std::string StiefelManifold::name() const {
  return fmt::format("{}Stiefel({} x {})", layout().field == Field::complex ? "Complex" : "", layout().rows,
                     layout().columns);
}

std::unique_ptr<TangentSpace> StiefelManifold::make_tangent_space() const {
  return std::make_unique<StiefelTangentSpace>(layout());
}

// The polar factor of a Gaussian matrix is uniformly distributed. Resample if the matrix is numerically singular.
void StiefelManifold::random_point(Random& random, Span out) const {
  for (bool is_finite = false; !is_finite; is_finite = linalg::all_finite(out)) {
    random.fill_normal(out);
    normalize(out);
  }
}

void StiefelManifold::normalize(Span x) const {
  as_vector(x) /= as_vector(x).cwiseAbs().maxCoeff();  // prevents overflow and underflow in X'X
  make_frame_workspace(layout()).orthonormalize(x);
}

double StiefelManifold::constraint_error(ConstSpan x) const {
  return make_frame_workspace(layout()).compute_orthonormality_error(x);
}

// Negating a column of an orthogonal matrix changes the sign of its determinant.
bool StiefelManifold::switch_component(Span x) const {
  if (layout().field != Field::real || layout().rows != layout().columns) return false;
  if (!x.empty()) as_vector(x).head(layout().rows) *= -1;
  return true;
}

}  // namespace ridable
