#include <ridable/framework/linalg/dense/decompositions.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/common/basis_change.hpp>
#include <ridable/manifolds/common/stiefel_tangent_space.hpp>
#include <ridable/manifolds/grassmann.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

class GrassmannTangentSpace : public StiefelTangentSpace {
 public:
  using StiefelTangentSpace::StiefelTangentSpace;

  void gradient(ConstSpan g, Span out) override {
    frames().subtract_product(g, point(), frames().adjoint_product(point(), g), out);
  }

  // The singular values of X'Y are the cosines of the principal angles. The sines are computed separately,
  // from the components of Y normal to X, because acos is inaccurate for small angles.
  void log(ConstSpan y, Span out) override {
    const auto [left_vectors, cosines, right_vectors] =
        linalg::compute_svd(field(), columns(), frames().adjoint_product(point(), y));
    Vector normal_components(y.size());
    linalg::gemm(field(), columns(), linalg::GemmMode::no_adjoint, y, right_vectors, normal_components);
    project(normal_components);
    const Index column_length = std::ssize(y) / columns();
    for (Index j = 0; j < columns(); ++j) {
      const Span normal_component = Span(normal_components).subspan(j * column_length, column_length);
      const double sine = linalg::norm(normal_component);
      if (sine > 0) linalg::scale(std::atan2(sine, cosines[j]) / sine, normal_component, normal_component);
    }
    linalg::gemm(field(), columns(), linalg::GemmMode::adjoint_second, normal_components, left_vectors, out);
  }
};

}  // namespace

GrassmannManifold::GrassmannManifold(const Layout& layout)
    : StiefelManifold(layout, get_scalar_width(layout.field) * layout.columns * (layout.rows - layout.columns)) {}

std::string GrassmannManifold::name() const {
  return fmt::format("{}Grassmann({} x {})", layout().field == Field::complex ? "Complex" : "", layout().rows,
                     layout().columns);
}

std::unique_ptr<TangentSpace> GrassmannManifold::make_tangent_space() const {
  return std::make_unique<GrassmannTangentSpace>(layout());
}

bool GrassmannManifold::randomize_representative(Random& random, Span x) const {
  const Vector basis(x.begin(), x.end());
  linalg::gemm(layout().field, layout().columns, linalg::GemmMode::no_adjoint, basis,
               sample_basis_change(random, layout().field, layout().columns), x);
  return true;
}

}  // namespace ridable
