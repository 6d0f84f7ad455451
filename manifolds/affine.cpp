#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/square_matrix.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/affine.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

// An equation is dependent if its angle to the span of the others is smaller than this.
constexpr double min_equation_angle = 1e-12;

class AffineTangentSpace : public TangentSpace {
 public:
  explicit AffineTangentSpace(std::shared_ptr<const AffineManifold::Subspace> subspace)
      : subspace_(std::move(subspace)) {}

  void project(Span v) override { subspace_->project(v); }

  void retract(ConstSpan v, double t, Span out) override {
    linalg::axpby(t, v, 1, point(), out);
    subspace_->normalize(out);
  }

  void hessian(ConstSpan /*g*/, ConstSpan /*v*/, ConstSpan h, Span out) override { gradient(h, out); }
  void exp(ConstSpan v, double t, Span out) override { retract(v, t, out); }
  void log(ConstSpan y, Span out) override { linalg::axpby(1, y, -1, point(), out); }
  std::optional<double> extent() const override { return linalg::norm(point()); }

 private:
  std::shared_ptr<const AffineManifold::Subspace> subspace_;
};

void remove_normal_components(ConstSpan orthonormal_rows, Span v) {
  for (ConstSpan rest = orthonormal_rows; !rest.empty(); rest = rest.subspan(v.size())) {
    linalg::axpy(-linalg::dot(rest.first(v.size()), v), rest.first(v.size()), v);
  }
}

// Modified Gram-Schmidt with pivoting and reorthogonalization, on rows of norm 0 or 1 (Golub and Van Loan, Matrix
// Computations, 2013, section 5.4). Returns an orthonormal basis of the rows, and writes the minimum-norm solution of
// the independent equations to `solution`.
Vector orthonormalize_equations(const RowMajorMatrix<double>& a, const Eigen::VectorXd& b, Span solution) {
  RowMajorMatrix<double> residual_rows = a;
  const auto get_row = [&](Index i) { return as_span(residual_rows).subspan(i * a.cols(), a.cols()); };
  Eigen::VectorXd squared_norms = a.rowwise().squaredNorm();
  Vector basis;
  linalg::fill(solution, 0);
  for (Index pivot = 0; a.rows() > 0 && std::sqrt(squared_norms.maxCoeff(&pivot)) > min_equation_angle;) {
    const Span row = get_row(pivot);
    remove_normal_components(basis, row);
    const double row_norm = linalg::norm(row);
    linalg::scale(1 / row_norm, row, row);
    linalg::axpy((b[pivot] - a.row(pivot).dot(as_vector(solution))) / row_norm, row, solution);
    basis.append_range(row);
    squared_norms[pivot] = 0;
    for (Index i = 0; i < a.rows(); ++i) {
      if (squared_norms[i] == 0) continue;
      squared_norms[i] = linalg::axpby_dot(-linalg::dot(row, get_row(i)), row, 1, get_row(i), get_row(i), get_row(i));
    }
  }
  return basis;
}

AffineManifold::Subspace solve_equations(const Layout& layout, const AnyMatrix& matrix, const Array& b,
                                         TypicalLength typical_length) {
  const Array a =
      std::holds_alternative<Array>(matrix) ? std::get<Array>(matrix) : std::get<SparseMatrix>(matrix).to_dense();
  require(a.field() == Field::real && b.field() == Field::real,
          "AffineSubspace: A and b must be real, got complex entries");
  require(a.shape().size() >= 2 && b.size() == a.rows() && a.size() == a.rows() * layout.size(),
          "AffineSubspace: A must have one row for each of the {} entries of b, and one column for each of the {} "
          "entries of a point, got shape {}",
          b.size(), layout.size(), format_shape(a.shape()));
  require(linalg::all_finite(a.values()) && linalg::all_finite(b.values()),
          "AffineSubspace: A and b must be finite, got an entry that is NaN or infinity");

  // Unit rows make the rank independent of each equation's scale.
  RowMajorMatrix<double> rows = as_row_matrix(a.values(), a.rows(), layout.size());
  Eigen::VectorXd values = as_vector(b.values());
  for (Index i = 0; i < a.rows(); ++i) {
    const double row_norm = rows.row(i).stableNorm();
    if (row_norm == 0) continue;
    rows.row(i) /= row_norm;
    values[i] /= row_norm;
  }
  Vector offset(layout.size());
  Vector basis = orthonormalize_equations(rows, values, offset);
  const double tolerance =
      std::sqrt(epsilon) * linalg::norm(offset) + min_equation_angle * std::abs(typical_length.value);
  for (Index i = 0; i < a.rows(); ++i) {
    require(std::abs(rows.row(i).dot(as_vector(offset)) - values[i]) <= tolerance,
            "AffineSubspace: A x = b is inconsistent: b[{}] is {}, but the other equations imply {}", i, b.values()[i],
            a.matrix().row(i).dot(as_vector(offset)));
  }
  const Index rank = std::ssize(basis) / std::max<Index>(layout.size(), 1);
  return {fmt::format("AffineSubspace({}, codimension {})", format_shape(layout.shape()), rank), rank,
          [basis = std::move(basis)](Span v) { remove_normal_components(basis, v); }, std::move(offset)};
}

AffineManifold::Subspace make_structured_subspace(const Layout& layout, AffineManifold::Structure structure) {
  const Index n = layout.rows;
  if (structure == AffineManifold::Structure::centered) {
    return {fmt::format("CenteredMatrices({} x {})", n, layout.columns), layout.columns, [n](Span v) {
              auto matrix = as_matrix(v, n, std::ssize(v) / n);
              for (auto column : matrix.colwise()) column.array() -= column.mean();
            }};
  }
  if (structure == AffineManifold::Structure::symmetric) {
    return {fmt::format("SymmetricMatrices({})", n), n * (n - 1) / 2,
            [n](Span v) { linalg::make_hermitian(Field::real, n, v); }};
  }
  return {fmt::format("SkewSymmetricMatrices({})", n), n * (n + 1) / 2, [n](Span v) {
            auto matrix = as_matrix(v, n, n);
            for (Index j = 0; j < n; ++j) {
              for (Index i = 0; i <= j; ++i) {
                const double entry = matrix(i, j) / 2 - matrix(j, i) / 2;
                matrix(j, i) = -entry;
                matrix(i, j) = entry;
              }
            }
          }};
}

}  // namespace

void AffineManifold::Subspace::normalize(Span x) const {
  project(x);
  if (!offset.empty()) linalg::axpy(1, offset, x);
}

AffineManifold::AffineManifold(const Layout& layout, const AnyMatrix& a, const Array& b, TypicalLength typical_length)
    : AffineManifold(layout, solve_equations(layout, a, b, typical_length), typical_length) {}

AffineManifold::AffineManifold(const Layout& layout, Structure structure, TypicalLength typical_length)
    : AffineManifold(layout, make_structured_subspace(layout, structure), typical_length) {}

AffineManifold::AffineManifold(const Layout& layout, Subspace subspace, TypicalLength typical_length)
    : Manifold(
          {.layout = layout, .dimension = layout.size() - subspace.codimension, .length_scale = typical_length.value}),
      subspace_(std::make_shared<Subspace>(std::move(subspace))) {}

std::unique_ptr<TangentSpace> AffineManifold::make_tangent_space() const {
  return std::make_unique<AffineTangentSpace>(subspace_);
}

void AffineManifold::random_point(Random& random, Span out) const {
  random.fill_normal(out, dimension() > 0 ? length_scale() / std::sqrt(dimension()) : 0);
  normalize(out);
}

double AffineManifold::constraint_error(ConstSpan x) const {
  Vector nearest_point(x.begin(), x.end());
  normalize(nearest_point);
  return (as_vector(x) - as_vector(nearest_point)).norm() / std::max(linalg::norm(x), length_scale());
}

}  // namespace ridable
