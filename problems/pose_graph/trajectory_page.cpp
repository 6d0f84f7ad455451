#include <ridable/framework/report/page.hpp>
#include <ridable/problems/pose_graph/pose_quadratic.hpp>
#include <ridable/problems/pose_graph/trajectory_page.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ridable {
namespace {

// Draws the x-axis against `vertical_axis`, relative to `origin`. Loop closures whose cost exceeds `max_inlier_cost`
// are a separate series.
report::Lines draw_pose_graph(const AnchoredPoseGraph& graph, const Array& poses, const Eigen::Vector3d& origin,
                              Index vertical_axis, ConstSpan edge_costs, double max_inlier_cost) {
  report::Lines lines{.x = {"x"},
                      .y = {vertical_axis == 1 ? "y" : "z"},
                      .series = {{"odometry"}, {"loop closures"}, {"outliers"}},
                      .is_map = true};
  std::array<Index, 3> last_poses = {-1, -1, -1};
  const auto add_point = [&](report::Series& series, Index pose) {
    const Eigen::Vector3d position = io::load_pose(poses, pose).translation() - origin;
    series.x.push_back(position.x());
    series.y.push_back(position[vertical_axis]);
  };
  const io::PoseGraph& input = graph.get_input();
  for (Index edge = 0; edge < input.edge_count(); ++edge) {
    const Index kind = !graph.get_nodes().edges[edge].is_loop_closure() ? 0
                       : edge_costs[edge] > max_inlier_cost             ? 2
                                                                        : 1;
    report::Series& series = lines.series[kind];
    const auto [i, j] = std::minmax(input.edge_endpoints[2 * edge], input.edge_endpoints[2 * edge + 1]);
    if (std::exchange(last_poses[kind], j) != i) {
      series.x.push_back(not_a_number);
      series.y.push_back(not_a_number);
      add_point(series, i);
    }
    add_point(series, j);
  }
  std::erase_if(lines.series, [](const report::Series& series) { return series.x.empty(); });
  return lines;
}

}  // namespace

std::string format_trajectory_page(const AnchoredPoseGraph& graph, const Answer& answer) {
  const io::PoseGraph& input = graph.get_input();
  report::Page page("Pose graph");
  page.add_paragraph(to_string(answer.result));
  report::Table table{{"poses", "edges", "priors", "fixed poses"},
                      {{fmt::to_string(input.pose_count), fmt::to_string(input.edge_count()),
                        fmt::to_string(input.priors.size()), fmt::to_string(input.fixed_poses.size())}}};
  double max_inlier_cost = infinity;
  for (const auto& [name, value] : answer.metrics) {
    table.header.push_back(name);
    const auto* real_value = std::get_if<double>(&value);
    table.rows[0].push_back(real_value != nullptr ? fmt::format("{:.4g}", *real_value)
                                                  : std::visit([](auto x) { return fmt::to_string(x); }, value));
    if (name == "loss_scale") max_inlier_cost = std::pow(3 * answer.metric(name), 2);
  }
  page.add_table(table);
  if (max_inlier_cost < infinity) page.add_paragraph("An outlier's final residual exceeds 3 times loss_scale.");

  const Eigen::Vector3d origin = io::load_pose(answer.output).translation();
  page.add_paragraph(fmt::format("Positions are relative to the first optimized pose, at ({:.10g}).",
                                 fmt::join(as_span(origin).first(input.dimension()), ", ")));
  const Vector costs = PoseQuadratic(graph.get_nodes()).evaluate(graph.convert_to_nodes(answer.output)).edge_costs;
  for (Index axis = 1; axis < input.dimension(); ++axis) {
    if (input.dimension() == 3) page.add_heading(axis == 1 ? "Top view" : "Side view");
    page.figure("Before", draw_pose_graph(graph, input.poses, origin, axis, costs, max_inlier_cost));
    page.figure("After", draw_pose_graph(graph, answer.output, origin, axis, costs, max_inlier_cost));
  }
  return page.to_html();
}

}  // namespace ridable
