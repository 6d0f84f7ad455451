// The bundle adjustment benchmark by Ceres, with block sizes for which it has a specialized Schur eliminator.
#include "../bundle_adjustment.hpp"
#include "sparse_solve.hpp"

#include <ceres/rotation.h>

namespace {

struct Reprojection {
  template <class T>
  [[gnu::flatten]] bool operator()(const T* camera, const T* point, T* out) const {
    Eigen::Vector3<T> p;
    ceres::AngleAxisRotatePoint(camera, point, p.data());
    p += Eigen::Vector3<T>(camera + 3);
    const Eigen::Vector2<T> projection = p.template head<2>() * (-1.0 / p.z());
    const T s = projection.squaredNorm();
    Eigen::Vector2<T>::Map(out) = camera[6] * (1.0 + s * (camera[7] + s * camera[8])) * projection - pixel;
    return true;
  }

  Eigen::Vector2d pixel;
};

SolveResult solve(const SolveRequest& request) {
  Eigen::VectorXd x = request.start;
  const Eigen::Index point_offset = camera_size * count_cameras(request);
  ceres::Problem problem = make_problem();
  for (const auto column : request.a.colwise()) {
    problem.AddResidualBlock(
        new ceres::AutoDiffCostFunction<Reprojection, 2, camera_size, 3>(new Reprojection{column.tail<2>()}), nullptr,
        &x[camera_size * static_cast<Eigen::Index>(column[0])],
        &x[point_offset + 3 * static_cast<Eigen::Index>(column[1])]);
  }
  ceres::Solver::Options options;
  options.linear_solver_ordering = std::make_shared<ceres::ParameterBlockOrdering>();
  for (Eigen::Index k = 0; k < x.size(); k += k < point_offset ? camera_size : 3) {
    options.linear_solver_ordering->AddElementToGroup(&x[k], k < point_offset ? 1 : 0);
  }
  const long evaluation_count = solve_sparse(request, problem, options);
  return {x, evaluation_count};
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 4); }
