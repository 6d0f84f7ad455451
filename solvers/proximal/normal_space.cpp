#include <ridable/framework/base/error.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/proximal/normal_space.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

Index get_packed_index(Index i, Index j) { return i > j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i; }

bool is_near(ConstSpan a, ConstSpan b, double magnitude) { return linalg::compute_distance(a, b) <= 1e-10 * magnitude; }

}  // namespace

// The tests use a random point, since any metric may agree with that of the coordinates at the start.
NormalSpace::NormalSpace(Run& run)
    : manifold_(run.problem().manifold()), ambient_(run.allocate(manifold_.point_size())) {
  Vector x(ambient_.size());
  Vector w(x.size());
  Vector tangent(manifold_.tangent_size());
  manifold_.random_point(run.random(), x);
  linalg::sample_normal_entries(run.random(), w);
  const double magnitude = linalg::norm(w);
  space_->move_to(x);
  space_->gradient(w, tangent);
  // Only for an orthogonal projection is the gradient both its own embedding and orthogonal to the rest of w.
  if (tangent.size() != x.size() || !is_near(space_->embed(tangent), tangent, magnitude) ||
      std::abs(as_vector(tangent).dot(as_vector(w) - as_vector(tangent))) > 1e-10 * magnitude * magnitude ||
      space_->compute_inward_direction({}, ambient_) || manifold_.randomize_representative(run.random(), x)) {
    throw Unsupported(fmt::format(
        "proximal does not support {}; it needs a manifold with the Euclidean metric that is no quotient, such as "
        "Euclidean, Sphere, Oblique, Stiefel, or a product or power of them",
        manifold_.name()));
  }
  if (manifold_.dimension() < manifold_.point_size()) size_ = manifold_.point_size();

  const Layout& layout = manifold_.layout();
  if (column_count_ < 2 || layout.rows <= column_count_ || layout.size() != layout.rows * column_count_) return;
  linalg::FrameWorkspace frames(layout.rows, column_count_, Field::real);
  frames.subtract_product(x, frames.hermitian_adjoint_product(x, w), w);
  if (!is_near(w, tangent, magnitude)) return;
  frames_ = std::move(frames);
  size_ = column_count_ * column_count_;
  mask_ = run.allocate_tangent();
}

void NormalSpace::reduce(ConstSpan w, Span out) {
  if (frames_) return linalg::copy(frames_->hermitian_adjoint_product(point(), w), out);
  space_->gradient(w, ambient_);
  linalg::axpby(1, w, -1, ambient_, out);
}

void NormalSpace::add(double factor, ConstSpan coefficients, Span w) const {
  if (!frames_) return linalg::axpy(factor, coefficients, w);
  linalg::gemm(Field::real, column_count_, linalg::GemmMode::no_adjoint, point(), coefficients, w, factor, 1);
}

void NormalSpace::transport(Span coefficients) {
  if (!frames_) reduce(coefficients, coefficients);
}

// <X S, J X S> is the sum over the columns j of s_j' G_j s_j, with G_j = X' diag(J_j) X.
void NormalSpace::factor(FunctionRef<void(ConstSpan, Span)> apply_mask, double shift) {
  const Index k = column_count_;
  const Index n = manifold_.layout().rows;
  gram_.setZero(k * (k + 1) / 2, k * (k + 1) / 2);
  linalg::fill(ambient_, 1);
  apply_mask(ambient_, mask_);
  column_grams_.resize(k, k * k);
  const auto compute_grams = [&](linalg::Range columns) {
    Eigen::MatrixXd masked_point(n, k);
    for (Index j = columns.begin; j < columns.end; ++j) {
      masked_point = as_matrix(mask_, n, k).col(j).asDiagonal() * as_matrix(point(), n, k);
      linalg::multiply(as_matrix(point(), n, k).transpose(), masked_point, column_grams_.middleCols(j * k, k));
    }
  };
  linalg::parallel_for(k, n * k * (1 + k / 8), compute_grams, 1);
  for (Index j = 0; j < k; ++j) {
    for (Index a = 0; a < k; ++a) {
      for (Index b = 0; b < k; ++b)
        gram_(get_packed_index(b, j), get_packed_index(a, j)) += column_grams_(b, j * k + a);
      gram_(get_packed_index(a, j), get_packed_index(a, j)) += shift;
    }
  }
  cholesky_.compute(gram_);
  packed_.resize(cholesky_.info() == Eigen::Success ? gram_.rows() : 0);
}

void NormalSpace::solve(Span coefficients) {
  if (packed_.size() == 0) return;
  auto s = as_matrix(coefficients, column_count_, column_count_);
  packed_.setZero();
  for (Index j = 0; j < column_count_; ++j) {
    for (Index i = 0; i < column_count_; ++i) packed_[get_packed_index(i, j)] += s(i, j);
  }
  cholesky_.solveInPlace(packed_);
  s = Eigen::MatrixXd::NullaryExpr(column_count_, column_count_,
                                   [&](Index i, Index j) { return packed_[get_packed_index(i, j)]; });
}

}  // namespace ridable
