// The bundle adjustment benchmark by ridable, with the residual of examples/bundle_adjustment.
#include <ridable/solvers/levenberg_marquardt.hpp>
#include <ridable/terms/least_squares_problem.hpp>

#include "../../../examples/bundle_adjustment/reprojection.hpp"
#include "bundle_adjustment.hpp"
#include "run_options.hpp"

namespace {

using namespace ridable;

SolveResult solve(const SolveRequest& request) {
  Eigen::VectorXd x = request.start;
  const Index camera_count = count_cameras(request);
  auto cameras = Eigen::Matrix<double, camera_size, Eigen::Dynamic>::Map(x.data(), camera_size, camera_count);
  auto points = Eigen::Matrix3Xd::Map(x.data() + cameras.size(), 3, (x.size() - cameras.size()) / 3);

  LeastSquaresProblem problem;
  std::vector<Variable<SE3>> poses;
  std::vector<Variable<Eigen::Vector3d>> intrinsics;
  std::vector<Variable<Eigen::Vector3d>> positions;
  for (const auto camera : cameras.colwise()) {
    poses.push_back(problem.add_variable(SE3(SO3::exp(camera.head<3>()), camera.segment<3>(3))));
    intrinsics.push_back(problem.add_variable(camera.tail<3>()));
  }
  for (const auto point : points.colwise()) positions.push_back(problem.add_variable(point));
  for (const auto column : request.a.colwise()) {
    const auto i = static_cast<Index>(column[0]);
    problem.add_residual(ReprojectionError{column.tail<2>()}, poses[i], intrinsics[i],
                         positions[static_cast<Index>(column[1])]);
  }
  const auto result = LevenbergMarquardt().solve(problem, make_run_options(request));

  for (Index i = 0; i < camera_count; ++i) {
    cameras.col(i) << log(result[poses[i]].rotation()), result[poses[i]].translation(), result[intrinsics[i]];
  }
  for (Index j = 0; j < points.cols(); ++j) points.col(j) = result[positions[j]];
  return {x, result.evaluations.gradient, result.seconds.verify};
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 4); }
