// Format-specific readers and writers, to which files.cpp and graph.cpp dispatch.
#pragma once

#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/graph.hpp>
#include <ridable/framework/io/input_file.hpp>
#include <ridable/framework/io/output_file.hpp>
#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ridable::io {

bool is_npy(std::string_view file_prefix);
/// If `id_text` is set, NaN is accepted, and it receives the columns whose integers a double cannot hold.
Array read_npy(InputFile& file, TableText* id_text);
/// Reads only the rows that `select_rows(row_count)` returns. A pipe cannot skip any.
Array read_npy_rows(InputFile& file, FunctionRef<linalg::Range(Index)> select_rows, TableText* id_text = nullptr);
void write_npy_header(OutputFile& file, const Shape& shape, Field field);

bool is_matrix_market(const InputFile& file);
/// Duplicate entries are summed unless `rejects_duplicates`.
AnyMatrix read_matrix_market(InputFile& file, bool rejects_duplicates);
void write_matrix_market(OutputFile& file, const Array& array);

void write_delimited(OutputFile& file, const Array& array, char separator, std::span<const std::string> row_names);

/// Appends `cell` to `text` as one delimited field, quoted if necessary and escaped against spreadsheet formula
/// injection.
void append_cell(std::string& text, std::string_view cell);
/// Removes the apostrophe that append_cell() puts before a formula.
std::string_view unescape_formula(std::string_view cell);

class Table;
/// Reads the value columns of `table`. Throws InputError if a row or column of them may be labels.
AnyMatrix read_matrix(Table& table, const std::string& input_name);

/// Each returns nullopt if the input is in another format.
std::optional<Graph> try_read_dimacs(InputFile& file);
std::optional<Graph> try_read_gset(Table& table);

/// `input_name` is used in the error message if the dense array exceeds the memory limit.
Array to_dense(AnyMatrix matrix, const std::string& input_name);

/// Throws InputError with the index of the first NaN or infinite entry. `array` begins at `first_row` of the input.
void require_finite(const Array& array, const std::string& input_name, Index first_row = 0);

/// Throws InputError, mentioning `location`, if the array would exceed the memory limit.
inline void check_array_memory_limit(const Shape& shape, Field field, const std::string& location) {
  auto byte_count = static_cast<double>(get_scalar_width(field) * sizeof(double));
  for (const Index length : shape) byte_count *= static_cast<double>(length);
  require_memory(byte_count, location + ": a dense " + format_shape(shape) + " array");
}

/// Throws InputError if the entries plus 128 bytes per row, for work vectors, would exceed the memory limit.
inline void check_sparse_memory_limit(Index matrix_order, Index entry_byte_count, const std::string& description) {
  require_memory(128 * static_cast<double>(matrix_order) + static_cast<double>(entry_byte_count), description);
}

}  // namespace ridable::io
