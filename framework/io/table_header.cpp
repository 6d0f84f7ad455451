// Tells the titles and the header above a table from its data.
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/io/table_model.hpp>

#include <map>
#include <ranges>

namespace ridable::io {
namespace {

using Rows = std::span<const RowReader>;

class HeaderFinder {
 public:
  // The later half of the rows shows what data looks like.
  HeaderFinder(Rows rows, TableKind kind) : kind_(kind) {
    const Rows data_rows = rows.subspan(rows.size() / 2);
    std::map<Index, Index> row_counts;
    for (const RowReader& row : data_rows) {
      if (++row_counts[row.size()] >= row_counts[width_]) width_ = row.size();
    }
    for (Index column = 0; column < width_; ++column) {
      const auto is_number = [&](auto& row) {
        return !row.get_cell(column).empty() && is_value_candidate(row.get_cell(column));
      };
      // Names may include numbers, so a column of ids needs more evidence.
      const Index number_count = std::ranges::count_if(data_rows, is_number);
      is_numeric_.push_back(4 * number_count >= (kind == TableKind::matrix ? 2 : 3) * row_counts[width_]);
    }
  }

  bool is_full(const RowReader& row, Rows below) const {
    return row.size() == width_ ||
           (row.size() > width_ && !below.empty() && row.size() <= below[0].padded_cell_count());
  }

  /// R, and pandas between spaces, write no title above the index.
  bool has_unnamed_index(const RowReader& row, Rows below) const {
    if (below.empty() || row.size() + 1 != width_) return false;
    const std::string_view next = below[0].text();
    if (row.text().starts_with(' ')) return next.starts_with("0 ");
    return next.starts_with("\"1\"") && !next.substr(3).starts_with(std::string{row.dialect().separator, '"'});
  }

  /// A title with a digit, such as node1, may as well be a name.
  bool has_role_titles(const RowReader& row, Rows below, bool is_exact) const {
    const auto columns = match_titles(kind_, row.cells(), is_exact);
    const auto is_role_title = [&](Index column) {
      return column >= 0 && std::ranges::none_of(row.cells()[column], is_digit);
    };
    const bool has_value_title =
        kind_ != TableKind::triplets && columns[2] >= 0 && columns[2] < width_ && is_numeric_[columns[2]];
    return (has_value_title || std::ranges::count_if(columns, is_role_title) >= 2) && count_cells(row).second == 0 &&
           (below.empty() || (row.size() <= below[0].padded_cell_count() && (columns[1] >= 0 || row.size() >= width_)));
  }

  /// Whether `row` is a title, or a header if it is full.
  bool is_above_data(const RowReader& row, Rows below) const {
    const std::string_view first_cell = row.cells()[0];
    if (begins_with_recurring_name(row, below)) return false;
    const auto [text_count, number_count] = count_cells(row);
    if (text_count > number_count || has_role_titles(row, below, false)) return true;
    if (number_count == 0 && !below.empty() && has_role_titles(below[0], below.subspan(1), false) &&
        !begins_with_recurring_name(below[0], below.subspan(1)))
      return true;
    if (is_full(row, below)) return !below.empty() && is_pandas_header(row, below);
    return !is_value_candidate(first_cell) && (number_count == 0 || is_numeric_[0]);
  }

 private:
  bool begins_with_recurring_name(const RowReader& row, Rows below) const {
    const auto has_name = [&](auto& other) { return std::ranges::contains(other.cells(), row.cells()[0]); };
    return kind_ != TableKind::matrix && !is_value_candidate(row.cells()[0]) && std::ranges::any_of(below, has_name);
  }

  /// Returns how many of the cells above numeric columns are text, and how many are numbers, if malformed ones.
  std::pair<Index, Index> count_cells(const RowReader& row) const {
    std::pair<Index, Index> counts;
    for (Index column = 0; column < std::min(row.size(), width_); ++column) {
      const std::string_view cell = row.cells()[column];
      const std::string_view last_word = cell.substr(cell.rfind(' ') + 1);
      const bool is_number =
          is_value_candidate(cell) || (width_ == 1 && parse_real(last_word) && !parse_integer(last_word));
      if (is_numeric_[column] && !cell.empty()) ++(is_number ? counts.second : counts.first);
    }
    return counts;
  }

  /// pandas leaves the title of the index empty, and numbers other columns from 0.
  bool is_pandas_header(const RowReader& row, Rows below) const {
    const Index label_count = row.cells()[0].empty() || !is_value_candidate(row.cells()[0]) ? 1 : 0;
    const bool has_default_titles = is_zero_based_sequence(row.cells().subspan(label_count));
    if (label_count == 1 && row.size() > 1 && is_index_title(row.cells()[0])) {
      const auto labels = std::views::transform(below, [](auto& other) { return other.cells()[0]; });
      const bool has_row_names = !is_numeric_[0] && width_ > 2 && std::ranges::count(is_numeric_, false) == 1;
      if (has_default_titles || has_row_names || (below.size() > 1 && is_default_index(labels))) return true;
    }
    const auto is_integer = [](std::string_view cell) { return parse_integer(cell).has_value(); };
    return has_default_titles && row.size() > 2 &&
           std::ranges::none_of(below[0].cells().subspan(label_count), is_integer);
  }

  TableKind kind_;
  Index width_ = 0;
  std::vector<bool> is_numeric_;
};

}  // namespace

TableHeader find_header(Rows rows, TableKind kind, std::optional<bool> has_header) {
  const HeaderFinder finder(rows, kind);
  TableHeader header;
  for (std::size_t k = 0; k < rows.size() && !header.is_certain; header.first_data_row = ++k) {
    const Rows below = rows.subspan(k + 1);
    const bool has_unnamed_index = finder.has_unnamed_index(rows[k], below);
    const bool is_full = has_unnamed_index || finder.is_full(rows[k], below);
    if (is_full && has_header == false) break;
    const bool is_certain =
        has_header != false && ((is_full && has_header) || finder.has_role_titles(rows[k], below, true));
    const bool is_default_header = has_unnamed_index && is_zero_based_sequence(rows[k].cells());
    if (!is_certain && !is_default_header && !finder.is_above_data(rows[k], below)) break;
    if (is_full || is_certain) header = {0, k, has_unnamed_index, is_certain};
  }
  return header;
}

void throw_ambiguous_header(std::string_view location, std::string_view row) {
  throw_input_error("{}: {} may be data or a header: set has_header to false or true, or add a header with names",
                    location, quote_for_message(trim(row)));
}

}  // namespace ridable::io
