#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>

namespace ridable::io {

/// Weighted undirected edges in input order. An edge may occur more than once, in either direction.
struct Edges {
  Buffer<Index> endpoints;  ///< two per edge
  Vector weights;

  Index size() const { return std::ssize(weights); }

  void add(Index source, Index target, double weight) {
    endpoints.push_back(source);
    endpoints.push_back(target);
    weights.push_back(weight);
  }
};

/// Whether `a` and `b` are equal to a relative tolerance of 1e-12.
bool are_nearly_equal(double a, double b);

/// Builds the symmetric n x n matrix of `edges`, dropping duplicates and zero weights. Calls
/// `on_conflict(previous_index, duplicate_index)` with the edge indices of duplicates whose weights differ.
SparseMatrix build_symmetric_matrix(Index n, const Edges& edges, FunctionRef<void(Index, Index)> on_conflict);

/// Like build_symmetric_matrix(), but drops self-loops, and throws on a conflict, with `locate_edge(index)` as its
/// location.
SparseMatrix build_weight_matrix(Index n, Edges& edges, FunctionRef<std::string(Index)> locate_edge);

}  // namespace ridable::io
