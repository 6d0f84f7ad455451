#include <ridable/framework/driver/quadratic_model.hpp>
#include <ridable/framework/problem.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace ridable {

std::string choose_solver(const Problem& problem, const DerivativeSupport& support) {
  if (problem.penalty() != nullptr) return "proximal";
  if (problem.constraints() != nullptr) return "augmented-lagrangian";
  if (support.has_batch_gradient && !support.has_gradient) return "sgd:adam=true";
  // In few dimensions, Newton steps are cheap if there is a Hessian. In flat space they are needed in any case, since
  // its variables have arbitrary units, and a step in the wrong norm leaves the basin of the start.
  const Index size = problem.manifold().tangent_size();
  const bool is_flat = problem.manifold().dimension() == problem.manifold().point_size();
  if (size <= max_default_dense_size && (support.has_hessian || is_flat)) return "trust-region";
  // More pairs save calls, until they no longer fit in the processor's cache.
  constexpr Index cached_pair_entry_count = 1 << 16;
  return fmt::format("lbfgs:memory={},fallback=true", std::clamp<Index>(cached_pair_entry_count / size, 4, 30));
}

}  // namespace ridable
