#include <ridable/framework/io/rigid_motion.hpp>

#include <algorithm>

namespace ridable::io {

void set_measurements(PoseGraph& graph, const Array& measurements) {
  const Index d = measurements.shape()[1];
  const Index row_count = measurements.rows() * d;
  graph.rotations = Array({measurements.rows(), d, d});
  graph.translations = Array({measurements.rows(), d});
  const auto rows = as_row_matrix(measurements.values(), row_count, d + 1);
  as_row_matrix(graph.rotations.values(), row_count, d) = rows.leftCols(d);
  as_vector(graph.translations.values()) = rows.col(d);
}

void integrate_odometry(PoseGraph& graph, const std::vector<bool>& is_known) {
  if (graph.poses.empty()) graph.poses = Array({graph.pose_count, graph.dimension(), graph.dimension() + 1});
  std::vector<Index> incoming_edges(graph.pose_count, -1);
  for (Index edge = graph.edge_count() - 1; edge >= 0; --edge) {
    const auto [i, j] = std::minmax(graph.edge_endpoints[2 * edge], graph.edge_endpoints[2 * edge + 1]);
    if (j == i + 1) incoming_edges[j] = edge;
  }
  for (Index pose = 0; pose < graph.pose_count; ++pose) {
    if (is_known[pose]) continue;
    Isometry motion = Isometry::Identity();
    if (const Index edge = incoming_edges[pose]; edge >= 0) {
      const Isometry step = load_measurement(graph, edge);
      motion = load_pose(graph.poses, pose - 1) * (graph.edge_endpoints[2 * edge] == pose ? step.inverse() : step);
    }
    store_pose(normalize_rotation(motion), graph.poses, pose);
  }
}

}  // namespace ridable::io
