#pragma once

#include <ridable/problems/completion/sampled_residual.hpp>

namespace ridable::linalg {

/// SampledResidual::apply_hessian in single precision, and in one pass over the entries instead of two.
class RIDABLE_API SinglePrecisionHessian {
 public:
  /// `m` must outlive this object. `unit` is the typical magnitude of its entries, which keeps floats in range.
  SinglePrecisionHessian(const SparseMatrix& m, Index rank, double unit);

  /// `residual` must be at the point `factors`.
  void move_to(ConstSpan factors, SampledResidual& residual);
  void apply_hessian(ConstSpan direction, Span out);

  /// Kernel arguments. Each row of `operands` has `stride` elements of [L; R], then as many of the direction.
  struct View {
    const SparseMatrix& m;
    Index stride;
    const float* operands;
    const float* residuals;
    float* left_product;
    float* right_product;
  };

 private:
  void set_operands(ConstSpan values, double scale, Index first_column);

  const SparseMatrix& m_;
  Index rank_;
  Index stride_;
  double unit_;
  Buffer<float> operands_;
  Buffer<float> residuals_;
  Buffer<float> products_;  // the rows for L, then the rows for R of each partition
};

}  // namespace ridable::linalg
