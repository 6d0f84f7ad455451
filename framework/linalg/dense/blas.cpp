#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/small_product.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/simd/dispatch.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include <cblas.h>

#include <algorithm>
#include <utility>

namespace ridable::linalg {
namespace {

// The arguments that describe a matrix to column-major BLAS.
struct BlasOperand {
  CBLAS_TRANSPOSE transpose;
  int leading_dimension;
};

template <class T>
bool is_column_major(const StridedMatrix<T>& m) {
  return m.row_stride == 1 && (m.column_stride >= m.row_count || m.column_count == 1);
}

template <class T>
BlasOperand make_blas_operand(const StridedMatrix<T>& m) {
  if (is_column_major(m)) {
    return {CblasNoTrans, static_cast<int>(std::max({m.column_stride, m.row_count, Index{1}}))};
  }
  return {CblasTrans, static_cast<int>(std::max({m.row_stride, m.column_count, Index{1}}))};
}

template <class T>
void multiply_naive(StridedMatrix<const T> a, StridedMatrix<const T> b, StridedMatrix<T> c, T alpha, T beta) {
  for (Index j = 0; j < c.column_count; ++j) {
    for (Index i = 0; i < c.row_count; ++i) {
      T sum = 0;
      for (Index k = 0; k < a.column_count; ++k) {
        sum += a.data[i * a.row_stride + k * a.column_stride] * b.data[k * b.row_stride + j * b.column_stride];
      }
      T& entry = c.data[i * c.row_stride + j * c.column_stride];
      entry = beta == 0 ? alpha * sum : alpha * sum + beta * entry;
    }
  }
}

template <class T>
StridedMatrix<T> get_block(const StridedMatrix<T>& m, Range rows, Range columns) {
  return {m.data + rows.begin * m.row_stride + columns.begin * m.column_stride, rows.size(), columns.size(),
          m.row_stride, m.column_stride};
}

// Splits the inner dimension, so that each partition reads only its own part of both operands.
template <class T>
void sum_partial_products(int partition_count, const auto& multiply_serially, StridedMatrix<const T> a,
                          StridedMatrix<const T> b, StridedMatrix<T> c, T beta) {
  const Index size = c.row_count * c.column_count;
  Buffer<T> partial_products((partition_count - 1) * size);
  run_tasks(partition_count, [&](int index) {
    const Range inner = partition(a.column_count, index, partition_count, 1);
    const auto out = index == 0 ? c
                                : StridedMatrix<T>(&partial_products[(index - 1) * size], c.row_count, c.column_count,
                                                   1, c.row_count);
    multiply_serially(get_block(a, {0, c.row_count}, inner), get_block(b, inner, {0, c.column_count}), out,
                      index == 0 ? beta : 0);
  });
  const auto add_columns = [&](Range columns) {
    for (Index j = columns.begin; j < columns.end; ++j) {
      T* const column = c.data + j * c.column_stride;
      for (Index offset = j * c.row_count; offset < std::ssize(partial_products); offset += size) {
        for (Index i = 0; i < c.row_count; ++i) column[i] += partial_products[offset + i];
      }
    }
  };
  parallel_for(c.column_count, (partition_count - 1) * c.row_count, add_columns, 1);
}

template <class T, class Gemm>
void dispatch_gemm(Gemm gemm, StridedMatrix<const T> a, StridedMatrix<const T> b, StridedMatrix<T> c, T alpha, T beta) {
  if (c.row_count == 0 || c.column_count == 0) return;
  const Index flop_count = c.row_count * c.column_count * a.column_count;
  if (flop_count <= 64) return multiply_naive(a, b, c, alpha, beta);
  if (!is_column_major(c)) {
    a = std::exchange(b, a.transpose()).transpose();
    c = c.transpose();
  }
  const Index m = c.row_count;
  const Index n = c.column_count;
  const Index k = a.column_count;
  // BLIS takes 0.3 ms to initialize and acquires a global lock in each call. It is faster than multiply_small for thin
  // and for large products, but its kernels for medium sizes do not use AVX-512.
  const Index large_flop_count = instruction_set == InstructionSet::avx512 ? 1 << 22 : 1 << 19;
  const bool is_thin = std::min(m, n) < 8 && flop_count > 2048;
  const bool is_small = std::max({m, n, k}) <= max_small_dimension && flop_count < large_flop_count && !is_thin;
  const auto multiply_serially = [&](StridedMatrix<const T> left, StridedMatrix<const T> right, StridedMatrix<T> out,
                                     T out_factor) {
    if (is_small) return multiply_small(left, right, out, alpha, out_factor);
    const BlasOperand first = make_blas_operand(left);
    const BlasOperand second = make_blas_operand(right);
    gemm(CblasColMajor, first.transpose, second.transpose, static_cast<int>(out.row_count),
         static_cast<int>(out.column_count), static_cast<int>(left.column_count), alpha, left.data,
         first.leading_dimension, right.data, second.leading_dimension, out_factor, out.data,
         make_blas_operand(out).leading_dimension);
  };
  // One multiply-add costs about 1/8 of a unit of work, unless reading the operands takes longer.
  const int partition_count = choose_partition_count(std::max(flop_count / 8, (m + n) * k + m * n));
  if (partition_count == 1) return multiply_serially(a, b, c, beta);
  if (k >= partition_count * std::max(m, n)) {
    return sum_partial_products(partition_count, multiply_serially, a, b, c, beta);
  }
  // A split by columns matches that of the vector kernels, so the result stays in the cache of one core.
  const bool splits_columns = 2 * n >= m;
  run_tasks(partition_count, [&](int index) {
    const Range rows = splits_columns ? Range{0, m} : partition(m, index, partition_count);
    const Range columns = splits_columns ? partition(n, index, partition_count, 2) : Range{0, n};
    if (rows.size() == 0 || columns.size() == 0) return;
    multiply_serially(get_block(a, rows, {0, k}), get_block(b, {0, k}, columns), get_block(c, rows, columns), beta);
  });
}

}  // namespace

void multiply(StridedMatrix<const double> a, StridedMatrix<const double> b, StridedMatrix<double> c, double alpha,
              double beta) {
  dispatch_gemm(cblas_dgemm, a, b, c, alpha, beta);
}

void multiply(StridedMatrix<const float> a, StridedMatrix<const float> b, StridedMatrix<float> c, float alpha,
              float beta) {
  dispatch_gemm(cblas_sgemm, a, b, c, alpha, beta);
}

void multiply_by_row_blocks(StridedMatrix<const double> a, StridedMatrix<const double> b, StridedMatrix<double> c) {
  parallel_for(c.row_count, 1 + b.row_count * b.column_count / 8, [&](Range rows) {
    constexpr Index block_height = 240;
    Vector storage(block_height * c.column_count);
    for (Index begin = rows.begin; begin < rows.end; begin += block_height) {
      const Range block{begin, std::min(begin + block_height, rows.end)};
      const StridedMatrix<double> destination = get_block(c, block, {0, c.column_count});
      // `product` has the orientation of `c`, so it is copied by contiguous lines.
      const bool has_contiguous_columns = is_column_major(c);
      const StridedMatrix<double> lines = has_contiguous_columns ? destination : destination.transpose();
      const StridedMatrix<double> product(storage.data(), lines.row_count, lines.column_count, 1, lines.row_count);
      multiply(get_block(a, block, {0, a.column_count}), b, has_contiguous_columns ? product : product.transpose());
      for (Index j = 0; j < lines.column_count; ++j) {
        std::copy_n(&storage[j * lines.row_count], lines.row_count, lines.data + j * lines.column_stride);
      }
    }
  });
}

}  // namespace ridable::linalg
