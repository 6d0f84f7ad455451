// Cholesky factorization of a BlockMatrix whose values change. The ordering and the symbolic analysis are computed
// once, on the graph of its nodes. A small matrix is factored as a dense one.
//
// If most nodes are not adjacent to each other, as the points of bundle adjustment, they are eliminated first. That
// forms their Schur complement (Triggs et al., "Bundle Adjustment: A Modern Synthesis", 2000), and only its graph is
// ordered by minimum degree.
#pragma once

#include <ridable/framework/linalg/sparse/block_matrix.hpp>

#include <memory>

namespace ridable::linalg {

class RIDABLE_API BlockCholesky {
 public:
  /// `matrix` must outlive this object. The factor is not allocated until factor() is called.
  explicit BlockCholesky(const BlockMatrix& matrix);
  ~BlockCholesky();

  /// The number of multiply-adds per factorization, and the number of entries in the factor.
  double flop_count() const;
  double factor_entry_count() const;

  /// Whether a factorization takes at most a few seconds and about 1 GB.
  bool is_within_budget() const;

  /// The order of the nodes, which a matrix with the same graph can reuse. It is empty for a dense factor.
  std::span<const SparseIndex> get_elimination_order() const;

  /// Completes the symbolic analysis, which is mostly serial. Callers can overlap it with other work; otherwise the
  /// first factor() does it.
  void analyze();

  /// Factors the matrix's current values plus diag(shifts), with one shift for each row. Returns false if that is not
  /// positive definite, or if a long factorization is cancelled.
  bool factor(ConstSpan shifts);

  /// Overwrites `b`, a row-major matrix with `column_count` columns, with the solution.
  void solve(Span b, Index column_count = 1);
  /// Overwrites `b` with G b, where G G' is the factored matrix.
  void multiply_by_factor(Span b);

  /// Returns the entries of the inverse in `rows` and the same columns, by forward substitution along the paths from
  /// those rows to the root of the elimination tree.
  Vector compute_inverse_block(std::span<const Index> rows);

  /// Returns e such that the sum of the blocks, as rounded, plus diag(shifts + e) is exactly positive semidefinite.
  Vector compute_row_rounding_errors() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace ridable::linalg
