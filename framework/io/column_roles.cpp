// Gives each column its role: by the key column_roles, or else by its title, or else by its position.
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/io/table_model.hpp>

#include <ranges>

namespace ridable::io {
namespace {

/// Synonyms for each role, in the order of preference. A header uses the family that matches the most ids.
using TitleFamily = std::array<std::string_view, 3>;
constexpr std::string_view value_titles = "weight weights value rating";
constexpr auto edge_titles = std::to_array<TitleFamily>({
    {"source src from fromnodeid", "target dst destination to tonodeid", value_titles},
    {"row", "column col", value_titles},
    {"user userid", "item itemid movie movieid", value_titles},
    {"node1 vertex1 id1", "node2 vertex2 id2", value_titles},
});
constexpr TitleFamily triplet_titles{"anchor head reference query", "near nearer close closer winner positive chosen",
                                     "far farther further loser negative other"};
constexpr TitleFamily label_titles{"vertex node id name", "class community group label", ""};
constexpr std::string_view metadata_titles = "ignore index unnamed0 id timestamp date datetime";
constexpr std::string_view axis_titles = "year sample frame type label";  // or those of a measured variable

std::span<const TitleFamily> get_title_families(TableKind kind) {
  if (kind == TableKind::triplets || kind == TableKind::labels)
    return {kind == TableKind::triplets ? &triplet_titles : &label_titles, 1};
  return std::span(edge_titles).first(kind == TableKind::matrix ? 0 : edge_titles.size());
}

/// Returns the column, or -1, of the first of `synonyms` among `titles`, without regard to case and punctuation.
Index find_title(Cells titles, std::string_view synonyms, bool is_exact) {
  const auto is_punctuation = [](char c) { return !is_letter(c) && !is_digit(c); };
  for (const auto synonym : std::views::split(synonyms, ' ')) {
    const auto match = std::ranges::find_if(titles, [&](std::string_view title) {
      const std::string_view word(title.begin(), std::ranges::find_if(title, is_punctuation));
      if (!is_exact) return to_lower(word) == std::string_view(synonym) && !to_lower(title).contains("date");
      return std::ranges::equal(std::views::filter(title, std::not_fn(is_punctuation)), synonym, {},
                                [](char c) { return to_lower(c); });
    });
    if (match != titles.end()) return match - titles.begin();
  }
  return -1;
}

bool has_title(std::string_view title, std::string_view synonyms) {
  return find_title({&title, 1}, synonyms, true) == 0;
}

bool is_duration_title(std::string_view title) { return find_title({&title, 1}, "time t", false) == 0; }
bool is_ignored_title(std::string_view title) {
  return has_title(title, metadata_titles) || has_title(title, axis_titles) || is_duration_title(title);
}

/// Dates are text. A number with a unit is not, except as a row label, so that such a column is never lost silently.
bool is_text_column(const TableSample& sample, Index column) {
  bool has_text = false;
  for (const auto& row : sample.rows) {
    const std::string& cell = row[column];
    if (is_missing(cell)) continue;
    const bool is_date = !parse_complex(cell) &&
                         (cell.contains(':') || std::ranges::count(cell, '-') + std::ranges::count(cell, '/') > 1);
    const bool is_value =
        is_value_candidate(cell) || (column > 0 && (is_digit(cell[0]) || is_one_of(to_lower(cell), {"true", "false"})));
    if ((is_value && !is_date) || cell.starts_with('{')) return false;
    has_text = true;
  }
  return has_text;
}

/// Returns the column, or -1, that the key column_roles gives to each role of the `families`.
std::array<Index, 3> parse_column_roles(const TableSample& sample, std::span<const TitleFamily> families) {
  std::array<Index, 3> columns{-1, -1, -1};
  for (Index column = 0; const std::string& name : sample.options.column_roles) {
    require(column < sample.column_count, "{}: column_roles names more than the {} columns", sample.location, column);
    bool is_valid = is_ignored_title(name) || (families.empty() && name == "value");
    for (const TitleFamily& family : families) {
      const auto role =
          std::ranges::find_if(family, [&](auto synonyms) { return has_title(name, synonyms); }) - family.begin();
      if (role == std::ssize(family) || columns[role] >= 0) continue;
      columns[role] = column;
      is_valid = true;
    }
    require(is_valid, "column_roles: {} is repeated or not a role here; 'ignore' skips a column",
            quote_for_message(name));
    ++column;
  }
  return columns;
}

/// Gives the columns without a known title to the open roles, in order. Returns whether none is left that could matter.
bool assign_by_position(const TableSample& sample, std::array<Index, 3>& columns, Index id_count, bool has_value) {
  const auto get_title = [&](Index column) {
    return sample.titles.empty() ? "?" : std::string_view(sample.titles[column]);
  };
  const auto is_ignored = [&](Index c) { return is_ignored_title(get_title(c)) || (c == 0 && get_title(c).empty()); };
  auto free_columns = std::ranges::to<std::vector>(std::views::iota(Index{0}, sample.column_count));
  std::erase_if(free_columns, [&](Index column) { return std::ranges::contains(columns, column); });
  const auto open_id_count = std::ranges::count(std::views::take(columns, id_count), -1);
  const bool has_duration = std::ranges::any_of(free_columns, [&](Index c) { return is_duration_title(get_title(c)); });
  if (std::ranges::count_if(free_columns, std::not_fn(is_ignored)) >= open_id_count)
    std::erase_if(free_columns, is_ignored);
  for (Index& column : std::views::take(columns, id_count)) {
    if (column < 0 && !free_columns.empty()) column = free_columns.front();
    std::erase(free_columns, column);
  }
  if (!has_value || columns[2] >= 0) return open_id_count == 0 || free_columns.empty();
  std::erase_if(free_columns, [&](Index column) { return is_text_column(sample, column); });
  if (!free_columns.empty()) columns[2] = free_columns.front();
  return free_columns.empty() ? !has_duration : free_columns.size() == 1;  // a time may be a weight or a timestamp
}

}  // namespace

bool is_index_title(std::string_view title) { return title.empty() || has_title(title, "index unnamed0 id"); }

std::array<Index, 3> match_titles(TableKind kind, Cells titles, bool is_exact) {
  std::array<Index, 3> best{-1, -1, -1};
  for (const TitleFamily& family : get_title_families(kind)) {
    std::array<Index, 3> columns{};
    std::ranges::transform(family, columns.begin(), [&](std::string_view synonyms) {
      const Index column = find_title(titles, synonyms, true);
      return column >= 0 || is_exact ? column : find_title(titles, synonyms, false);
    });
    if (std::ranges::count(columns, -1) < std::ranges::count(best, -1)) best = columns;
  }
  return best;
}

RecordColumns select_record_columns(const TableSample& sample, TableKind kind) {
  const Index id_count = kind == TableKind::triplets ? 3 : 2;
  const bool is_explicit = !sample.options.column_roles.empty();
  std::array<Index, 3> columns =
      is_explicit ? parse_column_roles(sample, get_title_families(kind))
                  : match_titles(kind, std::vector<std::string_view>(std::from_range, sample.titles));
  const bool is_unique = is_explicit || assign_by_position(sample, columns, id_count,
                                                           kind == TableKind::edges || kind == TableKind::entries);
  const Index required_count = kind == TableKind::entries ? 3 : id_count;
  constexpr std::array examples{"", "source,target,weight", "row,column,value", "anchor,near,far", "vertex,class"};
  require(is_unique && std::ranges::min(std::views::take(columns, required_count)) >= 0,
          "{}: cannot tell which of the {} columns{} are {}: title them so, or list their roles in order in "
          "column_roles, with 'ignore' for any other",
          sample.location, sample.column_count,
          sample.titles.empty() ? "" : fmt::format(" ({:.80})", fmt::format("{}", fmt::join(sample.titles, ", "))),
          examples[std::to_underlying(kind)]);
  return {{columns.begin(), columns.begin() + id_count},
          id_count == 2 && columns[2] >= 0 ? std::optional(columns[2]) : std::nullopt};
}

std::vector<Index> select_value_columns(const TableSample& sample, Index row_count) {
  auto columns = std::ranges::to<std::vector>(std::views::iota(Index{0}, sample.column_count));
  if (const auto& roles = sample.options.column_roles; !roles.empty()) {
    parse_column_roles(sample, {});
    std::erase_if(columns, [&](Index column) { return column < std::ssize(roles) && roles[column] != "value"; });
    return columns;
  }
  const bool has_index = sample.column_count > 1 && !sample.titles.empty() && is_index_title(sample.titles[0]);
  std::erase_if(columns, [&](Index column) { return (column == 0 && has_index) || is_text_column(sample, column); });
  // The variables of a square matrix may have any name.
  if (sample.titles.empty() || std::ssize(columns) == row_count || columns.size() == 1) return columns;
  std::erase_if(columns, [&](Index column) {
    const auto get_value = [&](auto& row) {
      return parse_real(row[column], sample.dialect.value_or(Dialect()).decimal_mark);
    };
    const std::string& title = sample.titles[column];
    return has_title(title, metadata_titles) ||
           (is_ignored_title(title) && (std::ranges::is_sorted(sample.rows, {}, get_value) ||
                                        std::ranges::is_sorted(sample.rows, std::greater(), get_value)));
  });
  return columns;
}

}  // namespace ridable::io
