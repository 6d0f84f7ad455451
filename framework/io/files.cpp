#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/formats.hpp>
#include <ridable/framework/io/image.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/io/table.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <cmath>
#include <ranges>

namespace ridable::io {
namespace {

std::string get_lowercase_extension(const std::filesystem::path& path) { return to_lower(path.extension().string()); }

/// Returns the extension that selects the output format. A stream without a supported extension defaults to ".csv".
std::string detect_output_format(const std::filesystem::path& path) {
  std::string extension = get_lowercase_extension(path);
  if (is_one_of(extension, {".npy", ".mtx", ".csv", ".tsv", ".txt", ".png"})) return extension;
  require(is_stream(path), "cannot write {}: the name must end in .npy, .mtx, .csv, .tsv, .txt or .png", path.string());
  return ".csv";
}

void require_finite_nonzeros(const SparseMatrix& matrix, const std::string& input_name) {
  if (linalg::all_finite(matrix.values())) return;
  matrix.for_each([&](Index row, Index column, Complex value) {
    require(std::isfinite(value.real()) && std::isfinite(value.imag()), "{}: entry [{}, {}] is not a finite number",
            input_name, row, column);
  });
}

// "2-4,7" gives 1, 2, 3, 6.
std::vector<Index> parse_column_selection(std::string_view selection) {
  constexpr Index max_column_count = 1'000'000;
  std::vector<Index> columns;
  std::vector<bool> is_selected(max_column_count);
  for (const auto part : std::views::split(selection, ',')) {
    const std::string_view item(part);
    const Index first = parse_integer(trim(item.substr(0, item.find('-')))).value_or(0);
    const Index last = parse_integer(trim(item.substr(item.find('-') + 1))).value_or(0);
    require(std::min(first, last) >= 1 && last <= max_column_count,
            "columns must be numbers and ranges from 1 to {}, as in 1,3,5-9, not {}", max_column_count,
            quote_for_message(selection));
    require(first <= last, "the range of columns {} runs backwards", item);
    for (Index column = first - 1; column < last; ++column) {
      require(!is_selected[column], "column {} is chosen twice", column + 1);
      is_selected[column] = true;
      columns.push_back(column);
    }
  }
  require(!columns.empty(), "columns must not be empty");
  return columns;
}

// The readers of the binary formats have checked their entries, and a sparse matrix need not be copied.
AnyMatrix read_uncached_matrix(const Input& input) {
  std::unique_ptr<InputFile> file = open_file(input);
  if (file && input.table_options.column_roles.empty()) {
    if (is_npy(file->prefix())) return read_npy(*file, nullptr);
    if (is_matrix_market(*file)) return read_matrix_market(*file, false);
  }
  Table table(input, TableKind::matrix, std::move(file));
  return read_matrix(table, input.name());
}

// Rank 0 alone tests for labels, because it has the first rows.
Array read_value_columns(Table& table, std::optional<linalg::Range> rows) {
  const std::vector<Index> columns = select_value_columns(table.sample(), table.count_rows());
  Array matrix = table.read_values(columns, rows);
  if (rows && rows->begin > 0) return matrix;
  require_no_numeric_header(table.sample(), columns, matrix);
  require(matrix.rows() < 3 || !table.may_be_decimal_comma_column(),
          "{}: the row may be two values, or one with a decimal comma: set column_roles=value,value, or end each line "
          "with ;",
          table.sample().location);
  require_no_numeric_row_labels(table.sample(), columns, matrix);
  return matrix;
}

Array read_selected_columns(const Input& input, Table& table, const std::vector<Index>& columns,
                            std::optional<linalg::Range> rows) {
  const auto* const sparse = std::get_if<SparseMatrix>(table.matrix());
  const Index column_count = sparse != nullptr ? sparse->columns() : table.sample().column_count;
  require(std::ranges::max(columns) < column_count, "{} has no column {}, or is not a table", input.name(),
          std::ranges::max(columns) + 1);
  Array matrix = table.read_values(columns, rows);
  if (!rows || rows->begin == 0) require_no_numeric_header(table.sample(), columns, matrix);
  return matrix;
}

std::vector<Index> parse_input_columns(const Input& input, const std::string& column_selection) {
  std::vector<Index> columns = parse_column_selection(column_selection);
  require(input.table_options.column_roles.empty(), "set columns or column_roles, not both");
  return columns;
}

Array copy_array_rows(const Array& array, linalg::Range rows) {
  Shape shape = array.shape();
  shape.at(0) = rows.size();
  Array copy(shape, array.field());
  linalg::copy(rows.slice(array.values(), std::ssize(array.values()) / array.rows()), copy.values());
  return copy;
}

Array read_selected_rows(const Input& input, const RankGroup& ranks, const std::optional<std::string>& column_selection,
                         FunctionRef<linalg::Range(Index)> select_rows) {
  const auto read_whole = [&](const Input& source) {
    return column_selection ? read_columns(source, *column_selection) : read_array(source);
  };
  std::unique_ptr<InputFile> file = open_file(input);
  if (file && is_npy(file->prefix())) {
    Input local_input = input;
    local_input.set_source({input.name(), read_npy_rows(*file, select_rows)});
    return read_whole(local_input);
  }
  if (!file || is_matrix_market(*file)) {
    const Array array = read_whole(input);
    return copy_array_rows(array, select_rows(array.rows()));
  }
  Table table(input, TableKind::matrix, std::move(file));
  const linalg::Range rows = select_rows(table.count_rows(ranks));
  const Array array = column_selection
                          ? read_selected_columns(input, table, parse_input_columns(input, *column_selection), rows)
                          : read_value_columns(table, rows);
  return ranks.sum_value(array.field() == Field::complex ? 1 : 0) > 0 ? array.convert_to_field(Field::complex) : array;
}

void write_array_rows(OutputFile& file, const std::string& format, const Array& array,
                      std::span<const std::string> row_names) {
  if (format == ".npy") file.write({reinterpret_cast<const char*>(array.values().data()), array.values().size_bytes()});
  if (format == ".csv") write_delimited(file, array, ',', row_names);
  if (format == ".tsv") write_delimited(file, array, '\t', row_names);
  if (format == ".txt") write_delimited(file, array, ' ', row_names);
}

// Collective. Calls callback(block_rows, block) on rank 0 for consecutive blocks of all ranks' rows.
void gather_row_blocks(const Array& local_rows, const RowPartition& partition,
                       FunctionRef<void(linalg::Range, const Array&)> callback) {
  const Index row_length = std::ssize(local_rows.values()) / local_rows.rows();
  const Index block_row_count = std::max<Index>((1 << 17) / row_length, 1);
  const auto to_local_row = [&](Index row) {
    return std::clamp<Index>(row - partition.rows.begin, 0, local_rows.rows());
  };
  for (Index begin = 0; begin < partition.total_row_count; begin += block_row_count) {
    const linalg::Range rows{begin, std::min(begin + block_row_count, partition.total_row_count)};
    const ConstSpan values =
        linalg::Range{to_local_row(rows.begin), to_local_row(rows.end)}.slice(local_rows.values(), row_length);
    const std::string bytes =
        partition.ranks.gather_bytes({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
    if (!partition.ranks.is_root()) continue;
    Array block({rows.size(), local_rows.columns()}, local_rows.field());
    bytes.copy(reinterpret_cast<char*>(block.values().data()), block.values().size_bytes());
    callback(rows, block);
  }
}

}  // namespace

Array to_dense(AnyMatrix matrix, const std::string& input_name) {
  const auto* sparse = std::get_if<SparseMatrix>(&matrix);
  if (sparse == nullptr) return std::get<Array>(std::move(matrix));
  check_array_memory_limit({sparse->rows(), sparse->columns()}, sparse->field(), input_name);
  return sparse->to_dense();
}

void require_finite(const Array& array, const std::string& input_name, Index first_row) {
  if (linalg::all_finite(array.values())) return;
  const auto non_finite_entry = std::ranges::find_if(array.values(), [](double x) { return !std::isfinite(x); });
  Index flat_index = (non_finite_entry - array.values().begin()) / get_scalar_width(array.field());
  Shape multi_index = array.shape();
  for (Index& length : std::views::reverse(multi_index)) {
    length = std::exchange(flat_index, flat_index / length) % length;
  }
  if (!multi_index.empty()) multi_index[0] += first_row;
  throw_input_error("{}: entry [{}] is {}, not a finite number", input_name, fmt::join(multi_index, ", "),
                    *non_finite_entry);
}

AnyMatrix read_matrix(Table& table, const std::string& input_name) {
  if (table.is_plain_matrix() || table.sample().rows.empty()) {
    if (const auto* const sparse = std::get_if<SparseMatrix>(table.matrix())) {
      require_finite_nonzeros(*sparse, input_name);
    } else {
      require(!std::get<Array>(*table.matrix()).empty(), "{} is empty", input_name);
      require_finite(std::get<Array>(*table.matrix()), input_name);
    }
    return *table.matrix();
  }
  return read_value_columns(table, {});
}

AnyMatrix read_matrix(const Input& input) {
  return input.read_once("matrix", [&] { return read_uncached_matrix(input); });
}

Array read_array(const Input& input) { return to_dense(read_matrix(input), input.name()); }

HermitianMatrix read_hermitian(const Input& input) {
  return input.read_once("hermitian", [&] {
    AnyMatrix matrix = read_uncached_matrix(input);
    return with_input_name_in_errors(input, [&] { return HermitianMatrix(std::move(matrix)); });
  });
}

Array read_point(const std::filesystem::path& path) {
  Table table(path, TableKind::matrix);
  if (table.matrix() != nullptr) return to_dense(*table.matrix(), path.string());
  return table.read_values(select_value_columns(table.sample(), table.count_rows()));
}

Array read_columns(const Input& input, const std::string& column_selection) {
  const std::vector<Index> columns = parse_input_columns(input, column_selection);
  return input.read_once("columns " + column_selection, [&] {
    Table table(input, TableKind::matrix);
    return read_selected_columns(input, table, columns, {});
  });
}

Array read_local_rows(const Input& input, const RankGroup& ranks, const LocalRowOptions& options) {
  const auto& [column_selection, group_count] = options;
  if (!ranks.is_distributed()) return column_selection ? read_columns(input, *column_selection) : read_array(input);
  std::error_code ignored_error;
  require(input.matrix() != nullptr || (input.name() != "-" && !is_other(input.path(), ignored_error)),
          "{} is a stream, but each of the {} ranks must read its own rows from a regular file", input.name(),
          ranks.get_rank_count());
  const auto select_rows = [&](Index row_count) {
    ranks.require_equal("the number of rows of " + input.name(), std::to_string(row_count));
    const Index count = group_count.value_or(row_count);
    require(count >= ranks.get_rank_count(), "{} must have at least one row for each of the {} ranks, got {}",
            input.name(), ranks.get_rank_count(), count);
    require(row_count % count == 0, "{} must have a multiple of {} rows to be split between ranks, got {}",
            input.name(), count, row_count);
    const linalg::Range groups = ranks.partition(count);
    return linalg::Range{groups.begin * (row_count / count), groups.end * (row_count / count)};
  };
  return read_selected_rows(input, ranks, column_selection, select_rows);
}

Array read_square_matrices(const Input& input) {
  Array array = read_array(input);
  if (array.shape().size() != 2) return array;
  const Index column_count = array.columns();
  const Index matrix_order = std::lround(std::sqrt(column_count));
  const bool is_stacked = array.rows() % column_count == 0;
  const bool is_flattened = matrix_order * matrix_order == column_count && column_count > 1;
  require(is_stacked != is_flattened,
          "{}: a {} table {} flattened (one per row) n x n matrices; use a count x n x n array, e.g. in a .npy file",
          input.name(), format_shape(array.shape()),
          is_stacked ? "is ambiguous between stacked and" : "contains neither stacked nor");
  return is_stacked ? array.reshape({array.rows() / column_count, column_count, column_count})
                    : array.reshape({array.rows(), matrix_order, matrix_order});
}

void write_array(const std::filesystem::path& path, const Array& array, std::span<const std::string> row_names) {
  require(row_names.empty() || std::ssize(row_names) == array.rows(),
          "cannot write {}: row_names has {} names for {} rows", path.string(), row_names.size(), array.rows());
  const std::string format = detect_output_format(path);
  OutputFile file(path);
  if (format == ".npy")
    write_npy_header(file, array.empty() && array.shape().empty() ? Shape{0} : array.shape(), array.field());
  if (format == ".mtx") write_matrix_market(file, array);
  if (format == ".png") file.write(encode_image(array));
  write_array_rows(file, format, array, row_names);
  file.commit();
}

void write_local_rows(const std::filesystem::path& path, const Array& local_rows, const RankGroup& ranks) {
  const RowPartition partition(ranks, local_rows.rows());
  Shape shape = local_rows.shape();
  shape.at(0) = partition.total_row_count;
  if (!ranks.is_root()) return gather_row_blocks(local_rows, partition, [](linalg::Range, const Array&) {});
  const std::string format = detect_output_format(path);
  if (is_one_of(format, {".mtx", ".png"})) {  // these are not written row by row
    Array array(shape, local_rows.field());
    gather_row_blocks(local_rows, partition, [&](linalg::Range rows, const Array& block) {
      linalg::copy(block.values(), rows.slice(array.values(), std::ssize(block.values()) / block.rows()));
    });
    return write_array(path, array);
  }
  OutputFile file(path);
  if (format == ".npy") write_npy_header(file, shape, local_rows.field());
  gather_row_blocks(local_rows, partition,
                    [&](linalg::Range, const Array& block) { write_array_rows(file, format, block, {}); });
  file.commit();
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

bool is_image_path(const std::filesystem::path& path) { return get_lowercase_extension(path) == ".png"; }

void require_array_writable(const std::filesystem::path& path) {
  require_writable(path);
  detect_output_format(path);
}

}  // namespace ridable::io
