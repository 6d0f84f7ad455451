// The block Lanczos method, for problems whose minimum is an extreme invariant subspace. Each iteration extends a
// Krylov subspace, and minimizes the cost over it exactly by the Rayleigh-Ritz procedure. The next Ritz value gives the
// curvature. The problem supplies the iteration, since it depends on the storage of the matrix.
#pragma once

#include <ridable/framework/solver.hpp>

namespace ridable {

/// Requires an Eigenproblem. If the iteration fails, ConjugateGradient continues from its point.
class RIDABLE_API Lanczos : public Solver {
 public:
  Traits traits() const override { return {.name = "lanczos"}; }
  /// Throws Unsupported, because this solver takes no steps on the manifold that another solver could use.
  std::unique_ptr<Stepper> start(Run& run) const override;

 private:
  Result minimize(const Problem& problem, const RunOptions& options) const override;
};

void register_lanczos(Registry& registry);

}  // namespace ridable
