// Finds the separator and decimal mark of delimited text.
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/io/table_model.hpp>

#include <map>
#include <ranges>

namespace ridable::io {
namespace {

/// Returns the first lines that are neither blank nor comments, without the separators inside quotes.
std::vector<std::string> sample_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (std::size_t byte_count = 0; !text.empty() && lines.size() < (byte_count < 1 << 16 ? 64 : 8);) {
    const std::string_view line(text.begin(),
                                std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (trim(line).empty() || Dialect().comment_characters.contains(trim(line)[0])) continue;
    byte_count += line.size();
    lines.emplace_back();
    for (bool is_quoted = false; const char c : trim(line, " ")) {
      is_quoted = is_quoted != (c == '"');
      if (c != '"' && !(is_quoted && contains_any(",; \t", {&c, 1}))) lines.back() += c;
    }
  }
  return lines;
}

std::vector<std::string_view> split_line(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  for (std::size_t begin = 0, end = 0; begin <= line.size(); begin = end + 1) {
    end = std::min(separator == ' ' ? line.find_first_of(" \t", begin) : line.find(separator, begin), line.size());
    if (separator != ' ' || end > begin) cells.push_back(trim(line.substr(begin, end - begin)));
  }
  return cells;
}

/// Returns 4, less 1 for a space and 2 for another separator inside a cell that is not a number.
Index score_line(std::string_view line, Cells cells, char separator) {
  const bool merges_tabs = separator == ' ' && line.contains('\t');
  Index penalty = merges_tabs && !line.contains(' ') ? 1 : 0;
  for (const std::string_view cell : cells) {
    if (!merges_tabs && !contains_any(cell, ",; \t")) continue;
    if (!cell.ends_with(',') && parse_complex(cell, cell.contains(',') ? ',' : '.')) continue;
    penalty |= (cell.contains(' ') ? 1 : 0) |
               (merges_tabs || contains_any(cell, cell.contains(", ") ? ";\t" : ",;\t") ? 2 : 0);
  }
  return 4 - penalty;
}

/// Scores the lines that `separator` splits into the most common number of cells. A header with known titles decides.
Index score_separator(std::span<const std::string> lines, char separator) {
  std::map<std::size_t, std::vector<Index>> scores_by_cell_count;
  for (const std::string& line : lines) {
    const std::vector<std::string_view> cells = split_line(line, separator);
    if (cells.size() < 2) continue;
    const auto has_ids = [&](TableKind kind) {
      return std::ranges::min(match_titles(kind, cells, true) | std::views::take(2)) >= 0;
    };
    const bool is_header =
        !is_value_candidate(cells.back()) && (has_ids(TableKind::edges) || has_ids(TableKind::triplets));
    scores_by_cell_count[cells.size()].push_back(score_line(line, cells, separator) + (is_header ? 1000 : 0));
  }
  Index best_score = 0;
  for (const auto& [cell_count, scores] : scores_by_cell_count) {
    // A line that no other one matches is a title, unless it is the last.
    if (scores.size() > 1 || split_line(lines.back(), separator).size() == cell_count)
      best_score = std::max(best_score, std::ranges::fold_left(scores, Index{0}, std::plus()));
  }
  return best_score;
}

char detect_separator(InputFile& file) {
  const std::vector<std::string> lines = sample_lines(file.read_text());
  constexpr std::string_view separators = "\t;, ";  // in the order of preference
  std::array<Index, 4> scores{};
  std::ranges::transform(separators, scores.begin(), [&](char c) { return score_separator(lines, c); });
  const Index best = std::ranges::max(scores);
  require(best == 0 || best != scores[1] || best != scores[2],
          "{}: the separator may be ',' or ';': quote the cells that contain the other one, or add a header",
          file.name());
  return best == 0 ? ',' : separators[std::ranges::find(scores, best) - scores.begin()];
}

/// Whether the mark in a number such as 1,234 might separate thousands.
bool may_group_thousands(std::string_view cell, char mark) {
  const std::string_view digits = trim(cell, "+-");
  const std::size_t mark_position = digits.find(mark);
  return mark_position >= 1 && mark_position <= 3 && digits.size() == mark_position + 4 && digits[0] != '0' &&
         parse_integer(digits.substr(mark_position + 1));
}

/// The first number that can be read in only one way decides.
char detect_decimal_mark(InputFile& file, char separator) {
  bool has_ambiguous_comma = false;
  bool has_ambiguous_point = false;
  Index row_count = 0;
  const std::string_view comma_indicator = separator == ',' ? "\"" : ",";
  for (RowReader reader(file, {.separator = separator}); reader.read_row();) {
    // If the first rows do not decide, a search excludes a comma in a cell faster than parsing does.
    if (++row_count == 8 && !file.contains_any(comma_indicator)) return '.';
    const bool is_header_row =
        !is_value_candidate(reader.cells().back()) && std::ranges::count_if(reader.cells(), is_value_candidate) < 2;
    if (is_header_row) continue;
    for (const std::string_view cell : reader.cells()) {
      const char mark = cell.contains(',') ? ',' : '.';
      if (!cell.contains(mark) || !parse_complex(cell, mark)) continue;
      if (!may_group_thousands(cell, mark)) return mark;
      (mark == ',' ? has_ambiguous_comma : has_ambiguous_point) = true;
    }
  }
  return separator == ';' && has_ambiguous_comma && !has_ambiguous_point ? ',' : '.';
}

}  // namespace

Dialect detect_dialect(InputFile& file) {
  const char separator = detect_separator(file);
  return {.separator = separator, .decimal_mark = detect_decimal_mark(file, separator)};
}

}  // namespace ridable::io
