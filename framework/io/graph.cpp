#include <ridable/framework/io/formats.hpp>
#include <ridable/framework/io/graph.hpp>
#include <ridable/framework/io/graph_edges.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/io/table.hpp>

namespace ridable::io {
namespace {

/// Whether each of the first two rows is a single integer, as in an SDPA file.
bool has_sdpa_header(InputFile& file) {
  RowReader reader(file, {.comment_characters = "\"*#%"});
  const auto try_read_count = [&] {
    return reader.read_row() && parse_integer(trim(reader.text().substr(0, reader.text().find('='))));
  };
  const bool has_constraint_count = try_read_count();
  return has_constraint_count && try_read_count();
}

void for_each_entry(const SparseMatrix& matrix, auto visitor) { matrix.for_each(visitor); }

void for_each_entry(const Array& matrix, auto visitor) {
  const Index n = matrix.rows();
  const ConstSpan values = matrix.values();
  const bool is_real = matrix.field() == Field::real;
  for (Index i = 0, k = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j, ++k) visitor(i, j, is_real ? values[k] : Complex(values[2 * k], values[2 * k + 1]));
  }
}

Shape get_shape(const SparseMatrix& matrix) { return {matrix.rows(), matrix.columns()}; }
Shape get_shape(const Array& matrix) { return matrix.shape(); }

Graph convert_weight_matrix(const auto& matrix, const std::string& input_name) {
  const Index n = matrix.rows();
  require(get_shape(matrix) == Shape{n, n}, "{} contains a {} array, expected a square weight matrix or an edge list",
          input_name, format_shape(get_shape(matrix)));
  Edges edges;
  for_each_entry(matrix, [&](Index i, Index j, Complex weight) {
    require(weight.imag() == 0, "{}: the weight in row {}, column {} must be real, got imaginary part {}", input_name,
            i + 1, j + 1, weight.imag());
    if (i != j && weight.real() != 0) edges.add(i, j, weight.real());
  });
  const auto on_conflict = [&](Index upper_index, Index lower_index) {
    throw_input_error("{}: the weights are not symmetric: row {}, column {} is {}, but the transposed entry is {}",
                      input_name, edges.endpoints[2 * upper_index] + 1, edges.endpoints[2 * upper_index + 1] + 1,
                      edges.weights[upper_index], edges.weights[lower_index]);
  };
  return {build_symmetric_matrix(n, edges, on_conflict), {}};
}

/// Whether a table of 2 x 2 or 3 x 3 numbers is a matrix rather than as many edges.
bool is_small_matrix(const TableSample& sample) {
  const Index n = sample.column_count;
  Eigen::MatrixXd values(n, n);
  for (Index k = 0; k < n * n; ++k) {
    values(k / n, k % n) = parse_real(sample.rows[k / n][k % n], sample.dialect->decimal_mark).value_or(not_a_number);
  }
  if (values.hasNaN()) return false;
  const auto ends = values.leftCols(2).array();
  const bool has_zero_diagonal = values.diagonal().isZero(0);
  // As edges, these would hold a weight of 0, or else be the same graph.
  if ((ends < 0 || ends != ends.floor()).any() || (has_zero_diagonal && (n == 3 || values.maxCoeff() <= 1)))
    return true;
  const bool is_symmetric = values == values.transpose();
  require(n == 3 ? !is_symmetric : !has_zero_diagonal || (!is_symmetric && values(0, 1) * values(1, 0) != 0),
          "{}: the row may be an edge or a row of a square matrix: set column_roles=source,target{}, or save a matrix "
          "as .mtx or .npy",
          sample.location, n == 3 ? ",weight" : "");
  return false;
}

bool is_weight_matrix(Table& table) {
  if (table.is_plain_matrix()) {
    const auto* const array = std::get_if<Array>(table.matrix());
    return array == nullptr || array->shape().size() != 2 || array->rows() == array->columns();
  }
  const TableSample& sample = table.sample();
  if (sample.rows.empty()) return true;
  if (table.has_id_roles()) return false;
  const Index n = std::ssize(select_value_columns(sample, table.count_rows()));
  if (n != table.count_rows() || n + 1 < sample.column_count || n < 2) return false;
  if (n < sample.column_count) return n > 3 || (!sample.titles.empty() && is_index_title(sample.titles[0]));
  return n > 3 || !sample.dialect || is_small_matrix(sample);
}

/// Throws if the rows may be "index source target" rather than "source target weight".
void require_no_index_column(Table& table, const Edges& edges) {
  const Index first_index = edges.endpoints[0];
  if (table.has_id_roles() || !table.sample().dialect || edges.size() < 5 || first_index < 0 || first_index > 1) return;
  bool is_path_or_cycle = true;
  for (Index k = 0; k < edges.size(); ++k) {
    if (edges.endpoints[2 * k] != first_index + k || edges.weights[k] != std::floor(edges.weights[k])) return;
    is_path_or_cycle &= edges.endpoints[2 * k + 1] == first_index + k + 1 || k + 1 == edges.size();
  }
  require(is_path_or_cycle || std::ranges::max(edges.weights) <= 1,
          "{}: the row may be an edge or an index and an edge: set column_roles to source,target,weight or "
          "ignore,source,target",
          table.sample().location);
}

Graph read_edge_list(Table& table) {
  require(std::ranges::none_of(table.sample().rows[0], [](auto& cell) { return cell.starts_with('{'); }),
          "{}: networkx's attributes are not read: use data=False, or write_weighted_edgelist",
          table.sample().location);
  auto [keys, weights] = table.read_records(select_record_columns(table.sample(), TableKind::edges));
  Edges edges{std::move(keys), std::move(weights)};
  require_no_index_column(table, edges);
  std::vector<std::string> names = table.interner().assign_indices(edges.endpoints);
  SparseMatrix matrix = build_weight_matrix(std::ssize(names), edges, [&](Index k) { return table.locate_row(k); });
  if (is_default_index(names)) names = {};
  return {std::move(matrix), std::move(names)};
}

Graph read_uncached_graph(const Input& input) {
  std::unique_ptr<InputFile> file = open_file(input);
  if (file && !is_npy(file->prefix())) {
    require(!has_sdpa_header(*file),
            "{} is not a graph: it begins with an SDPA header, and SDPA file names must end in .dat-s or .sdpa",
            input.name());
    require(!file->prefix().starts_with("% bip"),
            "{} is a bipartite KONECT graph, whose columns number different vertices: give each column's ids their own "
            "prefix, and delete the first line",
            input.name());
    if (auto graph = try_read_dimacs(*file)) return *std::move(graph);
  }
  Table table(input, TableKind::edges, std::move(file));
  if (auto graph = try_read_gset(table)) return *std::move(graph);
  if (!is_weight_matrix(table)) return read_edge_list(table);
  Graph graph = std::visit([&](const auto& matrix) { return convert_weight_matrix(matrix, input.name()); },
                           read_matrix(table, input.name()));
  graph.names = table.read_row_labels(graph.weights.rows());
  if (is_default_index(graph.names)) graph.names = {};
  return graph;
}

}  // namespace

Graph read_graph(const Input& input) {
  return input.read_once("graph", [&] { return read_uncached_graph(input); });
}

}  // namespace ridable::io
