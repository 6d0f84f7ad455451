#include "support/problems.hpp"

#include <ridable/builtins.hpp>
#include <ridable/framework/driver/dense_hessian.hpp>

namespace ridable::test {

const Registry& get_registry() {
  static const Registry builtin_registry = builtins();
  return builtin_registry;
}

Answer solve_builtin(const Spec& problem, const std::string& solver, const RunOptions& options) {
  const Instance instance = get_registry().make_instance(problem, options.seed);
  const std::string solver_name = solver.empty() ? instance.problem().preferred_solver() : solver;
  return instance.solve(*get_registry().make_solver(solver_name), options);
}

PointEvaluation evaluate_at_point(const Problem& problem, const Array& point) {
  const RunOptions options{.start = point};
  RunState run(problem, options);
  Iterate& current = run.current();
  DenseHessian hessian(run);
  hessian.evaluate(DenseHessian::Symmetries::keep);
  hessian.decompose(DenseHessian::Output::values);
  const Layout& layout = problem.manifold().layout();
  const auto to_point_array = [&](ConstSpan v) {
    return std::ssize(v) == layout.size() ? layout.to_array(v) : Array();
  };
  return {current.cost(),
          to_point_array(current.gradient()),
          to_point_array(current.euclidean_gradient()),
          {hessian.eigenvalues().begin(), hessian.eigenvalues().end()}};
}

Array compute_hessian_product(const Problem& problem, const Array& point, const Array& direction) {
  const Layout& layout = problem.manifold().layout();
  Vector x(layout.size());
  Vector v(layout.size());
  Vector product(layout.size());
  layout.from_array(point, x);
  layout.from_array(direction, v);
  const auto evaluator = problem.make_evaluator();
  evaluator->move_to(x);
  evaluator->hessian(v, product);
  return layout.to_array(product);
}

}  // namespace ridable::test
