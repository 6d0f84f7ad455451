#pragma once

#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>

#include <Eigen/SparseCore>

namespace ridable::linalg {

/// The ordering of a matrix with at most this many entries takes less than about 50 ms.
constexpr Index max_uninterruptible_nonzero_count = 100'000;

/// A symmetric pattern with its diagonal, without which Eigen's AMD treats a row as dense. With 32-bit indices, the
/// hash values and marks in that AMD overflow on large graphs.
using Adjacency = Eigen::SparseMatrix<double, Eigen::ColMajor, Index>;

Buffer<SparseIndex> make_identity_permutation(Index size);

/// Returns the nodes in an order that reduces fill-in. If `is_cancellable`, a large graph keeps its input order once
/// poll_cancellation() is true.
Buffer<SparseIndex> order_by_minimum_degree(const Adjacency& adjacency, bool is_cancellable);

/// The graph of a symmetric matrix, in which a node is a group of consecutive rows. The nodes are postordered, so each
/// subtree of the elimination tree is a contiguous range that ends at its root.
class OrderedGraph {
 public:
  /// `adjacency` must outlive this object. Empty `node_sizes` are all 1.
  OrderedGraph(const Adjacency& adjacency, Buffer<SparseIndex> order, std::span<const SparseIndex> node_sizes = {});

  Index size() const { return std::ssize(permutation_); }

  /// The index of node `j` before the permutation, and its inverse.
  Index get_original_index(Index j) const { return permutation_[j]; }
  Index get_ordered_index(Index original_index) const { return inverse_permutation_[original_index]; }

  std::span<const SparseIndex> get_permutation() const { return permutation_; }
  std::span<const SparseIndex> get_inverse_permutation() const { return inverse_permutation_; }

  /// The columns of node `j` in the factor. For j = size(), the first column is the matrix's size.
  SparseIndex get_first_column(Index j) const { return first_columns_[j]; }
  SparseIndex get_node_size(Index j) const { return first_columns_[j + 1] - first_columns_[j]; }

  /// The parent in the elimination tree: the first subdiagonal node in column `j` of the factor, or size() for a root.
  Index parent(Index j) const { return parents_[j]; }

  /// Returns the nonzero count of each node's first column in the factor, in time almost linear in the edge count.
  Buffer<Index> compute_column_counts() const;

  /// Calls visit(i) for each neighbor i of node `j`, including itself.
  template <class Visitor>
  void for_each_neighbor(Index j, Visitor visit) const {
    for (Adjacency::InnerIterator it(adjacency_, permutation_[j]); it; ++it) visit(inverse_permutation_[it.index()]);
  }

 private:
  void build_elimination_tree();
  void postorder_elimination_tree();

  const Adjacency& adjacency_;
  Buffer<SparseIndex> permutation_;
  Buffer<SparseIndex> inverse_permutation_;
  Buffer<SparseIndex> first_columns_;
  Buffer<SparseIndex> parents_;
};

}  // namespace ridable::linalg
