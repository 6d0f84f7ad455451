#include <ridable/framework/linalg/sparse/buckets.hpp>
#include <ridable/framework/linalg/sparse/cholesky/block_ordering.hpp>

#include <algorithm>
#include <numeric>

namespace ridable::linalg {
namespace {

// `neighbors` is a symmetric pattern, in any order and with repetitions. Its transposition sorts each column.
Adjacency to_adjacency(Index node_count, const Buckets<SparseIndex>& neighbors) {
  Adjacency adjacency(node_count, node_count);
  Index* const offsets = adjacency.outerIndexPtr();
  Buffer<SparseIndex> last_rows(node_count);
  const auto for_each_distinct_entry = [&](const auto& visit) {
    std::ranges::fill(last_rows, -1);
    for (SparseIndex row = 0; row < node_count; ++row) {
      for (const SparseIndex column : neighbors[row]) {
        if (std::exchange(last_rows[column], row) != row) visit(row, column);
      }
    }
  };
  for_each_distinct_entry([&](Index row, Index /*column*/) { ++offsets[row + 1]; });
  adjacency.resizeNonZeros(std::reduce(offsets, offsets + node_count + 1));
  std::exclusive_scan(offsets, offsets + node_count + 1, offsets, Index{0});
  for_each_distinct_entry([&](Index row, Index column) { adjacency.innerIndexPtr()[offsets[column + 1]++] = row; });
  return adjacency;
}

std::span<const Index> get_neighbors(const Adjacency& adjacency, Index node) {
  return {adjacency.innerIndexPtr() + adjacency.outerIndexPtr()[node],
          adjacency.innerIndexPtr() + adjacency.outerIndexPtr()[node + 1]};
}

// Returns the nodes whose degree is below that of all their neighbors, which minimum degree would eliminate first.
Buffer<SparseIndex> find_independent_nodes(const Adjacency& adjacency) {
  Buffer<SparseIndex> nodes;
  for (SparseIndex node = 0; node < adjacency.rows(); ++node) {
    const auto neighbors = get_neighbors(adjacency, node);
    const auto has_higher_degree = [&](Index other) {
      return other == node || get_neighbors(adjacency, other).size() > neighbors.size();
    };
    if (std::ranges::all_of(neighbors, has_higher_degree)) nodes.push_back(node);
  }
  return nodes;
}

// Appends the other nodes to the independent ones in `order`, by minimum degree in the Schur complement.
void order_schur_complement(const Adjacency& adjacency, Buffer<SparseIndex>& order) {
  std::vector<Index> reduced_indices(adjacency.rows());
  for (const SparseIndex node : order) reduced_indices[node] = -1;
  std::vector<SparseIndex> nodes;
  for (SparseIndex node = 0; node < adjacency.rows(); ++node) {
    if (reduced_indices[node] < 0) continue;
    reduced_indices[node] = std::ssize(nodes);
    nodes.push_back(node);
  }
  std::vector<std::pair<Index, Index>> pairs;
  std::vector<Index> last_columns(nodes.size(), -1);
  for (Index column = 0; column < std::ssize(nodes); ++column) {
    const auto connect = [&](Index node) {
      const Index row = reduced_indices[node];
      if (row >= 0 && std::exchange(last_columns[row], column) != column) pairs.emplace_back(row, column);
    };
    for (const Index neighbor : get_neighbors(adjacency, nodes[column])) {
      connect(neighbor);
      if (reduced_indices[neighbor] < 0) std::ranges::for_each(get_neighbors(adjacency, neighbor), connect);
    }
  }
  const Buckets<SparseIndex> neighbors(std::ssize(nodes), [&](const auto& add) {
    for (const auto [row, column] : pairs) add(column, static_cast<SparseIndex>(row));
  });
  for (const SparseIndex k : order_by_minimum_degree(to_adjacency(std::ssize(nodes), neighbors), true))
    order.push_back(nodes[k]);
}

}  // namespace

// The values are not initialized.
Adjacency build_node_adjacency(const BlockMatrix& matrix) {
  const Buckets<SparseIndex> neighbors(matrix.node_count(), [&](const auto& add) {
    for (SparseIndex node = 0; node < matrix.node_count(); ++node) add(node, node);
    for (const auto [row, column, offset] : matrix.blocks()) {
      if (row == column) continue;
      add(row, column);
      add(column, row);
    }
  });
  return to_adjacency(matrix.node_count(), neighbors);
}

Buffer<SparseIndex> order_nodes(const Adjacency& adjacency) {
  Buffer<SparseIndex> order = find_independent_nodes(adjacency);
  if (2 * std::ssize(order) <= adjacency.rows()) return order_by_minimum_degree(adjacency, true);
  if (std::ssize(order) < adjacency.rows()) order_schur_complement(adjacency, order);
  return order;
}

OrderedGraph order_node_graph(const BlockMatrix& matrix, const Adjacency& adjacency) {
  Buffer<SparseIndex> order(std::from_range, matrix.get_elimination_order());
  if (order.empty()) order = order_nodes(adjacency);
  Buffer<SparseIndex> node_sizes(matrix.node_count());
  for (Index node = 0; node < matrix.node_count(); ++node) node_sizes[node] = matrix.get_node_size(node);
  return {adjacency, std::move(order), node_sizes};
}

}  // namespace ridable::linalg
