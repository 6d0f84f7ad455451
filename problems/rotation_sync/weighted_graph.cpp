#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/common/vertex_union_find.hpp>
#include <ridable/problems/rotation_sync/weighted_graph.hpp>

#include <Eigen/LU>

#include <algorithm>

namespace ridable {
namespace {

bool is_rotation_matrix(const auto& r) {
  Eigen::Matrix3d padded = Eigen::Matrix3d::Identity();
  padded.topLeftCorner(r.rows(), r.cols()) = r;
  return (padded.transpose() * padded).isIdentity(1e-13) && padded.determinant() > 0;
}

}  // namespace

io::PoseGraph validate_rotations(io::PoseGraph graph) {
  const Index edge_count = graph.edge_count();
  const Shape& shape = graph.rotations.shape();
  require(edge_count > 0 && graph.rotations.field() == Field::real &&
              (shape == Shape{edge_count, 2, 2} || shape == Shape{edge_count, 3, 3}),
          "pose graph: expected m >= 1 edges and real rotations of shape m x 2 x 2 or m x 3 x 3, got m={} and {} {}",
          edge_count, graph.rotations.field() == Field::real ? "real" : "complex", format_shape(shape));
  require(graph.weights.empty() || std::ssize(graph.weights) == edge_count,
          "pose graph: weights must have 0 or {} entries, got {}", edge_count, graph.weights.size());
  constexpr Index max_count = std::numeric_limits<SparseIndex>::max() / 6;
  require(std::max(graph.pose_count, edge_count) <= max_count,
          "pose graph: expected at most {} poses and edges, got {} and {}", max_count, graph.pose_count, edge_count);
  linalg::parallel_for_each(edge_count, 64, [&](Index edge) {
    require(graph.get_weight(edge) >= 0 && graph.get_weight(edge) <= 1e50,
            "pose graph: weights[{}] must be in [0, 1e50], got {}", edge, graph.get_weight(edge));
    const auto [i, j] = std::minmax(graph.edge_endpoints[2 * edge], graph.edge_endpoints[2 * edge + 1]);
    require(0 <= i && i < j && j < graph.pose_count,
            "pose graph: edge {} must join two distinct poses in [0, {}), got {} and {}", edge, graph.pose_count, i, j);
    require(is_rotation_matrix(graph.get_rotation(edge)),
            "pose graph: rotations[{}], between poses {} and {}, must be orthogonal with determinant 1", edge, i, j);
  });
  require(graph.weights.empty() || std::ranges::max(graph.weights) > 0, "pose graph: at least one weight must be > 0");
  return graph;
}

io::PoseGraph connect_components(io::PoseGraph graph) {
  VertexUnionFind components(graph.pose_count);
  const Index measured_edge_count = graph.edge_count();
  double total_weight = 0;
  for (Index edge = 0; edge < measured_edge_count; ++edge) {
    if (graph.get_weight(edge) > 0)
      components.add_edge(graph.edge_endpoints[2 * edge], graph.edge_endpoints[2 * edge + 1]);
    total_weight += graph.get_weight(edge);
  }
  for (Index i = 1; i < graph.pose_count; ++i) {
    if (components.find_root(i) == i) graph.edge_endpoints.insert(graph.edge_endpoints.end(), {0, i});
  }
  if (graph.edge_count() == measured_edge_count) return graph;
  const double mean_weight = total_weight / static_cast<double>(measured_edge_count);
  if (!graph.weights.empty()) graph.weights.resize(graph.edge_count(), mean_weight > 0 ? mean_weight : 1);

  const Index d = graph.dimension();
  Array rotations({graph.edge_count(), d, d});
  linalg::copy(graph.rotations.values(), rotations.values());
  for (Index edge = measured_edge_count; edge < graph.edge_count(); ++edge) {
    as_matrix(rotations.values().subspan(edge * d * d), d, d).setIdentity();
  }
  graph.rotations = rotations;
  return graph;
}

Vector compute_pose_degrees(const io::PoseGraph& graph) {
  Vector degrees(graph.pose_count, 0);
  for (Index k = 0; k < 2 * graph.edge_count(); ++k) degrees[graph.edge_endpoints[k]] += graph.get_weight(k / 2);
  return degrees;
}

std::vector<Index> list_weighted_edges(const io::PoseGraph& graph) {
  std::vector<Index> edges;
  edges.reserve(graph.edge_count());
  for (Index edge = 0; edge < graph.edge_count(); ++edge) {
    if (graph.get_weight(edge) > 0) edges.push_back(edge);
  }
  return edges;
}

linalg::Buckets<IncidentEdge> list_incident_edges(const io::PoseGraph& graph) {
  return {graph.pose_count, [&](const auto& add) {
            for (SparseIndex k = 0; k < 2 * graph.edge_count(); ++k) {
              const IncidentEdge edge{static_cast<SparseIndex>(graph.edge_endpoints[k ^ 1]), k,
                                      graph.get_weight(k / 2)};
              if (edge.weight > 0) add(graph.edge_endpoints[k], edge);
            }
          }};
}

linalg::BlockMatrix build_laplacian_blocks(const io::PoseGraph& graph, std::span<const Index> edges, Index block_size) {
  linalg::BlockMatrix matrix(std::vector(graph.pose_count, static_cast<SparseIndex>(block_size)));
  matrix.reserve_blocks(graph.pose_count + std::ssize(edges));
  for (Index pose = 0; pose < graph.pose_count; ++pose) matrix.add_block(pose, pose);
  for (const Index edge : edges) matrix.add_block(graph.edge_endpoints[2 * edge], graph.edge_endpoints[2 * edge + 1]);
  matrix.allocate_values();
  Index k = 0;
  for (const double degree : compute_pose_degrees(graph)) matrix.get_block(k++).diagonal().setConstant(2 * degree);
  linalg::parallel_for_each(std::ssize(edges), 4 * block_size * block_size, [&](Index i) {
    auto block = matrix.get_block(graph.pose_count + i);
    block.setConstant(-2 * graph.get_weight(edges[i]));
    if (block_size > 1) block.array() *= graph.get_rotation(edges[i]).array();
  });
  return matrix;
}

}  // namespace ridable
