// The trust-region subproblem: minimize <g, s> + <s, H s> / 2 over tangent vectors s with |s| <= radius.
#pragma once

#include <ridable/framework/run.hpp>

#include <memory>

namespace ridable {

/// The step s = t * direction, with length = |s|.
struct ModelStep {
  ConstSpan direction;
  double t = 1;
  double length = 0;
  double predicted_decrease = 0;  ///< the decrease of the quadratic model
};

class RIDABLE_API Subproblem {
 public:
  virtual ~Subproblem() = default;

  /// Solves the subproblem at the run's current point.
  virtual ModelStep solve(double radius) = 0;

  /// Returns a step for a smaller `radius` after solve() at the same point, without further Hessian products.
  virtual ModelStep shrink_step(double radius) = 0;
};

/// Returns the Steihaug-Toint truncated CG solver, which uses the problem's preconditioner if there is one.
RIDABLE_API std::unique_ptr<Subproblem> make_truncated_cg(Run& run);

/// Returns the exact, eigendecomposition-based solver. Throws Unsupported above 2000 tangent coordinates.
/// If `is_scaled`, or if the run scales its variables, the radius bounds a norm that is scaled by the Hessian.
RIDABLE_API std::unique_ptr<Subproblem> make_exact_subproblem(Run& run, bool is_scaled = false);

}  // namespace ridable
