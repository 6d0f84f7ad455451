#include <ridable/framework/linalg/dense/orthonormal_frames.hpp>
#include <ridable/framework/linalg/dense/square_matrix.hpp>
#include <ridable/framework/linalg/eigen/gram_spectrum.hpp>
#include <ridable/framework/linalg/eigen/symmetric_eigen.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/common/real_representation.hpp>
#include <ridable/manifolds/spd.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

using linalg::GemmMode;

bool has_cholesky_factor(const Layout& layout, ConstSpan x) {
  Vector cholesky_factor(x.begin(), x.end());
  return linalg::factor_cholesky(layout.field, layout.rows, cholesky_factor);
}

// Views the real parts of the diagonal entries of the n x n matrix `x`.
template <class Element>
auto view_real_diagonal(Field field, Index n, std::span<Element> x) {
  using Plain = std::conditional_t<std::is_const_v<Element>, const Eigen::VectorXd, Eigen::VectorXd>;
  return Eigen::Map<Plain, 0, Eigen::InnerStride<>>(x.data(), n,
                                                    Eigen::InnerStride<>((n + 1) * get_scalar_width(field)));
}

class SpdTangentSpace : public TangentSpace {
 public:
  SpdTangentSpace(Field field, Index n) : field_(field), n_(n) {}

  // Requires a margin, so that a factorization with other rounding errors, such as the cost's, succeeds too. With
  // D^2 = diag(X), Cholesky's success depends on the smallest eigenvalue of H = D^-1 X D^-1 (Demmel's condition), and
  // its backward error in an entry of H is at most (n + 1) epsilon / 2 (Higham, Accuracy and Stability of Numerical
  // Algorithms, 2002, section 10.1). The margin covers two such errors. The worst case, in which all errors align, is n
  // times larger, but that margin would exclude condition numbers near 1e15.
  bool is_valid() override {
    const auto diagonal = view_real_diagonal(field_, n_, point());
    // Given the margin, this bound keeps X^-1 finite.
    constexpr double min_diagonal_entry = std::numeric_limits<double>::min() / epsilon;
    if (!has_cholesky_factor_ || !linalg::all_finite(point()) || diagonal.minCoeff() < min_diagonal_entry) return false;

    // The computed factor is exact for a matrix within n margins of H, in the 2-norm.
    const double margin = static_cast<double>(real_order_ + 1) * epsilon;
    const double bound =
        field_ == Field::real ? bound_min_scaled_eigenvalue<double>() : bound_min_scaled_eigenvalue<Complex>();
    if (bound > static_cast<double>(n_ + 1) * margin) return true;
    linalg::copy(point(), workspace_);
    view_real_diagonal(field_, n_, Span(workspace_)) -= margin * diagonal;
    return linalg::factor_cholesky(field_, n_, workspace_);
  }

  void project(Span v) override { linalg::make_hermitian(field_, n_, v); }
  void retract(ConstSpan v, double t, Span out) override { exp(v, t, out); }

  ConstSpan embed(ConstSpan v) override {
    apply_congruence(cholesky_factor_, v, ambient_vector_);
    return ambient_vector_;
  }

  void gradient(ConstSpan g, Span out) override { apply_adjoint_congruence(cholesky_factor_, g, out); }
  void invert_embedding(ConstSpan w, Span out) override { apply_congruence(invert_factor(), w, out); }
  void invert_gradient(ConstSpan v, Span out) override { apply_adjoint_congruence(invert_factor(), v, out); }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    gradient(g, workspace_);
    gradient(h, out);
    linalg::gemm(field_, n_, GemmMode::no_adjoint, v, workspace_, out, 1, 1);
    project(out);
  }

  // Computed as F F' with F = L exp(t W / 2), so that rounding is unlikely to make the result indefinite.
  void exp(ConstSpan v, double t, Span out) override {
    multiply_matrices(GemmMode::no_adjoint, cholesky_factor_, exponential_(t / 2, v), partial_product_);
    multiply_matrices(GemmMode::adjoint_second, partial_product_, partial_product_, out);
    project(out);
  }

  void log(ConstSpan y, Span out) override {
    linalg::copy(y, out);
    linalg::factor_cholesky(field_, n_, out);
    multiply_matrices(GemmMode::no_adjoint, invert_factor(), out, partial_product_);
    linalg::GramSpectrum spectrum(real_order_);
    Vector log_eigenvalues(real_order_);
    Vector eigenvectors(real_order_ * real_order_);
    Vector logarithm(eigenvectors.size());
    spectrum.decompose(to_real_representation(field_, n_, partial_product_, logarithm), eigenvectors, log_eigenvalues);
    spectrum.reconstruct_matrix(eigenvectors, log_eigenvalues, logarithm);
    from_real_representation(field_, n_, logarithm, out);
    project(out);
  }

  // Writes the positive semidefinite part of -sym(g), or I if `g` is empty. Adding it keeps X positive definite.
  bool compute_inward_direction(ConstSpan g, Span out) override {
    if (g.empty()) {
      linalg::fill(out, 0);
      linalg::add_to_diagonal(field_, n_, 1, out);
      return true;
    }
    if (!eigensolver_) eigensolver_.emplace(real_order_);
    linalg::copy(g, workspace_);
    project(workspace_);
    Vector scaled_vectors(real_order_ * real_order_);
    Vector negative_part(scaled_vectors.size());
    eigensolver_->compute(to_real_representation(field_, n_, workspace_, negative_part));
    as_matrix(scaled_vectors, real_order_, real_order_) = as_matrix(eigensolver_->vectors(), real_order_, real_order_) *
                                                          (-as_vector(eigensolver_->values())).cwiseMax(0).asDiagonal();
    linalg::gemm(Field::real, real_order_, GemmMode::adjoint_second, scaled_vectors, eigensolver_->vectors(),
                 negative_part);
    from_real_representation(field_, n_, negative_part, out);
    project(out);
    return true;
  }

 private:
  void prepare() override {
    linalg::copy(point(), cholesky_factor_);
    has_cholesky_factor_ = linalg::factor_cholesky(field_, n_, cholesky_factor_);
  }

  // Returns a lower bound on the smallest eigenvalue of D^-1 L L' D^-1, in O(n^2). With the comparison matrix M of L,
  // |L^-1| <= M^-1 entrywise (Higham, section 8.3), so M^-1 D 1 bounds the row norms of L^-1 D.
  template <class Scalar>
  double bound_min_scaled_eigenvalue() {
    const auto lower = as_matrix<Scalar>(cholesky_factor_, n_, n_);
    auto row_bounds = as_vector(Span(workspace_).first(n_));
    row_bounds = view_real_diagonal(field_, n_, point()).cwiseSqrt();
    for (Index j = 0; j < n_; ++j) {
      row_bounds[j] /= std::real(lower(j, j));
      row_bounds.tail(n_ - 1 - j) += row_bounds[j] * lower.col(j).tail(n_ - 1 - j).cwiseAbs();
    }
    return 1 / row_bounds.squaredNorm();
  }

  ConstSpan invert_factor() {
    linalg::invert_lower_triangular(field_, n_, cholesky_factor_, workspace_);
    return workspace_;
  }

  // out = sym(F A F')
  void apply_congruence(ConstSpan f, ConstSpan a, Span out) {
    multiply_matrices(GemmMode::no_adjoint, f, a, partial_product_);
    multiply_matrices(GemmMode::adjoint_second, partial_product_, f, out);
    project(out);
  }

  // out = sym(F' A F)
  void apply_adjoint_congruence(ConstSpan f, ConstSpan a, Span out) {
    multiply_matrices(GemmMode::no_adjoint, a, f, partial_product_);
    multiply_matrices(GemmMode::adjoint_first, f, partial_product_, out);
    project(out);
  }

  void multiply_matrices(GemmMode mode, ConstSpan a, ConstSpan b, Span out) const {
    linalg::gemm(field_, n_, mode, a, b, out);
  }

  Field field_;
  Index n_;
  Index real_order_ = n_ * get_scalar_width(field_);
  bool has_cholesky_factor_ = false;
  Vector cholesky_factor_ = Vector(real_order_ * n_);
  Vector partial_product_ = Vector(real_order_ * n_);
  Vector workspace_ = Vector(real_order_ * n_);
  Vector ambient_vector_ = Vector(real_order_ * n_);
  linalg::MatrixExponential exponential_{field_, n_};
  std::optional<linalg::SymmetricEigen> eigensolver_;
};

}  // namespace

PositiveDefiniteManifold::PositiveDefiniteManifold(const Layout& layout)
    : Manifold({.layout = layout,
                .dimension = layout.rows + get_scalar_width(layout.field) * layout.rows * (layout.rows - 1) / 2,
                .length_scale = std::sqrt(static_cast<double>(layout.rows))}) {}

std::string PositiveDefiniteManifold::name() const {
  return fmt::format("{}PositiveDefinite({})", layout().field == Field::real ? "Symmetric" : "Hermitian",
                     layout().rows);
}

std::unique_ptr<TangentSpace> PositiveDefiniteManifold::make_tangent_space() const {
  return std::make_unique<SpdTangentSpace>(layout().field, layout().rows);
}

void PositiveDefiniteManifold::random_point(Random& random, Span out) const {
  SpdTangentSpace identity_tangent_space(layout().field, layout().rows);
  Vector direction(out.size());
  linalg::fill(out, 0);
  linalg::add_to_diagonal(layout().field, layout().rows, 1, out);
  identity_tangent_space.move_to(out);
  identity_tangent_space.random_direction(random, direction);
  identity_tangent_space.exp(direction, length_scale() * (0.25 + random.uniform() / 2), out);
}

void PositiveDefiniteManifold::normalize(Span x) const {
  linalg::make_hermitian(layout().field, layout().rows, x);
  if (!has_cholesky_factor(layout(), x)) linalg::fill(x, not_a_number);
}

double PositiveDefiniteManifold::constraint_error(ConstSpan x) const {
  if (!has_cholesky_factor(layout(), x)) return infinity;
  Vector hermitian_part(x.begin(), x.end());
  linalg::make_hermitian(layout().field, layout().rows, hermitian_part);
  return 2 * (as_vector(x) - as_vector(hermitian_part)).cwiseAbs().maxCoeff<Eigen::PropagateNaN>() /
         as_vector(x).maxCoeff();
}

}  // namespace ridable
