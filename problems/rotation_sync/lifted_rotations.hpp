// Rank relaxation of rotation synchronization: minimizes <X, L X> (measurements.hpp) with each R_i in the Stiefel
// manifold of `rank` x d matrices. Rosen, Carlone, Bandeira and Leonard, "SE-Sync", 2019.
#pragma once

#include <ridable/framework/problem.hpp>
#include <ridable/problems/rotation_sync/laplacian_factor.hpp>
#include <ridable/problems/rotation_sync/measurements.hpp>
#include <ridable/problems/rotation_sync/stiefel_blocks.hpp>

namespace ridable {

class RIDABLE_API LiftedRotations : public ProblemOn<StiefelBlocks> {
 public:
  /// The solves of one thread may share `factors`. If that is null, each solve computes its own.
  LiftedRotations(std::shared_ptr<const RotationMeasurements> measurements, Index rank,
                  std::shared_ptr<LaplacianFactorCache> factors = nullptr);

  Index rank() const { return manifold().layout().rows; }

  std::unique_ptr<Evaluator> make_evaluator() const override;
  std::unique_ptr<Preconditioner> make_preconditioner() const override;
  double distance(ConstSpan x, ConstSpan y) const override;

 private:
  std::shared_ptr<const RotationMeasurements> measurements_;
  std::shared_ptr<LaplacianFactorCache> factors_;
};

}  // namespace ridable
