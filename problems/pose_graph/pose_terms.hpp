// The cost of a NodeGraph as a LeastSquaresProblem on SE(d), in which node 0 is constant.
#pragma once

#include <ridable/problems/pose_graph/node_graph.hpp>
#include <ridable/problems/pose_graph/pose_graph.hpp>
#include <ridable/terms/least_squares_problem.hpp>

namespace ridable {

/// The cost c of a loop closure is replaced by loss(c), with the scale `loss_scale`. Variable i is node i.
std::shared_ptr<LeastSquaresProblem> make_pose_problem(const NodeGraph& graph, const NodePoses& initial_poses,
                                                       PoseGraphOptimization::LossKind loss, double loss_scale);

/// Convert between that problem's points and poses of rank d.
Array pack_pose_point(const NodePoses& poses);
NodePoses unpack_pose_point(ConstSpan point, Index dimension);

}  // namespace ridable
