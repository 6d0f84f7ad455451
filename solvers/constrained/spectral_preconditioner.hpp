// Penalties give the Hessian H a few eigenvalues far above the rest. With their eigenvectors u_j,
//
//   P = I + sum_j (theta / lambda_j - 1) u_j u_j'
//
// moves them to the largest remaining eigenvalue theta (Gratton, Sartenaer and Tshimanga, "On a class of limited memory
// preconditioners", 2011). The pairs are those of H in the run's scaled variables, from one step of subspace iteration
// at intervals.
#pragma once

#include <ridable/framework/driver/run_state.hpp>

namespace ridable {

class SpectralPreconditioner : public Preconditioner {
 public:
  explicit SpectralPreconditioner(RunState& run) : run_(run) {}

  bool adapt(Iterate& iterate, Index product_count) override;
  bool ready() const override { return factors_.size() > 0 || is_scaled_; }
  void apply(ConstSpan x, ConstSpan v, Span out) override;

  /// Updates the eigenpairs that are in use, and disables adapt(), whose changes would restart a curvature test.
  void freeze();
  void unfreeze() { is_frozen_ = false; }

 private:
  void update_eigenpairs(Iterate& iterate);
  Eigen::ArrayXd iterate_subspace(Iterate& iterate);

  RunState& run_;
  Eigen::ArrayXd scales_ = Eigen::ArrayXd::Ones(run_.manifold().tangent_size());  // of the variables
  Eigen::MatrixXd basis_;                                                         // u_j, by decreasing eigenvalue
  Eigen::ArrayXd factors_;  // theta / lambda_j - 1, for the leading columns
  bool is_scaled_ = false;
  bool is_frozen_ = false;
  Index next_product_count_ = 128;
};

}  // namespace ridable
