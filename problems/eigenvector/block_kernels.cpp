#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/eigenvector/block_kernels.hpp>

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/problems/eigenvector/block_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/gather-inl.hpp>
#include <ridable/framework/linalg/simd/tile-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE::block_kernels {

using spectral::block_width;

// This many rows of a block stay in the L1 cache.
constexpr Index chunk_row_count = 768;

// out[j, c] += <a_j, x_c> over `rows`. All columns are `stride` apart.
template <int Width>
// NOLINTNEXTLINE(*-cognitive-complexity): its inner loops are unrolled at compile time
HWY_INLINE void add_inner_products(Range rows, Index stride, const double* a, Index count, const double* x, double* out,
                                   Index out_stride) {
  constexpr Index group_size = Width == 1 ? 4 : 3;
  for (Index first = 0; first < count; first += group_size) {
    const auto columns = get_tile_rows<group_size>(a, stride, first, count);
    const auto accumulate = [&](auto d, Index begin) HWY_ATTR {
      auto sums = make_zero_vectors<group_size * Width>(d);
      for (; begin + lane_count_v<decltype(d)> <= rows.end; begin += lane_count_v<decltype(d)>) {
        auto entries = make_zero_vectors<group_size>(d);
        for (Index j = 0; j < group_size; ++j) {
          entries[j] = hn::LoadU(d, columns[j] + begin);
          hwy::Prefetch(columns[j] + begin + group_size * stride);
        }
        for (Index c = 0; c < Width; ++c) {
          const auto x_entries = hn::LoadU(d, x + c * stride + begin);
          for (Index j = 0; j < group_size; ++j)
            sums[j * Width + c] = hn::MulAdd(entries[j], x_entries, sums[j * Width + c]);
        }
      }
#pragma GCC unroll 12
      for (Index i = 0; i < group_size * Width; ++i) {
        if (first + i / Width < count) out[(first + i / Width) * out_stride + i % Width] += reduce_sum(d, sums[i]);
      }
      return begin;
    };
    const Index remainder_begin = accumulate(hn::ScalableTag<double>(), rows.begin);
    if (remainder_begin < rows.end) accumulate(hn::CappedTag<double, 1>(), remainder_begin);
  }
}

// x_c += sum_j a_j factors[j, c] in `Height` vectors of rows, from the first row of `a` and `x`.
template <int Width, int Height, class Tag>
HWY_INLINE void update_tile(Tag d, Index stride, const double* a, Index count, const double* factors, double* x) {
  constexpr Index lane_count = lane_count_v<Tag>;
  std::array<hn::Vec<Tag>, Width * Height> sums;
#pragma GCC unroll 12
  for (Index i = 0; i < Width * Height; ++i) sums[i] = hn::LoadU(d, x + i / Height * stride + i % Height * lane_count);
  for (Index j = 0; j < count; ++j) {
    std::array<hn::Vec<Tag>, Height> entries;
    for (Index v = 0; v < Height; ++v) entries[v] = hn::LoadU(d, a + j * stride + v * lane_count);
    for (Index i = 0; i < Height * lane_count; i += 8) hwy::Prefetch(a + (j + count) * stride + i);
#pragma GCC unroll 12
    for (Index i = 0; i < Width * Height; ++i)
      sums[i] = hn::MulAdd(entries[i % Height], hn::Set(d, factors[j * Width + i / Height]), sums[i]);
  }
#pragma GCC unroll 12
  for (Index i = 0; i < Width * Height; ++i) hn::StoreU(sums[i], d, x + i / Height * stride + i % Height * lane_count);
}

template <int Width>
HWY_INLINE void add_columns(Range rows, Index stride, double factor, const double* a, Index count,
                            const double* coefficients, Index coefficient_stride, double* x) {
  constexpr Index group_size = 8;
  const hn::ScalableTag<double> d;
  constexpr Index tile_row_count = tile_width * lane_count_v<decltype(d)>;
  for (Index first = 0; first < count; first += group_size) {
    const Index size = std::min(group_size, count - first);
    std::array<double, group_size * Width> factors;
    for (Index i = 0; i < size * Width; ++i)
      factors[i] = factor * coefficients[(first + i / Width) * coefficient_stride + i % Width];
    const double* const group = a + first * stride;
    Index i = rows.begin;
    for (; i + tile_row_count <= rows.end; i += tile_row_count)
      update_tile<Width, tile_width>(d, stride, group + i, size, factors.data(), x + i);
    for (; i < rows.end; ++i)
      update_tile<Width, 1>(hn::CappedTag<double, 1>(), stride, group + i, size, factors.data(), x + i);
  }
}

void inner_product_kernel(Range rows, Index stride, const double* a, Index count, const double* x, Index width,
                          double* out) {
  for (Index begin = rows.begin; begin < rows.end; begin += chunk_row_count) {
    const Range chunk{begin, std::min(begin + chunk_row_count, rows.end)};
    if (width == block_width) {
      add_inner_products<block_width>(chunk, stride, a, count, x, out, width);
      continue;
    }
    for (Index c = 0; c < width; ++c) add_inner_products<1>(chunk, stride, a, count, x + c * stride, out + c, width);
  }
}

void combination_kernel(Range rows, Index stride, double factor, const double* a, Index count,
                        const double* coefficients, Index width, double* x) {
  for (Index begin = rows.begin; begin < rows.end; begin += chunk_row_count) {
    const Range chunk{begin, std::min(begin + chunk_row_count, rows.end)};
    if (width == block_width) {
      add_columns<block_width>(chunk, stride, factor, a, count, coefficients, width, x);
      continue;
    }
    for (Index c = 0; c < width; ++c)
      add_columns<1>(chunk, stride, factor, a, count, coefficients + c, width, x + c * stride);
  }
}

// Adds to the row-major `y` the terms of a x that contain the lower triangle's entries in `Height` rows.
template <int Height>
HWY_INLINE void multiply_symmetric_strip(const double* a, Index n, Index first_row, Index lane_offset, const double* x,
                                         double* HWY_RESTRICT y) {
  const RowTag<double> d;
  const double* const strip = a + first_row * n;
  const auto get_offset = [&](Index row) { return row * block_width + lane_offset; };
  auto sums = make_zero_vectors<Height>(d);
  auto factors = make_zero_vectors<Height>(d);
  for (int i = 0; i < Height; ++i) factors[i] = hn::LoadU(d, x + get_offset(first_row + i));
  const auto process_column = [&](Index j, int first_index) HWY_ATTR {
    const auto x_row = hn::LoadU(d, x + get_offset(j));
    auto y_row = hn::LoadU(d, y + get_offset(j));
#pragma GCC unroll 6
    for (int i = first_index; i < Height; ++i) {
      const auto entry = hn::Set(d, strip[i * n + j]);
      sums[i] = hn::MulAdd(entry, x_row, sums[i]);
      y_row = hn::MulAdd(entry, factors[i], y_row);
    }
    hn::StoreU(y_row, d, y + get_offset(j));
  };
  Index j = 0;
  for (; j + 8 <= first_row; j += 8) {
    for (int i = 0; i < Height; ++i) hwy::Prefetch(strip + (Height + i) * n + j);
#pragma GCC unroll 1
    for (Index k = j; k < j + 8; ++k) process_column(k, 0);
  }
  for (; j < first_row; ++j) process_column(j, 0);
#pragma GCC unroll 6
  for (int i = 0; i < Height; ++i) {
    process_column(first_row + i, i + 1);
    const auto sum = hn::MulAdd(hn::Set(d, strip[i * n + first_row + i]), factors[i], sums[i]);
    hn::StoreU(sum + hn::LoadU(d, y + get_offset(first_row + i)), d, y + get_offset(first_row + i));
  }
}

void symmetric_kernel(const double* a, Index n, Range rows, const double* x, double* y) {
  constexpr int strip_height = 6;  // its sums and factors occupy 12 of the 16 vector registers
  for (Index lane_offset = 0; lane_offset < block_width; lane_offset += lane_count_v<RowTag<double>>) {
    Index i = rows.begin;
    for (; i + strip_height <= rows.end; i += strip_height)
      multiply_symmetric_strip<strip_height>(a, n, i, lane_offset, x, y);
    for (; i < rows.end; ++i) multiply_symmetric_strip<1>(a, n, i, lane_offset, x, y);
  }
}

void sparse_kernel(const SparseMatrix& matrix, Range rows, std::array<double, 3> factors, const double* x, double* y) {
  const SparseRows<double> a{matrix.row_offsets().data(), matrix.column_indices().data(), matrix.values().data(), 0};
  const RowTag<double> d;
  constexpr int vector_count = block_width / lane_count_v<decltype(d)>;
  for (Index i = rows.begin; i < rows.end; ++i) {
    const auto sums = multiply_sparse_row<vector_count>(d, a, i, x, block_width);
    for (int v = 0; v < vector_count; ++v) {
      const Index offset = i * block_width + v * lane_count_v<decltype(d)>;
      auto sum = hn::MulAdd(hn::Set(d, factors[0]), sums[v], hn::Set(d, factors[1]) * hn::LoadU(d, x + offset));
      if (factors[2] != 0) sum = hn::MulAdd(hn::Set(d, factors[2]), hn::LoadU(d, y + offset), sum);
      hn::StoreU(sum, d, y + offset);
    }
  }
}

}  // namespace ridable::linalg::HWY_NAMESPACE::block_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {
namespace {

auto select_inner_product_kernel() { return RIDABLE_DISPATCH(block_kernels::inner_product_kernel); }
auto select_combination_kernel() { return RIDABLE_DISPATCH(block_kernels::combination_kernel); }
auto select_symmetric_kernel() { return RIDABLE_DISPATCH(block_kernels::symmetric_kernel); }
auto select_sparse_block_kernel() { return RIDABLE_DISPATCH(block_kernels::sparse_kernel); }

}  // namespace
}  // namespace ridable::linalg

namespace ridable::spectral {

void compute_inner_products(Index length, ConstSpan a, ConstSpan x, Span out) {
  const int partition_count = linalg::choose_partition_count(std::ssize(a));
  Vector partial_sums;
  linalg::sum_partitions(partition_count, out, partial_sums, [&](int index, Span sum) {
    linalg::select_inner_product_kernel()(linalg::partition(length, index, partition_count), length, a.data(),
                                          std::ssize(a) / length, x.data(), std::ssize(x) / length, sum.data());
  });
}

void add_combinations(Index length, double factor, ConstSpan a, ConstSpan coefficients, Span x) {
  linalg::parallel_for(length, std::ssize(a) / length, [&](linalg::Range rows) {
    linalg::select_combination_kernel()(rows, length, factor, a.data(), std::ssize(a) / length, coefficients.data(),
                                        std::ssize(x) / length, x.data());
  });
}

void multiply_dense_block(const Array& a, ConstSpan x, Span y) {
  const Index n = a.rows();
  const int partition_count = linalg::choose_partition_count(n * n / 4);
  Vector partial_sums;
  // The partitions have equal areas of the triangle.
  const auto get_boundary = [&](double index) {
    return std::lround(std::sqrt(index / partition_count) * static_cast<double>(n));
  };
  linalg::sum_partitions(partition_count, y, partial_sums, [&](int index, Span sum) {
    linalg::select_symmetric_kernel()(a.values().data(), n, {get_boundary(index), get_boundary(index + 1)}, x.data(),
                                      sum.data());
  });
}

void multiply_sparse_block(const SparseMatrix& a, std::array<double, 3> factors, ConstSpan x, Span y) {
  linalg::parallel_for(a.rows(), 1 + a.nonzero_count() / a.rows(), [&](linalg::Range rows) {
    linalg::select_sparse_block_kernel()(a, rows, factors, x.data(), y.data());
  });
}

void interleave_columns(ConstSpan columns, Span rows) {
  const Index n = std::ssize(rows) / block_width;
  const Index width = std::ssize(columns) / n;
  linalg::parallel_for(n, 2 * block_width, [&](linalg::Range range) {
    for (Index i = range.begin; i < range.end; ++i) {
      for (Index c = 0; c < block_width; ++c) rows[i * block_width + c] = c < width ? columns[c * n + i] : 0;
    }
  });
}

void deinterleave_columns(ConstSpan rows, Span columns) {
  const Index n = std::ssize(rows) / block_width;
  const Index width = std::ssize(columns) / n;
  linalg::parallel_for(n, 2 * block_width, [&](linalg::Range range) {
    for (Index i = range.begin; i < range.end; ++i) {
      for (Index c = 0; c < block_width; ++c) {
        if (c < width) columns[c * n + i] = rows[i * block_width + c];
      }
    }
  });
}

}  // namespace ridable::spectral
#endif
