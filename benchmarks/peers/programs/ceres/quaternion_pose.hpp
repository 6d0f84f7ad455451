// The pose of ../pose.hpp as a Ceres parameter block.
#pragma once

#include "../pose.hpp"

#include <ceres/ceres.h>

using Pose = Eigen::Vector<double, 7>;  // a quaternion (x, y, z, w) and a translation
using PoseManifold = ceres::ProductManifold<ceres::EigenQuaternionManifold, ceres::EuclideanManifold<3>>;

inline Pose to_quaternion_pose(const Eigen::VectorXd& x) {
  return (Pose() << Eigen::Quaterniond(Eigen::Matrix3d(x.data())).coeffs(), x.tail<3>()).finished();
}

inline Eigen::VectorXd to_matrix_pose(const Pose& pose) {
  const Eigen::Matrix3d r = Eigen::Quaterniond(pose.data()).toRotationMatrix();
  return (Eigen::VectorXd(12) << r.reshaped(), pose.tail<3>()).finished();
}

/// Writes the two reprojection errors of each column of `data`.
template <class T>
void compute_residuals(const Eigen::MatrixXd& data, const Eigen::Matrix3<T>& r, const Eigen::Vector3<T>& t, T* out) {
  for (const auto column : data.colwise()) {
    const Eigen::Vector3<T> p = r * column.template head<3>() + t;
    const T inverse_depth = 1.0 / p.z();
    *out++ = p.x() * inverse_depth - column[3];
    *out++ = p.y() * inverse_depth - column[4];
  }
}

/// Writes their Jacobian, where parameters (v, t) move r with the angular velocity `angular_velocity` * dv.
template <int N>
void compute_jacobian(const Eigen::MatrixXd& data, const Eigen::Matrix3d& r, const Eigen::Vector3d& t,
                      const Eigen::Matrix<double, 3, N>& angular_velocity, auto out) {
  for (Eigen::Index k = 0; k < data.cols(); ++k) {
    const Eigen::Vector3d rotated = r * data.col(k).head<3>();
    const auto projection = differentiate_projection(rotated + t);
    out.template block<2, N>(2 * k, 0) = projection.rowwise().cross(-rotated) * angular_velocity;
    out.template block<2, 3>(2 * k, N) = projection;
  }
}
