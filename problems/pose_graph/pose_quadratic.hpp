// The cost of a NodeGraph is a quadratic form <Z, M Z> in the matrix Z that stacks each node's R_i' and t_i'. For fixed
// rotations, the optimal translations solve a linear system in the graph's Laplacian for the weights tau.
#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/problems/pose_graph/node_graph.hpp>
#include <ridable/problems/rotation_sync/laplacian_factor.hpp>

namespace ridable {

class PoseQuadratic {
 public:
  /// `graph` must outlive this object.
  explicit PoseQuadratic(const NodeGraph& graph) : graph_(graph) {}

  const NodeGraph& get_graph() const { return graph_; }

  struct Evaluation {
    double cost = 0;
    Vector edge_costs{};
    NodePoses product{};  ///< M Z, half the Euclidean gradient
  };

  /// Sums over the residuals, which avoids cancellation. `poses` need not be feasible. The result is valid until the
  /// next call of any method.
  const Evaluation& evaluate(const NodePoses& poses);

  /// Minimizes the cost over poses.translations, starting from them, or from zero if they are empty.
  void optimize_translations(NodePoses& poses);

  /// Returns the chordal estimate of the rotations, with optimal translations. Node 0 is the identity.
  /// `independent_task` runs concurrently with the symbolic analyses, and must not use this object.
  NodePoses estimate_poses(FunctionRef<void()> independent_task);

  /// Returns the rotations nearest to the relaxed ones, with optimal translations. Node 0 is the identity.
  NodePoses round_to_poses(const NodePoses& relaxed_poses);

 private:
  void analyze_translation_factor();
  NodePoses complete_poses(Vector rotations);

  const NodeGraph& graph_;
  std::optional<LaplacianFactor> translation_factor_;
  std::vector<std::pair<SparseIndex, SparseIndex>> endpoints_;  // a compact copy, which each thread scans
  Evaluation evaluation_;
};

}  // namespace ridable
