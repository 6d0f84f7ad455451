#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/augmented_lagrangian.hpp>
#include <ridable/solvers/block_descent.hpp>
#include <ridable/solvers/conjugate_gradient.hpp>
#include <ridable/solvers/cubic_regularization.hpp>
#include <ridable/solvers/gradient_descent.hpp>
#include <ridable/solvers/lanczos.hpp>
#include <ridable/solvers/lbfgs.hpp>
#include <ridable/solvers/levenberg_marquardt.hpp>
#include <ridable/solvers/minimize.hpp>
#include <ridable/solvers/perturbed_gradient_descent.hpp>
#include <ridable/solvers/proximal.hpp>
#include <ridable/solvers/stochastic_gradient.hpp>
#include <ridable/solvers/sweeps_first.hpp>
#include <ridable/solvers/trust_region.hpp>

namespace ridable {

void register_solvers(Registry& registry) {
  register_trust_region(registry);
  register_gradient_descent(registry);
  register_perturbed_gradient_descent(registry);
  register_conjugate_gradient(registry);
  register_lbfgs(registry);
  register_block_descent(registry);
  register_sweeps_first(registry);
  register_lanczos(registry);
  register_stochastic_gradient(registry);
  register_cubic_regularization(registry);
  register_augmented_lagrangian(registry);
  register_levenberg_marquardt(registry);
  register_proximal(registry);
}

Result minimize(const Problem& problem, const RunOptions& options) {
  static const Registry registry = [] {
    Registry solvers;
    register_solvers(solvers);
    return solvers;
  }();
  // Parsing takes a tenth of a small solve. A nested call may replace the entry, so the solver is shared.
  thread_local std::pair<std::string, std::shared_ptr<const Solver>> cache;
  std::string spec = problem.preferred_solver();
  if (!cache.second || cache.first != spec) cache = {spec, registry.make_solver(spec)};
  Result result = std::shared_ptr(cache.second)->solve(problem, options);
  result.solver = std::move(spec);
  return result;
}

}  // namespace ridable
