#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/orthonormal_frames.hpp>
#include <ridable/framework/linalg/dense/square_matrix.hpp>
#include <ridable/framework/linalg/sparse/cholesky.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/generalized.hpp>

namespace ridable {
namespace {

using linalg::GemmMode;

void require_factored(bool is_factored, std::string_view name) {
  require(is_factored, "{} must be positive definite, but its Cholesky factorization failed", name);
}

class DenseWhitening : public Reparametrization {
 public:
  DenseWhitening(const HermitianMatrix& b, Field field, std::string_view name) : field_(field), n_(b.size()) {
    const Layout square_layout{n_, n_, field};
    require_memory(4.0 * sizeof(double) * static_cast<double>(square_layout.size()), "the Cholesky factor of B");
    cholesky_factor_.resize(square_layout.size());
    inverse_factor_.resize(square_layout.size());
    square_layout.from_array(*b.dense(), cholesky_factor_);
    require_factored(linalg::factor_cholesky(field, n_, cholesky_factor_), name);
    linalg::invert_lower_triangular(field, n_, cholesky_factor_, inverse_factor_);
  }

  void to_inner(ConstSpan x, Span y) const override { apply_matrix(GemmMode::adjoint_first, cholesky_factor_, x, y); }
  void to_outer(ConstSpan y, Span x) const override { apply_matrix(GemmMode::adjoint_first, inverse_factor_, y, x); }
  void pushforward(ConstSpan /*y*/, ConstSpan dy, Span out) const override { to_outer(dy, out); }
  void pullback(ConstSpan /*y*/, ConstSpan g, Span out) const override {
    apply_matrix(GemmMode::no_adjoint, inverse_factor_, g, out);
  }
  void invert_pushforward(ConstSpan /*y*/, ConstSpan dx, Span out) const override { to_inner(dx, out); }
  void invert_pullback(ConstSpan /*y*/, ConstSpan g, Span out) const override {
    apply_matrix(GemmMode::no_adjoint, cholesky_factor_, g, out);
  }

 private:
  void apply_matrix(GemmMode mode, ConstSpan matrix, ConstSpan x, Span out) const {
    linalg::gemm(field_, std::ssize(x) / (n_ * get_scalar_width(field_)), mode, matrix, x, out);
  }

  Field field_;
  Index n_;
  Vector cholesky_factor_;
  Vector inverse_factor_;
};

class SparseWhitening : public Reparametrization {
 public:
  SparseWhitening(const HermitianMatrix& b, Field field, std::string_view name)
      : cholesky_(b), column_length_(b.size() * get_scalar_width(field)), rhs_count_(field == b.field() ? 1 : 2) {
    const double shift = 0;
    require_factored(cholesky_.factor(1, {&shift, 1}), name);
  }

  void to_inner(ConstSpan x, Span y) const override { apply_factor(Operation::multiply_adjoint, x, y); }
  void to_outer(ConstSpan y, Span x) const override { apply_factor(Operation::solve_adjoint, y, x); }
  void pushforward(ConstSpan /*y*/, ConstSpan dy, Span out) const override { to_outer(dy, out); }
  void pullback(ConstSpan /*y*/, ConstSpan g, Span out) const override { apply_factor(Operation::solve, g, out); }
  void invert_pushforward(ConstSpan /*y*/, ConstSpan dx, Span out) const override { to_inner(dx, out); }
  void invert_pullback(ConstSpan /*y*/, ConstSpan g, Span out) const override {
    apply_factor(Operation::multiply, g, out);
  }

 private:
  using Operation = linalg::Cholesky::FactorOperation;

  void apply_factor(Operation operation, ConstSpan x, Span out) const {
    linalg::copy(x, out);
    for (Index offset = 0; offset < std::ssize(x); offset += column_length_) {
      cholesky_.apply_factor(operation, out.subspan(offset, column_length_), rhs_count_);
    }
  }

  linalg::Cholesky cholesky_;
  Index column_length_;
  Index rhs_count_;  // a real factor treats the real and imaginary parts of a complex column as two columns
};

}  // namespace

std::shared_ptr<const Reparametrization> make_whitening(const HermitianMatrix& b, Field field, std::string_view name) {
  require(field == Field::complex || b.field() == Field::real,
          "{} must be real for a real manifold, got a complex matrix", name);
  if (b.dense() != nullptr) return std::make_shared<DenseWhitening>(b, field, name);
  return std::make_shared<SparseWhitening>(b, field, name);
}

GeneralizedStiefelBase::GeneralizedStiefelBase(const std::shared_ptr<const StiefelManifold>& inner_manifold,
                                               const HermitianMatrix& b)
    : GeneralizedStiefelBase(inner_manifold, make_whitening(b, inner_manifold->layout().field)) {}

GeneralizedStiefelBase::GeneralizedStiefelBase(const std::shared_ptr<const StiefelManifold>& inner_manifold,
                                               std::shared_ptr<const Reparametrization> whitening)
    : ReparametrizedManifold(inner_manifold, std::move(whitening)) {}

}  // namespace ridable
