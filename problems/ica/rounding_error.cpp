#include <ridable/framework/linalg/precision.hpp>
#include <ridable/framework/linalg/random.hpp>
#include <ridable/problems/ica/rounding_error.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace ridable {
namespace {

constexpr std::size_t window_size = 16;  // the number of adjacent values that must agree on a step

// Returns the distinct values of one random sample from each of up to `max_count` intervals, in ascending order.
std::vector<double> sample_distinct_values(const Array& recording, const RowPartition& partition, Index channel,
                                           Index max_count) {
  const Index count = std::min(partition.total_row_count, max_count);
  const Index stride = partition.total_row_count / count;
  const auto x = recording.matrix();
  Random random(1);
  std::vector<double> values(count, 0);
  for (Index k = 0; k < count; ++k) {
    const Index row = k * partition.total_row_count / count + random.uniform_index(stride) - partition.rows.begin;
    if (row >= 0 && row < x.rows()) values[k] = x(row, channel);
  }
  partition.ranks.sum_values(values);
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

// Returns the largest power of ten of which all `values` are multiples, or 0 if they have more than 13 digits.
double find_decimal_step(ConstSpan values, double magnitude) {
  const double leading_exponent = std::floor(std::log10(magnitude));
  for (int digit = 0; digit < 13; ++digit) {
    const double step = std::pow(10.0, leading_exponent - digit);
    const auto is_multiple = [&](double x) { return std::abs(std::remainder(x, step)) <= 4 * epsilon * magnitude; };
    if (std::ranges::all_of(values, is_multiple)) return step;
  }
  return 0;
}

// Returns the smallest continued-fraction denominator d for which d `ratio` is within d `error` of an integer.
double find_denominator(double ratio, double error) {
  double denominator = 1;
  double previous_denominator = 0;
  double distance = std::fmod(ratio, 1.0);
  double previous_distance = 1;
  while (distance > denominator * error) {
    const double remainder = std::fmod(previous_distance, distance);
    const double quotient = std::round((previous_distance - remainder) / distance);
    previous_denominator = std::exchange(denominator, quotient * denominator + previous_denominator);
    previous_distance = std::exchange(distance, remainder);
  }
  return denominator;
}

// Returns the greatest common divisor of the gaps between the ascending `values`, up to errors of `value_error`. It
// finds a grid after a change of units or offset. Without a grid, it is of the order of `value_error`.
double find_grid_step(ConstSpan values, double value_error) {
  std::vector<double> gaps;
  for (std::size_t k = 1; k < values.size(); ++k) {
    if (values[k] - values[k - 1] > value_error) gaps.push_back(values[k] - values[k - 1]);
  }
  if (gaps.size() < values.size() / 2) return 0;
  std::ranges::sort(gaps);
  double step = gaps.front();
  for (const double gap : gaps) step /= find_denominator(gap / step, gap / step * value_error / gaps.front());
  // A step this near the errors can fit the gaps by chance.
  return gaps.back() * value_error / gaps.front() < step / 16 ? step : 0;
}

// Returns whether each value is a float, printed with a last digit of `decimal_step`.
bool are_single_precision(ConstSpan values, double decimal_step) {
  return std::ranges::all_of(values, [&](double x) {
    int exponent = 0;
    const double significand = std::frexp(x, &exponent);
    return std::abs(std::ldexp(significand - static_cast<float>(significand), exponent)) <= decimal_step / 2;
  });
}

// Returns the step of a grid that was centered and rescaled in single precision. Only the values near zero resolve it.
double find_rescaled_grid_step(const Array& recording, const RowPartition& partition, Index channel) {
  std::vector<double> values = sample_distinct_values(recording, partition, channel, 4096);
  if (values.size() < window_size) return 0;
  std::ranges::nth_element(values, values.begin() + window_size - 1, {}, [](double x) { return std::abs(x); });
  const double magnitude = std::abs(values[window_size - 1]);
  values.resize(window_size);
  std::ranges::sort(values);
  return find_grid_step(values, 2 * float_epsilon * magnitude);
}

}  // namespace

double estimate_rounding_deviation(const Array& recording, const RowPartition& partition, Index channel,
                                   double channel_deviation) {
  const std::vector<double> values = sample_distinct_values(recording, partition, channel, 256);
  const double max_magnitude = std::max(-values.front(), values.back());
  const double rms_magnitude = std::hypot(values[values.size() / 2], channel_deviation);
  double step = epsilon * rms_magnitude;
  double decimal_step = 0;
  // A channel with few levels is discrete, not rounded. Floating-point formats are coarsest at either end of the range.
  const bool is_discrete = values.size() < 2 * window_size;
  if (!is_discrete) {
    for (const ConstSpan window : {ConstSpan(values).first(window_size), ConstSpan(values).last(window_size)}) {
      const double magnitude = std::max(-window.front(), window.back());
      decimal_step = std::max(decimal_step, find_decimal_step(window, magnitude));
      step = std::max({step, decimal_step, find_grid_step(window, 16 * epsilon * max_magnitude)});
    }
  }
  // A step at a float's last digit was set by arithmetic, which accumulates several roundings.
  const double float_step = float_epsilon * rms_magnitude;
  if (are_single_precision(values, decimal_step)) {
    step = std::max({step, float_step / 2, is_discrete ? 0 : find_rescaled_grid_step(recording, partition, channel)});
  }
  return std::max(step, std::min(4 * step, 2 * float_step)) / std::sqrt(12.0);
}

}  // namespace ridable
