// Rank relaxation of a pose graph: each R_i is in the Stiefel manifold of `rank` x d matrices, and the translations are
// eliminated by a linear solve. Rosen, Carlone, Bandeira and Leonard, "SE-Sync", 2019.
#pragma once

#include <ridable/framework/problem.hpp>
#include <ridable/problems/pose_graph/pose_certificate.hpp>
#include <ridable/problems/rotation_sync/stiefel_blocks.hpp>

namespace ridable {

/// A stage of one run: it uses the workspaces of `quadratic` and `certificate`, which must outlive it.
class LiftedPoses : public ProblemOn<StiefelBlocks> {
 public:
  /// `certificate` factors the preconditioner, and may be null.
  LiftedPoses(PoseQuadratic& quadratic, PoseCertificate* certificate, Index rank);

  std::unique_ptr<Evaluator> make_evaluator() const override;
  std::unique_ptr<Preconditioner> make_preconditioner() const override;

  /// Returns the point that adds a multiple of `column` to `poses`, whose rank is one less than this problem's, and has
  /// a lower cost. Returns an empty array if there is none.
  Array append_column(const NodePoses& poses, ConstSpan column) const;

 private:
  PoseQuadratic& quadratic_;
  PoseCertificate* certificate_;
  Index rank_;
};

}  // namespace ridable
