#pragma once

#include <ridable/framework/linalg/types.hpp>

#include <algorithm>
#include <numeric>
#include <vector>

namespace ridable {

/// The connected components of a graph whose edges are added one at a time.
class VertexUnionFind {
 public:
  explicit VertexUnionFind(Index vertex_count) : parents_(vertex_count) { std::ranges::iota(parents_, 0); }

  /// Returns the smallest vertex index in the component of `vertex`.
  Index find_root(Index vertex) {
    while (parents_[vertex] != vertex) vertex = parents_[vertex] = parents_[parents_[vertex]];
    return vertex;
  }

  /// Returns false if `i` and `j` were already connected.
  bool add_edge(Index i, Index j) {
    const auto [min_root, max_root] = std::minmax({find_root(i), find_root(j)});
    parents_[max_root] = min_root;
    return min_root != max_root;
  }

 private:
  std::vector<Index> parents_;
};

}  // namespace ridable
