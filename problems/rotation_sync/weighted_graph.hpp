// Operations on the edges, rotations and rotation weights of a pose graph.
#pragma once

#include <ridable/framework/io/g2o.hpp>
#include <ridable/framework/linalg/sparse/block_matrix.hpp>
#include <ridable/framework/linalg/sparse/buckets.hpp>

namespace ridable {

/// Returns `graph`. Throws InputError unless each edge has two distinct, valid pose indices, a 2-D or 3-D rotation
/// matrix and a weight >= 0.
io::PoseGraph validate_rotations(io::PoseGraph graph);

/// Adds an identity edge from pose 0 to the first pose of every other connected component. These edges are bridges, so
/// their residuals are zero at a minimum, and the only remaining symmetry is one global rotation.
io::PoseGraph connect_components(io::PoseGraph graph);

/// Returns the sum of the edge weights at each pose.
Vector compute_pose_degrees(const io::PoseGraph& graph);

/// Returns the edges whose weight is positive.
std::vector<Index> list_weighted_edges(const io::PoseGraph& graph);

struct IncidentEdge {
  SparseIndex neighbor;
  SparseIndex endpoint;  ///< this pose's index in edge_endpoints, which is even if it is the edge's source
  double weight;
};

/// Returns the edges of positive weight at each pose.
linalg::Buckets<IncidentEdge> list_incident_edges(const io::PoseGraph& graph);

/// Returns twice the connection Laplacian, or the scalar one if `block_size` is 1. Block i is the diagonal block of
/// pose i, and only `edges` have off-diagonal blocks.
linalg::BlockMatrix build_laplacian_blocks(const io::PoseGraph& graph, std::span<const Index> edges, Index block_size);

}  // namespace ridable
