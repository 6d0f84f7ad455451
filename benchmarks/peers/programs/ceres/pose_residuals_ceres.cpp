// The pose benchmark by Ceres's Levenberg-Marquardt. METHOD sets `jacobian` (automatic or written) and the initial
// `radius`. All points are in one residual block, which is faster than a block for each.
#include "quaternion_pose.hpp"
#include "settings.hpp"

namespace {

struct Residuals {
  template <class T>
  [[gnu::flatten]] bool operator()(const T* pose, T* residuals) const {
    compute_residuals<T>(data, Eigen::Quaternion<T>(pose).toRotationMatrix(), Eigen::Vector3<T>(pose + 4), residuals);
    return true;
  }

  const Eigen::MatrixXd& data;
};

struct WrittenResiduals : ceres::SizedCostFunction<ceres::DYNAMIC, 7> {
  explicit WrittenResiduals(const Eigen::MatrixXd& data) : data(data) { set_num_residuals(2 * data.cols()); }

  bool Evaluate(const double* const* parameters, double* residuals, double** jacobians) const override {
    Residuals{data}(parameters[0], residuals);
    if (jacobians == nullptr) return true;
    const Eigen::Quaterniond q(parameters[0]);
    const Eigen::Matrix<double, 3, 4> half_velocity{
        {q.w(), -q.z(), q.y(), -q.x()}, {q.z(), q.w(), -q.x(), -q.y()}, {-q.y(), q.x(), q.w(), -q.z()}};
    compute_jacobian<4>(
        data, q.toRotationMatrix(), Eigen::Vector3d(parameters[0] + 4), 2 * half_velocity,
        Eigen::Matrix<double, Eigen::Dynamic, 7, Eigen::RowMajor>::Map(jacobians[0], num_residuals(), 7));
    return true;
  }

  const Eigen::MatrixXd& data;
};

ceres::CostFunction* make_cost_function(const SolveRequest& request) {
  static const bool is_written = get_setting(request.method, "jacobian") == "written";
  if (is_written) return new WrittenResiduals(request.a);
  return new ceres::AutoDiffCostFunction<Residuals, ceres::DYNAMIC, 7>(new Residuals{request.a}, 2 * request.a.cols());
}

SolveResult solve(const SolveRequest& request) {
  Pose pose = to_quaternion_pose(request.start);
  ceres::Problem problem;
  problem.AddResidualBlock(make_cost_function(request), nullptr, pose.data());
  problem.SetManifold(pose.data(), new PoseManifold);
  ceres::Solver::Options options;
  options.gradient_tolerance = request.tolerance;
  options.function_tolerance = options.parameter_tolerance = 0;
  static const double radius = std::stod(get_setting(request.method, "radius"));  // parsed once for all repetitions
  options.initial_trust_region_radius = radius;
  options.linear_solver_type = ceres::DENSE_NORMAL_CHOLESKY;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  return {to_matrix_pose(pose), summary.num_jacobian_evaluations};
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 5); }
