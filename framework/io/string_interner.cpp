#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_interner.hpp>
#include <ridable/framework/io/string_utils.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

namespace ridable::io {
namespace {

/// String keys increase from first_string_key; integer keys are at least min_integer_key.
constexpr Index first_string_key = std::numeric_limits<Index>::min();
constexpr Index min_integer_key = first_string_key / 2;

/// Replaces each key by its index among the distinct keys, and returns those in order of first occurrence. `indices`
/// maps key - min_key to a one-based index, and must initially return 0 for every key.
std::vector<Index> compress_keys(std::span<Index> keys, auto&& indices, Index min_key) {
  std::vector<Index> distinct_keys;
  for (Index& key : keys) {
    Index& one_based_index = indices[key - min_key];
    if (one_based_index == 0) {
      distinct_keys.push_back(key);
      one_based_index = std::ssize(distinct_keys);
    }
    key = one_based_index - 1;
  }
  return distinct_keys;
}

std::vector<Index> compress_keys(std::span<Index> keys) {
  if (keys.empty()) return {};
  const auto [min_key, max_key] = std::ranges::minmax(keys);
  const std::size_t key_range = static_cast<std::size_t>(max_key) - static_cast<std::size_t>(min_key);
  if (key_range < 4 * keys.size()) return compress_keys(keys, std::vector<Index>(key_range + 1), min_key);
  return compress_keys(keys, std::unordered_map<Index, Index>(), 0);
}

}  // namespace

std::optional<long double> StringInterner::parse_integer_name(std::string_view name) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  if (const auto number = parse_integer(name)) return *number;
  std::uint64_t large_number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), large_number);
  if (error == std::errc() && end == name.data() + name.size()) return large_number;
  // A token such as 2E5 is a name.
  const auto value = contains_any(name, ".,+") ? parse_real(name, name.contains(',') ? ',' : '.') : std::nullopt;
  if (!value || *value != std::floor(*value) || std::abs(*value) > 1 / epsilon) return std::nullopt;
  return *value;
}

Index StringInterner::intern(std::string_view name) {
  const std::optional<Index> number = parse_integer(name);
  if (number && *number >= min_integer_key && (name == "0" || !contains_any(trim(name, "-").substr(0, 1), "0+")))
    return *number;
  if (merges_float_spellings &&
      (name.ends_with(".0") || name.ends_with(",0") || name.find('+', 1) != std::string_view::npos)) {
    if (const auto value = parse_integer_name(name)) return static_cast<Index>(*value);
  }
  const std::scoped_lock lock(mutex_);
  if (const auto iterator = key_by_string_.find(name); iterator != key_by_string_.end()) return iterator->second;
  const Index key = first_string_key + std::ssize(strings_);
  key_by_string_.emplace(strings_.emplace_back(name), key);
  return key;
}

std::string StringInterner::get_name(Index key) const {
  return key < min_integer_key ? strings_[key - first_string_key] : std::to_string(key);
}

void StringInterner::apply_merges(std::span<Index> keys) const {
  if (strings_.empty()) return;
  const std::vector merged_keys(std::from_range,
                                std::views::transform(strings_, [&](auto& name) { return key_by_string_.at(name); }));
  for (Index& key : keys) key = key < min_integer_key ? merged_keys[key - first_string_key] : key;
}

std::vector<std::string> StringInterner::assign_indices(std::span<Index> keys) const {
  std::vector<Index> distinct_keys = compress_keys(keys);
  std::vector<std::tuple<long double, Index, Index>> order;  // the value, key and index of each integer
  for (const auto [index, key] : std::views::enumerate(distinct_keys)) {
    const std::optional<long double> value = key < min_integer_key ? parse_integer_name(get_name(key)) : key;
    if (!value || *value < min_integer_key) break;
    order.emplace_back(*value, key, index);
  }
  if (order.size() == distinct_keys.size()) {
    std::ranges::sort(order);
    std::vector<Index> ranks(order.size());
    for (Index rank = 0; const auto& [value, key, index] : order) {
      if (rank > 0 && value == std::get<0>(order[rank - 1]) && !is_exact) {
        const std::string previous_name = get_name(distinct_keys[rank - 1]);
        require(!contains_any(previous_name + get_name(key), ".,"),
                "the ids '{}' and '{}' are equal as numbers: use one spelling, or begin the file with '# exact names'",
                previous_name, get_name(key));
      }
      distinct_keys[rank] = key;
      ranks[index] = rank++;
    }
    for (Index& key : keys) key = ranks[key];
  }
  return std::ranges::to<std::vector>(std::views::transform(distinct_keys, [&](Index key) { return get_name(key); }));
}

}  // namespace ridable::io
