// Number parsing and formatting. Each parser returns nullopt unless it consumes the entire cell.
#pragma once

#include <ridable/framework/linalg/types.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ridable::io {

std::optional<Index> parse_integer(std::string_view cell);

/// Also accepts a leading +, Fortran exponents (1D3, 1.0-300), NaN and infinity.
std::optional<double> parse_real(std::string_view cell, char decimal_mark = '.');

/// Accepts a real number and the forms 2j, 1+2j, (1+2j) and 1+2i.
std::optional<Complex> parse_complex(std::string_view cell, char decimal_mark = '.');

/// Whether `cell` is empty or a missing-value marker such as NA or #DIV/0!.
bool is_missing(std::string_view cell);

/// Whether `cell` is a number, a missing-value marker or probably a malformed number, as opposed to a name.
bool is_value_candidate(std::string_view cell);

/// Whether `names` are the consecutive integers from `first_index`.
bool is_index_sequence_from(Index first_index, const auto& names) {
  return std::ranges::all_of(names, [&](const auto& name) { return name == std::to_string(first_index++); });
}

/// Whether `names` are the consecutive integers from 0 or from 1.
bool is_default_index(const auto& names) {
  return is_index_sequence_from(0, names) || is_index_sequence_from(1, names);
}

/// Whether `cells` are 0, 1, 2, ..., the default column names in pandas.
inline bool is_zero_based_sequence(std::span<const std::string_view> cells) {
  return !cells.empty() && is_index_sequence_from(0, cells);
}

/// Appends the shortest decimal representation of `value` that round-trips.
void append_number(std::string& text, double value);

}  // namespace ridable::io
