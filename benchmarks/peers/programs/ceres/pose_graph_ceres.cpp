// The pose graph benchmark by Ceres, with the automatically differentiated residual log(z^-1 a^-1 b).
#include "../pose_graph.hpp"
#include "sparse_solve.hpp"

#include <ceres/rotation.h>

#include <numbers>

namespace {

// Returns (1 - (angle / 2) cot(angle / 2)) / angle^2, the coefficient of the second-order term of the logarithm.
template <class T>
T compute_log_coefficient(const T& squared_angle) {
  if (squared_angle < 1e-2) return 1.0 / 12 + squared_angle * (1.0 / 720 + squared_angle * (1.0 / 30240));
  const T half_angle = 0.5 * ceres::sqrt(squared_angle);
  return (1.0 - half_angle / ceres::tan(half_angle)) / squared_angle;
}

struct PlanarError {
  explicit PlanarError(const Eigen::Vector3d& z) : angle(z[2]), offset(Eigen::Rotation2Dd(-z[2]) * z.head<2>()) {}

  template <class T>
  Eigen::Vector3<T> operator()(const T* a, const T* b) const {
    const Eigen::Vector2<T> t =
        Eigen::Rotation2D<T>(-a[2] - angle) * Eigen::Vector2<T>(b[0] - a[0], b[1] - a[1]) - offset;
    T w = b[2] - a[2] - angle;
    w -= 2 * std::numbers::pi * ceres::floor(w * (0.5 / std::numbers::pi) + 0.5);
    const T diagonal = 1.0 - w * w * compute_log_coefficient(w * w);
    return {diagonal * t.x() + 0.5 * w * t.y(), diagonal * t.y() - 0.5 * w * t.x(), w};
  }

  double angle;
  Eigen::Vector2d offset;
};

struct SpatialError {
  explicit SpatialError(const Eigen::Vector<double, 7>& z)
      : inverse_rotation(Eigen::Quaterniond(&z[3]).conjugate()), offset(inverse_rotation * z.head<3>()) {}

  template <class T>
  Eigen::Vector<T, 6> operator()(const T* a, const T* b) const {
    const Eigen::Quaternion<T> inverse = inverse_rotation.cast<T>() * Eigen::Quaternion<T>(a + 3).conjugate();
    const Eigen::Quaternion<T> q = inverse * Eigen::Quaternion<T>(b + 3);
    const Eigen::Vector3<T> t = inverse * (Eigen::Vector3<T>(b) - Eigen::Vector3<T>(a)) - offset;
    Eigen::Vector3<T> w;
    ceres::QuaternionToAngleAxis(std::array{q.w(), q.x(), q.y(), q.z()}.data(), w.data());
    const Eigen::Vector3<T> cross = w.cross(t);
    Eigen::Vector<T, 6> error;
    error << t - 0.5 * cross + compute_log_coefficient(w.squaredNorm()) * w.cross(cross), w;
    return error;
  }

  Eigen::Quaterniond inverse_rotation;
  Eigen::Vector3d offset;
};

template <class Error, int Size>
struct Residual {
  template <class T>
  [[gnu::flatten]] bool operator()(const T* a, const T* b, T* out) const {
    Eigen::Vector<T, Size>::Map(out) = whitening * error(a, b);
    return true;
  }

  Error error;
  Eigen::Matrix<double, Size, Size> whitening;
};

template <int Dimension, class Error>
SolveResult solve_graph(const SolveRequest& request) {
  const PoseGraph<Dimension> graph{request.a};
  constexpr int pose_size = PoseGraph<Dimension>::pose_size;
  constexpr int tangent_size = PoseGraph<Dimension>::tangent_size;
  using Functor = Residual<Error, tangent_size>;
  Eigen::VectorXd x = request.start;
  ceres::Problem problem = make_problem();
  auto* loss = graph.get_loss_scale() > 0 ? new ceres::CauchyLoss(graph.get_loss_scale()) : nullptr;
  graph.for_each_edge([&](const auto& edge) {
    auto* functor = new Functor{Error(edge.measurement), edge.information.llt().matrixU()};
    problem.AddResidualBlock(new ceres::AutoDiffCostFunction<Functor, tangent_size, pose_size, pose_size>(functor),
                             loss, &x[pose_size * edge.i], &x[pose_size * edge.j]);
  });
  if constexpr (Dimension == 3) {
    auto* manifold = new ceres::ProductManifold<ceres::EuclideanManifold<3>, ceres::EigenQuaternionManifold>;
    for (Eigen::Index k = 0; k < x.size(); k += pose_size) problem.SetManifold(&x[k], manifold);
  }
  problem.SetParameterBlockConstant(x.data());
  const long evaluation_count = solve_sparse(request, problem);
  return {x, evaluation_count};
}

SolveResult solve(const SolveRequest& request) {
  return request.a(0) == 2 ? solve_graph<2, PlanarError>(request) : solve_graph<3, SpatialError>(request);
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 1); }
