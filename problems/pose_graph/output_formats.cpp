// The build compiles this file alone, with RIDABLE_HAS_REPORTS if the library has report::Page.
#include <ridable/problems/pose_graph/anchored_graph.hpp>
#include <ridable/problems/pose_graph/pose_graph.hpp>
#include <ridable/problems/pose_graph/trajectory_page.hpp>

namespace ridable {

std::vector<OutputFormat> PoseGraphOptimization::list_output_formats() const {
  const auto format_solved_graph = [this](const Answer& answer) {
    io::PoseGraph graph = graph_->get_input();
    graph.poses = answer.output;
    return io::format_g2o(graph);
  };
  std::vector<OutputFormat> formats = {{".g2o", format_solved_graph}};
#ifdef RIDABLE_HAS_REPORTS
  formats.emplace_back(".html", [this](const Answer& answer) { return format_trajectory_page(*graph_, answer); });
#endif
  return formats;
}

}  // namespace ridable
