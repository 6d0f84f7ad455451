// Samples the geometrically distributed index gaps between consecutive edges of the lower triangle.
// Batagelj and Brandes, "Efficient generation of large random networks", Physical Review E, 2005.
// Unequal probabilities are thinned from a decreasing upper bound. Miller and Hagberg, "Efficient generation of
// networks with given expected degrees", 2011.
#include <ridable/framework/base/require.hpp>
#include <ridable/problems/unit_diagonal/random_graph.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace ridable {
namespace {

double sample_skipped_pair_count(double edge_probability, Random& random) {
  return std::floor(std::log1p(-random.uniform()) / std::log1p(-edge_probability));
}

void sample_uniform_edges(Index n, double edge_probability, Random& random, FunctionRef<void(Index, Index)> add_edge) {
  double j = -1;
  for (Index i = 1; i < n;) {
    j += 1 + sample_skipped_pair_count(edge_probability, random);
    for (; i < n && j >= static_cast<double>(i); ++i) j -= static_cast<double>(i);
    if (i < n) add_edge(i, static_cast<Index>(j));
  }
}

void sample_edges_with_hubs(Index n, double edge_probability, double degree_spread, Random& random,
                            FunctionRef<void(Index, Index)> add_edge) {
  Vector t(n);
  for (double& propensity : t) propensity = sample_log_normal(degree_spread, random);
  as_vector(t) /= as_vector(t).mean();
  std::ranges::sort(t, std::greater());
  for (Index i = 1; i < n; ++i) {
    double max_probability = std::min(edge_probability * t[i] * t[0], 1.0);
    for (Index j = 0; j < i; ++j) {
      const double skipped_count = sample_skipped_pair_count(max_probability, random);
      if (!(skipped_count < static_cast<double>(i - j))) break;
      j += static_cast<Index>(skipped_count);
      const double probability = std::min(edge_probability * t[i] * t[j], 1.0);
      if (random.uniform() * max_probability < probability) add_edge(i, j);
      max_probability = probability;
    }
  }
}

}  // namespace

void validate_log_spread(const char* key, double spread) {
  require(spread >= 0 && spread <= 10, "{} must be in [0, 10], got {}", key, spread);
}

double sample_log_normal(double spread, Random& random) { return spread > 0 ? std::exp(spread * random.normal()) : 1; }

SparseMatrix generate_random_graph(Index n, double edge_probability, const GraphSpread& spread, Random& random,
                                   FunctionRef<bool(Index, Index)> should_keep_edge) {
  validate_log_spread("degree_spread", spread.degree);
  validate_log_spread("weight_spread", spread.weight);
  const auto vertex_count = static_cast<double>(n);
  require_memory(32 * vertex_count * (1 + vertex_count * edge_probability), fmt::format("a graph with n={}", n));
  SparseEntries entries;
  const auto add_edge = [&](Index i, Index j) {
    if (!should_keep_edge(i, j)) return;
    const double weight = sample_log_normal(spread.weight, random);
    entries.add(i, j, weight);
    entries.add(j, i, weight);
  };
  if (edge_probability > 0) {
    spread.degree > 0 ? sample_edges_with_hubs(n, edge_probability, spread.degree, random, add_edge)
                      : sample_uniform_edges(n, edge_probability, random, add_edge);
  }
  return {n, n, std::move(entries)};
}

}  // namespace ridable
