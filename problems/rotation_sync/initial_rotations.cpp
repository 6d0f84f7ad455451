#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/common/small_frames.hpp>
#include <ridable/problems/rotation_sync/initial_rotations.hpp>
#include <ridable/problems/rotation_sync/rotation_rounding.hpp>

#include <Eigen/LU>

#include <atomic>
#include <cmath>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

namespace ridable {
namespace {

// Returns the nearest rotation to `sum`, or `fallback` if the summed rotations disagree too much.
template <int D>
Eigen::Matrix<double, D, D> normalize_rotation_sum(Eigen::Matrix<double, D, D> sum,
                                                   const Eigen::Matrix<double, D, D>& fallback) {
  sum *= std::sqrt(D) / sum.norm();
  if (!(sum.determinant() > 1e-3)) return fallback;
  SmallFrames<D, D>(D, D, Field::real).orthonormalize(as_span(sum));
  return sum;
}

template <int D>
Vector propagate_rotations(const io::PoseGraph& graph, const linalg::Buckets<IncidentEdge>& incident_edges) {
  using Block = Eigen::Matrix<double, D, D>;
  struct PoseEstimate {
    Block weighted_sum = Block::Zero();
    double variance = infinity;
    bool is_final = false;
  };
  Buffer<PoseEstimate> estimates(graph.pose_count);
  Vector x(graph.pose_count * D * D);  // until a pose is final, its rotation along the shortest path
  const auto get_pose = [&](Index pose) { return Block::Map(&x[pose * D * D]); };
  get_pose(0).setIdentity();
  using QueueEntry = std::pair<double, Index>;
  std::priority_queue<QueueEntry, std::vector<QueueEntry>, std::greater<>> queue;
  for (queue.emplace(0, 0); !queue.empty();) {
    const auto [variance, pose] = queue.top();
    queue.pop();
    if (std::exchange(estimates[pose].is_final, true)) continue;
    const Block rotation = normalize_rotation_sum<D>(estimates[pose].weighted_sum, get_pose(pose));
    get_pose(pose) = rotation;
    for (const auto [neighbor, k, weight] : incident_edges[pose]) {
      PoseEstimate& estimate = estimates[neighbor];
      if (estimate.is_final) continue;
      const Block measurement = graph.get_rotation(k / 2).template topLeftCorner<D, D>();
      const Block prediction = rotation * (k % 2 == 0 ? measurement : Block(measurement.transpose()));
      estimate.weighted_sum += weight * prediction;
      if (variance + 1 / weight > estimate.variance) continue;
      get_pose(neighbor) = prediction;
      estimate.variance = variance + 1 / weight;
      queue.emplace(estimate.variance, neighbor);
    }
  }
  return x;
}

template <int D>
bool has_residual_above_right_angle(const io::PoseGraph& graph, ConstSpan x) {
  using Block = Eigen::Matrix<double, D, D>;
  const auto get_pose = [&](Index k) { return Block::Map(&x[graph.edge_endpoints[k] * D * D]); };
  std::atomic<bool> is_found = false;
  linalg::parallel_for_each(graph.edge_count(), 8 * D * D, [&](Index edge) {
    const Block residual =
        get_pose(2 * edge + 1) - get_pose(2 * edge) * graph.get_rotation(edge).template topLeftCorner<D, D>();
    if (graph.get_weight(edge) > 0 && residual.squaredNorm() > 4 && !is_found) is_found = true;
  });
  return is_found;
}

Vector estimate_sequential_rotations(const io::PoseGraph& graph, const linalg::Buckets<IncidentEdge>& incident_edges) {
  return (graph.dimension() == 2 ? propagate_rotations<2> : propagate_rotations<3>)(graph, incident_edges);
}

}  // namespace

Vector estimate_chordal_rotations(const io::PoseGraph& graph, LaplacianFactor& connection_factor) {
  if (!connection_factor.is_exact()) return estimate_sequential_rotations(graph, list_incident_edges(graph));
  const Index d = graph.dimension();
  Vector x(graph.pose_count * d * d);
  linalg::fill(x, 0);
  const auto get_block = [&](Index pose) { return as_row_matrix(Span(x).subspan(pose * d * d), d, d); };
  get_block(connection_factor.get_anchor_pose()).setIdentity();
  connection_factor.solve(x, d);
  // With noise the blocks decay exponentially with their distance from the anchor.
  linalg::parallel_for_each(graph.pose_count, 8 * d * d, [&](Index pose) {
    auto block = get_block(pose);
    if (const double max_entry = block.cwiseAbs().maxCoeff(); max_entry > 0) block /= max_entry;
  });
  return round_to_rotations(x, d, d);
}

Vector estimate_initial_rotations(const RotationMeasurements& measurements, LaplacianFactorCache& factors) {
  const io::PoseGraph& graph = measurements.graph();
  Vector x;
  // Both are serial, and every run needs the scalar factor.
  linalg::parallel_invoke(
      256 * graph.edge_count(), [&] { factors.order_scalar_factor(); },
      [&] { x = estimate_sequential_rotations(graph, measurements.incident_edges()); });
  const bool is_inconsistent = graph.dimension() == 2 ? has_residual_above_right_angle<2>(graph, x)
                                                      : has_residual_above_right_angle<3>(graph, x);
  return is_inconsistent ? estimate_chordal_rotations(graph, factors.get_connection_factor()) : x;
}

}  // namespace ridable
