// Factors P (scale A + diag(shifts)) P' = L L'. A complex entry of A becomes a real 2 x 2 block.
#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/sparse/cholesky.hpp>
#include <ridable/framework/linalg/sparse/cholesky/supernodal_factor.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ridable::linalg {
namespace {

SparseMatrix to_real_matrix(const SparseMatrix& complex_matrix) {
  SparseEntries entries;
  complex_matrix.for_each([&](Index i, Index j, Complex z) {
    entries.add(2 * i, 2 * j, z.real());
    entries.add(2 * i, 2 * j + 1, -z.imag());
    entries.add(2 * i + 1, 2 * j, z.imag());
    entries.add(2 * i + 1, 2 * j + 1, z.real());
  });
  return {2 * complex_matrix.rows(), 2 * complex_matrix.columns(), std::move(entries)};
}

Adjacency compute_symmetric_part(const SparseMatrix& real_matrix) {
  const Index size = real_matrix.rows();
  const Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor, SparseIndex>> row_major_view(
      size, size, real_matrix.nonzero_count(), real_matrix.row_offsets().data(), real_matrix.column_indices().data(),
      real_matrix.values().data());
  const Adjacency a = row_major_view;
  Adjacency diagonal(size, size);
  diagonal.setIdentity();
  Adjacency sum(size, size);
  sum.reserve(a.nonZeros() + size);
  sum = a.binaryExpr(row_major_view.transpose(), [](double x, double y) { return std::midpoint(x, y); }) + 0 * diagonal;
  return sum;
}

// A dense first column fills in the whole factor, so its pattern represents a dense matrix in the symbolic analysis.
Adjacency make_adjacency(const HermitianMatrix& matrix) {
  if (const SparseMatrix* sparse = matrix.sparse()) {
    return matrix.field() == Field::real ? compute_symmetric_part(*sparse)
                                         : compute_symmetric_part(to_real_matrix(*sparse));
  }
  const Index size = matrix.size() * get_scalar_width(matrix.field());
  SparseEntries entries;
  for (Index i = 0; i < size; ++i) entries.add(i, 0, 1);
  return compute_symmetric_part({size, size, std::move(entries)});
}

Buffer<SparseIndex> order_rows(const HermitianMatrix& matrix, const Adjacency& adjacency, Cholesky::Mode mode) {
  if (matrix.dense() != nullptr) return make_identity_permutation(adjacency.rows());
  Buffer<SparseIndex> order = order_by_minimum_degree(adjacency, mode == Cholesky::Mode::cancellable);
  if (matrix.field() == Field::real) return order;
  // The real part of a complex unknown directly precedes its imaginary part, so that the factor is a complex matrix.
  std::vector<bool> is_listed(matrix.size());
  Buffer<SparseIndex> paired_order;
  for (const SparseIndex row : order) {
    if (!is_listed[row / 2]) paired_order.insert(paired_order.end(), {row & ~1, row | 1});
    is_listed[row / 2] = true;
  }
  return paired_order;
}

}  // namespace

class Cholesky::Implementation {
 public:
  Implementation(const HermitianMatrix& matrix, Mode mode)
      : field_(matrix.field()),
        dense_(matrix.dense() == nullptr ? Array() : *matrix.dense()),
        sparse_(make_adjacency(matrix)),
        graph_(sparse_, order_rows(matrix, sparse_, mode)),
        factor_(graph_),
        // About 50 ms. Each entry of the factor takes as long as 320 flops.
        is_cancellable_(mode == Mode::cancellable && factor_.flop_count() + 320 * factor_.entry_count() > 2e9) {}

  bool is_cancelled() const { return is_cancellable_ && poll_cancellation(); }
  const SupernodalFactor& get_factor() const { return factor_; }

  bool factor(double scale, ConstSpan shifts) {
    const Index row_count = graph_.size() / get_scalar_width(field_);
    require(shifts.size() == 1 || std::ssize(shifts) == row_count,
            "Cholesky::factor: shifts must have 1 or {} entries, got {}", row_count, shifts.size());
    scale_ = scale;
    const auto get_shift = [&](Index j) {
      return shifts[shifts.size() == 1 ? 0 : graph_.get_original_index(j) / get_scalar_width(field_)];
    };
    const auto assemble = [&](const Panel& panel, const SparseIndex* local_row_indices) {
      for_each_lower_entry(panel.first_column, panel.end(), [&](Index i, Index j, double value) {
        // fma rounds once, so the relative error of the diagonal stays small under cancellation.
        panel.row(local_row_indices[i])[j - panel.first_column] =
            i == j ? std::fma(scale, value, get_shift(j)) : scale * value;
      });
    };
    return factor_.factor(assemble, is_cancellable_);
  }

  // The second term covers underflow in the symmetric part.
  double compute_rounding_error() const {
    return factor_.compute_rounding_error() +
           std::numeric_limits<double>::min() * static_cast<double>(graph_.size()) * std::abs(scale_);
  }

  void solve(Span b, Index column_count) { apply(cholesky_solve_steps, b, column_count, permuted_rhs_); }

  void apply(std::span<const TriangularOperator> steps, Span b, Index column_count, Vector& workspace) const {
    factor_.require_factored();
    require(std::ssize(b) == graph_.size() * column_count,
            "Cholesky::solve: b must have {} doubles for column_count={}, got {}", graph_.size() * column_count,
            column_count, b.size());
    factor_.apply(steps, {graph_.get_permutation(), graph_.get_inverse_permutation(), get_scalar_width(field_)}, b,
                  column_count, workspace);
  }

 private:
  // Calls visit(i, j, value) for the entries on and below the diagonal in the columns j from `begin` to `end`.
  void for_each_lower_entry(Index begin, Index end, const auto& visit) const {
    for (Index j = begin; dense_.empty() && j < end; ++j) {
      for (Adjacency::InnerIterator it(sparse_, graph_.get_original_index(j)); it; ++it) {
        if (const Index i = graph_.get_ordered_index(it.index()); i >= j) visit(i, j, it.value());
      }
    }
    for (Index i = begin; !dense_.empty() && i < graph_.size(); ++i) {
      for (Index j = begin; j < std::min(i + 1, end); ++j)
        visit(i, j, std::midpoint(get_dense_entry(i, j), get_dense_entry(j, i)));
    }
  }

  double get_dense_entry(Index i, Index j) const {
    const ConstSpan values = dense_.values();
    if (field_ == Field::real) return values[i * graph_.size() + j];
    const double component = values[i / 2 * graph_.size() + j / 2 * 2 + (i + j) % 2];
    return i % 2 < j % 2 ? -component : component;
  }

  Field field_;
  Array dense_;
  Adjacency sparse_;
  OrderedGraph graph_;
  SupernodalFactor factor_;
  Vector permuted_rhs_;
  double scale_ = 0;
  bool is_cancellable_;
};

Cholesky::Cholesky(const HermitianMatrix& matrix, Mode mode)
    : implementation_(std::make_unique<Implementation>(matrix, mode)) {}

Cholesky::~Cholesky() = default;

bool Cholesky::is_ordering_within_budget(const HermitianMatrix& matrix) {
  const Index nonzero_count = matrix.sparse() == nullptr ? 0 : matrix.sparse()->nonzero_count();
  return nonzero_count <= max_uninterruptible_nonzero_count || (nonzero_count <= 1'500'000 && !poll_cancellation());
}

bool Cholesky::is_within_budget() const {
  return implementation_->get_factor().is_within_budget() && !implementation_->is_cancelled();
}

double Cholesky::flop_count() const { return implementation_->get_factor().flop_count(); }

double Cholesky::factor_entry_count() const { return implementation_->get_factor().entry_count(); }

bool Cholesky::factor(double scale, ConstSpan shifts) { return implementation_->factor(scale, shifts); }

double Cholesky::compute_rounding_error() const { return implementation_->compute_rounding_error(); }

void Cholesky::solve(Span b, Index column_count) { implementation_->solve(b, column_count); }

void Cholesky::apply_factor(FactorOperation operation, Span b, Index column_count) const {
  using enum FactorOperation;
  const TriangularOperator step{operation == solve || operation == multiply ? Triangle::lower : Triangle::upper,
                                operation == solve || operation == solve_adjoint};
  Vector workspace;
  implementation_->apply({&step, 1}, b, column_count, workspace);
}

}  // namespace ridable::linalg
