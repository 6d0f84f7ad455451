// Solves shifted systems with a BlockMatrix, by its Cholesky factor or by conjugate gradients (CG) with the factor of
// its diagonal blocks. If the factor costs many products, CG runs until one solve has taken as long as a factorization;
// from then on the factor is used, if it fits in memory.
#pragma once

#include <ridable/framework/linalg/random.hpp>
#include <ridable/framework/linalg/sparse/block_cholesky.hpp>

#include <optional>

namespace ridable::linalg {

class RIDABLE_API BlockSolver {
 public:
  /// Must be called whenever the values change. Another object is analyzed anew.
  void set_matrix(std::shared_ptr<const BlockMatrix> matrix);
  ConstSpan get_diagonal() const { return diagonal_; }
  /// A factor outlasts a change of values, but not another matrix.
  bool has_factor() const { return has_factor_; }
  bool is_iterative() const { return diagonal_blocks_ != nullptr; }

  /// `shifts` must outlive the solves. Returns false if the factored matrix is not positive definite.
  bool factor(ConstSpan shifts);

  /// Overwrites `b` with the solution, for CG to a relative `tolerance` in the preconditioner's norm. Returns false if
  /// the shifted matrix is not positive definite.
  bool solve(Span b, double tolerance);

  /// Overwrites `b` with M^-1 b for the factored matrix M.
  void precondition(Span b) { cholesky_->solve(b); }
  /// Writes a Gaussian vector with the covariance M.
  void sample_gaussian(Random& random, Span out);

 private:
  /// Returns nullopt if a factorization would be faster.
  std::optional<bool> solve_iteratively(Span b, double tolerance);

  std::shared_ptr<const BlockMatrix> matrix_;
  std::unique_ptr<BlockMatrix> diagonal_blocks_;
  std::optional<BlockCholesky> cholesky_;
  std::vector<double> diagonal_;
  ConstSpan shifts_;
  double max_product_count_ = 0;
  bool fits_in_memory_ = true;
  bool has_factor_ = false;
};

}  // namespace ridable::linalg
