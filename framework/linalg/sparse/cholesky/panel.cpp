#include <ridable/framework/linalg/simd/short_loop.hpp>
#include <ridable/framework/linalg/sparse/cholesky/panel.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include <algorithm>
#include <cmath>
#include <ranges>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/framework/linalg/sparse/cholesky/panel.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/tile-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {
namespace {

// The update target -= S T'. T is the block of `source` in `overlap` and `depth`, and S extends it to the last row.
struct PanelUpdate {
  const Panel& target;
  const Panel& source;
  Range depth;
  Range overlap;
  const SparseIndex* local_row_indices;

  Index get_target_column(Index source_row) const { return source.row_indices[source_row] - target.first_column; }
};

// T' is packed in strips of at most tile_width vectors. With `IsAligned`, each vector is an aligned window of the
// target's columns, with zeros where T has no row, so it is subtracted whole. Otherwise the products are scattered.
template <class Tag, bool IsAligned>
class UpdateStrip {
 public:
  HWY_INLINE explicit UpdateStrip(const PanelUpdate& update) : update_(update) {}

  // Processes a strip that starts at row `first_row` of T, and returns the next row.
  HWY_INLINE Index subtract(Index first_row) {
    const Index end_row = pack(first_row);
    if (vector_count_ == 1) subtract_rows<1>(first_row);
    if (vector_count_ == 2) subtract_rows<2>(first_row);
    if (vector_count_ == 3) subtract_rows<3>(first_row);
    return end_row;
  }

 private:
  static constexpr Index lane_count = lane_count_v<Tag>;
  static constexpr Index strip_width = tile_width * lane_count;

  HWY_INLINE Index pack(Index row) {
    const Index depth = update_.depth.size();
    vector_count_ = column_count_ = 0;
    for (const Index end_row = update_.overlap.end; row < end_row; ++row) {
      const Index column = update_.get_target_column(row);
      const Index lane = (IsAligned ? column : column_count_) & (lane_count - 1);
      if (IsAligned ? vector_count_ == 0 || columns_[vector_count_ - 1] != column - lane : lane == 0) {
        if (vector_count_ == tile_width) break;
        for (Index k = 0; k < depth; ++k) hn::Store(hn::Zero(Tag()), Tag(), get_packed(k, vector_count_));
        if (IsAligned) columns_[vector_count_] = column - lane;
        ++vector_count_;
      }
      if (!IsAligned) columns_[column_count_++] = column;
      const double* const entries = update_.source.row(row) + update_.depth.begin;
      double* const out = get_packed(0, vector_count_ - 1) + lane;
      RIDABLE_SHORT_LOOP
      for (Index k = 0; k < depth; ++k) out[k * strip_width] = entries[k];
    }
    return row;
  }

  HWY_INLINE double* get_packed(Index k, Index vector) { return &packed_[k * strip_width + vector * lane_count]; }

  // Vector stores may alias anything, so the loops read local copies.
  template <int VectorCount>
  HWY_INLINE void subtract_rows(Index row) {
    const Panel source = update_.source;
    const Panel target = update_.target;
    const Range depth = update_.depth;
    const SparseIndex* const local_row_indices = update_.local_row_indices;
    std::array<Index, VectorCount> windows;
    std::copy_n(columns_.begin(), VectorCount, windows.begin());
    const auto subtract_tiles = [&]<int RowCount>() HWY_ATTR {
      for (; row + RowCount <= source.height; row += RowCount) {
        const auto sums =
            multiply_tile<RowCount, VectorCount>(source.row(row) + depth.begin, source.stride, depth.size());
#pragma GCC unroll 6
        for (int r = 0; r < RowCount; ++r) {
          subtract_row<VectorCount>(&sums[r * VectorCount], windows,
                                    target.row(local_row_indices[source.row_indices[row + r]]));
        }
      }
    };
    // With four rows of three vectors, GCC spills an accumulator.
    if constexpr (VectorCount < 3) subtract_tiles.template operator()<6>();
    subtract_tiles.template operator()<3>();
    subtract_tiles.template operator()<1>();
  }

  template <int RowCount, int VectorCount>
  HWY_INLINE auto multiply_tile(const double* entries, Index stride, Index depth) {
    const Tag d;
    std::array<hn::Vec<Tag>, RowCount * VectorCount> sums;
#pragma GCC unroll 12
    for (int i = 0; i < RowCount * VectorCount; ++i)
      sums[i] = hn::Set(d, entries[i / VectorCount * stride]) * hn::Load(d, get_packed(0, i % VectorCount));
    for (Index k = 1; k < depth; ++k) {
#pragma GCC unroll 12
      for (int i = 0; i < RowCount * VectorCount; ++i) {
        sums[i] = hn::MulAdd(hn::Set(d, entries[i / VectorCount * stride + k]),
                             hn::Load(d, get_packed(k, i % VectorCount)), sums[i]);
      }
    }
    return sums;
  }

  template <int VectorCount>
  HWY_INLINE void subtract_row(const hn::Vec<Tag>* sums, const std::array<Index, VectorCount>& windows, double* row) {
    const Tag d;
    if constexpr (IsAligned) {
#pragma GCC unroll 3
      for (int v = 0; v < VectorCount; ++v) hn::StoreU(hn::LoadU(d, row + windows[v]) - sums[v], d, row + windows[v]);
    } else {
      HWY_ALIGN std::array<double, VectorCount * lane_count> products;
      for (int v = 0; v < VectorCount; ++v) hn::Store(sums[v], d, &products[v * lane_count]);
      for (Index j = 0; j < std::min(column_count_, std::ssize(products)); ++j) row[columns_[j]] -= products[j];
    }
  }

  const PanelUpdate& update_;
  Index vector_count_ = 0;
  Index column_count_ = 0;
  std::array<Index, strip_width> columns_;  // in the target: of each window, or of each packed column
  HWY_ALIGN std::array<double, max_panel_width * strip_width> packed_;
};

template <class Tag, bool IsAligned>
HWY_NOINLINE void subtract_strips(const PanelUpdate& update) {
  UpdateStrip<Tag, IsAligned> strip(update);
  for (Index row = update.overlap.begin; row < update.overlap.end;) row = strip.subtract(row);
}

template <class Tag>
HWY_INLINE void subtract_in_cheaper_layout(const PanelUpdate& update) {
  constexpr Index lane_count = lane_count_v<Tag>;
  // Scattering a vector takes as long as two of its multiply-adds for each lane.
  constexpr Index scatter_cost = 2 * lane_count;
  const Index depth = update.depth.size();
  Index window_count = 1;
  for (Index row = update.overlap.begin + 1; depth > scatter_cost && row < update.overlap.end; ++row) {
    window_count += Index{(update.get_target_column(row) ^ update.get_target_column(row - 1)) >= lane_count};
  }
  const Index vector_count = (update.overlap.size() + lane_count - 1) / lane_count;
  const bool is_aligned =
      update.target.stride % lane_count == 0 && window_count * depth <= vector_count * (depth + scatter_cost);
  is_aligned ? subtract_strips<Tag, true>(update) : subtract_strips<Tag, false>(update);
}

HWY_INLINE void subtract_rank_one(const PanelUpdate& update) {
  const double* const entries = update.source.values;
  for (Index i = update.overlap.begin; i < update.source.height; ++i) {
    double* const row = update.target.row(update.local_row_indices[update.source.row_indices[i]]);
    for (Index j = update.overlap.begin; j < std::min(i + 1, update.overlap.end); ++j)
      row[update.get_target_column(j)] -= entries[i] * entries[j];
  }
}

HWY_INLINE void subtract_in_chunks(PanelUpdate update) {
  for (const Index end = update.depth.end; update.depth.begin < end; update.depth.begin += max_panel_width) {
    update.depth.end = std::min(end, update.depth.begin + max_panel_width);
    if (std::min<Index>(update.target.width, update.depth.size()) > max_narrow_panel_width) {
      subtract_in_cheaper_layout<hn::CappedTag<double, 8>>(update);
    } else {
      subtract_in_cheaper_layout<hn::CappedTag<double, 4>>(update);
    }
  }
}

// Factors at most `Width` columns, whose earlier updates have been subtracted.
template <int Width>
HWY_INLINE bool factor_columns(const Panel& panel, Range columns) {
  if constexpr (Width > 1) {
    if (columns.size() < Width) return factor_columns<Width - 1>(panel, columns);
  }
  std::array<std::array<double, Width>, Width> block;  // with reciprocals on the diagonal
  const auto substitute = [&](double* HWY_RESTRICT row, int count) HWY_ATTR {
    for (int j = 0; j < count; ++j) {
      double entry = row[j];
      for (int k = 0; k < j; ++k) entry -= row[k] * block[j][k];
      row[j] = entry * block[j][j];
    }
  };
#pragma GCC unroll 4
  for (int i = 0; i < Width; ++i) {
    double* const row = panel.row(columns.begin + i) + columns.begin;
    substitute(row, i);
    double pivot = row[i];
    for (int j = 0; j < i; ++j) pivot -= row[j] * (block[i][j] = row[j]);
    if (!(pivot > 0 && pivot < infinity)) return false;
    row[i] = std::sqrt(pivot);
    block[i][i] = 1 / row[i];
  }
  RIDABLE_SHORT_LOOP
  for (Index i = columns.end; i < panel.height; ++i) substitute(panel.row(i) + columns.begin, Width);
  return true;
}

bool factor_recursively(const Panel& panel, Range columns, const SparseIndex* local_row_indices) {
  if (columns.size() <= 4) return factor_columns<4>(panel, columns);
  const Range left{columns.begin, columns.begin + (columns.size() + 7) / 8 * 4};
  const Range right{left.end, columns.end};
  if (!factor_recursively(panel, left, local_row_indices)) return false;
  subtract_in_chunks({panel, panel, left, right, local_row_indices});
  return factor_recursively(panel, right, local_row_indices);
}

}  // namespace

void subtract_update_kernel(const Panel& target, const Panel& source, Range overlap,
                            const SparseIndex* local_row_indices) {
  const PanelUpdate update{target, source, {0, source.width}, overlap, local_row_indices};
  source.width == 1 ? subtract_rank_one(update) : subtract_in_chunks(update);
}

bool factor_panel_kernel(const Panel& panel, const SparseIndex* local_row_indices) {
  return factor_recursively(panel, {0, panel.width}, local_row_indices);
}

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {

void Panel::subtract_update(const Panel& source, Index first_row, Index end_row,
                            const SparseIndex* local_row_indices) const {
  RIDABLE_DISPATCH(subtract_update_kernel)(*this, source, {first_row, end_row}, local_row_indices);
}

bool Panel::factor(const SparseIndex* local_row_indices) const {
  return RIDABLE_DISPATCH(factor_panel_kernel)(*this, local_row_indices);
}

// In reverse order, each entry of x is read before it is overwritten.
void multiply_by_lower_triangle(std::span<const Panel> factor, Span x, Index rhs_count) {
  for (Index k = 0; k < rhs_count; ++k) {
    for (const Panel& panel : std::views::reverse(factor)) {
      const double* const values = &x[panel.first_column * rhs_count + k];
      for (Index i = panel.height - 1; i >= 0; --i) {
        double& product = x[panel.row_indices[i] * rhs_count + k];
        if (i < panel.width) product *= panel.row(i)[i];
        for (Index j = 0; j < std::min<Index>(i, panel.width); ++j) product += panel.row(i)[j] * values[j * rhs_count];
      }
    }
  }
}

void multiply_by_upper_triangle(std::span<const Panel> factor, Span x, Index rhs_count) {
  for (Index k = 0; k < rhs_count; ++k) {
    for (const Panel& panel : factor) {
      double* const products = &x[panel.first_column * rhs_count + k];
      for (Index i = 0; i < panel.height; ++i) {
        const double value = x[panel.row_indices[i] * rhs_count + k];
        if (i < panel.width) products[i * rhs_count] = panel.row(i)[i] * value;
        for (Index j = 0; j < std::min<Index>(i, panel.width); ++j) products[j * rhs_count] += panel.row(i)[j] * value;
      }
    }
  }
}

}  // namespace ridable::linalg
#endif
