#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/problems/common/vertex_union_find.hpp>
#include <ridable/problems/pose_graph/anchored_graph.hpp>
#include <ridable/problems/rotation_sync/weighted_graph.hpp>

#include <algorithm>

namespace ridable {
namespace {

void validate_pose_array(const Array& array, const Shape& shape, std::string_view name) {
  require(array.shape() == shape && array.field() == Field::real,
          "pose graph: {} must be a real array of shape {}, got {}", name, format_shape(shape),
          format_shape(array.shape()));
  require((as_vector(array.values()).array().abs() <= 1e50).all(),
          "pose graph: {} must be finite with magnitude <= 1e50", name);
}

void validate_rigid_motions(const Array& poses, const Shape& shape, std::string_view name) {
  validate_pose_array(poses, shape, name);
  linalg::parallel_for_each(shape.size() == 3 ? poses.rows() : 1, 64, [&](Index k) {
    const Eigen::Matrix3d rotation = io::load_pose(poses, k).linear();
    require(rotation.isUnitary(1e-13) && rotation.determinant() > 0,
            "pose graph: pose {} of {} must have an orthogonal R with determinant 1", k, name);
  });
}

io::PoseGraph validate_poses(io::PoseGraph graph) {
  if (!graph.unsupported_record.empty()) throw InputError(graph.unsupported_record);
  graph = validate_rotations(std::move(graph));
  const Index d = graph.dimension();
  require(!graph.translations.empty(), "pose graph: the edges have no translations; use rotation-sync for rotations");
  validate_pose_array(graph.translations, {graph.edge_count(), d}, "translations");
  require(graph.translation_weights.empty() || std::ssize(graph.translation_weights) == graph.edge_count(),
          "pose graph: translation_weights must have 0 or {} entries, got {}", graph.edge_count(),
          graph.translation_weights.size());
  if (const Index order = 3 * (d - 1); !graph.information.empty())
    validate_pose_array(graph.information, {graph.edge_count(), order, order}, "information");
  if (graph.poses.empty()) io::integrate_odometry(graph, std::vector<bool>(graph.pose_count));
  validate_rigid_motions(graph.poses, {graph.pose_count, d, d + 1}, "poses");

  const auto validate_index = [&](Index pose, std::string_view name) {
    require(0 <= pose && pose < graph.pose_count, "pose graph: {} must be in [0, {}), got {}", name, graph.pose_count,
            pose);
  };
  for (const Index pose : graph.fixed_poses) validate_index(pose, "fixed_poses");
  for (const io::PosePrior& prior : graph.priors) {
    validate_index(prior.pose, "a prior's pose");
    validate_rigid_motions(prior.measurement, {d, d + 1}, "a prior's measurement");
    if (!prior.offset.empty()) validate_rigid_motions(prior.offset, {d, d + 1}, "a prior's offset");
  }
  return graph;
}

}  // namespace

AnchoredPoseGraph::AnchoredPoseGraph(io::PoseGraph graph)
    : input_(validate_poses(std::move(graph))), nodes_{.dimension = input_.dimension(), .node_count = 1} {
  find_components();
  node_indices_.assign(input_.pose_count, 1);
  for (const Index pose : input_.fixed_poses) node_indices_[pose] = 0;
  const std::vector<io::PosePrior> priors = fix_poses_of_sole_priors();
  for (const Component& component : components_) {
    if (!component.origin) node_indices_[component.first_pose] = 0;
  }
  for (Index& node : node_indices_) {
    if (node != 0) node = nodes_.node_count++;
  }
  require(nodes_.node_count > 1, "pose graph: at least one pose must not be fixed");

  // The measurement says that the two nodes, composed with these motions, are equal.
  const auto set_edge = [&](Index edge, Index source, const io::Isometry& source_motion, Index target,
                            const io::Isometry& target_motion, double rotation_weight, double translation_weight) {
    require(std::min(rotation_weight, translation_weight) >= 0 && rotation_weight + translation_weight <= 1e50,
            "pose graph: the weights of measurement {} must be in [0, 1e50], got {} and {}", edge, rotation_weight,
            translation_weight);
    nodes_.edges[edge] = {source,
                          target,
                          source_motion.linear() * target_motion.linear().transpose(),
                          source_motion.translation(),
                          target_motion.translation(),
                          rotation_weight,
                          translation_weight};
  };
  nodes_.edges.resize(input_.edge_count() + priors.size());
  linalg::parallel_for_each(input_.edge_count(), 128, [&](Index edge) {
    const Index i = input_.edge_endpoints[2 * edge];
    const Index j = input_.edge_endpoints[2 * edge + 1];
    set_edge(edge, node_indices_[i], compute_offset_from_node(i) * io::load_measurement(input_, edge), node_indices_[j],
             compute_offset_from_node(j), input_.get_weight(edge), input_.get_translation_weight(edge));
    nodes_.edges[edge].span = std::abs(i - j);
  });
  for (Index edge = input_.edge_count(); const io::PosePrior& prior : priors) {
    set_edge(edge++, 0, compute_frame(prior.pose, input_.poses).inverse() * io::load_pose(prior.measurement),
             node_indices_[prior.pose], compute_offset_from_node(prior.pose) * io::load_pose(prior.offset),
             prior.weight, prior.translation_weight);
  }
}

void AnchoredPoseGraph::find_components() {
  VertexUnionFind sets(input_.pose_count);
  for (Index edge = 0; edge < input_.edge_count(); ++edge) {
    if (input_.get_weight(edge) != 0 || input_.get_translation_weight(edge) != 0)
      sets.add_edge(input_.edge_endpoints[2 * edge], input_.edge_endpoints[2 * edge + 1]);
  }
  for (Index pose = 0; pose < input_.pose_count; ++pose) {
    const Index root = sets.find_root(pose);
    component_indices_.push_back(root == pose ? std::ssize(components_) : component_indices_[root]);
    if (root == pose) components_.push_back({.first_pose = pose});
  }

  // Rounding errors grow with a prior's weight times its squared distance from the origin.
  Vector origin_weights(components_.size(), -1);
  const auto propose_origin = [&](Index pose, const io::Isometry& motion, double weight) {
    const Index component = component_indices_[pose];
    ++components_[component].anchor_count;
    if (weight <= origin_weights[component]) return;
    origin_weights[component] = weight;
    components_[component].origin = motion.translation();
  };
  for (const Index pose : input_.fixed_poses) propose_origin(pose, io::load_pose(input_.poses, pose), infinity);
  for (const io::PosePrior& prior : input_.priors) {
    propose_origin(prior.pose, io::load_pose(prior.measurement), prior.translation_weight);
  }
}

// A component's only anchor has a zero residual at a minimum. Such a prior often has a huge weight, whose rounding
// errors would prevent the proof.
std::vector<io::PosePrior> AnchoredPoseGraph::fix_poses_of_sole_priors() {
  std::vector<io::PosePrior> remaining_priors;
  fixed_values_ = input_.priors.empty() ? input_.poses : Array(input_.poses.matrix()).reshape(input_.poses.shape());
  for (const io::PosePrior& prior : input_.priors) {
    if (components_[component_indices_[prior.pose]].anchor_count == 1 && prior.weight > 0 &&
        prior.translation_weight > 0) {
      node_indices_[prior.pose] = 0;
      io::store_pose(io::load_pose(prior.measurement) * io::load_pose(prior.offset).inverse(), fixed_values_,
                     prior.pose);
    } else {
      remaining_priors.push_back(prior);
    }
  }
  return remaining_priors;
}

io::Isometry AnchoredPoseGraph::compute_frame(Index pose, const Array& poses) const {
  const auto& [first_pose, anchor_count, origin] = components_[component_indices_[pose]];
  return origin ? io::Isometry(Eigen::Translation3d(*origin)) : io::load_pose(poses, first_pose);
}

io::Isometry AnchoredPoseGraph::compute_offset_from_node(Index pose) const {
  if (node_indices_[pose] != 0 || !components_[component_indices_[pose]].origin) return io::Isometry::Identity();
  return compute_frame(pose, input_.poses).inverse() * io::load_pose(fixed_values_, pose);
}

NodePoses AnchoredPoseGraph::convert_to_nodes(const Array& poses) const {
  const Index d = nodes_.dimension;
  const Array pose_blocks = poses.reshape(input_.poses.shape());
  NodePoses node_poses{d, Vector(nodes_.node_count * d * d), Vector(nodes_.node_count * d, 0)};
  as_matrix(node_poses.rotations, d, d).setIdentity();
  linalg::parallel_for_each(input_.pose_count, 128, [&](Index pose) {
    const Index node = node_indices_[pose];
    if (node == 0) return;
    const io::Isometry motion = compute_frame(pose, pose_blocks).inverse() * io::load_pose(pose_blocks, pose);
    as_matrix(Span(node_poses.rotations).subspan(node * d * d), d, d) = motion.linear().topLeftCorner(d, d);
    as_vector(node_poses.translations).segment(node * d, d) = motion.translation().head(d);
  });
  return node_poses;
}

Array AnchoredPoseGraph::convert_to_poses(const NodePoses& node_poses) const {
  const Index d = nodes_.dimension;
  const auto load_node = [&](Index node) {
    return io::make_rigid_motion(as_matrix(ConstSpan(node_poses.rotations).subspan(node * d * d), d, d),
                                 as_vector(node_poses.translations).segment(node * d, d));
  };
  const io::Isometry inverse_frame = load_node(0).inverse();
  Array poses(input_.poses.shape());
  linalg::parallel_for_each(input_.pose_count, 128, [&](Index pose) {
    const Index node = node_indices_[pose];
    io::store_pose(node == 0 ? io::load_pose(fixed_values_, pose)
                             : compute_frame(pose, input_.poses) * (inverse_frame * load_node(node)),
                   poses, pose);
  });
  return poses;
}

}  // namespace ridable
