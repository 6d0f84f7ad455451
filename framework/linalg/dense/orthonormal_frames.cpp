// The polar factor X (X'X)^(-1/2) by the Newton-Schulz iteration (Higham, "Functions of Matrices", 2008). Starting from
// G = X'X and Z = I, repeat T = (3 I - G) / 2, Z = Z T, G = T G T. Then G converges to I and Z to (X'X)^(-1/2), in one
// or two iterations after a short step on the manifold.
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/orthonormal_frames.hpp>
#include <ridable/framework/linalg/dense/square_matrix.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/linalg/views.hpp>

#include <cblas.h>

namespace ridable::linalg {

void gemm(Field field, Index column_count, GemmMode mode, ConstSpan a, ConstSpan b, Span c, double alpha, double beta) {
  const auto row_count = static_cast<int>(std::ssize(c) / get_scalar_width(field) / column_count);
  const auto inner_size = static_cast<int>(std::ssize(b) / get_scalar_width(field) / column_count);
  const bool is_a_adjoint = mode == GemmMode::adjoint_first;
  const bool is_b_adjoint = mode == GemmMode::adjoint_second;
  const int a_stride = is_a_adjoint ? inner_size : row_count;
  const int b_stride = is_b_adjoint ? static_cast<int>(column_count) : inner_size;
  const int a_row_stride = is_a_adjoint ? a_stride : 1;
  if (field == Field::real) {
    return multiply({a.data(), row_count, inner_size, a_row_stride, is_a_adjoint ? 1 : a_stride},
                    {b.data(), inner_size, column_count, is_b_adjoint ? b_stride : 1, is_b_adjoint ? 1 : b_stride},
                    {c.data(), row_count, column_count, 1, row_count}, alpha, beta);
  }
  // BLIS has microseconds of overhead per complex product, so small ones use Eigen.
  if (column_count * row_count * inner_size <= 3000) {
    auto result = as_matrix<Complex>(c, row_count, column_count);
    const auto accumulate_product = [&](const auto& left, const auto& right) {
      if (beta == 0) result.setZero();
      result = beta * result + alpha * left.lazyProduct(right);
    };
    const auto left = as_matrix<Complex>(a, a_stride, is_a_adjoint ? row_count : inner_size);
    const auto right = as_matrix<Complex>(b, b_stride, is_b_adjoint ? inner_size : column_count);
    if (is_a_adjoint) return accumulate_product(left.adjoint(), right);
    return is_b_adjoint ? accumulate_product(left, right.adjoint()) : accumulate_product(left, right);
  }
  const Complex complex_alpha = alpha;
  const Complex complex_beta = beta;
  const CBLAS_TRANSPOSE a_operation = is_a_adjoint ? CblasConjTrans : CblasNoTrans;
  const CBLAS_TRANSPOSE b_operation = is_b_adjoint ? CblasConjTrans : CblasNoTrans;
  const auto multiply_rows = [&](Range rows) {
    cblas_zgemm(CblasColMajor, a_operation, b_operation, static_cast<int>(rows.size()), static_cast<int>(column_count),
                inner_size, &complex_alpha, a.data() + 2 * rows.begin * a_row_stride, a_stride, b.data(), b_stride,
                &complex_beta, c.data() + 2 * rows.begin, row_count);
  };
  // One complex multiply-add costs about half a unit of work.
  parallel_for(row_count, column_count * inner_size / 2, multiply_rows, 4);
}

FrameWorkspace::FrameWorkspace(Index row_count, Index column_count, Field field)
    : column_count_(column_count), field_(field), input_copy_(row_count * column_count * get_scalar_width(field)) {}

Span FrameWorkspace::adjoint_product(ConstSpan x, ConstSpan y) {
  gemm(field_, column_count_, GemmMode::adjoint_first, x, y, gram_);
  return gram_;
}

Span FrameWorkspace::hermitian_adjoint_product(ConstSpan x, ConstSpan y) {
  const Span square_matrix = adjoint_product(x, y);
  make_hermitian(field_, column_count_, square_matrix);
  return square_matrix;
}

void FrameWorkspace::subtract_product(ConstSpan x, ConstSpan square_matrix, Span out) const {
  gemm(field_, column_count_, GemmMode::no_adjoint, x, square_matrix, out, -1, 1);
}

void FrameWorkspace::multiply_by_inverse_sqrt(Span x, ConstSpan square_matrix) {
  copy(square_matrix, gram_);
  if (compute_inverse_sqrt() == 0) return fill(x, not_a_number);
  multiply_in_place(x, inverse_sqrt_);
}

void FrameWorkspace::orthonormalize(Span x) {
  // A high iteration count indicates an ill-conditioned x'x and a loss of accuracy, which another pass corrects.
  constexpr int max_accurate_iteration_count = 8;
  for (int iteration_count = max_accurate_iteration_count + 1; iteration_count > max_accurate_iteration_count;) {
    adjoint_product(x, x);
    iteration_count = compute_inverse_sqrt();
    if (iteration_count == 0) return fill(x, not_a_number);
    multiply_in_place(x, inverse_sqrt_);
  }
}

// Sets inverse_sqrt_ = gram_^(-1/2) and overwrites gram_. Returns the iteration count, or 0 if gram_ is singular.
int FrameWorkspace::compute_inverse_sqrt() {
  constexpr int max_iteration_count = 45;
  double error = compute_distance_from_identity(gram_);
  const double scale_factor = error < 1 ? 1 : 2 / norm(gram_);  // convergence requires eigenvalues < 3
  scale(scale_factor, gram_, gram_);
  fill(inverse_sqrt_, 0);
  add_to_diagonal(field_, column_count_, std::sqrt(scale_factor), inverse_sqrt_);
  for (int iteration_count = 1; iteration_count <= max_iteration_count && std::isfinite(error); ++iteration_count) {
    error = compute_distance_from_identity(gram_);
    scale(-0.5, gram_, factor_);
    add_to_diagonal(field_, column_count_, 1.5, factor_);
    multiply_in_place(inverse_sqrt_, factor_);
    if (error * error < epsilon) return iteration_count;
    multiply_in_place(gram_, factor_);
    multiply_in_place(factor_, gram_);
    gram_.swap(factor_);
  }
  return 0;
}

void FrameWorkspace::multiply_in_place(Span x, ConstSpan square_matrix) {
  const Span input_copy = Span(input_copy_).first(x.size());
  copy(x, input_copy);
  gemm(field_, column_count_, GemmMode::no_adjoint, input_copy, square_matrix, x);
}

double FrameWorkspace::compute_distance_from_identity(ConstSpan square_matrix) const {
  double sum = 0;
  for (Index index = 0, diagonal_index = 0; index < std::ssize(square_matrix); ++index) {
    const double difference = index == diagonal_index ? square_matrix[index] - 1 : square_matrix[index];
    if (index == diagonal_index) diagonal_index += (column_count_ + 1) * get_scalar_width(field_);
    sum += difference * difference;
  }
  return std::sqrt(sum);
}

}  // namespace ridable::linalg
