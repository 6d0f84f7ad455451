#include <ridable/framework/linalg/entry_precision.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

namespace ridable::linalg {
namespace {

struct DecimalForm {
  int digit_count;
  int exponent;  // of the first digit
};

// Returns the form of the shortest decimal number that rounds to `value`.
DecimalForm find_decimal_form(double value) {
  std::array<char, 32> text;
  char* const end = std::to_chars(text.begin(), text.end(), std::abs(value), std::chars_format::scientific).ptr;
  const char* const separator = std::find(text.begin(), end, 'e');
  DecimalForm form{std::max(1, static_cast<int>(separator - text.begin()) - 1), 0};
  std::from_chars(separator + (separator[1] == '+' ? 2 : 1), end, form.exponent);
  return form;
}

// Rounding to a fixed format leaves the last digit nonzero in 9 of 10 values, unlike the digits of exact data.
bool is_maximum_in_majority(const std::vector<int>& counts) {
  return 2 * std::ranges::count(counts, std::ranges::max(counts)) > std::ssize(counts);
}

}  // namespace

EntryPrecision::EntryPrecision(ConstSpan values) {
  constexpr int float_digit_count = std::numeric_limits<float>::max_digits10;
  constexpr double float_error = 128 * std::numeric_limits<float>::epsilon();  // allows for sums and inverses
  const auto is_small_integer = [](double value) { return std::abs(value) <= 0x1p24 && value == std::trunc(value); };
  if (std::ranges::all_of(values, is_small_integer)) return;
  if (std::ranges::all_of(values, [](double value) { return static_cast<float>(value) == value; })) {
    relative_error_ = float_error;
    return;
  }

  std::vector<int> digit_counts;
  std::vector<int> decimal_counts;
  for (const double value : values) {
    // Zeros and a unit diagonal show no format.
    if (value == 0 || value == 1) continue;
    const auto [digit_count, exponent] = find_decimal_form(value);
    if (digit_count >= std::numeric_limits<double>::digits10) return;
    digit_counts.push_back(digit_count);
    decimal_counts.push_back(digit_count - 1 - exponent);
  }
  const int max_digit_count = std::ranges::max(digit_counts);
  if (max_digit_count <= float_digit_count) relative_error_ = float_error;
  if (is_maximum_in_majority(digit_counts)) digit_count_ = max_digit_count;
  if (is_maximum_in_majority(decimal_counts)) decimal_unit_ = std::pow(10.0, -std::ranges::max(decimal_counts));
}

bool EntryPrecision::explains_difference(double x, double y, double scale) const {
  // A larger unit is not a rounding error of the data, but a part of it.
  constexpr double max_relative_unit = 0.01;
  const double difference = std::abs(x - y);
  if (difference <= relative_error_ * scale) return true;
  const int exponent = find_decimal_form(std::max(std::abs(x), std::abs(y))).exponent;
  const double unit = std::max(decimal_unit_, digit_count_ > 0 ? std::pow(10.0, exponent + 1 - digit_count_) : 0);
  // The factor allows for the binary rounding of decimal numbers.
  return difference <= 1.001 * std::min(unit, max_relative_unit * scale) + relative_error_ * scale;
}

}  // namespace ridable::linalg
