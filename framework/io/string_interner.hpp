#pragma once

#include <ridable/framework/linalg/types.hpp>

#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ridable::io {

/// Maps vertex or item names to indices in two passes: a reader stores a key for each name, then assign_indices()
/// converts all keys to indices.
class StringInterner {
 public:
  /// Returns the value of `name` if it is an integer of up to 64 bits: 7 for "7", "007" and "7.0".
  static std::optional<long double> parse_integer_name(std::string_view name);

  /// Returns the key of `name`. An integer in its shortest spelling is its own key, so ids from
  /// RowReader::try_read_id_row() need no interning. Thread-safe.
  Index intern(std::string_view name);
  std::string get_name(Index key) const;
  bool contains(std::string_view name) const { return key_by_string_.contains(name); }

  /// Makes the interned `name` a spelling of `other_name`, for apply_merges().
  void merge(std::string_view name, std::string_view other_name) { key_by_string_[name] = intern(other_name); }
  void apply_merges(std::span<Index> keys) const;

  /// The interned names, excluding integers that are their own keys.
  const std::deque<std::string>& strings() const { return strings_; }

  /// Replaces `keys` by zero-based indices and returns the name of each index. The names are in ascending order if all
  /// are integers of at least -2^62, and otherwise in order of first occurrence.
  std::vector<std::string> assign_indices(std::span<Index> keys) const;

  bool is_exact = false;                ///< whether names are distinct even if they are equal as numbers
  bool merges_float_spellings = false;  ///< whether 7.0 and 7.0e+00, as pandas and NumPy write them, are 7

 private:
  std::mutex mutex_;
  std::deque<std::string> strings_;
  std::unordered_map<std::string_view, Index> key_by_string_;
};

}  // namespace ridable::io
