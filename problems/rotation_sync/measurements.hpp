// Let X stack the blocks R_i' vertically, and let L be the connection Laplacian for the edge weights w: L_ii is the sum
// of the weights at pose i times I, and L_ij = -w_ij R_ij. Then
//
//   f = sum w_ij |R_j - R_i R_ij|^2 = <X, L X>
//
// `rank` is the column count of X, which may exceed the dimension d.
#pragma once

#include <ridable/framework/linalg/hermitian_matrix.hpp>
#include <ridable/problems/rotation_sync/weighted_graph.hpp>

namespace ridable {

class RIDABLE_API RotationMeasurements {
 public:
  /// Throws InputError as validate_rotations() does.
  explicit RotationMeasurements(io::PoseGraph graph);

  const io::PoseGraph& graph() const { return graph_; }
  Index pose_count() const { return graph_.pose_count; }
  Index dimension() const { return graph_.dimension(); }
  /// The mean over the poses of the sum of their edge weights.
  double mean_degree() const { return mean_degree_; }
  Index row_count() const { return pose_count() * dimension(); }
  const linalg::Buckets<IncidentEdge>& incident_edges() const { return incident_edges_; }

  /// out = factor L X. It reads the measurements, because assembling L would take longer than all its products.
  void multiply(double factor, ConstSpan x, Index rank, Span out) const;

  /// Sums the squared residuals, which avoids cancellation: the terms of <X, L X> can be 1e7 times their sum.
  double compute_cost(ConstSpan x, Index rank) const;

  /// Returns L minus the off-diagonal entries of `multipliers`, which has a d x d block for each pose. The cost is
  /// unchanged on the manifold, and only unit-norm constraints remain, so Certificate applies.
  HermitianMatrix subtract_block_multipliers(ConstSpan multipliers) const;

 private:
  io::PoseGraph graph_;
  Vector degrees_;
  double mean_degree_;
  linalg::Buckets<IncidentEdge> incident_edges_;
};

}  // namespace ridable
