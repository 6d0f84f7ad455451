#include <ridable/framework/io/entries.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/table.hpp>

#include <cmath>
#include <map>

namespace ridable::io {
namespace {

Entries extract_known_entries(const Array& array, const std::string& input_name) {
  require(array.shape().size() == 2, "{} must be a matrix, got shape {}", input_name, format_shape(array.shape()));
  SparseEntries entries;
  const auto values = array.matrix();
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < values.cols(); ++j) {
      if (!std::isnan(values(i, j))) entries.add(i, j, values(i, j));
    }
  }
  return {{array.rows(), array.columns(), std::move(entries)}};
}

void throw_duplicate_entry(std::span<const Index> keys, Table& table) {
  std::map<std::pair<Index, Index>, Index> index_by_position;
  for (Index k = 0; 2 * k < std::ssize(keys); ++k) {
    const auto [entry, is_new] = index_by_position.try_emplace({keys[2 * k], keys[2 * k + 1]}, k);
    if (!is_new)
      throw_input_error("{}: duplicate of the entry in {}", table.locate_row(k), table.locate_row(entry->second));
  }
}

/// Throws if the first row may be the size line of a Matrix Market file whose banner was removed.
void require_no_size_line(const Records& records, const TableSample& sample) {
  if (!sample.is_header_open() || records.values[0] != static_cast<double>(records.values.size() - 1)) return;
  for (std::size_t k = 2; k < records.keys.size(); ++k) {
    if (records.keys[k] > records.keys[k % 2]) return;
  }
  throw_input_error("{}: the row may be an entry or a size line: set has_header to false or true", sample.location);
}

Entries read_entry_list(Table& table) {
  Records records = table.read_records(select_record_columns(table.sample(), TableKind::entries));
  require_no_size_line(records, table.sample());
  const Index entry_count = std::ssize(records.values);
  std::vector<Index> rows(entry_count);
  std::vector<Index> columns(entry_count);
  for (Index k = 0; k < entry_count; ++k) {
    rows[k] = records.keys[2 * k];
    columns[k] = records.keys[2 * k + 1];
  }
  std::vector<std::string> row_names = table.interner().assign_indices(rows);
  const std::vector<std::string> column_names = table.interner().assign_indices(columns);
  Entries result{{std::ssize(row_names),
                  std::ssize(column_names),
                  {.rows = {rows.begin(), rows.end()},
                   .columns = {columns.begin(), columns.end()},
                   .values = std::move(records.values)}}};
  if (result.known.nonzero_count() < entry_count) throw_duplicate_entry(records.keys, table);
  if (!is_default_index(row_names) || !is_default_index(column_names)) {
    result.names = std::move(row_names);
    result.names.append_range(column_names);
  }
  return result;
}

Entries read_uncached_entries(const Input& input) {
  Table table(input, TableKind::entries);
  if (const auto* const sparse = std::get_if<SparseMatrix>(table.matrix())) return {*sparse};
  if (table.matrix() == nullptr || table.has_id_roles() || table.has_text_columns()) return read_entry_list(table);
  const Array array = std::get<Array>(*table.matrix()).convert_to_field(Field::real);
  if (array.shape().size() != 2 || array.matrix().hasNaN()) return extract_known_entries(array, input.name());
  // The zeros of a matrix without NaN might represent missing entries.
  require(array.columns() == 3,
          "{} does not specify which entries are known: expected rows of row, column and value, a sparse matrix, or "
          "an array with NaN for missing entries",
          input.name());
  return read_entry_list(table);
}

}  // namespace

Entries read_entries(const Input& input) {
  return input.read_once("entries", [&] { return read_uncached_entries(input); });
}

}  // namespace ridable::io
