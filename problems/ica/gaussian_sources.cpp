#include <ridable/framework/linalg/simd/log_cosh.hpp>
#include <ridable/problems/ica/gaussian_sources.hpp>
#include <ridable/problems/ica/log_cosh_contrast.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace ridable {
namespace {

// For y ~ N(0, 1): the coefficient of y^2 in the Hermite expansion of log cosh y, and the deviation of the rest.
constexpr double log_cosh_quadratic_coefficient = 0.30285;
constexpr double log_cosh_residual_deviation = 0.0793;

// A slow sinusoid is as autocorrelated as any Gaussian process, so autocorrelation explains no more contrast than this.
// A uniform source has 0.027.
constexpr double max_autocorrelated_contrast = 0.01;

struct SourceStatistics {
  double contrast;
  double error_factor;  // the increase of the contrast's sampling error by autocorrelation
};

// The autocorrelation omits the one pair of samples that spans two ranks.
SourceStatistics compute_source_statistics(Eigen::VectorXd y, const RankGroup& ranks) {
  const Index pair_count = std::max<Index>(y.size() - 1, 0);
  std::array sums{static_cast<double>(y.size()), y.squaredNorm(), y.head(pair_count).dot(y.tail(pair_count)),
                  linalg::log_cosh(as_span(y))};
  ranks.sum_values(sums);
  const auto [sample_count, squared_norm, lagged_product, log_cosh_sum] = sums;
  const double mean_square = squared_norm / sample_count;
  const double correlation = lagged_product / sample_count / mean_square;
  const double mean = log_cosh_sum / sample_count;
  // The rest of the expansion begins at degree 4, whose autocorrelation is the fourth power of the source's.
  const double residual_correlation = std::pow(correlation, 4);
  return {std::abs(mean - gaussian_log_cosh - log_cosh_quadratic_coefficient * (mean_square - 1)),
          std::sqrt((1 + residual_correlation) / (1 - residual_correlation))};
}

// The solver maximizes the sampling error over the rotations of the Gaussian sources. The maximum of a Gaussian quartic
// form on the sphere of R^k is about 1.8 sqrt(k) deviations (Auffinger, Ben Arous and Cerny 2013), plus or minus 1.
double bound_gaussian_contrast(Index gaussian_count, Index sample_count) {
  return (1.8 * std::sqrt(gaussian_count) + 2) * log_cosh_residual_deviation / std::sqrt(sample_count);
}

}  // namespace

Index count_inseparable_sources(const Array& sources, const RowPartition& partition) {
  const auto s = sources.matrix();
  const Index sample_count = partition.total_row_count;
  // A subsample excludes the clearly non-Gaussian sources, which saves a pass over them.
  const Index stride = std::max<Index>(sample_count / 2048, 1);
  const Index subsample_count = sample_count / stride;
  const double max_subsample_contrast =
      std::max(bound_gaussian_contrast(s.cols(), sample_count), max_autocorrelated_contrast) +
      4 * log_cosh_residual_deviation / std::sqrt(subsample_count);
  const auto count_subsamples_before = [&](Index row) {
    return std::min((row + stride - 1) / stride, subsample_count);
  };
  const Index first_subsample = count_subsamples_before(partition.rows.begin);
  const auto subsample_rows =
      Eigen::seqN(std::clamp<Index>(first_subsample * stride - partition.rows.begin, 0, s.rows() - 1),
                  count_subsamples_before(partition.rows.end) - first_subsample, stride);
  std::vector<SourceStatistics> candidates;
  for (Index k = 0; k < s.cols(); ++k) {
    const double contrast = compute_source_statistics(s(subsample_rows, k), partition.ranks).contrast;
    if (contrast <= max_subsample_contrast) candidates.push_back(compute_source_statistics(s.col(k), partition.ranks));
  }

  for (Index count = std::ssize(candidates); count >= 2; --count) {
    const double bound = bound_gaussian_contrast(count, sample_count);
    const auto is_gaussian = [&](const SourceStatistics& source) {
      return source.contrast <= std::max(bound, std::min(bound * source.error_factor, max_autocorrelated_contrast));
    };
    if (std::ranges::count_if(candidates, is_gaussian) >= count) return count;
  }
  return 0;
}

}  // namespace ridable
