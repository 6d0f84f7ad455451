// The input of the bundle adjustment benchmark. MATRIX has a column (camera index, point index, u, v) for each
// observation. START has the cameras and then the points, as in a BAL file.
#pragma once

#include "user_cost.hpp"

constexpr int camera_size = 9;  // rotation vector, translation, focal length, two radial distortion coefficients

inline Eigen::Index count_cameras(const SolveRequest& request) {
  return static_cast<Eigen::Index>(request.a.row(0).maxCoeff()) + 1;
}
