#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/linalg/random.hpp>
#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>

namespace ridable {

/// Distributions of a random graph, as standard deviations of logarithms.
struct GraphSpread {
  double degree = 0;  ///< of the expected degrees; from about 1 the graph has hubs
  double weight = 0;  ///< of the edge weights, whose median is 1
};

/// Throws InputError, naming `key`, unless `spread` is in [0, 10].
void validate_log_spread(const char* key, double spread);

/// Returns a log-normal sample with median 1. If `spread` is 0, it does not advance `random`.
double sample_log_normal(double spread, Random& random);

/// Returns the adjacency matrix of a graph that joins i and j with probability `edge_probability` t_i t_j, where t is
/// log-normal with mean 1, without the edges for which `should_keep_edge` returns false. Runs in time linear in the
/// number of vertices and sampled edges.
SparseMatrix generate_random_graph(
    Index n, double edge_probability, const GraphSpread& spread, Random& random,
    FunctionRef<bool(Index, Index)> should_keep_edge = [](Index, Index) { return true; });

}  // namespace ridable
