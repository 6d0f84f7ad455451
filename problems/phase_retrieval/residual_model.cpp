#include <ridable/problems/phase_retrieval/residual_model.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace ridable {
namespace {

using Eigen::ArrayXd;

ArrayXd compute_magnitude_residuals(const PhaseMeasurements& measurements, ConstSpan z) {
  ArrayXd intensities(measurements.a->rows());
  const auto store_intensities = [&](linalg::Range rows, Span entries) {
    if (measurements.a->field() == Field::real) {
      intensities.segment(rows.begin, rows.size()) = as_vector(entries).cwiseAbs2();
    } else {
      intensities.segment(rows.begin, rows.size()) = as_vector<Complex>(entries).cwiseAbs2();
    }
  };
  Scratch scratch;
  measurements.a->sweep(z, store_intensities, {}, Precision::full, scratch);
  return as_vector(measurements.row_scales).array().sqrt() *
         (intensities.sqrt() - as_vector(measurements.intensities).array().sqrt()).abs();
}

// Returns the entries of `values` at which `mask` is positive.
ArrayXd select_masked_rows(const ArrayXd& values, ConstSpan mask) {
  ArrayXd selected((as_vector(mask).array() > 0).count());
  for (Index i = 0, count = 0; i < values.size(); ++i) {
    if (mask[i] > 0) selected[count++] = values[i];
  }
  return selected;
}

Index count_all_values(const ArrayXd& values, const RankGroup& ranks) {
  return static_cast<Index>(ranks.sum_value(static_cast<double>(values.size())));
}

// Returns the value at `index` in the ascending order of all ranks' nonnegative `values`. These are ordered like their
// bits, so several ranks find one byte of it at a time, from a histogram of the values that match the earlier bytes.
double select_order_statistic(ArrayXd values, Index index, const RankGroup& ranks) {
  if (!ranks.is_distributed()) {
    std::nth_element(values.data(), values.data() + index, values.data() + values.size());
    return values[index];
  }
  std::uint64_t bits = 0;
  Span candidates = as_span(values);
  for (int shift = 56; shift >= 0; shift -= 8) {
    const auto get_byte = [shift](double value) { return std::bit_cast<std::uint64_t>(value) >> shift & 255; };
    std::array<double, 256> histogram{};
    for (const double value : candidates) ++histogram[get_byte(value)];
    ranks.sum_values(histogram);
    std::uint64_t byte = 0;
    while (index >= static_cast<Index>(histogram.at(byte))) index -= static_cast<Index>(histogram[byte++]);
    bits |= byte << shift;
    const auto removed = std::ranges::remove_if(candidates, [&](double value) { return get_byte(value) != byte; });
    candidates = candidates.first(candidates.size() - removed.size());
  }
  return std::bit_cast<double>(bits);
}

// Returns the exponent b, reduced by three standard errors, or 0 if it changes the deviations too little to matter.
double estimate_noise_exponent(const ArrayXd& row_scales, const ArrayXd& residuals, const RankGroup& ranks) {
  constexpr double min_log_deviation = 0.2;   // ignoring this much increases the signal's error by 8%
  std::array extremes{-infinity, -infinity};  // the maximum and the negated minimum
  if (row_scales.size() > 0) extremes = {row_scales.maxCoeff(), -row_scales.minCoeff()};
  ranks.maximize_values(extremes);
  if (extremes[0] < std::exp(4 * min_log_deviation) * -extremes[1]) return 0;
  const auto row_count = static_cast<double>(count_all_values(residuals, ranks));
  const auto compute_mean = [&](const auto& values) { return ranks.sum_value(values.sum()) / row_count; };
  ArrayXd log_inverse_gains = row_scales.log() / 2;
  log_inverse_gains -= compute_mean(log_inverse_gains);
  const double gain_variance = compute_mean(log_inverse_gains.square());
  ArrayXd log_residuals = residuals.log();
  log_residuals -= compute_mean(log_residuals);
  const double slope = compute_mean(log_inverse_gains * log_residuals) / gain_variance;
  // Outliers raise the variance above that of log |N(0, 1)|.
  const double variance = std::max(compute_mean((log_residuals - slope * log_inverse_gains).square()),
                                   std::numbers::pi * std::numbers::pi / 8);
  const double standard_error = std::sqrt(variance / gain_variance / row_count);
  const double exponent = std::min(slope - 3 * standard_error, 1.0);
  return exponent * std::sqrt(gain_variance) > min_log_deviation ? exponent : 0;
}

Vector copy_row_weights(const ArrayXd& weights) { return {weights.data(), weights.data() + weights.size()}; }

}  // namespace

MagnitudeResidualModel::MagnitudeResidualModel(const PhaseMeasurements& measurements, ConstSpan z, double min_scale)
    : residuals_(compute_magnitude_residuals(measurements, z)),
      precisions_(ArrayXd::Ones(residuals_.size())),
      total_row_count_(measurements.partition.total_row_count) {
  const RankGroup& ranks = measurements.partition.ranks;
  const ConstSpan k = measurements.row_scales;
  const ArrayXd nonzero_scales = select_masked_rows(as_vector(k), k);
  const Index row_count = count_all_values(nonzero_scales, ranks);
  const Index unknown_count = measurements.count_unknowns();
  if (row_count <= unknown_count + 1 || ranks.sum_value(residuals_.allFinite() ? 0 : 1) > 0) return;

  const double exponent =
      estimate_noise_exponent(nonzero_scales, select_masked_rows(residuals_, k).max(min_scale), ranks);
  if (exponent > 0) {
    // Two rows for each unknown keep the full weight, so that the problem remains well-conditioned.
    const double reference_scale =
        select_order_statistic(nonzero_scales, std::min(2 * unknown_count, row_count - 1), ranks);
    precisions_ = (as_vector(k).array() / reference_scale).max(1).pow(-exponent);
    residuals_ *= precisions_.sqrt();
  }
  scale_ = std::max(select_order_statistic(select_masked_rows(residuals_, k), (row_count + unknown_count) / 2, ranks),
                    min_scale);
}

Vector MagnitudeResidualModel::compute_cauchy_weights() const {
  return copy_row_weights(precisions_ / (1 + (2 / scale_ * residuals_).square()));
}

Vector MagnitudeResidualModel::compute_inlier_weights() const {
  constexpr double gaussian_median = 0.6745;  // of |N(0, 1)|
  // The maximum of m Gaussians is below sqrt(2 log m); one more deviation covers the error of the scale.
  const double max_deviation = std::sqrt(2 * std::log(static_cast<double>(total_row_count_))) + 1;
  return copy_row_weights((residuals_ > max_deviation * scale_ / gaussian_median).select(0, precisions_));
}

Vector compute_median_truncation_weights(const PhaseMeasurements& measurements) {
  const ArrayXd intensities = as_vector(measurements.row_scales).cwiseProduct(as_vector(measurements.intensities));
  const ArrayXd positive_intensities = select_masked_rows(intensities, as_span(intensities));
  const RankGroup& ranks = measurements.partition.ranks;
  const double median =
      select_order_statistic(positive_intensities, count_all_values(positive_intensities, ranks) / 2, ranks);
  return copy_row_weights(
      (intensities > 0).select(1 / (1 + (intensities / (10 * median)).square()), ArrayXd::Zero(intensities.size())));
}

}  // namespace ridable
