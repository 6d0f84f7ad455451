// A header or row labels made of numbers would pass for values. These tests only ever reject a matrix, whose first row
// or column differs in kind from the others. Labels are no part of a symmetry, so a symmetric matrix always passes.
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/io/table_model.hpp>

#include <ranges>
#include <set>

namespace ridable::io {
namespace {

// So many independent values are in order with a probability of 2 / 8! = 5e-5.
constexpr Index min_axis_length = 8;

bool is_symmetric_or_complex(const Array& a) {
  return a.field() == Field::complex || (a.rows() == a.columns() && a.matrix().isApprox(a.matrix().transpose(), 1e-10));
}

Eigen::ArrayXd compute_steps(const Eigen::ArrayXd& line) {
  return line.tail(line.size() - 1) - line.head(line.size() - 1);
}

/// Whether the first of the `lines` (columns) may label the others, as an index, years, times or wavelengths do.
bool may_be_labels(const auto& lines, bool is_integer, bool are_others_fractional) {
  if (lines.rows() < 2 || lines.cols() < 2) return false;
  const Eigen::ArrayXd first = lines.col(0);
  const bool is_counting = is_integer && first[0] >= 0 && (compute_steps(first) == 1).all();
  // Small matrices that are typed by hand often begin with 1, 2, 3.
  if (is_counting && (are_others_fractional || first[0] >= 1000 || first.size() > (first[0] == 0 ? 2 : 4))) return true;
  if (is_integer && are_others_fractional && first.size() > 2 && first.minCoeff() >= 0 &&
      std::ssize(std::set(first.begin(), first.end())) == first.size())
    return true;
  const auto holds_for_first_only = [&](const auto& holds) {
    const auto others = std::views::iota(Index{1}, std::min<Index>(lines.cols(), min_axis_length));
    return holds(first) && std::ranges::none_of(others, [&](Index k) { return holds(Eigen::ArrayXd(lines.col(k))); });
  };
  const auto is_monotonic = [](const Eigen::ArrayXd& line) {
    const Eigen::ArrayXd steps = compute_steps(line);
    return ((steps >= 0).all() || (steps <= 0).all()) && (steps != 0).count() + 1 >= min_axis_length;
  };
  const auto is_round = [](const Eigen::ArrayXd& line) { return (line * 1e3).isApprox((line * 1e3).round(), 1e-12); };
  const auto is_even = [](const Eigen::ArrayXd& line) {
    return line.size() > 2 && compute_steps(line).isConstant(line[1] - line[0], 1e-9);
  };
  return holds_for_first_only(is_monotonic) || (lines.cols() >= min_axis_length && (compute_steps(first) > 0).all() &&
                                                (holds_for_first_only(is_round) || holds_for_first_only(is_even)));
}

bool has_only_integers(auto&& rows, Index column) {
  return std::ranges::all_of(rows, [&](auto& row) { return parse_integer(row[column]).has_value(); });
}

}  // namespace

void require_no_numeric_header(const TableSample& sample, std::span<const Index> columns, const Array& matrix) {
  if (!sample.is_header_open() || sample.rows.size() < 2 || is_symmetric_or_complex(matrix)) return;
  const bool is_integer =
      std::ranges::all_of(columns, [&](Index c) { return parse_integer(sample.rows[0][c]).has_value(); });
  const bool are_others_fractional =
      std::ranges::none_of(columns, [&](Index c) { return has_only_integers(sample.rows | std::views::drop(1), c); });
  // pandas numbers columns from 0, and other programs put the row count above a single column.
  const double first_value = matrix.values()[0];
  const bool is_default_header = columns.size() == 1
                                     ? is_integer && are_others_fractional &&
                                           (first_value == 0 || first_value == static_cast<double>(matrix.rows() - 1))
                                     : sample.dialect->separator != ' ' && is_index_sequence_from(0, sample.rows[0]);
  if (is_default_header || may_be_labels(matrix.matrix().transpose(), is_integer, are_others_fractional))
    throw_ambiguous_header(sample.location,
                           fmt::format("{}", fmt::join(sample.rows[0], std::string(1, sample.dialect->separator))));
}

void require_no_numeric_row_labels(const TableSample& sample, std::span<const Index> columns, const Array& matrix) {
  if (!sample.options.column_roles.empty() || (!sample.dialect && sample.titles.empty()) ||
      is_symmetric_or_complex(matrix))
    return;
  // A title of its own shows that integers, such as ages, are values.
  const bool are_others_fractional = sample.titles.empty() && columns[0] == 0 &&
                                     (sample.has_short_header || std::ranges::none_of(columns.subspan(1), [&](Index c) {
                                        return has_only_integers(sample.rows, c);
                                      }));
  require(!may_be_labels(matrix.matrix(), has_only_integers(sample.rows, columns[0]), are_others_fractional),
          "{0}: column {1} may be values, or labels of the rows such as times: set column_roles={2}value or "
          "column_roles={2}ignore",
          sample.location, columns[0] + 1, fmt::format("{}", fmt::join(std::views::repeat("ignore,", columns[0]), "")));
}

}  // namespace ridable::io
