#pragma once

#include <ridable/framework/gauss_newton_model.hpp>
#include <ridable/framework/linalg/sparse/block_cholesky.hpp>

#include <expected>

namespace ridable {

/// Blocks of the inverse of a model's matrix.
class RIDABLE_API Covariance {
 public:
  /// Throws InputError if the matrix is not positive semidefinite.
  explicit Covariance(GaussNewtonModel& model);

  /// Returns the block in `rows` and the same columns. If the data do not determine one of these coefficients, returns
  /// its index in `rows` as the error.
  std::expected<Vector, Index> compute_block(std::span<const Index> rows);

 private:
  std::shared_ptr<const linalg::BlockMatrix> matrix_;
  linalg::BlockCholesky cholesky_;
  Vector sensitivities_;
};

}  // namespace ridable
