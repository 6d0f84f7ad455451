// The pose benchmark by Ceres, with the written gradient. METHOD is a ceres::LineSearchDirectionType name.
#include "quaternion_pose.hpp"

namespace {

struct PoseCost : ceres::FirstOrderFunction {
  explicit PoseCost(const Eigen::MatrixXd& data) : data(data) {}

  bool Evaluate(const double* pose, double* cost, double* gradient) const override {
    const Eigen::Quaterniond q(pose);
    const Eigen::Matrix3d r = q.toRotationMatrix();
    const PoseDerivatives derivatives = differentiate_pose_cost(data, r, Eigen::Vector3d(pose + 4));
    *cost = derivatives.cost;
    if (gradient == nullptr) return true;
    const Eigen::Matrix3d m = derivatives.r * r.transpose();
    const Eigen::Quaterniond torque(0, m(2, 1) - m(1, 2), m(0, 2) - m(2, 0), m(1, 0) - m(0, 1));
    Pose::Map(gradient) << 2 * (torque * q).coeffs(), derivatives.t;
    return true;
  }

  int NumParameters() const override { return 7; }

  const Eigen::MatrixXd& data;
};

SolveResult solve(const SolveRequest& request) {
  ceres::GradientProblemSolver::Options options;
  options.gradient_tolerance = request.tolerance;
  options.function_tolerance = options.parameter_tolerance = 0;
  options.max_num_iterations = 1000;
  options.logging_type = ceres::SILENT;
  ceres::StringToLineSearchDirectionType(request.method, &options.line_search_direction_type);
  Pose pose = to_quaternion_pose(request.start);
  ceres::GradientProblemSolver::Summary summary;
  ceres::Solve(options, ceres::GradientProblem(new PoseCost(request.a), new PoseManifold), pose.data(), &summary);
  return {to_matrix_pose(pose), summary.num_gradient_evaluations};
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 5); }
