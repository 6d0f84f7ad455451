#include <ridable/framework/linalg/precision.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/problems/completion/padded_rows.hpp>
#include <ridable/problems/completion/row_systems.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/problems/completion/row_systems.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/gather-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE::row_systems {

using View = RowSystems::View;
using FloatTag = RowTag<float>;
constexpr Index float_lane_count = lane_count_v<FloatTag>;
constexpr Index group_size = RowSystems::group_size;

// Returns the offset of entry (k, l), with l <= k, in a group of lower triangles.
constexpr Index get_triangle_offset(Index k, Index l) { return (k * (k + 1) / 2 + l) * group_size; }

// Writes the tile of sum_j y_j y_j' with K rows and V vectors whose first entry is (first_row, first_column).
template <int K, int V>
HWY_INLINE void compute_gram_tile(const View& view, Index i, Index first_row, Index first_column, float* gram) {
  const FloatTag d;
  const SparseIndex* const columns = view.m.column_indices().data();
  const Index last_entry = view.m.nonzero_count() - 1;
  auto sums = make_zero_vectors<K * V>(d);
  for (Index entry = view.m.row_offsets()[i], end = view.m.row_offsets()[i + 1]; entry < end; ++entry) {
    const float* const y = view.operand + first_row + columns[entry] * view.stride;
    hwy::Prefetch(view.operand + first_row + columns[std::min(entry + prefetch_distance, last_entry)] * view.stride);
    for (int v = 0; v < V; ++v) {
      const auto values = hn::LoadU(d, y + (first_column - first_row) + v * float_lane_count);
      for (int k = 0; k < K; ++k) sums[k * V + v] = hn::MulAdd(hn::Set(d, y[k]), values, sums[k * V + v]);
    }
  }
  for (int k = 0; k < K; ++k) {
    for (int v = 0; v < V; ++v) {
      hn::StoreU(sums[k * V + v], d, gram + (first_row + k) * view.stride + first_column + v * float_lane_count);
    }
  }
}

// Writes at least the lower triangle. Each tile has 8 accumulators, which hide the latency of the additions.
HWY_INLINE void compute_gram_matrix(const View& view, Index i, float* gram) {
  for (Index first_row = 0; first_row < view.rank; first_row += 8) {
    const Index end_row = std::min(first_row + 8, view.rank);
    Index column = 0;
    for (; column + float_lane_count < end_row; column += 2 * float_lane_count) {
      for (Index row = first_row; row < end_row; row += 4) compute_gram_tile<4, 2>(view, i, row, column, gram);
    }
    if (column < end_row) compute_gram_tile<8, 1>(view, i, first_row, column, gram);
  }
}

// Factors one matrix per lane in place. The damping exceeds the rounding error, so a singular matrix has a factor too.
HWY_INLINE void factor_lanes(Index rank, float* triangles) {
  const FloatTag d;
  const auto damping = hn::Set(d, static_cast<float>(2 * float_epsilon * static_cast<double>(rank)));
  for (Index k = 0; k < rank; ++k) {
    float* const row = triangles + get_triangle_offset(k, 0);
    for (Index l = 0; l <= k; ++l) {
      const float* const previous_row = triangles + get_triangle_offset(l, 0);
      const auto entry = hn::LoadU(d, row + l * group_size);
      auto value = entry;
      for (Index p = 0; p < l * group_size; p += group_size) {
        value = hn::NegMulAdd(hn::LoadU(d, row + p), hn::LoadU(d, previous_row + p), value);
      }
      value = l < k ? value * hn::LoadU(d, previous_row + l * group_size)
                    : hn::Set(d, 1) / hn::Sqrt(hn::MulAdd(damping, entry, hn::ZeroIfNegative(value)));
      hn::StoreU(value, d, row + l * group_size);
    }
  }
}

void factor_rows(View view, Range rows, const double* weights, double* gram_diagonals, float* factors) {
  constexpr float min_diagonal = 1e-30F;
  const double inverse_unit = 1 / view.unit;
  Buffer<float> gram(view.stride * view.stride);
  for (Index first_row = rows.begin; first_row < rows.end; first_row += group_size) {
    float* const triangles = factors + first_row * view.get_triangle_size();
    for (Index lane = 0; lane < group_size; ++lane) {
      const Index i = std::min(first_row + lane, rows.end - 1);  // unused lanes repeat the last row
      compute_gram_matrix(view, i, gram.data());
      for (Index k = 0; k < view.rank; ++k) {
        float* const row = triangles + get_triangle_offset(k, 0) + lane;
        for (Index l = 0; l < k; ++l) row[l * group_size] = gram[k * view.stride + l];
        const float diagonal = gram[k * view.stride + k];
        gram_diagonals[i * view.rank + k] = view.unit * diagonal;
        row[k * group_size] = diagonal + static_cast<float>(inverse_unit * weights[i * view.rank + k]) + min_diagonal;
      }
    }
    for (Index lane = 0; lane < group_size; lane += float_lane_count) factor_lanes(view.rank, triangles + lane);
  }
}

// Solves the triangular systems of a group in place, one per lane.
template <bool IsTransposed>
HWY_INLINE void substitute_lanes(Index rank, const float* triangles, double* x) {
  const RowTag<double> d;
  constexpr Index lane_count = lane_count_v<RowTag<double>>;
  constexpr int vector_count = group_size / lane_count;
  const auto load_entries = [&](const float* entries) HWY_ATTR {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, RowTag<double>>(), entries));
  };
  for (Index step = 0; step < rank; ++step) {
    const Index k = IsTransposed ? rank - 1 - step : step;
    auto sums = make_zero_vectors<vector_count>(d);
    const float* entries = triangles + (IsTransposed ? get_triangle_offset(rank - 1, k) : get_triangle_offset(k, 0));
    for (Index l = IsTransposed ? rank - 1 : 0; l != k; l += IsTransposed ? -1 : 1) {
      for (int v = 0; v < vector_count; ++v) {
        sums[v] = hn::MulAdd(load_entries(entries + v * lane_count), hn::LoadU(d, x + l * group_size + v * lane_count),
                             sums[v]);
      }
      entries += IsTransposed ? -l * group_size : group_size;
    }
    for (int v = 0; v < vector_count; ++v) {
      double* const out = x + k * group_size + v * lane_count;
      hn::StoreU((hn::LoadU(d, out) - sums[v]) * load_entries(entries + v * lane_count), d, out);
    }
  }
}

void solve_rows(View view, Range rows, bool is_transposed, const float* factors, double* x) {
  const double scale = 1 / std::sqrt(view.unit);
  Vector group(view.rank * group_size, 0);
  for (Index first_row = rows.begin; first_row < rows.end; first_row += group_size) {
    const Index row_count = std::min(group_size, rows.end - first_row);
    double* const values = x + first_row * view.rank;
    for (Index lane = 0; lane < row_count; ++lane) {
      for (Index k = 0; k < view.rank; ++k) group[k * group_size + lane] = values[lane * view.rank + k];
    }
    const float* const triangles = factors + first_row * view.get_triangle_size();
    const Index group_entry_count = group_size * view.get_triangle_size();
    if (first_row + group_size < rows.end) {
      for (Index k = 0; k < group_entry_count; k += 16) hwy::Prefetch(triangles + group_entry_count + k);
    }
    is_transposed ? substitute_lanes<true>(view.rank, triangles, group.data())
                  : substitute_lanes<false>(view.rank, triangles, group.data());
    for (Index lane = 0; lane < row_count; ++lane) {
      for (Index k = 0; k < view.rank; ++k) values[lane * view.rank + k] = scale * group[k * group_size + lane];
    }
  }
}

template <bool IsSigned>
void sum_neighbor_rows(View view, Range rows, double unit, double* out) {
  static constexpr std::array signs{1.0F, -1.0F};
  const double* const values = view.m.values().data();
  const FloatTag d;
  const SparseIndex* const columns = view.m.column_indices().data();
  Buffer<float> row(view.stride);
  for (Index i = rows.begin; i < rows.end; ++i) {
    const Index end = view.m.row_offsets()[i + 1];
    for (Index c = 0; c < view.rank; c += float_lane_count) {
      const auto load_neighbor = [&](Index entry) HWY_ATTR {
        const auto neighbor = hn::LoadU(d, view.operand + columns[entry] * view.stride + c);
        return IsSigned ? neighbor * hn::Set(d, signs[static_cast<int>(values[entry] < 0)]) : neighbor;
      };
      auto sum = hn::Zero(d);
      Index k = view.m.row_offsets()[i];
      for (; k + 4 <= end; k += 4) {
        sum += (load_neighbor(k) + load_neighbor(k + 1)) + (load_neighbor(k + 2) + load_neighbor(k + 3));
      }
      for (; k < end; ++k) sum += load_neighbor(k);
      hn::StoreU(sum, d, &row[c]);
    }
    for (Index k = 0; k < view.rank; ++k) out[i * view.rank + k] = unit * row[k];
  }
}

}  // namespace ridable::linalg::HWY_NAMESPACE::row_systems
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {

RowSystems::RowSystems(const SparseMatrix& m, Index rank, double unit)
    : m_(m), rank_(rank), stride_((rank + 7) / 8 * 8), unit_(unit) {
  const Index padded_row_count = (m.rows() + group_size - 1) / group_size * group_size;
  require_memory(4 * static_cast<double>(padded_row_count) * static_cast<double>(make_view().get_triangle_size()),
                 "the normal matrices of the rows");
  operand_.assign(m.columns() * stride_, 0);
  factors_.resize(padded_row_count * make_view().get_triangle_size());
}

void RowSystems::factor_matrices(ConstSpan y, ConstSpan weights, Span gram_diagonals) {
  set_operand(y, 1 / std::sqrt(unit_));
  parallel_for(m_.rows(), (rank_ + m_.nonzero_count() / m_.rows()) * rank_ * stride_ / 8, [&](Range rows) {
    RIDABLE_DISPATCH(row_systems::factor_rows)(make_view(), rows, weights.data(), gram_diagonals.data(),
                                               factors_.data());
  });
}

void RowSystems::sum_rows(bool is_signed, ConstSpan values, double unit, Span out) {
  set_operand(values, 1 / unit);
  const auto kernel = is_signed ? RIDABLE_DISPATCH(row_systems::sum_neighbor_rows<true>)
                                : RIDABLE_DISPATCH(row_systems::sum_neighbor_rows<false>);
  parallel_for(m_.rows(), (1 + m_.nonzero_count() / m_.rows()) * stride_ / 8,
               [&](Range rows) { kernel(make_view(), rows, unit, out.data()); });
}

void RowSystems::solve_triangular(bool is_transposed, Span x) const {
  parallel_for(m_.rows(), rank_ * rank_, [&](Range rows) {
    RIDABLE_DISPATCH(row_systems::solve_rows)(make_view(), rows, is_transposed, factors_.data(), x.data());
  });
}

void RowSystems::set_operand(ConstSpan values, double scale) {
  copy_rows(m_.columns(), rank_, values.data(), rank_, operand_.data(), stride_, scale);
}

}  // namespace ridable::linalg
#endif
