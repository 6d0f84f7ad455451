#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/gram_cholesky.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/common/basis_change.hpp>
#include <ridable/manifolds/common/real_representation.hpp>
#include <ridable/manifolds/fixed_rank.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace ridable {
namespace {

// A complex factor is viewed as a real matrix with twice the columns, and each r x r matrix is held in its real
// representation.
struct LowRankFactor {
  Index first_row;
  Index row_count;
  Index rank;
  Field field;
  Index column_count = rank * get_scalar_width(field);
  linalg::GramCholesky gram_cholesky{column_count};
  Vector representation{};

  auto slice_coordinates(auto x) const { return x.subspan(first_row * column_count, row_count * column_count); }
  auto view_matrix(auto x) const { return as_row_matrix(slice_coordinates(x), row_count, column_count); }

  // Returns whether this factor of the point `x` has full rank.
  bool factor_gram_matrix(ConstSpan x) {
    return gram_cholesky.compute(to_real_representation(field, rank, slice_coordinates(x), representation));
  }

  // out = X'V, for this factor's parts of `x` and `v`.
  void compute_adjoint_product(ConstSpan x, ConstSpan v, Eigen::MatrixXd& out) const {
    linalg::multiply(view_matrix(x).transpose(), view_matrix(v), out);
    if (field == Field::real) return;
    for (Index j = 0; j < column_count; j += 2) {
      for (Index i = 0; i < column_count; i += 2) {
        out(i + 1, j + 1) = out(i, j) += out(i + 1, j + 1);
        out(i, j + 1) -= out(i + 1, j);
        out(i + 1, j) = -out(i, j + 1);
      }
    }
  }
};

std::vector<LowRankFactor> make_low_rank_factors(const FixedRankManifold& manifold) {
  std::vector<LowRankFactor> factors;
  for (Index first_row = 0; const Index row_count : manifold.row_counts()) {
    factors.push_back({first_row, row_count, manifold.rank(), manifold.layout().field});
    first_row += row_count;
  }
  return factors;
}

class FixedRankTangentSpace : public TangentSpace {
 public:
  explicit FixedRankTangentSpace(const FixedRankManifold& manifold)
      : factors_(make_low_rank_factors(manifold)),
        adjoint_products_(factors_.size(), Eigen::MatrixXd(factors_[0].column_count, factors_[0].column_count)),
        velocity_(manifold.point_size()) {}

  // GramCholesky clamps its pivots, so only a zero column or an overflow breaks the tangent space.
  bool is_valid() override {
    return std::ranges::all_of(factors_, [](const LowRankFactor& factor) {
      return factor.gram_cholesky.lower_factor().allFinite() && factor.gram_cholesky.inverse().allFinite();
    });
  }

  void project(Span v) override {
    for (auto k = 0uz; k < factors_.size(); ++k) {
      factors_[k].compute_adjoint_product(point(), v, workspace_);
      adjoint_products_[k] = factors_[k].gram_cholesky.inverse().lazyProduct(workspace_);
    }
    for (auto k = 0uz; k < factors_.size(); ++k) {
      vertical_coefficients_ = (adjoint_products_[k] - adjoint_products_[get_other_index(k)].transpose()) / 2;
      workspace_ = factors_[k].gram_cholesky.inverse().transpose().lazyProduct(vertical_coefficients_);
      linalg::multiply(factors_[k].view_matrix(point()), workspace_, factors_[k].view_matrix(v), -1, 1);
    }
  }

  ConstSpan embed(ConstSpan v) override {
    multiply_factors(v, velocity_, [](const linalg::GramCholesky& other) { return other.inverse(); });
    return velocity_;
  }

  void retract(ConstSpan v, double t, Span out) override { linalg::axpby(1, point(), t, embed(v), out); }

  void gradient(ConstSpan g, Span out) override {
    multiply_factors(g, out, [](const linalg::GramCholesky& other) { return other.inverse().transpose(); });
    project(out);
  }

  void invert_embedding(ConstSpan w, Span out) override {
    multiply_factors(w, out, [](const linalg::GramCholesky& other) { return other.lower_factor(); });
    project(out);
  }

  void invert_gradient(ConstSpan v, Span out) override {
    multiply_factors(v, out, [](const linalg::GramCholesky& other) { return other.lower_factor().transpose(); });
  }

  void hessian(ConstSpan /*g*/, ConstSpan /*v*/, ConstSpan h, Span out) override { gradient(h, out); }

  std::optional<double> extent() const override { return point_norm_; }

 private:
  void prepare() override {
    for (LowRankFactor& factor : factors_) factor.factor_gram_matrix(point());
    workspace_ = factors_.front().gram_cholesky.lower_factor().transpose().lazyProduct(
        factors_.back().gram_cholesky.lower_factor());
    point_norm_ = workspace_.norm() / std::sqrt(get_scalar_width(factors_[0].field));
  }

  // Multiplies each factor's part of `source` by a matrix that `select` takes from the other factor.
  void multiply_factors(ConstSpan source, Span out, auto select) {
    for (auto k = 0uz; k < factors_.size(); ++k) {
      linalg::multiply(factors_[k].view_matrix(source), select(factors_[get_other_index(k)].gram_cholesky),
                       factors_[k].view_matrix(out));
    }
  }

  std::size_t get_other_index(std::size_t k) const { return factors_.size() - 1 - k; }

  std::vector<LowRankFactor> factors_;
  std::vector<Eigen::MatrixXd> adjoint_products_;
  Eigen::MatrixXd workspace_ = adjoint_products_.front();
  Eigen::MatrixXd vertical_coefficients_ = workspace_;
  Vector velocity_;
  double point_norm_ = 0;
};

}  // namespace

FixedRankManifold::FixedRankManifold(const std::vector<Index>& row_counts, Index rank, Field field,
                                     TypicalLength typical_length)
    : Manifold(compute_sizes(row_counts, rank, field, typical_length)), row_counts_(row_counts) {}

// X is invariant under (L, R) -> (L M, R M'^-1) for invertible M, and under Y -> Y Q for unitary Q.
Manifold::Sizes FixedRankManifold::compute_sizes(const std::vector<Index>& row_counts, Index rank, Field field,
                                                 TypicalLength typical_length) {
  require(row_counts.size() == 1 || row_counts.size() == 2, "FixedRank: row_counts must have 1 or 2 elements, got {}",
          row_counts.size());
  require(rank >= 1 && rank <= std::ranges::min(row_counts), "rank must be in [1, {}] for a {} x {} matrix, got {}",
          std::ranges::min(row_counts), row_counts.front(), row_counts.back(), rank);
  require_memory(8.0 * static_cast<double>(std::ranges::max(row_counts)) * static_cast<double>(rank),
                 "a low-rank factor");
  const Layout layout{std::ranges::fold_left(row_counts, Index{0}, std::plus()), rank, field, true};
  const Index unitary_dimension = field == Field::real ? rank * (rank - 1) / 2 : rank * rank;
  const Index symmetry_dimension = row_counts.size() == 2 ? get_scalar_width(field) * rank * rank : unitary_dimension;
  return {.layout = layout, .dimension = layout.size() - symmetry_dimension, .length_scale = typical_length.value};
}

std::string FixedRankManifold::name() const {
  return fmt::format("{}FixedRank{}({} x {}, rank {})", layout().field == Field::complex ? "Complex" : "",
                     row_counts_.size() == 1 ? "Psd" : "", row_counts_.front(), row_counts_.back(), rank());
}

std::unique_ptr<TangentSpace> FixedRankManifold::make_tangent_space() const {
  return std::make_unique<FixedRankTangentSpace>(*this);
}

// Equal singular values maximize the distance to matrices of lower rank, for a given norm.
void FixedRankManifold::random_point(Random& random, Span out) const {
  Vector gaussian_entries(out.size());
  random.fill_normal(gaussian_entries);
  for (LowRankFactor& factor : make_low_rank_factors(*this)) {
    factor.factor_gram_matrix(gaussian_entries);
    linalg::multiply(factor.view_matrix(ConstSpan(gaussian_entries)), factor.gram_cholesky.inverse().transpose(),
                     factor.view_matrix(out));
  }
  linalg::scale(std::sqrt(length_scale() / std::sqrt(rank())), out, out);
}

void FixedRankManifold::normalize(Span x) const {
  if (constraint_error(x) > 0) linalg::fill(x, not_a_number);
}

double FixedRankManifold::constraint_error(ConstSpan x) const {
  for (LowRankFactor& factor : make_low_rank_factors(*this)) {
    if (!factor.factor_gram_matrix(x)) return infinity;
  }
  return 0;
}

void FixedRankManifold::read_point(const StartPoint& point, Span out) const {
  if (point.components().size() != row_counts_.size()) return Manifold::read_point(point, out);
  for (auto k = 0uz; const LowRankFactor& factor : make_low_rank_factors(*this)) {
    Layout{factor.row_count, rank(), factor.field, true}.from_array(point.components()[k++],
                                                                    factor.slice_coordinates(out));
  }
}

// Y -> Y Q, or (L, R) -> (L M, R M'^-1) with M = S^-1 Q D S. The diagonal S equalizes the column norms of L S^-1 and
// R S, so that mixing the columns causes no cancellation in L R'. D is diagonal too.
bool FixedRankManifold::randomize_representative(Random& random, Span x) const {
  const Vector original_point(x.begin(), x.end());
  const std::vector<LowRankFactor> factors = make_low_rank_factors(*this);
  const Index width = get_scalar_width(layout().field);
  const Index column_count = width * rank();
  const Vector unitary_matrix = sample_basis_change(random, layout().field, rank());
  Vector storage;
  const ConstSpan q = to_real_representation(layout().field, rank(), unitary_matrix, storage);
  Eigen::ArrayXd s = Eigen::ArrayXd::Ones(column_count);
  Eigen::ArrayXd d = s;
  if (factors.size() == 2) {
    for (Index j = 0; j < column_count; j += width) {
      const auto compute_column_norm = [&](int k) { return factors[k].view_matrix(x).middleCols(j, width).norm(); };
      s.segment(j, width) = std::sqrt(compute_column_norm(0) / compute_column_norm(1));
      d.segment(j, width) = 1.5 + random.uniform() / 2;  // far from 1, so that M is not unitary, and cond(D) <= 4 / 3
    }
  }
  for (const LowRankFactor& factor : factors) {
    const Eigen::MatrixXd m =
        s.inverse().matrix().asDiagonal() * as_matrix(q, column_count, column_count) * (d * s).matrix().asDiagonal();
    linalg::multiply(factor.view_matrix(ConstSpan(original_point)), m, factor.view_matrix(x));
    s = s.inverse();
    d = d.inverse();
  }
  // Mixing columns whose norms differ by 1 / sqrt(epsilon) makes the Gram matrix singular. M = -D does not mix them.
  if (constraint_error(x) > 0) {
    for (const LowRankFactor& factor : factors) {
      factor.view_matrix(x) = factor.view_matrix(ConstSpan(original_point)) * (-d).matrix().asDiagonal();
      d = d.inverse();
    }
  }
  return true;
}

}  // namespace ridable
