#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/problems/pose_graph/anchored_graph.hpp>
#include <ridable/problems/pose_graph/pose_graph.hpp>
#include <ridable/problems/pose_graph/pose_staircase.hpp>
#include <ridable/problems/pose_graph/pose_terms.hpp>
#include <ridable/problems/pose_graph/robust_estimate.hpp>

#include <algorithm>

namespace ridable {
namespace {

using PoseOptions = PoseGraphOptimization::Options;

std::shared_ptr<LeastSquaresProblem> make_problem_at_input(const AnchoredPoseGraph& graph, const PoseOptions& options,
                                                           double default_loss_scale) {
  const bool is_robust = options.loss != PoseGraphOptimization::LossKind::none;
  const double loss_scale = options.loss_scale.value_or(default_loss_scale);
  require(!options.loss_scale || (loss_scale >= 1e-50 && loss_scale <= 1e50),
          "pose-graph: loss_scale must be in [1e-50, 1e50], got {}", loss_scale);
  require(is_robust || !options.loss_scale, "pose-graph: loss_scale requires loss=huber, cauchy or tukey");
  require(!is_robust || !options.require_proof, "pose-graph: require_proof requires loss=none");
  require(!is_robust || options.initialization != PoseGraphOptimization::Initialization::random,
          "pose-graph: initialization=random requires loss=none");
  return make_pose_problem(graph.get_nodes(), graph.convert_to_nodes(graph.get_input().poses), options.loss,
                           loss_scale);
}

// The ordering and the addition of the terms are both serial.
std::shared_ptr<const Problem> order_nodes_and_make_problem(AnchoredPoseGraph& graph, const PoseOptions& options) {
  NodeGraph& nodes = graph.get_nodes();
  std::shared_ptr<LeastSquaresProblem> problem;
  linalg::parallel_invoke(
      256 * std::ssize(nodes.edges), [&] { nodes.compute_elimination_order(); },
      [&] { problem = make_problem_at_input(graph, options, 1); });
  problem->set_elimination_order(nodes.elimination_order);
  return problem;
}

Answer solve_and_certify(const NodeGraph& nodes, const Problem& problem, const PoseOptions& job_options,
                         const Solver& solver, const RunOptions& options) {
  PoseStaircase staircase(nodes, problem, job_options, solver, options);
  staircase.run();
  Answer answer{.result = staircase.take_result()};
  answer.metrics = {{"proved", staircase.is_proved()},
                    {"gap", std::max(answer.result.cost - staircase.get_lower_bound(), 0.0)}};
  return answer;
}

Answer solve_with_loss(const AnchoredPoseGraph& graph, const PoseOptions& job_options, const Solver& solver,
                       const RunOptions& options) {
  SolveSequence sequence(solver, options);
  StartPoint start = options.start;
  const bool needs_start = start.empty() && job_options.initialization != PoseGraphOptimization::Initialization::file;
  double scale = job_options.loss_scale.value_or(0);
  if (needs_start || !job_options.loss_scale) {
    const RobustEstimate estimate = estimate_poses_robustly(graph.get_nodes(), job_options.loss, sequence);
    if (needs_start) start = pack_pose_point(estimate.poses);
    scale = job_options.loss_scale.value_or(estimate.choose_loss_scale(job_options.loss));
  }
  const auto problem = make_problem_at_input(graph, job_options, scale);
  problem->set_elimination_order(graph.get_nodes().elimination_order);
  Answer answer{.result = sequence.merge_statistics(sequence.solve(*problem, sequence.make_stage_options(start)))};
  answer.metrics = {{"proved", false}, {"gap", answer.result.cost}, {"loss_scale", scale}};
  return answer;
}

}  // namespace

PoseGraphOptimization::PoseGraphOptimization(io::PoseGraph graph, const Options& options)
    : PoseGraphOptimization(std::make_shared<AnchoredPoseGraph>(std::move(graph)), options) {}

PoseGraphOptimization::PoseGraphOptimization(std::shared_ptr<AnchoredPoseGraph> graph, const Options& options)
    : JobWithOutputFormats(order_nodes_and_make_problem(*graph, options)),
      graph_(std::move(graph)),
      options_(options) {}

Answer PoseGraphOptimization::compute_answer(const Solver& solver, const RunOptions& options) const {
  RunOptions node_options = options;
  const Array& poses = graph_->get_input().poses;
  if (options.start.rows() == poses.rows() && options.start.columns() == poses.columns())
    node_options.start = pack_pose_point(graph_->convert_to_nodes(options.start.convert_to_field(Field::real)));

  Answer answer = options_.loss == LossKind::none
                      ? solve_and_certify(graph_->get_nodes(), problem(), options_, solver, node_options)
                      : solve_with_loss(*graph_, options_, solver, node_options);
  answer.point = problem().manifold().layout().to_array(answer.result.coordinates);
  answer.output = graph_->convert_to_poses(unpack_pose_point(answer.result.coordinates, poses.shape()[1]));
  answer.names = graph_->get_input().names;
  return answer;
}

}  // namespace ridable
