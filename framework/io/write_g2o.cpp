#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/rigid_motion.hpp>

#include <cmath>

namespace ridable::io {
namespace {

void append_g2o_number(std::string& text, double value) { append_number(text += ' ', value); }

void append_g2o_pose(std::string& text, const Isometry& motion, Index dimension) {
  for (const double entry : motion.translation().head(dimension)) append_g2o_number(text, entry);
  if (dimension == 2) return append_g2o_number(text, std::atan2(motion(1, 0), motion(0, 0)));
  const Eigen::Quaterniond quaternion(motion.linear());
  for (const double entry : quaternion.coeffs()) append_g2o_number(text, entry);
}

// If `information` is empty, appends the diagonal matrix from which read_g2o() derives the two weights.
void append_g2o_information(std::string& text, ConstSpan information, Index dimension, double weight,
                            double translation_weight) {
  const Index order = 3 * (dimension - 1);
  for (Index i = 0; i < order; ++i) {
    const double diagonal_entry = i < dimension ? translation_weight : weight * static_cast<double>(dimension - 1);
    append_g2o_number(text, information.empty() ? diagonal_entry : information[i * order + i]);
    for (Index j = i + 1; j < order; ++j) append_g2o_number(text, information.empty() ? 0 : information[i * order + j]);
  }
}

}  // namespace

std::string format_g2o(const PoseGraph& graph) {
  require(!graph.translations.empty(), "format_g2o: graph.translations is empty");
  const Index d = graph.dimension();
  const auto get_id = [&](Index pose) { return graph.names.empty() ? std::to_string(pose) : graph.names[pose]; };
  std::string text;
  for (Index pose = 0; pose < graph.poses.rows(); ++pose) {
    text += (d == 2 ? "VERTEX_SE2 " : "VERTEX_SE3:QUAT ") + get_id(pose);
    append_g2o_pose(text, load_pose(graph.poses, pose), d);
    text += '\n';
  }

  const Index information_size = graph.information.columns();
  for (Index edge = 0; edge < graph.edge_count(); ++edge) {
    text += fmt::format("{} {} {}", d == 2 ? "EDGE_SE2" : "EDGE_SE3:QUAT", get_id(graph.edge_endpoints[2 * edge]),
                        get_id(graph.edge_endpoints[2 * edge + 1]));
    append_g2o_pose(text, load_measurement(graph, edge), d);
    append_g2o_information(text, graph.information.values().subspan(edge * information_size, information_size), d,
                           graph.get_weight(edge), graph.get_translation_weight(edge));
    text += '\n';
  }

  for (Index offset_id = 0; const PosePrior& prior : graph.priors) {
    require(d == 3 || prior.offset.empty(), "format_g2o: the format has no offset for the 2-D prior on pose {}",
            prior.pose);
    if (d == 2) {
      text += "EDGE_PRIOR_SE2 " + get_id(prior.pose);
    } else {
      text += fmt::format("PARAMS_SE3OFFSET {}", offset_id);
      append_g2o_pose(text, load_pose(prior.offset), d);
      text += fmt::format("\nEDGE_SE3_PRIOR {} {}", get_id(prior.pose), offset_id++);
    }
    append_g2o_pose(text, load_pose(prior.measurement), d);
    append_g2o_information(text, prior.information.values(), d, prior.weight, prior.translation_weight);
    text += '\n';
  }
  // GTSAM 4.3 reads no planar edge that follows a FIX line.
  for (const Index pose : graph.fixed_poses) text += "FIX " + get_id(pose) + '\n';
  return text;
}

}  // namespace ridable::io
