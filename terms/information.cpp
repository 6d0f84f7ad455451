#include <ridable/framework/base/require.hpp>
#include <ridable/terms/information.hpp>

#include <algorithm>
#include <numeric>

namespace ridable {
namespace {

// Relative to the diagonal. It admits a singular matrix that was printed with six digits.
constexpr double information_tolerance = 1e-5;

// Cholesky factorization with diagonal pivoting of the matrix scaled to a unit diagonal (Higham, "Analysis of the
// Cholesky decomposition of a semi-definite matrix", 1990). Row k of `root` is the factor's column k, and `remainder`
// becomes the Schur complement. Returns whether that is negligible.
bool factor_semidefinite(Index n, const double* matrix, double* remainder, double* root) {
  std::copy_n(matrix, n * n, remainder);
  for (Index k = 0; k < n; ++k) {
    Index pivot = -1;
    double max_ratio = 4 * epsilon;
    for (Index i = 0; i < n; ++i) {
      if (!(remainder[i * (n + 1)] > max_ratio * matrix[i * (n + 1)])) continue;
      max_ratio = remainder[i * (n + 1)] / matrix[i * (n + 1)];
      pivot = i;
    }
    if (pivot < 0) break;
    const double factor = 1 / std::sqrt(remainder[pivot * (n + 1)]);
    for (Index j = 0; j < n; ++j) root[j * n + k] = factor * remainder[pivot * n + j];
    for (Index i = 0; i < n; ++i) {
      const double entry = root[i * n + k];
      for (Index j = 0; entry != 0 && j < n; ++j) remainder[i * n + j] -= entry * root[j * n + k];
    }
    remainder[pivot * (n + 1)] = 0;
  }
  bool is_negligible = true;
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) {
      is_negligible &= std::abs(remainder[i * n + j] / information_tolerance) <=
                       std::midpoint(matrix[i * (n + 1)], matrix[j * (n + 1)]);
    }
  }
  return is_negligible;
}

}  // namespace

void Information::append_square_root(Index term, Index row_count, std::vector<double>& weights) const {
  const auto matrix = as_matrix(entries_, std::ssize(entries_) / column_count_, column_count_);
  require(matrix.size() == 1 || (matrix.rows() == row_count && (column_count_ == 1 || column_count_ == row_count)),
          "term {}: the information is {} x {}, but the residual has {} entries", term, matrix.rows(), matrix.cols(),
          row_count);
  require(matrix.allFinite(), "term {}: the information has an entry that is NaN or infinite", term);
  constexpr auto message = "term {}: the information matrix is not positive semidefinite";
  if (column_count_ == 1) {
    require(matrix.minCoeff() >= 0, message, term);
    for (const double entry : entries_) weights.push_back(std::sqrt(entry));
    return;
  }
  for (Index i = 0; i < row_count; ++i) {
    for (Index j = 0; j < i; ++j) {
      require(
          std::abs(matrix(i, j) - matrix(j, i)) <= information_tolerance * std::abs(matrix(i, i) + matrix(j, j)) / 2,
          "term {0}: the information matrix is not symmetric: entry ({1}, {2}) is {3}, and entry ({2}, {1}) is {4}",
          term, i, j, matrix(i, j), matrix(j, i));
    }
  }
  const std::size_t offset = weights.size();
  weights.resize(offset + 2 * entries_.size());
  const bool is_semidefinite =
      factor_semidefinite(row_count, entries_.data(), &weights[offset + entries_.size()], &weights[offset]);
  weights.resize(offset + (is_semidefinite ? entries_.size() : 0));
  require(is_semidefinite, message, term);
}

}  // namespace ridable
