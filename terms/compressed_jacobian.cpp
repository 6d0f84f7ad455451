// A variable's magnitude says little about the scale on which the residuals are linear, as in Earth-centered
// coordinates. So each column's step starts relative to it, and then balances the rounding error with the truncation
// error that the second difference shows (as in Gill, Murray, Saunders and Wright, "Computing forward-difference
// intervals for numerical optimization", 1983).
#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/terms/compressed_jacobian.hpp>

#include <algorithm>

namespace ridable {

CompressedJacobian::CompressedJacobian(Index row_count, Index column_count) : row_count_(row_count) {
  for (Index k = 0; k <= column_count; ++k) column_offsets_.push_back(k * row_count);
  for (Index k = 0; k < column_count; ++k) colors_.push_back({k});
}

// Greedy coloring. Each row lists the colors of its columns so far.
CompressedJacobian::CompressedJacobian(const SparseColumns& pattern)
    : row_count_(pattern.rows()),
      column_offsets_(pattern.outerIndexPtr(), pattern.outerIndexPtr() + pattern.cols() + 1),
      row_indices_(pattern.innerIndexPtr(), pattern.innerIndexPtr() + pattern.nonZeros()) {
  std::vector<std::vector<int>> row_colors(row_count_);
  std::vector<Index> conflicting_columns;
  for (Index k = 0; k < pattern.cols(); ++k) {
    for_each_entry(k, [&](Index row, Index /*entry*/) {
      for (const int color : row_colors[row]) conflicting_columns[color] = k;
    });
    const Index color = std::ranges::find_if(conflicting_columns, [k](Index column) { return column != k; }) -
                        conflicting_columns.begin();
    if (color == std::ssize(colors_)) {
      colors_.emplace_back();
      conflicting_columns.push_back(-1);
    }
    colors_[color].push_back(k);
    for_each_entry(k, [&](Index row, Index /*entry*/) { row_colors[row].push_back(static_cast<int>(color)); });
  }
}

void CompressedJacobian::for_each_entry(Index column, const auto& visit) const {
  const Index begin = column_offsets_[column];
  for (Index entry = begin; entry < column_offsets_[column + 1]; ++entry)
    visit(row_indices_.empty() ? entry - begin : row_indices_[entry], entry);
}

void CompressedJacobian::decompress(const Array& products, Span values) const {
  for (const double* product = products.values().data(); const std::vector<Index>& columns : colors_) {
    for (const Index k : columns) for_each_entry(k, [&](Index row, Index entry) { values[entry] = product[row]; });
    product += row_count_;
  }
}

// Returns whether the column must be computed again.
bool CompressedJacobian::adapt_step(Index column, ConstSpan values, ConstSpan magnitudes, double size) {
  double squared_norm = 0;
  double squared_magnitude = 0;
  for_each_entry(column, [&](Index row, Index entry) {
    squared_norm += values[entry] * values[entry];
    squared_magnitude += magnitudes[row] * magnitudes[row];
  });
  double& step = steps_[column];
  const double first_difference = 2 * step * std::sqrt(squared_norm);
  const double second_difference = second_differences_[column];
  const double magnitude = std::sqrt(squared_magnitude);
  // A shorter step reduces the second difference quadratically, unless that is noise, as in single precision.
  const Trial longer = std::exchange(longer_trials_[column], {});
  if (longer.step > 0 && (first_difference == 0 || second_difference > longer.second_difference * step / longer.step)) {
    relative_noise_ = std::max(relative_noise_, std::min(longer.second_difference / magnitude, 1e-4));
    step = longer.step;
    return true;
  }
  const double rounding_error = relative_noise_ * magnitude / first_difference;
  const double truncation_error = std::pow(second_difference / first_difference, 2) / 2;
  double factor = std::cbrt(rounding_error / truncation_error);
  if (!std::isfinite(first_difference + second_difference)) {
    factor = 0;
  } else if (second_difference > 1024 * first_difference ||
             !(rounding_error + truncation_error > std::sqrt(relative_noise_))) {
    return false;  // the residuals are symmetric about the point, or the step is good
  } else if (!(truncation_error > std::pow(4 * rounding_error, 2))) {
    factor = rounding_error / std::pow(relative_noise_, 2.0 / 3);  // the second difference is rounding error
  }
  const double new_step =
      std::clamp(step * std::clamp(factor, 0x1p-10, 0x1p20), 16 * epsilon * size, std::max(size, 1.0) / 64);
  if (new_step > step / 2 && new_step < 2 * step) return false;
  if (new_step < step && second_difference < first_difference) longer_trials_[column] = {step, second_difference};
  step = new_step;
  return true;
}

// The terms that are summed in each residual, which determine its rounding error.
Eigen::ArrayXd CompressedJacobian::compute_magnitudes(ConstSpan residuals, ConstSpan sizes, ConstSpan values) const {
  Eigen::ArrayXd magnitudes = as_vector(residuals).cwiseAbs();
  for (Index k = 0; k < std::ssize(sizes); ++k) {
    for_each_entry(k, [&](Index row, Index entry) {
      if (std::isfinite(values[entry])) magnitudes[row] += std::abs(values[entry]) * sizes[k];
    });
  }
  return magnitudes;
}

void CompressedJacobian::compute_differences(Evaluate evaluate, ConstSpan residuals, ConstSpan sizes, Span values) {
  const Index column_count = std::ssize(sizes);
  for (Index k = std::ssize(steps_); k < column_count; ++k)
    steps_.push_back(std::cbrt(epsilon) * (sizes[k] > 0 ? sizes[k] : 1));
  second_differences_.resize(column_count);
  longer_trials_.assign(column_count, {});
  std::vector<double> step(column_count);
  const auto evaluate_color = [&](const std::vector<Index>& columns, double sign) {
    for (const Index k : columns) step[k] = sign * steps_[k];
    Array result = evaluate(step);
    for (const Index k : columns) step[k] = 0;
    return result;
  };
  std::vector<bool> is_pending(column_count, true);
  for (int pass = 0; pass < 8 && std::ranges::contains(is_pending, true); ++pass) {
    for (const std::vector<Index>& columns : colors_) {
      if (std::ranges::none_of(columns, [&](Index k) { return bool{is_pending[k]}; })) continue;
      if (poll_cancellation()) return linalg::fill(values, not_a_number);
      const Array forward = evaluate_color(columns, 1);
      const Array backward = evaluate_color(columns, -1);
      for (const Index k : columns) {
        double sum = 0;
        for_each_entry(k, [&](Index row, Index entry) {
          values[entry] = (forward.values()[row] - backward.values()[row]) / (2 * steps_[k]);
          sum += std::pow(forward.values()[row] - 2 * residuals[row] + backward.values()[row], 2);
        });
        second_differences_[k] = std::sqrt(sum);
      }
    }
    const Eigen::ArrayXd magnitudes = compute_magnitudes(residuals, sizes, values);
    for (Index k = 0; k < column_count; ++k)
      is_pending[k] = is_pending[k] && adapt_step(k, values, as_span(magnitudes), sizes[k]);
  }
}

}  // namespace ridable
