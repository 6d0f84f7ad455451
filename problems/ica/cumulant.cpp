#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/problems/ica/cumulant.hpp>

namespace ridable {
namespace {

using Eigen::MatrixXd;

// Returns E[x_a x_b x_c x_d] for x ~ N(0, I). Requires a <= b <= c <= d.
double compute_gaussian_moment(Index a, Index b, Index c, Index d) {
  if (a == d) return 3;
  return a == b && c == d ? 1 : 0;
}

}  // namespace

// Accumulates only the entries a <= b <= c <= d, about 1/24 of the tensor, with one matrix product for each b.
SymmetricTensor compute_fourth_cumulant(const Array& whitened_samples, const RankGroup& ranks) {
  constexpr Index max_source_count = 100;
  constexpr Index block_size = 256;
  const Index n = whitened_samples.columns();
  require(n <= max_source_count, "contrast=cumulant supports at most {} sources, got {}", max_source_count, n);
  const Index pair_count = n * (n + 1) / 2;
  const auto get_row_offset = [](Index b) { return b * (b + 1) / 2; };
  const auto get_column_offset = [n](Index c) { return SymmetricTensor::get_pair_index(n, c, c); };

  const RowPartition partition(ranks, whitened_samples.rows());
  Array moments({pair_count, pair_count});
  moments.matrix().setZero();
  MatrixXd x(block_size, n);
  MatrixXd left_products(block_size, n);
  MatrixXd right_products(block_size, pair_count);
  for (Index first_row = 0; first_row < whitened_samples.rows(); first_row += block_size) {
    poll_cancellation();  // may throw
    const Index row_count = std::min(block_size, whitened_samples.rows() - first_row);
    x.topRows(row_count) = whitened_samples.matrix().middleRows(first_row, row_count);
    x.bottomRows(block_size - row_count).setZero();
    for (Index b = n - 1; b >= 0; --b) {
      const Index column_count = pair_count - get_column_offset(b);
      left_products.leftCols(b + 1) = x.col(b).asDiagonal() * x.leftCols(b + 1);
      right_products.middleCols(get_column_offset(b), n - b) = x.col(b).asDiagonal() * x.rightCols(n - b);
      linalg::multiply(left_products.leftCols(b + 1).transpose(), right_products.rightCols(column_count),
                       moments.matrix().block(get_row_offset(b), get_column_offset(b), b + 1, column_count),
                       1 / static_cast<double>(partition.total_row_count), 1);
    }
  }
  ranks.sum_values(moments.values());
  return {n, [&, m = moments.matrix()](Index a, Index b, Index c, Index d) {
            return m(get_row_offset(b) + a, SymmetricTensor::get_pair_index(n, c, d)) -
                   compute_gaussian_moment(a, b, c, d);
          }};
}

// Squaring T as an n^2 x n^2 matrix squares its weights, so kurtoses may have either sign. Adding the Gaussian moments
// adds a constant and a multiple of sum (u_i'u_j)^2 to the cost. That penalty preserves exact solutions, and prevents
// the column of a low-kurtosis source from converging to a high-kurtosis source.
SymmetricTensor make_cumulant_contrast(const SymmetricTensor& cumulant) {
  const Index n = cumulant.size();
  const auto get_pair_index = [n](Index a, Index b) { return SymmetricTensor::get_pair_index(n, a, b); };
  const auto t = cumulant.packed_matrix().matrix();
  Eigen::VectorXd multiplicity = Eigen::VectorXd::Constant(cumulant.pair_count(), 2);
  for (Index a = 0; a < n; ++a) multiplicity[get_pair_index(a, a)] = 1;

  Array weighted_cumulant(cumulant.packed_matrix().shape());
  Array squared_cumulant(cumulant.packed_matrix().shape());
  weighted_cumulant.matrix() = multiplicity.asDiagonal() * t;
  linalg::multiply(t, weighted_cumulant.matrix(), squared_cumulant.matrix());
  const auto s = squared_cumulant.matrix();
  const double mean_weight = s.diagonal().dot(multiplicity) / static_cast<double>(n);
  require(mean_weight > 0, "contrast=cumulant requires a mean squared excess kurtosis > 0, got {}", mean_weight);

  return {n, [&](Index a, Index b, Index c, Index d) {
            const double pairing_sum = s(get_pair_index(a, b), get_pair_index(c, d)) +
                                       s(get_pair_index(a, c), get_pair_index(b, d)) +
                                       s(get_pair_index(a, d), get_pair_index(b, c));
            return pairing_sum / 3 + mean_weight * compute_gaussian_moment(a, b, c, d);
          }};
}

}  // namespace ridable
