#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/row_reader.hpp>
#include <ridable/framework/io/string_utils.hpp>

#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace ridable::io {
namespace {

/// Returns CR if the first line ends in CR alone. Otherwise returns LF, and any CR before an LF is treated as padding.
char detect_newline(std::string_view text) {
  const auto next_position = text.find_first_not_of('\r', text.find_first_of("\r\n"));
  return next_position != std::string_view::npos && text[next_position] == '\n' ? '\n' : '\r';
}

/// Returns the value and count of the leading decimal digits in the 8 bytes at `text`. Uses SWAR arithmetic, because
/// the exit branch of a loop over the digits would often be mispredicted.
std::pair<Index, int> parse_leading_digits(const char* text) {
  constexpr std::uint64_t byte_broadcast = 0x0101010101010101;
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, text, sizeof(bytes));
  if constexpr (std::endian::native == std::endian::big) bytes = std::byteswap(bytes);
  bytes ^= '0' * byte_broadcast;
  const int digit_count =
      std::countr_zero((bytes | (bytes + (0x80 - 10) * byte_broadcast)) & 0x80 * byte_broadcast) / 8;
  if (digit_count == 0) return {};
  // Pad with leading zeros. Each step then merges adjacent groups of 1, 2 and 4 digits.
  const std::uint64_t digits = bytes << (64 - 8 * digit_count);
  const std::uint64_t pairs = (digits * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
  const std::uint64_t quadruples = (pairs * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
  return {quadruples * (10'000ULL << 32 | 1) >> 32, digit_count};
}

bool is_finite_complex(Complex value) { return std::isfinite(value.real()) && std::isfinite(value.imag()); }

}  // namespace

RowReader::RowReader(InputFile& file, Dialect dialect) : file_(&file), dialect_(dialect) {
  std::string_view text = file.read_text();
  if (text.ends_with('\x1a')) text.remove_suffix(1);  // DOS end-of-file marker
  newline_ = detect_newline(text);
  row_start_ = position_ = text.data();
  end_ = text.data() + text.size();
}

inline bool RowReader::is_padding(char c) const {
  return c <= ' ' && (c == ' ' || ((c == '\t' || c == '\r' || c == '\n') && c != newline_ && c != dialect_.separator));
}

inline const char* RowReader::skip_padding(const char* cursor) const {
  while (cursor != end_ && is_padding(*cursor)) ++cursor;
  return cursor;
}

inline bool RowReader::is_cell_terminator(char c) const {
  return c == newline_ || (dialect_.separator == ' ' ? is_padding(c) : c == dialect_.separator);
}

bool RowReader::is_at_comment() const {
  if (position_ == end_ || !dialect_.comment_characters.contains(*position_)) return false;
  const char* const token_end = std::find_if(position_, end_, [&](char c) { return is_cell_terminator(c); });
  return !is_missing(trim({position_, token_end}));  // #N/A is a missing value, not a comment
}

bool RowReader::read_row() {
  cells_.clear();
  unescaped_cells_.clear();
  empty_row_line_number_ = 0;
  while (cells_.empty() && position_ != end_) {
    row_start_ = position_;
    line_number_ = ++consumed_line_count_;
    position_ = skip_padding(position_);
    if (!is_at_comment()) split_row();
    position_ = std::find(position_, end_, newline_);
    if (position_ != end_) ++position_;
  }
  return !cells_.empty();
}

bool RowReader::skip_row() {
  const std::string_view remaining_text(skip_padding(position_), end_);
  const std::string_view line = remaining_text.substr(0, remaining_text.find(newline_) + 1);
  const bool is_row = !line.empty() && (is_digit(line[0]) || line[0] == '-');
  if (!is_row || line.contains('"')) return read_row();
  position_ = line.data() + line.size();
  ++consumed_line_count_;
  return true;
}

void RowReader::split_row() {
  while (position_ != end_) {
    cells_.push_back(*position_ == '"' ? parse_quoted_field() : parse_unquoted_field());
    position_ = skip_padding(position_);
    if (position_ == end_ || *position_ == newline_) break;
    if (dialect_.separator != ' ') position_ = skip_padding(position_ + 1);
    if (position_ == end_) cells_.emplace_back();
  }
  padded_cell_count_ = size();
  // pandas writes a missing value in a single-column file as "", to distinguish it from a blank line.
  if (size() == 1 && *row_start_ == '"') return;
  while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  if (cells_.empty() && padded_cell_count_ > 1 && empty_row_line_number_ == 0) empty_row_line_number_ = line_number_;
}

std::string_view RowReader::parse_unquoted_field() {
  const char* const token_begin = position_;
  const char* token_end = std::find_if(token_begin, end_, [&](char c) { return is_cell_terminator(c); });
  position_ = token_end;
  while (token_end != token_begin && is_padding(token_end[-1])) --token_end;
  return {token_begin, token_end};
}

std::string_view RowReader::parse_quoted_field() {
  const char* const token_begin = position_ + 1;
  const char* token_end = std::find(token_begin, end_, '"');
  while (end_ - token_end > 1 && token_end[1] == '"') token_end = std::find(token_end + 2, end_, '"');
  if (token_end == end_) throw_parse_error("unterminated quoted field");
  const char* const cell_end = dialect_.separator == ' ' ? token_end + 1 : skip_padding(token_end + 1);
  if (cell_end != end_ && !is_cell_terminator(*cell_end)) return parse_unquoted_field();  // text after the quote
  consumed_line_count_ += std::count(token_begin, token_end, newline_);
  position_ = cell_end;

  const std::string_view quoted_text = trim({token_begin, token_end});
  if (!quoted_text.contains('"')) return quoted_text;
  std::string unescaped_text;
  for (std::size_t k = 0; k < quoted_text.size(); k += quoted_text[k] == '"' ? 2 : 1) unescaped_text += quoted_text[k];
  return *unescaped_cells_.emplace_back(std::make_shared<const std::string>(std::move(unescaped_text)));
}

template <bool RejectLeadingZeros>
// NOLINTNEXTLINE(*-cognitive-complexity): the hot loop of every reader, not split, for performance
inline bool RowReader::try_parse_numeric_row(std::span<Index> integers, Span numbers) {
  const char* cursor = skip_padding(position_);
  bool has_separator = true;
  const auto skip_separator = [&](const char* token_end) {
    if (end_ - token_end > 1 && *token_end == dialect_.separator && token_end[1] > ' ') {
      cursor = token_end + 1;
      return;
    }
    cursor = skip_padding(token_end);
    has_separator = dialect_.separator == ' ' ? cursor != token_end : cursor != end_ && *cursor == dialect_.separator;
    if (has_separator && dialect_.separator != ' ') cursor = skip_padding(cursor + 1);
  };
  for (Index& integer : integers) {
    if (!has_separator || end_ - cursor < 8) return false;
    const auto [value, digit_count] = parse_leading_digits(cursor);
    if (digit_count == 0 || (RejectLeadingZeros && *cursor == '0' && digit_count > 1)) return false;
    integer = value;
    skip_separator(cursor + digit_count);  // a ninth digit is not a separator, so the fast path fails
  }
  const fast_float::parse_options options(fast_float::chars_format::general, dialect_.decimal_mark);
  for (double& number : numbers) {
    // Signs in data are random, so a branch on them would often be mispredicted.
    if (!has_separator || end_ - cursor < 2) return false;
    const bool is_negative = *cursor == '-';
    cursor += static_cast<int>(is_negative);
    if (!is_digit(*cursor)) return false;
    double magnitude = 0;
    const auto [token_end, error] = fast_float::from_chars_advanced(cursor, end_, magnitude, options);
    if (error != std::errc() || magnitude == infinity) return false;
    number = std::copysign(magnitude, -static_cast<int>(is_negative));
    skip_separator(token_end);
  }
  if (cursor == end_ || *cursor != newline_) return false;
  position_ = cursor + 1;
  line_number_ = ++consumed_line_count_;
  return true;
}

[[gnu::flatten]] bool RowReader::try_read_numeric_row(std::span<Index> integers, Span numbers) {
  return try_parse_numeric_row<false>(integers, numbers);
}

[[gnu::flatten]] bool RowReader::try_read_id_row(std::span<Index> ids, Span numbers) {
  return try_parse_numeric_row<true>(ids, numbers);
}

bool RowReader::try_read_tagged_row(std::string_view tag, std::span<Index> integers, Span numbers) {
  const std::string_view remaining_text(position_, end_);
  if (!remaining_text.starts_with(tag) || !remaining_text.substr(tag.size()).starts_with(dialect_.separator))
    return false;
  position_ += tag.size() + 1;
  if (try_read_numeric_row(integers, numbers)) return true;
  position_ = remaining_text.data();
  return false;
}

double RowReader::get_real(Index column) const {
  const auto value = parse_real(get_cell(column), dialect_.decimal_mark);
  if (!value || !std::isfinite(*value)) throw_cell_error(column, "a real number");
  return *value;
}

Complex RowReader::get_complex(Index column) const {
  const auto value = parse_complex(get_cell(column), dialect_.decimal_mark);
  if (!value || !is_finite_complex(*value)) throw_cell_error(column, "a number");
  return *value;
}

Index RowReader::get_integer(Index column) const {
  if (const auto value = parse_integer(get_cell(column))) return *value;
  // numpy.savetxt writes 3 as 3.000000000000000000e+00.
  const double value = get_real(column);
  if (std::abs(value) > 1 / epsilon)
    throw_parse_error("integer {} exceeds 2^52 in magnitude", quote_for_message(get_cell(column)));
  if (value != std::floor(value)) throw_cell_error(column, "an integer");
  return static_cast<Index>(value);
}

void RowReader::require_cell_count(Index expected_count) const {
  if (size() == expected_count) return;
  if (size() < expected_count && padded_cell_count_ >= expected_count) throw_cell_error(size(), "a value");
  throw_parse_error("expected {} value{} in the row, found {}{}", expected_count, expected_count == 1 ? "" : "s",
                    size(), size() < expected_count && position_[-1] != newline_ ? "; the file may be truncated" : "");
}

void RowReader::require_padded_cell_count(Index expected_count) const {
  if (size() > expected_count || padded_cell_count_ < expected_count) require_cell_count(expected_count);
}

std::string RowReader::format_location() const { return fmt::format("{}, line {}", file_->name(), line_number_); }

void RowReader::throw_cell_error(Index column, std::string_view expected_type) const {
  const std::string_view text = get_cell(column);
  if (is_missing(text)) {
    throw_parse_error("the value in column {} is missing{}", column + 1,
                      text.empty() ? "" : " (" + quote_for_message(text) + ")");
  }
  const std::string cell_description = fmt::format("{} in column {}", quote_for_message(text), column + 1);
  const auto value = parse_complex(text, dialect_.decimal_mark);
  if (value && !is_finite_complex(*value)) throw_parse_error("{} is not a finite number", cell_description);
  if (!value && parse_complex(text, dialect_.decimal_mark == '.' ? ',' : '.')) {
    throw_parse_error("{} is ambiguous: use one decimal mark throughout, and no thousands separators",
                      cell_description);
  }
  throw_parse_error("{} is not {}", cell_description, expected_type);
}

}  // namespace ridable::io
