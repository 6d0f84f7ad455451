// The camera model of Bundle Adjustment in the Large (Agarwal, Snavely, Seitz and Szeliski, 2010).
#pragma once

#include <ridable/manifolds/lie_groups.hpp>

/// The predicted minus the observed `pixel`. `pose` maps a point to the frame of the camera, which looks along -z.
/// `intrinsics` holds the focal length and two coefficients of radial distortion.
struct ReprojectionError {
  auto operator()(const auto& pose, const auto& intrinsics, const auto& point) const {
    const auto projection = (-(pose * point).hnormalized()).eval();
    const auto s = projection.squaredNorm();
    return (intrinsics[0] * (1 + s * (intrinsics[1] + s * intrinsics[2])) * projection - pixel).eval();
  }

  Eigen::Vector2d pixel;
};
