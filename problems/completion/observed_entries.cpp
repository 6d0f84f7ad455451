#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/gram_cholesky.hpp>
#include <ridable/framework/linalg/eigen/symmetric_eigen.hpp>
#include <ridable/framework/linalg/sparse/sparse_product.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/common/vertex_union_find.hpp>
#include <ridable/problems/completion/observed_entries.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ridable {
namespace {

// Subsampling a rank-1 component with singular value s creates spurious singular values of up to about s / 2.
constexpr double min_singular_value_ratio = 0.7;
constexpr int subspace_iteration_count = 4;

}  // namespace

ObservedEntries::ObservedEntries(SparseMatrix matrix)
    : matrix_(std::move(matrix)), norm_(as_vector(matrix_.values()).stableNorm()) {
  require(matrix_.field() == Field::real, "completion: observed entries must be real, got complex");
  SparseEntries entries{.rows = Buffer<SparseIndex>(matrix_.nonzero_count()),
                        .columns = Buffer<SparseIndex>(matrix_.nonzero_count()),
                        .values = Vector(matrix_.nonzero_count())};
  // A counting sort by column, after which SparseMatrix adopts the entries without a copy.
  std::vector<SparseIndex> next_indices(matrix_.columns() + 1);
  for (const SparseIndex j : matrix_.column_indices()) ++next_indices[j + 1];
  for (Index j = 0; j < matrix_.columns(); ++j) {
    std::fill_n(entries.rows.begin() + next_indices[j], next_indices[j + 1], static_cast<SparseIndex>(j));
    next_indices[j + 1] += next_indices[j];
  }
  const std::span row_offsets = matrix_.row_offsets();
  const std::span column_indices = matrix_.column_indices();
  const ConstSpan values = matrix_.values();
  if (!linalg::all_finite(values)) {
    matrix_.for_each([&](Index i, Index j, Complex value) {
      require(std::isfinite(value.real()), "completion: entry ({}, {}) must be finite, got {}", i + 1, j + 1,
              value.real());
    });
  }
  // Each partition has a range of columns, and finds its part of each row by binary search.
  linalg::parallel_for(
      matrix_.columns(), 1 + matrix_.nonzero_count() / (matrix_.columns() + 1), [&](linalg::Range columns) {
        for (Index i = 0; i < matrix_.rows(); ++i) {
          const auto row_end = column_indices.begin() + row_offsets[i + 1];
          for (auto j = std::lower_bound(column_indices.begin() + row_offsets[i], row_end, columns.begin);
               j != row_end && *j < columns.end; ++j) {
            const SparseIndex index = next_indices[*j]++;
            entries.columns[index] = static_cast<SparseIndex>(i);
            entries.values[index] = values[j - column_indices.begin()];
          }
        }
      });
  require(norm_ > 0, "completion: expected a nonzero observed entry, got {} zeros", matrix_.nonzero_count());
  transposed_matrix_ = {matrix_.columns(), matrix_.rows(), std::move(entries)};
}

double ObservedEntries::compute_density() const {
  return static_cast<double>(matrix_.nonzero_count()) / static_cast<double>(matrix_.rows()) /
         static_cast<double>(matrix_.columns());
}

double ObservedEntries::compute_root_mean_square() const { return norm_ / std::sqrt(matrix_.nonzero_count()); }

Vector ObservedEntries::count_entries() const {
  Vector counts;
  for (const SparseMatrix* matrix : {&matrix_, &transposed_matrix_}) {
    const std::span offsets = matrix->row_offsets();
    for (Index i = 0; i < matrix->rows(); ++i) counts.push_back(offsets[i + 1] - offsets[i]);
  }
  return counts;
}

std::vector<std::vector<Index>> ObservedEntries::find_blocks() const {
  const std::span row_offsets = matrix_.row_offsets();
  const std::span column_indices = matrix_.column_indices();
  VertexUnionFind components(matrix_.columns());
  Index component_count = matrix_.columns();
  for (Index row = 0; row < matrix_.rows() && component_count > 1; ++row) {
    for (Index k = row_offsets[row] + 1; k < row_offsets[row + 1]; ++k) {
      component_count -= static_cast<Index>(components.add_edge(column_indices[k - 1], column_indices[k]));
    }
  }
  const std::span column_offsets = transposed_matrix_.row_offsets();
  std::vector<std::vector<Index>> blocks(matrix_.columns());
  for (Index column = 0; column < matrix_.columns(); ++column) {
    if (column_offsets[column] < column_offsets[column + 1]) blocks[components.find_root(column)].push_back(column);
  }
  std::erase_if(blocks, [](const std::vector<Index>& block) { return block.empty(); });
  return blocks;
}

ObservedEntries ObservedEntries::compute_residual(const Array& factors) const {
  const auto factor_matrix = factors.matrix();
  SparseEntries entries;
  matrix_.for_each([&](Index i, Index j, Complex value) {
    entries.add(i, j, value - factor_matrix.row(i).dot(factor_matrix.row(matrix_.rows() + j)));
  });
  return ObservedEntries({matrix_.rows(), matrix_.columns(), entries});
}

Array ObservedEntries::compute_leading_factors(Index max_rank, Random& random) const {
  const PhaseScope phase("initialization");
  const Index m = matrix_.rows();
  const Index n = matrix_.columns();
  Vector left_basis(m * max_rank);
  Vector right_basis(n * max_rank);
  random.fill_normal(left_basis);
  random.fill_normal(right_basis);

  // Adding a small multiple of the previous basis keeps the columns independent if rank(M) < max_rank.
  linalg::GramCholesky gram_cholesky(max_rank);
  Vector product;
  const auto apply_power_step = [&](const SparseMatrix& a, ConstSpan input_basis, Span output_basis) {
    product.resize(output_basis.size());
    linalg::multiply(1 / compute_density(), a, input_basis, max_rank, product);
    linalg::axpy(1e-3 * linalg::norm(product) / linalg::norm(output_basis), output_basis, product);
    gram_cholesky.orthonormalize(product, output_basis);
  };
  for (int iteration = 0; iteration < subspace_iteration_count; ++iteration) {
    apply_power_step(matrix_, right_basis, left_basis);
    apply_power_step(transposed_matrix_, left_basis, right_basis);
    if (poll_cancellation()) break;
  }

  // M ~ U P' for U = left_basis and P = product, so the eigenvalues of P'P are the squared singular values.
  const Eigen::MatrixXd gram_matrix =
      gram_cholesky.lower_factor().lazyProduct(gram_cholesky.lower_factor().transpose());
  linalg::SymmetricEigen eigensolver(max_rank);
  eigensolver.compute(as_span(gram_matrix));
  const Eigen::ArrayXd singular_values = as_vector(eigensolver.values()).array().abs().sqrt();
  const Index term_count = (singular_values >= min_singular_value_ratio * singular_values.maxCoeff()).count();
  const auto singular_vectors = as_matrix(eigensolver.vectors(), max_rank, max_rank).rightCols(term_count);

  const double balancing_scale = std::sqrt(singular_values.maxCoeff());
  Array factors({m + n, term_count});
  linalg::multiply(as_row_matrix(left_basis, m, max_rank), singular_vectors, factors.matrix().topRows(m),
                   balancing_scale);
  linalg::multiply(as_row_matrix(product, n, max_rank), singular_vectors, factors.matrix().bottomRows(n),
                   1 / balancing_scale);
  return factors;
}

}  // namespace ridable
