#pragma once

#include <ridable/framework/io/chunked_reader.hpp>
#include <ridable/framework/io/string_interner.hpp>
#include <ridable/framework/io/table_model.hpp>

namespace ridable::io {

/// Returns null for in-memory data.
std::unique_ptr<InputFile> open_file(const Input& input);

struct Records {
  Buffer<Index> keys;  ///< the ids of each row in turn, as keys of Table::interner()
  Vector values;       ///< one per row; 1 if there is no value column; none for triplets
};

/// Delimited text, a .npy or Matrix Market file, or in-memory data, behind one interface for the readers.
class Table {
 public:
  /// `file` is the result of open_file(input).
  Table(Input input, TableKind kind, std::unique_ptr<InputFile> file);
  Table(const Input& input, TableKind kind) : Table(input, kind, open_file(input)) {}

  /// Null for delimited text.
  const AnyMatrix* matrix() const { return input_.matrix(); }
  /// Whether this is a matrix() without titles, text or column_roles, whose entries all are values.
  bool is_plain_matrix() const;
  bool has_text_columns() const { return matrix() != nullptr && !input_.text()->columns.empty(); }
  /// Whether a title or column_roles names a column of ids.
  bool has_id_roles() const;
  /// Whether each row, as 1,5 does, may be one number with a decimal comma.
  bool may_be_decimal_comma_column() const;
  /// Has no rows unless the table is delimited text or a dense array of at most two axes.
  const TableSample& sample();
  /// The first call is collective.
  Index count_rows(const RankGroup& ranks = {});
  /// Returns "NAME, line N" or "NAME, row N" for the zero-based data `row`.
  std::string locate_row(Index row);

  /// For delimited text: a reader positioned on the first data row.
  const RowReader& first_row() const { return leading_rows_[header_.first_data_row]; }
  /// Makes the first data row of delimited text a certain header.
  void skip_first_row();

  /// Each throws InputError on a missing or malformed cell.
  /// `rows` applies only to delimited text, and selects all by default.
  Array read_values(std::span<const Index> columns, std::optional<linalg::Range> rows = {});
  Records read_records(const RecordColumns& columns);
  /// `includes_later_words` appends the rest of a row whose separator is a space.
  std::vector<std::string> read_text(Index column, bool includes_later_words = false);
  /// The first column if there are more than `value_column_count`, or else a DataFrame's index.
  std::vector<std::string> read_row_labels(Index value_column_count);

  StringInterner& interner() { return interner_; }

 private:
  void read_leading_rows(Dialect dialect);
  RowReader get_data_start() const;
  const ChunkedReader& get_chunks(const RankGroup& ranks = {});
  void sample_text();
  void sample_array();
  std::string format_array_cell(Index row, Index column) const;
  std::optional<Array> try_read_text_values(std::span<const Index> columns, linalg::Range rows, Field field);
  void parse_record(const RowReader& row, const RecordColumns& columns, Index k, Records& records);
  void read_text_records(const RecordColumns& columns, Records& records);
  void read_array_records(const RecordColumns& columns, Records& records);
  void require_unambiguous_header(const RecordColumns& columns, std::span<const Index> keys);

  Input input_;
  TableKind kind_;
  std::unique_ptr<InputFile> file_;
  std::vector<RowReader> leading_rows_;
  TableHeader header_;
  TableSample sample_;
  std::optional<ChunkedReader> chunks_;
  StringInterner interner_;
};

}  // namespace ridable::io
