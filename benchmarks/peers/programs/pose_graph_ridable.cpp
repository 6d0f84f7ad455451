// The pose graph benchmark by ridable, with the automatically differentiated residual log(z^-1 a^-1 b).
#include <ridable/manifolds/lie_groups.hpp>
#include <ridable/solvers/levenberg_marquardt.hpp>
#include <ridable/terms/least_squares_problem.hpp>

#include "pose_graph.hpp"
#include "run_options.hpp"

namespace {

using namespace ridable;

SE2 to_group(const PoseGraph<2>::Pose& pose) { return SE2(SO2(pose[2]), pose.head<2>()); }
SE3 to_group(const PoseGraph<3>::Pose& pose) { return SE3(SO3(Eigen::Quaterniond(&pose[3])), pose.head<3>()); }

void write_pose(const SE2& pose, auto out) { out << pose.translation(), pose.rotation().angle(); }
void write_pose(const SE3& pose, auto out) { out << pose.translation(), pose.rotation().quaternion().coeffs(); }

template <int Dimension, class Group>
SolveResult solve_graph(const SolveRequest& request) {
  using Graph = PoseGraph<Dimension>;
  const Graph graph{request.a};
  std::vector<Group> start;
  for (Index k = 0; k < request.start.size(); k += Graph::pose_size) {
    start.push_back(to_group(typename Graph::Pose(&request.start[k])));
  }
  LeastSquaresProblem problem;
  const auto poses = problem.add_variables(start);
  const Loss loss = graph.get_loss_scale() > 0 ? Loss(CauchyLoss(graph.get_loss_scale())) : Loss();
  graph.for_each_edge([&](const Graph::Edge& edge) {
    problem.add_residual(
        [z = to_group(edge.measurement)](const auto& a, const auto& b) { return log(z.inverse() * a.inverse() * b); },
        {.information = edge.information, .loss = loss}, poses[edge.i], poses[edge.j]);
  });
  problem.set_constant(poses[0]);
  const auto result = LevenbergMarquardt().solve(problem, make_run_options(request));
  Eigen::VectorXd x(request.start.size());
  for (Index k = 0; k < std::ssize(start); ++k) {
    write_pose(result[poses[k]], x.segment<Graph::pose_size>(Graph::pose_size * k));
  }
  return {x, result.evaluations.gradient, result.seconds.verify};
}

SolveResult solve(const SolveRequest& request) {
  return request.a(0) == 2 ? solve_graph<2, SE2>(request) : solve_graph<3, SE3>(request);
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 1); }
