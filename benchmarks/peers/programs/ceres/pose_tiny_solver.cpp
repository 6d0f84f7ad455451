// The pose benchmark by Ceres's TinySolver, with METHOD as in pose_residuals_ceres.cpp. TinySolver has no manifolds, so
// the rotation is the start's times that of the quaternion (1, v), which needs no trigonometric function.
#include "quaternion_pose.hpp"
#include "settings.hpp"

#include <ceres/tiny_solver.h>
#include <ceres/tiny_solver_autodiff_function.h>

namespace {

constexpr int residual_count = 40;  // a fixed size is TinySolver's fastest mode

struct Residuals {
  template <class T>
  Eigen::Quaternion<T> compute_rotation(const T* v) const {
    const T w = 1.0 / ceres::sqrt(1.0 + v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
    return Eigen::Quaternion<T>(w, w * v[0], w * v[1], w * v[2]) * start.cast<T>();
  }

  template <class T>
  [[gnu::flatten]] bool operator()(const T* x, T* residuals) const {
    compute_residuals<T>(data, compute_rotation(x).toRotationMatrix(), Eigen::Vector3<T>(x + 3), residuals);
    return true;
  }

  const Eigen::MatrixXd& data;
  Eigen::Quaterniond start;
};

struct WrittenResiduals {
  using Scalar = double;
  enum { NUM_RESIDUALS = residual_count, NUM_PARAMETERS = 6 };

  bool operator()(const double* x, double* out, double* jacobian) const {
    residuals(x, out);
    if (jacobian == nullptr) return true;
    const Eigen::Matrix3d velocity{{1, -x[2], x[1]}, {x[2], 1, -x[0]}, {-x[1], x[0], 1}};
    compute_jacobian<3>(residuals.data, residuals.compute_rotation(x).toRotationMatrix(), Eigen::Vector3d(x + 3),
                        2 / (1 + Eigen::Vector3d(x).squaredNorm()) * velocity,
                        Eigen::Matrix<double, residual_count, 6>::Map(jacobian));
    return true;
  }

  const Residuals& residuals;
};

template <class Function>
SolveResult minimize(const SolveRequest& request) {
  const Residuals residuals{request.a, Eigen::Quaterniond(Eigen::Matrix3d(request.start.data()))};
  ceres::TinySolver<Function> solver;
  solver.options.gradient_tolerance = request.tolerance;
  solver.options.function_tolerance = solver.options.parameter_tolerance = 0;
  static const double radius = std::stod(get_setting(request.method, "radius"));  // parsed once for all repetitions
  solver.options.initial_trust_region_radius = radius;
  Eigen::Vector<double, 6> x;
  x << 0, 0, 0, request.start.tail<3>();
  const int iteration_count = solver.Solve(Function{residuals}, &x).iterations;
  return {to_matrix_pose((Pose() << residuals.compute_rotation(x.data()).coeffs(), x.tail<3>()).finished()),
          iteration_count + 1};
}

SolveResult solve(const SolveRequest& request) {
  if (2 * request.a.cols() != residual_count) throw std::invalid_argument("MATRIX must have 20 points");
  static const bool is_written = get_setting(request.method, "jacobian") == "written";
  if (is_written) return minimize<WrittenResiduals>(request);
  return minimize<ceres::TinySolverAutoDiffFunction<Residuals, residual_count, 6>>(request);
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 5); }
