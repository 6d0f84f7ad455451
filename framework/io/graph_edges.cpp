#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/graph_edges.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ridable::io {
namespace {

struct EdgeRecord {
  SparseIndex max_endpoint;
  SparseIndex edge_index;
  double weight;
};

}  // namespace

bool are_nearly_equal(double a, double b) { return std::abs(a - b) <= 1e-12 * std::abs(a); }

SparseMatrix build_symmetric_matrix(Index n, const Edges& edges, FunctionRef<void(Index, Index)> on_conflict) {
  constexpr Index max_count = std::numeric_limits<SparseIndex>::max() / 2;
  require(std::max(n, edges.size()) <= max_count, "vertex and edge counts must be <= {}, got {} and {}", max_count, n,
          edges.size());
  const auto get_sorted_endpoints = [&](Index k) {
    return std::minmax(edges.endpoints[2 * k], edges.endpoints[2 * k + 1]);
  };

  // A stable counting sort by min_endpoint puts duplicate edges in the same bucket, in input order.
  Buffer<SparseIndex> bucket_offsets(n + 1, 0);
  for (Index k = 0; k < edges.size(); ++k) ++bucket_offsets[get_sorted_endpoints(k).first + 1];
  std::partial_sum(bucket_offsets.begin(), bucket_offsets.end(), bucket_offsets.begin());
  Buffer<EdgeRecord> edge_records(edges.size());
  for (SparseIndex k = 0; k < edges.size(); ++k) {
    const auto [min_endpoint, max_endpoint] = get_sorted_endpoints(k);
    edge_records[bucket_offsets[min_endpoint]++] = {static_cast<SparseIndex>(max_endpoint), k, edges.weights[k]};
  }

  SparseEntries entries;
  entries.rows.reserve(2 * edges.size());
  entries.columns.reserve(2 * edges.size());
  entries.values.reserve(2 * edges.size());
  Buffer<SparseIndex> last_record_index(n, -1);
  for (SparseIndex min_endpoint = 0, k = 0; min_endpoint < n; ++min_endpoint) {
    for (const SparseIndex bucket_begin = k; k < bucket_offsets[min_endpoint]; ++k) {
      const auto [max_endpoint, edge_index, weight] = edge_records[k];
      if (last_record_index[max_endpoint] >= bucket_begin) {
        const EdgeRecord& previous_record = edge_records[last_record_index[max_endpoint]];
        if (!are_nearly_equal(previous_record.weight, weight)) on_conflict(previous_record.edge_index, edge_index);
        continue;
      }
      last_record_index[max_endpoint] = k;
      if (weight == 0) continue;
      entries.add(min_endpoint, max_endpoint, weight);
      if (min_endpoint != max_endpoint) entries.add(max_endpoint, min_endpoint, weight);
    }
  }
  edge_records = Buffer<EdgeRecord>();  // reduces peak memory usage
  return {n, n, std::move(entries)};
}

SparseMatrix build_weight_matrix(Index n, Edges& edges, FunctionRef<std::string(Index)> locate_edge) {
  for (Index k = 0; k < edges.size(); ++k) {
    if (edges.endpoints[2 * k] == edges.endpoints[2 * k + 1]) edges.weights[k] = 0;
  }
  return build_symmetric_matrix(n, edges, [&](Index previous_index, Index duplicate_index) {
    throw_input_error("{}: duplicate edge has weight {}, but weight {} in {}", locate_edge(duplicate_index),
                      edges.weights[duplicate_index], edges.weights[previous_index], locate_edge(previous_index));
  });
}

}  // namespace ridable::io
