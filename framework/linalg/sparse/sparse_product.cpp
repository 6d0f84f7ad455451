#include <ridable/framework/linalg/sparse/parallel_rows.hpp>
#include <ridable/framework/linalg/sparse/sparse_product.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/framework/linalg/sparse/sparse_product.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/gather-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

void multiply_rows(double factor, const SparseMatrix& matrix, Range rows, const double* x, Index column_count,
                   double* out) {
  const SparseRows<double> a{matrix.row_offsets().data(), matrix.column_indices().data(), matrix.values().data(),
                             compute_prefetch_end(matrix.nonzero_count(), 8 * matrix.columns() * column_count)};
  // Process blocks of as many columns as fit in registers, then the remaining columns.
  Index column_offset = 0;
  const auto multiply_column_block = [&](auto d, auto vector_count) HWY_ATTR {
    constexpr Index lane_count = lane_count_v<decltype(d)>;
    for (Index i = rows.begin; i < rows.end; ++i) {
      const auto sums = multiply_sparse_row<vector_count()>(d, a, i, x + column_offset, column_count);
      for (int v = 0; v < vector_count(); ++v) {
        hn::StoreU(hn::Set(d, factor) * sums[v], d, out + i * column_count + column_offset + v * lane_count);
      }
    }
    column_offset += vector_count() * lane_count;
  };
  const RowTag<double> row_tag;
  const hn::CappedTag<double, 2> pair_tag;
  while (const Index vector_count = (column_count - column_offset) / lane_count_v<RowTag<double>>) {
    dispatch_constant(vector_count, [&](auto unroll_count) HWY_ATTR { multiply_column_block(row_tag, unroll_count); });
  }
  if (column_count - column_offset >= 2) multiply_column_block(pair_tag, std::integral_constant<int, 1>());
  if (column_offset < column_count) multiply_column_block(hn::CappedTag<double, 1>(), std::integral_constant<int, 1>());
}

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {

void multiply(double factor, const SparseMatrix& a, ConstSpan x, Index column_count, Span out) {
  parallel_for_rows(a.row_offsets(), 1 + column_count / 8, [&](Range rows) {
    RIDABLE_DISPATCH(multiply_rows)(factor, a, rows, x.data(), column_count, out.data());
  });
}

}  // namespace ridable::linalg
#endif
