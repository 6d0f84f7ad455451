// The pose benchmark by ridable's Levenberg-Marquardt, with a residual for each point. METHOD is "automatic" or
// "written", for the Jacobians.
#include <ridable/manifolds/lie_groups.hpp>
#include <ridable/solvers/levenberg_marquardt.hpp>
#include <ridable/terms/least_squares_problem.hpp>

#include "pose.hpp"

namespace {

using namespace ridable;

auto make_residual(const Eigen::Vector3d& point, const Eigen::Vector2d& pixel) {
  return [point, pixel](const auto& pose) { return ((pose * point).hnormalized() - pixel).eval(); };
}

auto make_written_residual(const Eigen::Vector3d& point, const Eigen::Vector2d& pixel) {
  return [point, pixel](const SE3& pose) {
    const Eigen::Matrix3d r = pose.rotation().matrix();
    const Eigen::Vector3d p = r * point + pose.translation();
    const Eigen::Matrix<double, 2, 3> by_translation = differentiate_projection(p) * r;
    Eigen::Matrix<double, 2, 6> jacobian;
    jacobian << by_translation, by_translation.rowwise().cross(-point);
    return std::pair(Eigen::Vector2d(p.hnormalized() - pixel), jacobian);
  };
}

SolveResult solve(const SolveRequest& request) {
  static const int thread_count = get_requested_thread_count();
  const bool is_written = request.method == "written";
  LeastSquaresProblem problem;
  const auto pose = problem.add_variable(SE3(SO3(Eigen::Matrix3d(request.start.data())), request.start.tail<3>()));
  for (const auto column : request.a.colwise()) {
    if (is_written) {
      problem.add_residual(make_written_residual(column.head<3>(), column.tail<2>()), pose);
    } else {
      problem.add_residual(make_residual(column.head<3>(), column.tail<2>()), pose);
    }
  }
  const auto result = LevenbergMarquardt().solve(problem, {.threads = thread_count});
  Eigen::VectorXd x(12);
  x << result[pose].rotation().matrix().reshaped(), result[pose].translation();
  return {x, result.evaluations.gradient, result.seconds.verify};
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 5); }
