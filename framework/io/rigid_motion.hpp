// Conversions between the arrays of a PoseGraph and Eigen's rigid motions, in which a planar motion fixes the z-axis.
#pragma once

#include <ridable/framework/io/g2o.hpp>

#include <Eigen/Geometry>

namespace ridable::io {

using Isometry = Eigen::Transform<double, 3, Eigen::Isometry>;

Isometry make_rigid_motion(const auto& rotation, const auto& translation) {
  Isometry motion = Isometry::Identity();
  for (Index row = 0; row < translation.size(); ++row) {
    for (Index column = 0; column < translation.size(); ++column) motion(row, column) = rotation(row, column);
    motion(row, 3) = translation(row);
  }
  return motion;
}

/// `poses` is one d x (d + 1) matrix [R t], or an array of them. An empty array gives the identity.
inline Isometry load_pose(const Array& poses, Index index = 0) {
  if (poses.empty()) return Isometry::Identity();
  const Index d = poses.shape().back() - 1;
  const auto pose = as_row_matrix(poses.values().subspan(index * d * (d + 1)), d, d + 1);
  return make_rigid_motion(pose, pose.col(d));
}

inline void store_pose(const Isometry& motion, Array& poses, Index index = 0) {
  const Index d = poses.shape().back() - 1;
  double* entry = &poses.values()[index * d * (d + 1)];
  for (Index row = 0; row < d; ++row) {
    for (Index column = 0; column <= d; ++column) *entry++ = motion(row, column < d ? column : 3);
  }
}

inline Isometry load_measurement(const PoseGraph& graph, Index edge) {
  return make_rigid_motion(graph.get_rotation(edge), graph.get_translation(edge));
}

/// Sets graph.rotations and graph.translations from `measurements`, an edge_count x d x (d + 1) array.
void set_measurements(PoseGraph& graph, const Array& measurements);

/// Sets each pose that is not `is_known` to its predecessor composed with the edge between them, or to the identity if
/// there is no such edge. Allocates graph.poses if that is empty.
void integrate_odometry(PoseGraph& graph, const std::vector<bool>& is_known);

/// Returns the motion with the rotation of a unit quaternion, which removes the orthogonality error of `motion`.
inline Isometry normalize_rotation(Isometry motion) {
  motion.linear() = Eigen::Quaterniond(motion.linear()).normalized().toRotationMatrix();
  return motion;
}

}  // namespace ridable::io
