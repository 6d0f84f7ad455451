// The rules that give a table its meaning, for files and in-memory data alike: see docs/file-formats.md.
#pragma once

#include <ridable/framework/io/row_reader.hpp>

#include <array>

namespace ridable::io {

enum class TableKind { matrix, edges, entries, triplets, labels };

using Cells = std::span<const std::string_view>;

/// The titles and the first data rows of a table, from which the roles of its columns follow.
struct TableSample {
  std::string location;  ///< of the first data row, for error messages
  TableOptions options;
  std::vector<std::string> titles{};  ///< one per column, or none
  std::vector<std::vector<std::string>> rows{};
  Index column_count = 0;
  std::optional<Dialect> dialect{};  ///< nullopt for in-memory data
  bool has_short_header = false;     ///< whether the row above the data has one cell less

  /// Whether the first data row may still be a header.
  bool is_header_open() const { return dialect && titles.empty() && !options.has_header; }
};

struct TableHeader {
  std::size_t first_data_row = 0;
  std::optional<std::size_t> title_row{};
  bool has_unnamed_index = false;  ///< the titles begin above the second column
  bool is_certain = false;         ///< by its titles or by `has_header`
};

/// Classifies the leading `rows` of a file as titles, a header and data.
TableHeader find_header(std::span<const RowReader> rows, TableKind kind, std::optional<bool> has_header);

/// Returns the column, or -1, that `titles` give to each role of `kind`. `is_exact` excludes titles such as "from_id".
std::array<Index, 3> match_titles(TableKind kind, Cells titles, bool is_exact = false);
bool is_index_title(std::string_view title);

struct RecordColumns {
  std::vector<Index> ids;
  std::optional<Index> value{};
};

/// Throws InputError if the roles are ambiguous.
RecordColumns select_record_columns(const TableSample& sample, TableKind kind);
std::vector<Index> select_value_columns(const TableSample& sample, Index row_count);

/// Throw InputError if the first row or column of `matrix`, which holds the table's `columns`, may be labels.
void require_no_numeric_header(const TableSample& sample, std::span<const Index> columns, const Array& matrix);
void require_no_numeric_row_labels(const TableSample& sample, std::span<const Index> columns, const Array& matrix);

/// Throws InputError for a `row` that may be data or a header.
[[noreturn]] void throw_ambiguous_header(std::string_view location, std::string_view row);

}  // namespace ridable::io
