#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/sparse/cholesky/block_ordering.hpp>
#include <ridable/problems/pose_graph/node_graph.hpp>

namespace ridable {

// Node 0 is last, because it is constant in one factorization and joins the connected components in others.
void NodeGraph::compute_elimination_order() {
  linalg::BlockMatrix pattern(std::vector<SparseIndex>(node_count - 1, 1));
  pattern.reserve_blocks(std::ssize(edges));
  for (const NodeEdge& edge : edges) {
    if (edge.source > 0 && edge.target > 0) pattern.add_block(edge.source - 1, edge.target - 1);
  }
  elimination_order = linalg::order_nodes(linalg::build_node_adjacency(pattern));
  for (SparseIndex& node : elimination_order) ++node;
  elimination_order.push_back(0);
  if (poll_cancellation()) elimination_order.clear();
}

}  // namespace ridable
