// An initial estimate that tolerates false loop closures, which corrupt the linear estimate.
//
// It starts from the odometry and repeats the linear estimate with Cauchy weights on the loop closures (iteratively
// reweighted least squares: Holland and Welsch, 1977). Their scale is the median residual, which at first measures the
// odometry's drift and ends at the noise level. That graduates the non-convexity (Yang, Antonante, Tzoumas and Carlone,
// "Graduated non-convexity for robust spatial perception", 2020) whatever the units of the information matrices.
//
// The linear estimate's residuals can far exceed the noise, because its rotations ignore the translations. So it is
// refined under Tukey's loss, in which outliers exert no force, for as long as that halves the median.
#pragma once

#include <ridable/framework/driver/solve_sequence.hpp>
#include <ridable/problems/pose_graph/node_graph.hpp>
#include <ridable/problems/pose_graph/pose_graph.hpp>

namespace ridable {

struct RobustEstimate {
  NodePoses poses;
  double median_cost = 0;  ///< of the loop closures; kept above 0

  double choose_loss_scale(PoseGraphOptimization::LossKind loss) const;
};

/// Returns the start for `loss`. The refinements are stages of `sequence`.
RobustEstimate estimate_poses_robustly(const NodeGraph& graph, PoseGraphOptimization::LossKind loss,
                                       SolveSequence& sequence);

}  // namespace ridable
