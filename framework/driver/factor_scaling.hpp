// Scales each factor of a product manifold by the root mean square eigenvalue of its diagonal block of the Hessian,
// which one product with a random tangent of that factor estimates (Hutchinson, "A stochastic estimator of the trace of
// the influence matrix", 1990). This is block Jacobi preconditioning with scalar blocks.
#pragma once

#include <ridable/framework/iterate.hpp>

namespace ridable {

class RIDABLE_API FactorScaling : public Preconditioner {
 public:
  explicit FactorScaling(RunState& run) : run_(run) {}

  bool adapt(Iterate& iterate, Index product_count) override;
  bool ready() const override { return inverse_scales_.size() > 0; }
  void apply(ConstSpan x, ConstSpan v, Span out) override;

 private:
  Eigen::ArrayXd measure_curvatures(Iterate& iterate);

  RunState& run_;
  Eigen::ArrayXd curvatures_;      // of each factor, relative to the largest
  Eigen::ArrayXd inverse_scales_;  // of each tangent coordinate
  Index next_product_count_ = 0;
};

}  // namespace ridable
