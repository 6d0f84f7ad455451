// Computes the Riemannian gradient of the Coulomb energy of the unit vectors in START. METHOD is "automatic", for a
// term for each pair, or "written", for a loop. MATRIX and TOLERANCE are ignored.
#include <ridable/terms/least_squares_problem.hpp>

#include "user_cost.hpp"

namespace {

using namespace ridable;
using Points = Eigen::Map<const Eigen::Matrix3Xd>;

Eigen::Matrix3Xd compute_written_gradient(Points x) {
  Eigen::Matrix3Xd gradient = Eigen::Matrix3Xd::Zero(3, x.cols());
#pragma omp parallel
  {
    Eigen::Matrix3Xd partial_sums = Eigen::Matrix3Xd::Zero(3, x.cols());
#pragma omp for schedule(static, 1) nowait
    for (Index i = 0; i < x.cols(); ++i) {
      const Eigen::Vector3d point = x.col(i);
      Eigen::Vector3d sum = Eigen::Vector3d::Zero();
      for (Index j = 0; j < i; ++j) {
        const Eigen::Vector3d difference = point - x.col(j);
        const double s = difference.squaredNorm();
        const Eigen::Vector3d force = difference * (1 / (s * std::sqrt(s)));
        sum -= force;
        partial_sums.col(j) += force;
      }
      partial_sums.col(i) += sum;
    }
#pragma omp critical
    gradient += partial_sums;
  }
  for (Index i = 0; i < x.cols(); ++i) gradient.col(i) -= x.col(i).dot(gradient.col(i)) * x.col(i);
  return gradient;
}

LeastSquaresProblem make_energy(Points x) {
  LeastSquaresProblem problem;
  std::vector<Variable<UnitVector<3>>> points;
  points.reserve(x.cols());
  for (Index i = 0; i < x.cols(); ++i) points.push_back(problem.add_variable(UnitVector<3>(x.col(i))));
  for (Index i = 0; i < x.cols(); ++i) {
    for (Index j = 0; j < i; ++j) {
      problem.add_energy([](const auto& a, const auto& b) { return 1 / (a - b).norm(); }, points[i], points[j]);
    }
  }
  return problem;
}

SolveResult solve(const SolveRequest& request) {
  const Points x(request.start.data(), 3, request.start.size() / 3);
  if (request.method == "written") return {compute_written_gradient(x).reshaped(), 1};
  static const LeastSquaresProblem problem = make_energy(x);  // built once for all evaluations
  const linalg::ThreadLimit thread_limit(get_requested_thread_count());
  const auto evaluator = problem.make_evaluator();
  Eigen::VectorXd gradient(x.size());
  evaluator->move_to(ConstSpan(x.data(), x.size()));
  evaluator->gradient(Span(gradient.data(), gradient.size()));
  return {gradient, 1};
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 1); }
