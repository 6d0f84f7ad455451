#pragma once

#include <ridable/framework/registry/job.hpp>
#include <ridable/problems/pose_graph/anchored_graph.hpp>

namespace ridable {

/// Returns an HTML page that draws the graph at its initial poses and at those of `answer`.
std::string format_trajectory_page(const AnchoredPoseGraph& graph, const Answer& answer);

}  // namespace ridable
