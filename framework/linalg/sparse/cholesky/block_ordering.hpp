#pragma once

#include <ridable/framework/linalg/sparse/block_matrix.hpp>
#include <ridable/framework/linalg/sparse/cholesky/ordered_graph.hpp>

namespace ridable::linalg {

Adjacency build_node_adjacency(const BlockMatrix& matrix);

/// Returns the nodes in the order that block_cholesky.hpp describes.
Buffer<SparseIndex> order_nodes(const Adjacency& adjacency);

/// Uses the elimination order of `matrix`, if it has one.
OrderedGraph order_node_graph(const BlockMatrix& matrix, const Adjacency& adjacency);

}  // namespace ridable::linalg
