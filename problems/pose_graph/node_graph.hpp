// The form of a pose graph that the solves and the certificate use. An edge has the cost
//
//   kappa |R_j - R_i R_ij|^2 + tau |t_j + R_j b - t_i - R_i a|^2
//
// so that it can also represent a prior, or a measurement that involves a fixed pose. The cost is invariant under a
// common motion of all nodes, and node 0 defines the coordinate frame.
#pragma once

#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>
#include <ridable/framework/linalg/views.hpp>

namespace ridable {

/// In 2-D, only the leading entries of the matrix and the vectors are used.
struct NodeEdge {
  Index source = 0;  ///< i
  Index target = 0;  ///< j; equal to `source` if both poses are fixed
  Eigen::Matrix3d rotation;
  Eigen::Vector3d source_offset;  ///< a
  Eigen::Vector3d target_offset;  ///< b
  double rotation_weight = 1;     ///< kappa
  double translation_weight = 1;  ///< tau
  Index span = 0;                 ///< the difference of the two poses' indices, or 0 for a prior

  bool is_loop_closure() const { return span > 1; }
};

struct NodeGraph {
  Index dimension = 0;
  Index node_count = 0;
  Buffer<NodeEdge> edges{};
  /// All factorizations share this order of the nodes. If it is empty, each computes its own.
  Buffer<SparseIndex> elimination_order{};

  void compute_elimination_order();
};

/// The nodes' poses, or a point of the relaxation in which each R_i has `rank` >= d rows.
struct NodePoses {
  Index rank = 0;
  Vector rotations{};     ///< X, the row-major matrix of `rank` columns that stacks the blocks R_i'
  Vector translations{};  ///< the row-major matrix whose rows are the t_i
};

}  // namespace ridable
