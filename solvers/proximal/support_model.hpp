// The second-order model of a penalized cost on the support of a proximal step v, as in Huang and Si, "A Riemannian
// proximal Newton-CG method", 2025. Let H be the Hessian of the Lagrangian, and J the derivative of the tangent
// proximal map. Adding u to the map's input adds J u to the step, and changes the cost by 1 / t times
//
//   <J (t H v - v), u> + <u, J (t H J + I - J) u> / 2.
//
// For an l1 penalty, J projects onto the tangent vectors that keep the zeros. Otherwise I - J has the penalty's
// curvature (Ouyang and Milzarek, "A trust region-type normal map-based semismooth Newton method", 2025). All vectors
// are in the variables that D scales. The model is a problem with its own run, so that the driver's methods apply.
#pragma once

#include <ridable/framework/driver/hessian_cg.hpp>
#include <ridable/framework/driver/quadratic_model.hpp>
#include <ridable/solvers/proximal/tangent_prox.hpp>

namespace ridable {

class SupportModel {
 public:
  SupportModel(RunState& run, TangentProx& prox);
  ~SupportModel();

  /// Minimizes the model of the last TangentProx::solve() at the run's current point by truncated conjugate gradients,
  /// to a relative residual of `accuracy`. The tangent is the change of the input, and is valid until the next call.
  NewtonStep compute_newton_step(double step_size, double radius, double accuracy);

  /// Tests the same model. The direction is a change of the input.
  CurvatureEstimate estimate_min_curvature(double step_size);

 private:
  class ModelProblem;

  RunState& run_;
  TangentProx& prox_;
  std::unique_ptr<ModelProblem> problem_;
  RunOptions options_;
  RunState model_run_;
  HessianCg cg_{model_run_};
  Span direction_ = run_.allocate_tangent();
  // Rounding multiplies the products that conjugate gradients need on an ill-conditioned model.
  Index max_product_count_ = 4000 + 10 * run_.manifold().dimension();
};

}  // namespace ridable
