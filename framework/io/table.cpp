// Opens a table, and samples it for the table model.
#include <ridable/framework/io/formats.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/io/table.hpp>

#include <ranges>

namespace ridable::io {
namespace {

constexpr Index max_sample_row_count = 128;
constexpr Index min_sample_row_count = 6;

/// The number of rows of `column_count` cells that a sample holds.
Index get_sample_row_count(Index column_count) {
  return std::clamp(4096 / std::max<Index>(column_count, 1), min_sample_row_count, max_sample_row_count);
}

bool may_be_decimal_comma_number(const RowReader& row) {
  return row.size() == 2 && row.dialect().separator == ',' && parse_real(trim(row.text()), ',');
}

/// Whether two cells must be one number with a decimal comma, as 1,05 and -0,5 must.
bool is_decimal_comma_number(const RowReader& row) {
  const auto is_padded = [](std::string_view cell) { return cell.size() > 1 && cell[0] == '0'; };
  return !is_padded(row.cells()[0]) && (row.cells()[0] == "-0" || is_padded(row.cells()[1]));
}

}  // namespace

std::unique_ptr<InputFile> open_file(const Input& input) {
  return input.matrix() != nullptr ? nullptr : std::make_unique<InputFile>(input);
}

Table::Table(Input input, TableKind kind, std::unique_ptr<InputFile> file)
    : input_(std::move(input)), kind_(kind), file_(std::move(file)), sample_{input_.name(), input_.table_options} {
  const bool has_ids = kind != TableKind::matrix;
  if (TableText text; file_ && is_npy(file_->prefix())) {
    Array array = read_npy(*file_, has_ids ? &text : nullptr);
    input_ = Input::from_table(input_.name(), std::move(array), std::move(text));
  } else if (file_ && is_matrix_market(*file_)) {
    input_ = Input(input_.name(), read_matrix_market(*file_, has_ids));
  }
  if (matrix() != nullptr) {
    if (!is_index_sequence_from(0, input_.text()->titles)) sample_.titles = input_.text()->titles;
    require(sample_.options.has_header != true || !input_.text()->titles.empty(),
            "{}: has_header=true needs delimited text or a DataFrame", input_.name());
    return;
  }
  read_leading_rows(detect_dialect(*file_));
  const auto rows = std::span(leading_rows_).subspan(header_.first_data_row);
  if (!has_ids && may_be_decimal_comma_column() && std::ranges::any_of(rows, is_decimal_comma_number))
    read_leading_rows({.separator = ';', .decimal_mark = ','});
  sample_text();
}

bool Table::may_be_decimal_comma_column() const {
  return matrix() == nullptr && !header_.title_row && sample_.options.column_roles.empty() &&
         std::ranges::all_of(std::span(leading_rows_).subspan(header_.first_data_row), may_be_decimal_comma_number);
}

void Table::read_leading_rows(Dialect dialect) {
  leading_rows_.clear();
  Index full_row_count = 0;  // titles do not count towards the sample of a wide table
  for (RowReader row(*file_, dialect); row.read_row();) {
    full_row_count = leading_rows_.empty() || row.size() > 2 * leading_rows_.back().size() ? 1 : full_row_count + 1;
    leading_rows_.push_back(row);
    if (full_row_count >= get_sample_row_count(row.size()) || std::ssize(leading_rows_) == 2 * max_sample_row_count)
      break;
  }
  if (!leading_rows_.empty()) header_ = find_header(leading_rows_, kind_, sample_.options.has_header);
  require(header_.first_data_row < leading_rows_.size(), "{} has no data rows", input_.name());
}

void Table::sample_text() {
  const auto rows = std::span(leading_rows_).subspan(header_.first_data_row);
  sample_ = {.location = rows[0].format_location(), .options = sample_.options, .dialect = rows[0].dialect()};
  if (header_.title_row) {
    sample_.titles.assign(header_.has_unnamed_index ? 1 : 0, "");
    sample_.titles.append_range(leading_rows_[*header_.title_row].cells() |
                                std::views::transform([](auto cell) { return std::string(cell); }));
  }
  // An empty last cell is a trailing separator, unless the header or another row fills that column.
  Index& column_count = sample_.column_count = std::max(rows[0].size(), std::ssize(sample_.titles));
  for (const RowReader& row : rows) {
    if (row.size() <= rows[0].padded_cell_count()) column_count = std::max(column_count, row.size());
  }
  if (header_.title_row) sample_.titles.resize(column_count);
  sample_.has_short_header = column_count > 2 && get_data_start().size() + 1 == column_count;
  for (const RowReader& row : rows.first(std::min(std::ssize(rows), get_sample_row_count(column_count)))) {
    sample_.rows.emplace_back(row.cells().begin(), row.cells().end()).resize(column_count);
  }
}

void Table::sample_array() {
  const auto* const array = std::get_if<Array>(matrix());
  if (array == nullptr || array->shape().size() > 2) return;
  require(!array->empty(), "{} is empty", input_.name());
  sample_.column_count = array->columns();
  if (!sample_.titles.empty()) sample_.titles.resize(array->columns());
  sample_.rows.resize(std::min(array->rows(), get_sample_row_count(array->columns())));
  for (Index row = 0; row < std::ssize(sample_.rows); ++row) {
    for (Index column = 0; column < array->columns(); ++column)
      sample_.rows[row].push_back(format_array_cell(row, column));
  }
}

std::string Table::format_array_cell(Index row, Index column) const {
  const auto& text_columns = input_.text()->columns;
  if (const auto cells = text_columns.find(column); cells != text_columns.end()) return cells->second[row];
  const auto& array = std::get<Array>(*matrix());
  const double value = array.values()[(row * array.columns() + column) * get_scalar_width(array.field())];
  return std::isnan(value) ? "" : fmt::to_string(value);
}

const TableSample& Table::sample() {
  if (sample_.rows.empty()) sample_array();
  return sample_;
}

bool Table::is_plain_matrix() const {
  return matrix() != nullptr && sample_.titles.empty() && !has_text_columns() && sample_.options.column_roles.empty();
}

bool Table::has_id_roles() const {
  const auto columns = match_titles(kind_, std::vector<std::string_view>(std::from_range, sample_.titles));
  return !sample_.options.column_roles.empty() || (columns[0] >= 0 && columns[1] >= 0);
}

RowReader Table::get_data_start() const {
  return header_.first_data_row > 0 ? leading_rows_[header_.first_data_row - 1]
                                    : RowReader(*file_, first_row().dialect());
}

const ChunkedReader& Table::get_chunks(const RankGroup& ranks) {
  return chunks_ ? *chunks_ : chunks_.emplace(get_data_start(), ranks);
}

Index Table::count_rows(const RankGroup& ranks) {
  if (matrix() == nullptr) return get_chunks(ranks).row_count();
  return std::visit([](auto& data) { return data.rows(); }, *matrix());
}

std::string Table::locate_row(Index row) {
  return matrix() == nullptr ? get_chunks().seek_row(row).format_location()
                             : fmt::format("{}, row {}", input_.name(), row + 1);
}

void Table::skip_first_row() {
  header_ = {.first_data_row = header_.first_data_row + 1, .is_certain = true};
  chunks_.reset();
  sample_text();
}

std::vector<std::string> Table::read_text(Index column, bool includes_later_words) {
  std::vector<std::string> cells;
  for (Index row = 0; matrix() != nullptr && row < count_rows(); ++row) cells.push_back(format_array_cell(row, column));
  if (matrix() != nullptr) return cells;
  for (RowReader row = get_data_start(); row.read_row();) {
    const auto words = row.cells() | std::views::drop(column) | std::views::take(includes_later_words ? row.size() : 1);
    cells.emplace_back(unescape_formula(fmt::format("{}", fmt::join(words, " "))));
  }
  return cells;
}

std::vector<std::string> Table::read_row_labels(Index value_column_count) {
  if (sample_.column_count > value_column_count) return read_text(0);
  return matrix() != nullptr ? input_.text()->row_labels : std::vector<std::string>();
}

}  // namespace ridable::io
