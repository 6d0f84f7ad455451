// Fits a camera's rotation R and translation t to the projections of known points. The matrix argument has a column
// (x, y, z, u, v) for each point, and a pose is R in column-major order, followed by t.
#pragma once

#include "user_cost.hpp"

#include <Eigen/Geometry>

/// Returns half the sum of the squared reprojection errors.
inline double compute_pose_cost(const Eigen::MatrixXd& data, const Eigen::Matrix3d& r, const Eigen::Vector3d& t) {
  double sum = 0;
  for (const auto column : data.colwise()) {
    const Eigen::Vector3d p = r * column.head<3>() + t;
    sum += (p.head<2>() / p.z() - column.tail<2>()).squaredNorm();
  }
  return sum / 2;
}

/// Returns the derivative of the projection p.head<2>() / p.z() with respect to p.
inline Eigen::Matrix<double, 2, 3> differentiate_projection(const Eigen::Vector3d& p) {
  const double inverse_depth = 1 / p.z();
  Eigen::Matrix<double, 2, 3> jacobian;
  jacobian << 1, 0, -p.x() * inverse_depth, 0, 1, -p.y() * inverse_depth;
  return inverse_depth * jacobian;
}

struct PoseDerivatives {
  double cost = 0;
  Eigen::Matrix3d r = Eigen::Matrix3d::Zero();
  Eigen::Vector3d t = Eigen::Vector3d::Zero();
};

inline PoseDerivatives differentiate_pose_cost(const Eigen::MatrixXd& data, const Eigen::Matrix3d& r,
                                               const Eigen::Vector3d& t) {
  PoseDerivatives sums;
  for (const auto column : data.colwise()) {
    const Eigen::Vector3d p = r * column.head<3>() + t;
    const double inverse_depth = 1 / p.z();
    const Eigen::Vector2d projection = inverse_depth * p.head<2>();
    const Eigen::Vector2d error = projection - column.tail<2>();
    const Eigen::Vector3d gradient = inverse_depth * Eigen::Vector3d(error.x(), error.y(), -error.dot(projection));
    sums.cost += error.squaredNorm() / 2;
    sums.r += gradient * column.head<3>().transpose();
    sums.t += gradient;
  }
  return sums;
}
