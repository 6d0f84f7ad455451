// The input of the pose graph benchmark. MATRIX holds the dimension, the scale of the Cauchy loss (0 for no loss), and
// then for each edge its two pose indices, its measurement and its information matrix. A pose is (x, y, angle) or
// (x, y, z, qx, qy, qz, qw), and a tangent vector is a translation followed by a rotation.
#pragma once

#include "user_cost.hpp"

template <int Dimension>
struct PoseGraph {
  static constexpr int pose_size = Dimension == 2 ? 3 : 7;
  static constexpr int tangent_size = Dimension == 2 ? 3 : 6;
  using Pose = Eigen::Vector<double, pose_size>;
  using Information = Eigen::Matrix<double, tangent_size, tangent_size>;

  struct Edge {
    Eigen::Index i, j;
    Pose measurement;
    Information information;
  };

  double get_loss_scale() const { return numbers(1); }

  void for_each_edge(auto visit) const {
    for (Eigen::Index k = 2; k < numbers.size(); k += 2 + pose_size + tangent_size * tangent_size) {
      const double* edge = numbers.data() + k;
      visit(Edge{static_cast<Eigen::Index>(edge[0]), static_cast<Eigen::Index>(edge[1]), Pose(edge + 2),
                 Information(edge + 2 + pose_size)});
    }
  }

  const Eigen::MatrixXd& numbers;
};
