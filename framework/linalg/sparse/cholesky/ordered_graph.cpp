#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/sparse/cholesky/ordered_graph.hpp>

#include <Eigen/OrderingMethods>

#include <algorithm>
#include <future>
#include <numeric>
#include <thread>

namespace ridable::linalg {

Buffer<SparseIndex> make_identity_permutation(Index size) {
  Buffer<SparseIndex> permutation(size);
  std::ranges::iota(permutation, 0);
  return permutation;
}

Buffer<SparseIndex> order_by_minimum_degree(const Adjacency& adjacency, bool is_cancellable) {
  // Eigen's AMD copies and enlarges its input, whose values it does not read.
  using Pattern = Eigen::SparseMatrix<char, Eigen::ColMajor, Index>;
  const auto compute_ordering = [](const Pattern& pattern) {
    Eigen::AMDOrdering<Index>::PermutationType ordering;
    Eigen::AMDOrdering<Index>()(pattern.selfadjointView<Eigen::Lower>(), ordering);
    return Buffer<SparseIndex>(ordering.indices().begin(), ordering.indices().end());
  };
  const auto pattern = std::make_shared<Pattern>(adjacency.rows(), adjacency.cols());
  pattern->reserve(adjacency.nonZeros() / 2 + adjacency.rows());
  for (Index j = 0; j < adjacency.cols(); ++j) {
    pattern->startVec(j);
    for (Adjacency::InnerIterator it(adjacency, j); it; ++it) {
      if (it.index() >= j) pattern->insertBack(it.index(), j) = 1;
    }
  }
  pattern->finalize();
  if (!is_cancellable || adjacency.nonZeros() <= max_uninterruptible_nonzero_count) return compute_ordering(*pattern);
  // Eigen's AMD can take seconds and cannot poll. It runs in a thread that a cancellation abandons.
  std::packaged_task<Buffer<SparseIndex>()> task([=] { return compute_ordering(*pattern); });
  std::future<Buffer<SparseIndex>> future = task.get_future();
  std::thread(std::move(task)).detach();
  while (future.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout) {
    if (poll_cancellation()) return make_identity_permutation(adjacency.rows());
  }
  return future.get();
}

OrderedGraph::OrderedGraph(const Adjacency& adjacency, Buffer<SparseIndex> order,
                           std::span<const SparseIndex> node_sizes)
    : adjacency_(adjacency), permutation_(std::move(order)), inverse_permutation_(size()), first_columns_(size() + 1) {
  for (SparseIndex j = 0; j < size(); ++j) inverse_permutation_[permutation_[j]] = j;
  build_elimination_tree();
  postorder_elimination_tree();
  first_columns_[0] = 0;
  for (Index j = 0; j < size(); ++j) {
    first_columns_[j + 1] = first_columns_[j] + (node_sizes.empty() ? 1 : node_sizes[permutation_[j]]);
  }
}

// Liu, "The Role of Elimination Trees in Sparse Factorization", 1990: column j becomes the parent of the root of every
// subtree that contains a neighbor i < j.
void OrderedGraph::build_elimination_tree() {
  const auto no_parent = static_cast<SparseIndex>(size());
  parents_.assign(size(), no_parent);
  Buffer<SparseIndex> ancestors = parents_;
  for (SparseIndex j = 0; j < size(); ++j) {
    for_each_neighbor(j, [&](SparseIndex i) {
      while (i < j) {
        if (ancestors[i] == no_parent) parents_[i] = j;
        i = std::exchange(ancestors[i], j);
      }
    });
  }
}

void OrderedGraph::postorder_elimination_tree() {
  Buffer<SparseIndex> subtree_sizes(size() + 1, 1);
  for (Index j = 0; j < size(); ++j) subtree_sizes[parent(j)] += subtree_sizes[j];
  // From the roots down, each child is assigned a range of subtree_sizes[j] indices below its parent's postorder index.
  Buffer<SparseIndex> postorder_indices = make_identity_permutation(size() + 1);
  Buffer<SparseIndex> min_assigned_indices = postorder_indices;
  Buffer<SparseIndex> order(size());
  Buffer<SparseIndex> parents(size());
  for (Index j = size() - 1; j >= 0; --j) {
    const SparseIndex postorder_index = min_assigned_indices[parent(j)] - 1;
    min_assigned_indices[parent(j)] -= subtree_sizes[j];
    postorder_indices[j] = min_assigned_indices[j] = inverse_permutation_[permutation_[j]] = postorder_index;
    order[postorder_index] = permutation_[j];
    parents[postorder_index] = postorder_indices[parent(j)];
  }
  permutation_ = std::move(order);
  parents_ = std::move(parents);
}

// Gilbert, Ng and Peyton, "An Efficient Algorithm to Compute Row and Column Counts for Sparse Cholesky Factorization",
// 1994: row i of the factor is the union of the tree paths from its neighbors to i. Add the size of node i at the
// start of each path, and subtract it where that merges with the previous path and at the parent of i. The sum over
// the subtree of j is then the nonzero count of its first column.
Buffer<Index> OrderedGraph::compute_column_counts() const {
  Buffer<Index> counts(size() + 1, 0);
  Buffer<SparseIndex> previous_leaves(size(), -1);
  Buffer<SparseIndex> ancestors = make_identity_permutation(size() + 1);
  const auto find_root = [&](SparseIndex j) {
    while (ancestors[j] != j) j = ancestors[j] = ancestors[ancestors[j]];
    return j;
  };
  for (SparseIndex j = 0; j < size(); ++j) {
    for_each_neighbor(j, [&](SparseIndex i) {
      if (i < j) return;
      counts[j] += get_node_size(i);
      if (previous_leaves[i] >= 0) counts[find_root(previous_leaves[i])] -= get_node_size(i);
      previous_leaves[i] = j;
    });
    counts[parent(j)] += counts[j] - get_node_size(j);
    ancestors[j] = parents_[j];
  }
  counts.pop_back();
  return counts;
}

}  // namespace ridable::linalg
