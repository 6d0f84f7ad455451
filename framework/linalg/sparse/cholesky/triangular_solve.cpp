#include <ridable/framework/linalg/sparse/cholesky/panel.hpp>

#include <algorithm>
#include <array>
#include <ranges>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/framework/linalg/sparse/cholesky/triangular_solve.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/lanes-inl.hpp>

#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {
namespace {

// The number of rows or columns of a panel whose unknowns stay in registers.
constexpr int max_strip_size = 4;

// One row of the right-hand sides, in the widest vectors that divide it.
template <int RhsCount>
struct RhsRow {
  using Tag = hn::CappedTag<double, RhsCount & -RhsCount>;
  static constexpr int vector_count = RhsCount / lane_count_v<Tag>;

  HWY_INLINE void load(const double* x, Index row) {
    for (int v = 0; v < vector_count; ++v) vectors[v] = hn::LoadU(Tag(), x + row * RhsCount + v * lane_count_v<Tag>);
  }
  HWY_INLINE void store(double* x, Index row) const {
    for (int v = 0; v < vector_count; ++v) hn::StoreU(vectors[v], Tag(), x + row * RhsCount + v * lane_count_v<Tag>);
  }
  HWY_INLINE void subtract_scaled(double factor, const RhsRow& other) {
    for (int v = 0; v < vector_count; ++v)
      vectors[v] = hn::NegMulAdd(hn::Set(Tag(), factor), other.vectors[v], vectors[v]);
  }
  HWY_INLINE void scale(double factor) {
    for (int v = 0; v < vector_count; ++v) vectors[v] *= hn::Set(Tag(), factor);
  }

  std::array<hn::Vec<Tag>, vector_count> vectors;
};

// Substitution with `Width` columns of a panel, from their diagonal block down to `row_end`.
template <int RhsCount, bool IsForward, int Width = max_strip_size>
// NOLINTNEXTLINE(*-cognitive-complexity): its branches are resolved at compile time
HWY_INLINE void substitute_columns(const Panel& panel, Index first_column, Index row_end, double* HWY_RESTRICT x) {
  if constexpr (Width > 1) {
    if (panel.width - first_column < Width)
      return substitute_columns<RhsCount, IsForward, Width - 1>(panel, first_column, row_end, x);
  }
  const Index stride = panel.stride;
  const double* const entries = panel.values + first_column;
  const double* const diagonal_block = entries + first_column * stride;
  const SparseIndex* const row_indices = panel.row_indices;
  const Index first_unknown = panel.first_column + first_column;
  std::array<RhsRow<RhsCount>, Width> unknowns;
  RhsRow<RhsCount> row;
  for (int j = 0; j < Width; ++j) unknowns[j].load(x, first_unknown + j);
  if constexpr (IsForward) {
    for (int j = 0; j < Width; ++j) {
      for (int l = 0; l < j; ++l) unknowns[j].subtract_scaled(diagonal_block[j * stride + l], unknowns[l]);
      unknowns[j].scale(1 / diagonal_block[j * stride + j]);
    }
    for (Index i = first_column + Width; i < row_end; ++i) {
      row.load(x, row_indices[i]);
      for (int j = 0; j < Width; ++j) row.subtract_scaled(entries[i * stride + j], unknowns[j]);
      row.store(x, row_indices[i]);
    }
  } else {
    for (Index i = row_end - 1; i >= first_column + Width; --i) {
      row.load(x, row_indices[i]);
      for (int j = 0; j < Width; ++j) unknowns[j].subtract_scaled(entries[i * stride + j], row);
    }
    for (int j = Width - 1; j >= 0; --j) {
      unknowns[j].scale(1 / diagonal_block[j * stride + j]);
      for (int l = 0; l < j; ++l) unknowns[l].subtract_scaled(diagonal_block[j * stride + l], unknowns[j]);
    }
  }
  for (int j = 0; j < Width; ++j) unknowns[j].store(x, first_unknown + j);
}

// Substitution with `Height` rows of a panel, in its first `column_count` columns.
template <int RhsCount, bool IsForward, int Height>
// NOLINTNEXTLINE(*-cognitive-complexity): as above
HWY_INLINE void substitute_rows(const Panel& panel, Index first_row, Index column_count, double* HWY_RESTRICT x) {
  const Index stride = panel.stride;
  const double* const entries = panel.row(first_row);
  const SparseIndex* const row_indices = panel.row_indices + first_row;
  double* const unknowns = x + Index{panel.first_column} * RhsCount;
  // The hardware prefetcher does not follow short interleaved rows.
  for (Index k = 0; k < Height * stride; k += 8) hwy::Prefetch(entries + 2 * Height * stride + k);
  if constexpr (RhsCount == 1 && IsForward) {
    const auto products = sum_over_lanes<Height>(column_count, [&](auto d, Index j, auto& sums) HWY_ATTR {
      for (int i = 0; i < Height; ++i)
        sums[i] = hn::MulAdd(hn::LoadU(d, entries + i * stride + j), hn::LoadU(d, unknowns + j), sums[i]);
    });
    for (int i = 0; i < Height; ++i) x[row_indices[i]] -= products[i];
  } else if constexpr (RhsCount == 1) {
    std::array<double, Height> factors;
    for (int i = 0; i < Height; ++i) factors[i] = x[row_indices[i]];
    for_each_lane_group(column_count, [&](auto d, Index j) HWY_ATTR {
      auto sum = hn::LoadU(d, unknowns + j);
      for (int i = 0; i < Height; ++i)
        sum = hn::NegMulAdd(hn::LoadU(d, entries + i * stride + j), hn::Set(d, factors[i]), sum);
      hn::StoreU(sum, d, unknowns + j);
    });
  } else {
    std::array<RhsRow<RhsCount>, Height> rows;
    RhsRow<RhsCount> unknown;
    for (int i = 0; i < Height; ++i) rows[i].load(x, row_indices[i]);
    for (Index j = 0; j < column_count; ++j) {
      unknown.load(unknowns, j);
      for (int i = 0; i < Height; ++i) {
        IsForward ? rows[i].subtract_scaled(entries[i * stride + j], unknown)
                  : unknown.subtract_scaled(entries[i * stride + j], rows[i]);
      }
      if (!IsForward) unknown.store(unknowns, j);
    }
    for (int i = 0; IsForward && i < Height; ++i) rows[i].store(x, row_indices[i]);
  }
}

template <int RhsCount, bool IsForward>
HWY_NOINLINE void substitute_row_range(const Panel& panel, Index begin, Index end, Index column_count, double* x) {
  for (; begin + max_strip_size <= end; begin += max_strip_size)
    substitute_rows<RhsCount, IsForward, max_strip_size>(panel, begin, column_count, x);
  for (; begin < end; ++begin) substitute_rows<RhsCount, IsForward, 1>(panel, begin, column_count, x);
}

// A wide panel is traversed by rows, because a strip of columns would use only a part of each cache line.
template <int RhsCount>
void substitute_forward(std::span<const Panel> factor, double* x) {
  for (const Panel& panel : factor) {
    const bool is_wide = panel.width > max_narrow_panel_width;
    for (Index j = 0; j < panel.width; j += max_strip_size) {
      const Index row_end = is_wide ? std::min<Index>(j + max_strip_size, panel.width) : panel.height;
      if (is_wide) substitute_row_range<RhsCount, true>(panel, j, row_end, j, x);
      substitute_columns<RhsCount, true>(panel, j, row_end, x);
    }
    if (is_wide) substitute_row_range<RhsCount, true>(panel, panel.width, panel.height, panel.width, x);
  }
}

template <int RhsCount>
void substitute_backward(std::span<const Panel> factor, double* x) {
  for (const Panel& panel : std::views::reverse(factor)) {
    const bool is_wide = panel.width > max_narrow_panel_width;
    if (is_wide) substitute_row_range<RhsCount, false>(panel, panel.width, panel.height, panel.width, x);
    for (Index j = (panel.width - 1) / max_strip_size * max_strip_size; j >= 0; j -= max_strip_size) {
      const Index row_end = is_wide ? std::min<Index>(j + max_strip_size, panel.width) : panel.height;
      substitute_columns<RhsCount, false>(panel, j, row_end, x);
      if (is_wide) substitute_row_range<RhsCount, false>(panel, j, row_end, j, x);
    }
  }
}

}  // namespace

void substitute_kernel(std::span<const Panel> factor, Triangle triangle, double* x, Index rhs_count) {
  constexpr std::array forward_kernels{substitute_forward<1>, substitute_forward<2>, substitute_forward<3>,
                                       substitute_forward<4>, substitute_forward<5>, substitute_forward<6>};
  constexpr std::array backward_kernels{substitute_backward<1>, substitute_backward<2>, substitute_backward<3>,
                                        substitute_backward<4>, substitute_backward<5>, substitute_backward<6>};
  static_assert(forward_kernels.size() == max_rhs_count);
  (triangle == Triangle::lower ? forward_kernels : backward_kernels)[rhs_count - 1](factor, x);
}

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {

void solve_triangular(std::span<const Panel> factor, Triangle triangle, Span x, Index rhs_count) {
  RIDABLE_DISPATCH(substitute_kernel)(factor, triangle, x.data(), rhs_count);
}

}  // namespace ridable::linalg
#endif
