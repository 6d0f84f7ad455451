// Dual certificate for the quadratic form <Z, M Z> of pose_quadratic.hpp. Let Lambda have a symmetric block for each
// rotation, and let D be diagonal. Both are zero in the translations' rows. Because R_i' R_i = I, for any poses
//
//   <Z, M Z> >= tr Lambda - tr D      if M - Lambda + D is positive semidefinite.
//
// The Lagrange multipliers at a critical point make tr Lambda equal to its cost. Rosen et al., "SE-Sync", 2019.
//
// A Cholesky factorization proves the condition. Its rounding errors are bounded by a diagonal matrix, which is added
// to D in the rotations' rows. Translations are unbounded, so in their rows it is subtracted before the factorization
// (Rump, "Verification of positive definiteness", 2006). The cost is invariant under a common translation, so one
// translation may be assumed to be zero, and its diagonal entry is arbitrary.
#pragma once

#include <ridable/problems/pose_graph/pose_quadratic.hpp>

namespace ridable {

class PoseCertificate {
 public:
  /// `quadratic` must outlive this object.
  explicit PoseCertificate(PoseQuadratic& quadratic);

  bool is_within_budget() const { return cholesky_.is_within_budget(); }
  /// Completes the symbolic analysis ahead of the first factorization.
  void analyze() { cholesky_.analyze(); }

  /// Sets Lambda to the multipliers at `poses`, which may have any rank.
  void move_to(NodePoses poses);

  /// Returns a lower bound on the cost, which is `gap` plus rounding errors below the cost at the point, or nullopt if
  /// the factorization fails.
  std::optional<double> prove_bound(double gap);

  /// Returns a lower bound whose gap is within a factor of 2 of the smallest provable one, which exceeds `failed_gap`.
  double search_bound(double failed_gap);

  /// Returns the rotation rows of a vector with about the least curvature. Must follow search_bound().
  Vector find_descent_column(std::uint64_t seed);

  /// Factors M for solve(). Returns false after a cancellation.
  bool factor_cost_matrix();

  /// Overwrites the rotation rows `x` with their product with the inverse Schur complement of the factored matrix.
  void solve(Span x, Index rank);

 private:
  void choose_anchors(const NodePoses& poses);
  std::optional<double> compute_bound(ConstSpan shifts, Span errors) const;

  PoseQuadratic& quadratic_;
  const NodeGraph& graph_;
  Index node_size_;
  linalg::BlockMatrix matrix_;  // the diagonal blocks of M, then those of -Lambda, then one block for each edge
  linalg::BlockCholesky cholesky_;
  Vector diagonal_;                  // of M
  Vector assembly_errors_;           // of M, as a diagonal bound
  Vector margins_;                   // estimates of each row's total rounding error
  std::vector<bool> is_anchor_;      // one node for each set of nodes that translation measurements connect
  Vector squared_anchor_distances_;  // at the point
  bool is_factored_ = false;         // by search_bound()
  Vector workspace_;
};

}  // namespace ridable
