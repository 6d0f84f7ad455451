// Graph formats whose header declares n vertices, numbered from 1, and m edges: Gset and DIMACS.
#include <ridable/framework/io/formats.hpp>
#include <ridable/framework/io/graph_edges.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/io/table.hpp>

namespace ridable::io {
namespace {

void check_vertex_count(const RowReader& header, Index n) {
  if (n < 1) header.throw_parse_error("the vertex count must be >= 1, got {}", n);
  check_sparse_memory_limit(n, 0, header.format_location() + fmt::format(": a graph with {} vertices", n));
}

/// Throws if `n` rows follow the `header` that list 2 `m` neighbors.
void require_no_metis_graph(const RowReader& header, Index n, Index m) {
  RowReader row = header;
  Index row_count = 0;
  Index cell_count = 0;
  while (row_count <= n && row.read_row() && parse_integer(row.cells()[0]).value_or(n + 1) <= n) {
    ++row_count;
    cell_count += row.size();
  }
  if (row_count == n && cell_count == 2 * m && m != n && !row.read_row())
    header.throw_parse_error(
        "this is a METIS graph, which is not read: convert it to one row 'source target' per edge");
}

/// Whether `first_row` is the Gset header "n m". Throws if it could be either that or an unweighted edge.
bool is_gset_header(const RowReader& first_row, Index n, Index m) {
  Index row_count = 0;
  for (RowReader row = first_row; row.read_row(); ++row_count) {
    if (row.size() != 2) return row_count == 0;
    if (std::ranges::any_of(row.cells(), [&](auto cell) { return parse_integer(cell).value_or(n + 1) > n; }))
      return false;
  }
  // If m > n, m exceeds every vertex in the other rows, so it is unlikely to be a vertex.
  if (row_count == m && (m == 0 || m > n)) return true;
  const bool may_be_truncated = (row_count == 0 || m - 1 > n) && m / n <= (n - 1) / 2;
  if (row_count != m && !may_be_truncated) return false;
  first_row.throw_parse_error("{} may be an edge or {}: set has_header=false for an edge, or list m edges with weights",
                              quote_for_message(trim(first_row.text())),
                              row_count == m ? "a Gset header 'n m'" : "the header of a truncated Gset file");
}

}  // namespace

std::optional<Graph> try_read_gset(Table& table) {
  if (table.matrix() != nullptr || table.has_id_roles() || table.sample().options.has_header == false)
    return std::nullopt;
  const RowReader header = table.first_row();
  if (header.size() != 2) return std::nullopt;
  const auto parse_count = [&](Index column) {
    return static_cast<Index>(
        std::min(StringInterner::parse_integer_name(header.cells()[column]).value_or(-1), 0x1p60L));
  };
  const Index n = parse_count(0);
  const Index m = parse_count(1);
  if (n < 1 || m < 0) return std::nullopt;
  if (!is_gset_header(header, n, m)) {
    require_no_metis_graph(header, n, m);
    return std::nullopt;
  }

  check_vertex_count(header, n);
  const bool has_edges = RowReader(header).read_row();
  if (has_edges) table.skip_first_row();
  const Index row_count = has_edges ? table.count_rows() : 0;
  if (row_count != m) require_no_metis_graph(header, n, m);
  if (row_count < m) header.throw_parse_error("the file is truncated after {} of its {} edges", row_count, m);
  if (row_count > m) {
    throw_input_error("{}: found more edges than the {} declared on line {}", table.locate_row(m), m,
                      header.line_number());
  }
  if (m == 0) return Graph{SparseMatrix(n, n, {}), {}};
  if (table.sample().column_count < 2) table.first_row().require_cell_count(2);
  auto [keys, weights] =
      table.read_records({{0, 1}, table.sample().column_count > 2 ? std::optional<Index>(2) : std::nullopt});
  for (Index k = 0; k < 2 * m; ++k) {
    if (keys[k] < 1 || keys[k] > n) {
      const std::string name = table.interner().get_name(keys[k]);
      keys[k] = static_cast<Index>(std::clamp(StringInterner::parse_integer_name(name).value_or(0), 0.0L, n + 1.0L));
      if (keys[k] < 1 || keys[k] > n)
        throw_input_error("{}: vertex must be in [1, {}], got {:.40}", table.locate_row(k / 2), n, name);
    }
    --keys[k];
    if (k % 2 == 1 && keys[k] == keys[k - 1] && weights[k / 2] != 0) {
      throw_input_error(
          "{}: a Gset graph has no loops; if this is a QUBO matrix, save it as .mtx and set form=cost or form=gain",
          table.locate_row(k / 2));
    }
  }
  Edges edges{std::move(keys), std::move(weights)};
  return Graph{build_weight_matrix(n, edges, [&](Index k) { return table.locate_row(k); }), {}};
}

std::optional<Graph> try_read_dimacs(InputFile& file) {
  RowReader row(file, {.comment_characters = "c#%"});
  if (!row.read_row() || row.size() != 4 || row.cells()[0] != "p" ||
      !is_one_of(row.cells()[1], {"edge", "edges", "col", "sp"}))
    return std::nullopt;
  const RowReader header = row;
  const Index n = header.get_integer(2);
  const Index m = header.get_integer(3);
  check_vertex_count(header, n);
  Edges edges;
  std::vector<Index> line_numbers;
  while (row.read_row()) {
    if (row.cells()[0] == "n") continue;  // the weight of a vertex
    if (!is_one_of(row.cells()[0], {"e", "a"})) row.throw_parse_error("expected an edge 'e i j' or 'e i j weight'");
    if (row.size() != 4) row.require_cell_count(3);
    const auto read_vertex = [&](Index column) {
      const Index vertex = row.get_integer(column);
      if (vertex < 1 || vertex > n) row.throw_parse_error("vertex must be in [1, {}], got {}", n, vertex);
      return vertex - 1;
    };
    edges.add(read_vertex(1), read_vertex(2), row.size() == 4 ? row.get_real(3) : 1);
    line_numbers.push_back(row.line_number());
  }
  // Published files differ in whether they list and count each edge in both directions.
  if (m != edges.size() && m != 2 * edges.size() && !(edges.size() % 2 == 0 && m == edges.size() / 2))
    header.throw_parse_error("the file has {} edges, but declares {}; it may be truncated", edges.size(), m);
  return Graph{
      build_weight_matrix(n, edges, [&](Index k) { return fmt::format("{}, line {}", file.name(), line_numbers[k]); }),
      {}};
}

}  // namespace ridable::io
