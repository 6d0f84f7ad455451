// Reduces a pose graph to a connected NodeGraph. Each connected component gets its own coordinate frame, which is node
// 0. Components that share only one node are independent, so the optimum is unchanged.
//
// - With fixed poses or priors, the frame is the world's, moved to one of their positions so that large map coordinates
//   cancel once. Fixed poses are rigidly attached to node 0, and priors are edges from it.
// - Otherwise the frame is the component's first pose.
#pragma once

#include <ridable/framework/io/rigid_motion.hpp>
#include <ridable/problems/pose_graph/node_graph.hpp>

#include <optional>

namespace ridable {

class AnchoredPoseGraph {
 public:
  /// Throws InputError if `graph` is invalid or has an unsupported record.
  explicit AnchoredPoseGraph(io::PoseGraph graph);

  const io::PoseGraph& get_input() const { return input_; }
  /// Its first edges are those of the input, in the same order.
  auto& get_nodes(this auto& self) { return self.nodes_; }

  /// `poses` is n x d x (d + 1), in world coordinates.
  NodePoses convert_to_nodes(const Array& poses) const;
  Array convert_to_poses(const NodePoses& node_poses) const;

 private:
  struct Component {
    Index first_pose = 0;
    Index anchor_count = 0;                   // of priors and fixed poses
    std::optional<Eigen::Vector3d> origin{};  // set if the frame is the world's
  };

  void find_components();
  /// Returns the other priors.
  std::vector<io::PosePrior> fix_poses_of_sole_priors();
  io::Isometry compute_frame(Index pose, const Array& poses) const;
  io::Isometry compute_offset_from_node(Index pose) const;

  io::PoseGraph input_;
  NodeGraph nodes_;
  Array fixed_values_;  // read for the poses of node 0
  std::vector<Component> components_;
  std::vector<Index> component_indices_;
  std::vector<Index> node_indices_;
};

}  // namespace ridable
