#pragma once

#include <ridable/framework/linalg/hermitian_operator.hpp>

#include <mutex>

namespace ridable::spectral {

/// Multiplies a Hermitian matrix A by any number of columns, with the kernel that suits that number. Each kernel's copy
/// of A is built at its first use.
class BlockOperator {
 public:
  explicit BlockOperator(HermitianMatrix matrix) : matrix_(std::move(matrix)) {}

  const HermitianMatrix& matrix() const { return matrix_; }
  const linalg::HermitianOperator& get_column_operator() const;

  struct Workspace {
    Scratch scratch;
    Vector rows;
    Buffer<float> float_columns;
  };

  /// out = A x, with `x` and `out` in column-major order.
  void apply(ConstSpan x, Span out, Precision precision, Workspace& workspace) const;

 private:
  void apply_in_blocks(ConstSpan x, Span out, Vector& rows) const;
  void apply_single_precision_gemm(ConstSpan x, Span out, Buffer<float>& float_columns) const;

  HermitianMatrix matrix_;
  mutable std::once_flag column_operator_flag_;
  mutable linalg::SharedOperator column_operator_;
  mutable std::once_flag float_matrix_flag_;
  mutable Buffer<float> float_matrix_;  // A divided by the column operator's magnitude
};

}  // namespace ridable::spectral
