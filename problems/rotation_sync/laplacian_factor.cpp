#include <ridable/framework/base/cancellation.hpp>
#include <ridable/problems/common/vertex_union_find.hpp>
#include <ridable/problems/rotation_sync/laplacian_factor.hpp>
#include <ridable/problems/rotation_sync/weighted_graph.hpp>
#include <ridable/problems/unit_diagonal/certificate.hpp>

#include <algorithm>
#include <cmath>
#include <functional>

namespace ridable {
namespace {

// The multiply-adds of a solve on a mesh without the factor: a few Newton steps, each of a few times as many products
// as the diameter sqrt(n).
double estimate_iterative_operation_count(const io::PoseGraph& graph) {
  const double product_count = 10 * std::sqrt(graph.pose_count);
  return product_count * static_cast<double>(2 * graph.edge_count()) * std::pow(graph.dimension(), 3);
}

std::vector<Index> find_maximum_spanning_tree(const io::PoseGraph& graph, std::vector<Index> edges) {
  std::ranges::stable_sort(edges, std::greater(), [&](Index edge) { return graph.get_weight(edge); });
  VertexUnionFind components(graph.pose_count);
  std::vector<Index> tree_edges;
  for (const Index edge : edges) {
    if (components.add_edge(graph.edge_endpoints[2 * edge], graph.edge_endpoints[2 * edge + 1]))
      tree_edges.push_back(edge);
  }
  return tree_edges;
}

}  // namespace

LaplacianFactor::LaplacianFactor(const io::PoseGraph& graph, Index block_size,
                                 std::span<const SparseIndex> elimination_order) {
  const PhaseScope phase("preconditioner");
  const std::vector<Index> edges = list_weighted_edges(graph);
  matrix_.emplace(build_laplacian_blocks(graph, edges, block_size)).set_elimination_order(elimination_order);
  elimination_order_.assign_range(cholesky_.emplace(*matrix_).get_elimination_order());
  exact_operation_count_ = cholesky_->flop_count();
  if (exact_operation_count_ > compute_factorization_budget(estimate_iterative_operation_count(graph)) ||
      !cholesky_->is_within_budget()) {
    if (poll_cancellation()) return;
    cholesky_.reset();
    cholesky_.emplace(
        matrix_.emplace(build_laplacian_blocks(graph, find_maximum_spanning_tree(graph, edges), block_size)));
  }

  // The shift of the anchor removes the null space. The others exceed the pivots' rounding errors.
  const Vector degrees = compute_pose_degrees(graph);
  anchor_pose_ = std::ranges::max_element(degrees) - degrees.begin();
  shifts_.resize(graph.pose_count * block_size);
  auto shifts = as_row_matrix(shifts_, graph.pose_count, block_size);
  shifts.colwise() = 1e-13 * as_vector(degrees);
  shifts.row(anchor_pose_).setConstant(2 * degrees[anchor_pose_]);
}

LaplacianFactor& LaplacianFactor::factor() {
  if (shifts_.empty()) return *this;
  const PhaseScope phase("preconditioner");
  is_factored_ = cholesky_->factor(std::exchange(shifts_, {}));
  return *this;
}

}  // namespace ridable
