#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/eigenvector/block_kernels.hpp>
#include <ridable/problems/eigenvector/block_operator.hpp>

namespace ridable::spectral {

const linalg::HermitianOperator& BlockOperator::get_column_operator() const {
  std::call_once(column_operator_flag_, [&] { column_operator_ = linalg::make_operator(matrix_); });
  return *column_operator_;
}

void BlockOperator::apply(ConstSpan x, Span out, Precision precision, Workspace& workspace) const {
  const Index length = matrix_.size() * get_scalar_width(matrix_.field());
  const Index column_count = std::ssize(x) / length;
  // A caller that has used blocks should not have to build the column operator for a remainder.
  if (matrix_.field() == Field::real && (column_count > 2 || (column_count > 0 && !workspace.rows.empty()))) {
    if (matrix_.sparse() != nullptr || (precision == Precision::full && column_count <= 3 * block_width))
      return apply_in_blocks(x, out, workspace.rows);
    if (precision == Precision::full) {
      return linalg::multiply(matrix_.dense()->matrix(), as_matrix(x, length, column_count),
                              as_matrix(out, length, column_count));
    }
    if (column_count > 6) return apply_single_precision_gemm(x, out, workspace.float_columns);
  }
  for (Index offset = 0; offset < std::ssize(x); offset += length) {
    get_column_operator().apply(x.subspan(offset, length), out.subspan(offset, length), precision, workspace.scratch);
  }
}

void BlockOperator::apply_in_blocks(ConstSpan x, Span out, Vector& rows) const {
  const Index block_size = matrix_.size() * block_width;
  rows.resize(2 * block_size);
  const Span input = Span(rows).first(block_size);
  const Span product = Span(rows).last(block_size);
  for (Index offset = 0; offset < std::ssize(x); offset += block_size) {
    const Index size = std::min(block_size, std::ssize(x) - offset);
    interleave_columns(x.subspan(offset, size), input);
    matrix_.dense() != nullptr ? multiply_dense_block(*matrix_.dense(), input, product)
                               : multiply_sparse_block(*matrix_.sparse(), {1, 0, 0}, input, product);
    deinterleave_columns(product, out.subspan(offset, size));
  }
}

void BlockOperator::apply_single_precision_gemm(ConstSpan x, Span out, Buffer<float>& float_columns) const {
  const Index n = matrix_.size();
  const Index column_count = std::ssize(x) / n;
  const double magnitude = get_column_operator().magnitude();
  const double x_norm = linalg::norm(x);
  if (magnitude == 0 || x_norm == 0) return linalg::fill(out, 0);
  std::call_once(float_matrix_flag_, [&] {
    float_matrix_.resize(n * n);
    as_vector<float>(float_matrix_) = (as_vector(matrix_.dense()->values()) * (1 / magnitude)).cast<float>();
  });
  float_columns.resize(2 * x.size());
  auto input_and_output = as_matrix<float>(float_columns, n, 2 * column_count);
  input_and_output.leftCols(column_count) = (as_matrix(x, n, column_count) / x_norm).cast<float>();
  linalg::multiply(as_row_matrix<float>(float_matrix_, n, n), input_and_output.leftCols(column_count),
                   input_and_output.rightCols(column_count));
  as_matrix(out, n, column_count) = x_norm * magnitude * input_and_output.rightCols(column_count).cast<double>();
}

}  // namespace ridable::spectral
