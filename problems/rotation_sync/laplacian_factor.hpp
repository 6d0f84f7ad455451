// Cholesky factors of a pose graph's Laplacians. Pose graphs have a large diameter and small separators, so these are
// ill-conditioned and their factors are sparse. If a factor is over budget, only the edges of a maximum spanning tree
// keep their off-diagonal entries (Vaidya, 1991).
#pragma once

#include <ridable/framework/io/g2o.hpp>
#include <ridable/framework/linalg/sparse/block_cholesky.hpp>

#include <optional>

namespace ridable {

class LaplacianFactor {
 public:
  /// Runs the ordering, which is serial. `block_size` is d for the connection Laplacian, or 1 for the
  /// scalar one. `graph` must be connected. An empty `elimination_order` is computed.
  LaplacianFactor(const io::PoseGraph& graph, Index block_size, std::span<const SparseIndex> elimination_order);

  /// Completes the symbolic analysis ahead of factor().
  void analyze() {
    if (!shifts_.empty()) cholesky_->analyze();
  }
  /// Runs the numeric factorization, unless that is done.
  LaplacianFactor& factor();

  /// The order for the whole Laplacian.
  std::span<const SparseIndex> get_elimination_order() const { return elimination_order_; }

  /// False after a cancellation.
  bool is_factored() const { return is_factored_; }
  /// Whether the whole Laplacian is factored.
  bool is_exact() const { return is_factored_ && get_operation_count() == exact_operation_count_; }
  /// The multiply-adds to factor the whole Laplacian, even if that was over budget.
  double get_exact_operation_count() const { return exact_operation_count_; }
  /// The multiply-adds of the factorization that was computed.
  double get_operation_count() const { return cholesky_->flop_count(); }

  Index get_anchor_pose() const { return anchor_pose_; }

  /// Overwrites the row-major `x` with the solution for twice the Laplacian, anchored at one pose.
  void solve(Span x, Index column_count) { cholesky_->solve(x, column_count); }

 private:
  Index anchor_pose_ = 0;
  std::optional<linalg::BlockMatrix> matrix_;
  std::optional<linalg::BlockCholesky> cholesky_;
  std::vector<SparseIndex> elimination_order_;
  Vector shifts_;  // empty unless the numeric factorization is pending
  double exact_operation_count_ = 0;
  bool is_factored_ = false;
};

/// The factors that the stages of one run share. Each is computed on first use.
class LaplacianFactorCache {
 public:
  /// `graph` must outlive this object.
  explicit LaplacianFactorCache(const io::PoseGraph& graph) : graph_(graph) {}

  LaplacianFactor& order_scalar_factor() { return order_factor(scalar_factor_, 1); }
  LaplacianFactor& get_scalar_factor() { return order_scalar_factor().factor(); }
  LaplacianFactor& get_connection_factor() { return order_factor(connection_factor_, graph_.dimension()).factor(); }

  /// The multiply-adds of the factorizations so far.
  double get_operation_count() const {
    return (scalar_factor_ ? scalar_factor_->get_operation_count() : 0) +
           (connection_factor_ ? connection_factor_->get_operation_count() : 0);
  }

 private:
  // The factors have the same graph, so the second one reuses the order of the first.
  LaplacianFactor& order_factor(std::optional<LaplacianFactor>& factor, Index block_size) {
    if (!factor) elimination_order_ = factor.emplace(graph_, block_size, elimination_order_).get_elimination_order();
    return *factor;
  }

  const io::PoseGraph& graph_;
  std::span<const SparseIndex> elimination_order_;
  std::optional<LaplacianFactor> scalar_factor_;
  std::optional<LaplacianFactor> connection_factor_;
};

}  // namespace ridable
