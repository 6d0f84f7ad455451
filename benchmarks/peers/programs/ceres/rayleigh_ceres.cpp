// Rayleigh quotient benchmark using the Ceres API. METHOD is a ceres::LineSearchDirectionType name.
#include "../user_cost.hpp"

#include <ceres/gradient_problem.h>
#include <ceres/gradient_problem_solver.h>
#include <ceres/manifold.h>
#include <ceres/sphere_manifold.h>

#include <stdexcept>

namespace {

class RayleighQuotient : public ceres::FirstOrderFunction {
 public:
  explicit RayleighQuotient(const Eigen::MatrixXd& a) : a_(a), product_(a.rows()) {}

  bool Evaluate(const double* point, double* cost, double* gradient) const override {
    const auto x = Eigen::VectorXd::Map(point, a_.rows());
    product_.noalias() = a_ * x;
    *cost = -x.dot(product_);
    if (gradient != nullptr) Eigen::VectorXd::Map(gradient, a_.rows()) = -2 * product_;
    return true;
  }

  int NumParameters() const override { return static_cast<int>(a_.rows()); }

 private:
  const Eigen::MatrixXd& a_;
  mutable Eigen::VectorXd product_;
};

SolveResult solve(const SolveRequest& request) {
  ceres::GradientProblemSolver::Options options;
  if (!ceres::StringToLineSearchDirectionType(request.method, &options.line_search_direction_type)) {
    throw std::invalid_argument("METHOD must be a Ceres line search direction type, got " + request.method);
  }
  options.gradient_tolerance = request.tolerance;
  options.function_tolerance = options.parameter_tolerance = 0;
  options.max_num_iterations = 1000;
  options.logging_type = ceres::SILENT;

  const ceres::GradientProblem problem(new RayleighQuotient(request.a),
                                       new ceres::SphereManifold<ceres::DYNAMIC>(static_cast<int>(request.a.rows())));
  Eigen::VectorXd x = request.start;
  ceres::GradientProblemSolver::Summary summary;
  ceres::Solve(options, problem, x.data(), &summary);
  return {x, summary.num_gradient_evaluations};
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve); }
