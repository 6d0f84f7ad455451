#pragma once

#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/input_file.hpp>

#include <fmt/format.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ridable::io {

struct Dialect {
  char separator = ' ';  ///< ' ' matches any sequence of spaces and tabs
  char decimal_mark = '.';
  std::string_view comment_characters = "#%";  ///< any of these begins a comment line
};

/// Detects the separator and decimal mark from the contents of `file`.
Dialect detect_dialect(InputFile& file);

/// A cursor over the rows of a text file, used by every text format. Skips comments and empty rows, and reports errors
/// with the file name and line number. Copy it to look ahead.
class RowReader {
 public:
  /// Positions the reader before the first row. `file` must outlive the reader.
  RowReader(InputFile& file, Dialect dialect);

  /// Advances to the next row. Returns false at the end of the input.
  bool read_row();

  /// Fast path: if the next line is exactly `integers.size()` unsigned integers of at most 8 digits, followed by
  /// `numbers.size()` finite numbers, parses it and advances without updating cells(). If it returns false, the
  /// position is unchanged and the caller must use read_row().
  bool try_read_numeric_row(std::span<Index> integers, Span numbers);
  /// Like try_read_numeric_row(), but returns false for an id with leading zeros, such as 007.
  bool try_read_id_row(std::span<Index> ids, Span numbers);
  /// Like try_read_numeric_row(), for a line whose first cell is `tag`.
  bool try_read_tagged_row(std::string_view tag, std::span<Index> integers, Span numbers);

  /// The cells without quotes, padding or trailing empty cells. The views are valid for the file's lifetime, except
  /// that a cell with an escaped quote is valid only until the next read_row().
  std::span<const std::string_view> cells() const { return cells_; }
  Index size() const { return std::ssize(cells_); }
  std::string_view get_cell(Index column) const { return column < size() ? cells_[column] : std::string_view(); }
  /// The cell count including trailing empty cells.
  Index padded_cell_count() const { return padded_cell_count_; }
  /// The unparsed text of the row.
  std::string_view text() const { return {row_start_, position_}; }
  /// The one-based line number at which the row begins.
  Index line_number() const { return line_number_; }
  /// The line of a row of only separators that the last read_row() skipped, or 0.
  Index empty_row_line_number() const { return empty_row_line_number_; }
  const Dialect& dialect() const { return dialect_; }

  /// Parses the cell in the zero-based `column`. Throws unless it is a finite number.
  double get_real(Index column) const;
  Complex get_complex(Index column) const;
  Index get_integer(Index column) const;
  void require_cell_count(Index expected_count) const;
  /// Like require_cell_count(), but trailing cells may be empty.
  void require_padded_cell_count(Index expected_count) const;

  /// Returns "FILE, line N", for error messages.
  std::string format_location() const;

  template <class... Args>
  [[noreturn]] void throw_parse_error(fmt::format_string<Args...> message, Args&&... args) const {
    ridable::throw_input_error("{}: {}", format_location(), fmt::format(message, std::forward<Args>(args)...));
  }

 private:
  friend class ChunkedReader;

  /// Like read_row(), but may leave cells() unchanged.
  bool skip_row();
  template <bool RejectLeadingZeros>
  bool try_parse_numeric_row(std::span<Index> integers, Span numbers);
  bool is_padding(char c) const;
  const char* skip_padding(const char* cursor) const;
  bool is_cell_terminator(char c) const;
  bool is_at_comment() const;
  void split_row();
  std::string_view parse_unquoted_field();
  std::string_view parse_quoted_field();
  [[noreturn]] void throw_cell_error(Index column, std::string_view expected_type) const;

  const InputFile* file_;
  Dialect dialect_;
  char newline_ = '\n';
  const char* row_start_ = nullptr;
  const char* position_ = nullptr;
  const char* end_ = nullptr;
  Index line_number_ = 1;
  Index consumed_line_count_ = 0;
  Index padded_cell_count_ = 0;
  Index empty_row_line_number_ = 0;
  std::vector<std::string_view> cells_;
  std::vector<std::shared_ptr<const std::string>> unescaped_cells_;
};

}  // namespace ridable::io
