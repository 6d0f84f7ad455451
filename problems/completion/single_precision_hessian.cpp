#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/completion/padded_rows.hpp>
#include <ridable/problems/completion/single_precision_hessian.hpp>

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/problems/completion/single_precision_hessian.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/gather-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE::single_precision_hessian {

using View = SinglePrecisionHessian::View;

using FloatTag = RowTag<float>;
constexpr Index float_lane_count = lane_count_v<FloatTag>;

// Writes the sum of the lanes of each vector to `out`.
HWY_INLINE void store_lane_sums(const std::array<hn::Vec<FloatTag>, 4>& vectors, float* out) {
  const FloatTag d;
#if HWY_MAX_BYTES >= 32
  const auto add_interleaved = [&](auto a, auto b)
                                   HWY_ATTR { return hn::InterleaveLower(d, a, b) + hn::InterleaveUpper(d, a, b); };
  const auto sums = add_interleaved(add_interleaved(vectors[0], vectors[2]), add_interleaved(vectors[1], vectors[3]));
  const hn::Half<FloatTag> half;
  hn::StoreU(hn::LowerHalf(half, sums) + hn::UpperHalf(half, sums), half, out);
#else
  for (int e = 0; e < 4; ++e) out[e] = reduce_sum(d, vectors[e]);
#endif
}

// Consecutive entries of one row, few enough that their operands stay in the L1 cache between the two passes.
struct Chunk {
  static constexpr Index max_size = 64;

  Index stride;
  Index size;
  const SparseIndex* columns;
  const float* l;
  const float* right_operands;

  HWY_INLINE const float* get_right_operand(Index e) const { return right_operands + 2 * stride * columns[e]; }

  // Writes ds = dl'r + l'dr for each entry, and up to 3 further values.
  HWY_INLINE void compute_residual_derivatives(float* ds) const {
    const FloatTag d;
    for (Index first = 0; first < size; first += 4) {
      auto sums = make_zero_vectors<4>(d);
      for (int e = 0; e < 4; ++e) {
        const float* const r = get_right_operand(std::min(first + e, size - 1));
        for (Index c = 0; c < stride; c += float_lane_count) {
          sums[e] = hn::MulAdd(hn::LoadU(d, l + stride + c), hn::LoadU(d, r + c), sums[e]);
          sums[e] = hn::MulAdd(hn::LoadU(d, l + c), hn::LoadU(d, r + stride + c), sums[e]);
        }
      }
      store_lane_sums(sums, ds + first);
    }
  }

  // Adds ds r + s dr to the row of L, and ds l + s dl to the rows of R, for V vectors from element `c`. Prefetches the
  // operands of `next_columns`.
  template <int V>
  HWY_INLINE void add_products(Index c, const float* s, const float* ds, const SparseIndex* next_columns,
                               float* left_product, float* right_products) const {
    const FloatTag d;
    auto sums = make_zero_vectors<2 * V>(d);
    auto left_operands = sums;
    for (int v = 0; v < V; ++v) {
      left_operands[v] = hn::LoadU(d, l + c + v * float_lane_count);
      left_operands[V + v] = hn::LoadU(d, l + stride + c + v * float_lane_count);
    }
    for (Index e = 0; e < size; ++e) {
      const float* const next_r = right_operands + 2 * stride * next_columns[e] + c;
      hwy::Prefetch(next_r);
      hwy::Prefetch(next_r + stride);
      hwy::Prefetch(right_products + next_columns[e] * stride + c);
      const float* const r = get_right_operand(e) + c;
      float* const out = right_products + columns[e] * stride + c;
      const auto residual = hn::Set(d, s[e]);
      const auto derivative = hn::Set(d, ds[e]);
      for (int v = 0; v < V; ++v) {
        const Index offset = v * float_lane_count;
        sums[v] = hn::MulAdd(derivative, hn::LoadU(d, r + offset), sums[v]);
        sums[V + v] = hn::MulAdd(residual, hn::LoadU(d, r + stride + offset), sums[V + v]);
        const auto sum = hn::MulAdd(derivative, left_operands[v], hn::LoadU(d, out + offset));
        hn::StoreU(hn::MulAdd(residual, left_operands[V + v], sum), d, out + offset);
      }
    }
    for (int v = 0; v < V; ++v) {
      float* const out = left_product + c + v * float_lane_count;
      hn::StoreU(sums[v] + sums[V + v] + hn::LoadU(d, out), d, out);
    }
  }
};

HWY_INLINE void add_row_terms(const View& view, Index stride, Range rows) {
  const SparseIndex* const columns = view.m.column_indices().data();
  const float* const right_operands = view.operands + 2 * view.m.rows() * stride;
  std::array<float, Chunk::max_size> ds;
  for (Index i = rows.begin; i < rows.end; ++i) {
    const Index end = view.m.row_offsets()[i + 1];
    for (Index k = view.m.row_offsets()[i]; k < end; k += Chunk::max_size) {
      const Chunk chunk{stride, std::min(Chunk::max_size, end - k), columns + k, view.operands + 2 * i * stride,
                        right_operands};
      chunk.compute_residual_derivatives(ds.data());
      const SparseIndex* const next_columns =
          columns + std::min(k + Chunk::max_size, view.m.nonzero_count() - chunk.size);
      float* const left_product = view.left_product + i * stride;
      Index c = 0;
      for (; c + float_lane_count < stride; c += 2 * float_lane_count) {
        chunk.add_products<2>(c, view.residuals + k, ds.data(), next_columns, left_product, view.right_product);
      }
      if (c < stride)
        chunk.add_products<1>(c, view.residuals + k, ds.data(), next_columns, left_product, view.right_product);
    }
  }
}

// A constant stride unrolls the loops.
void add_terms(View view, Range rows) {
  if (view.stride == 8) return add_row_terms(view, 8, rows);
  if (view.stride == 16) return add_row_terms(view, 16, rows);
  add_row_terms(view, view.stride, rows);
}

}  // namespace ridable::linalg::HWY_NAMESPACE::single_precision_hessian
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {

SinglePrecisionHessian::SinglePrecisionHessian(const SparseMatrix& m, Index rank, double unit)
    : m_(m),
      rank_(rank),
      stride_((rank + 7) / 8 * 8),
      unit_(unit),
      operands_(2 * (m.rows() + m.columns()) * stride_, 0),
      residuals_(m.nonzero_count()) {}

void SinglePrecisionHessian::move_to(ConstSpan factors, SampledResidual& residual) {
  set_operands(factors, 1 / std::sqrt(unit_), 0);
  residual.write_residuals(1 / unit_, residuals_);
}

void SinglePrecisionHessian::apply_hessian(ConstSpan direction, Span out) {
  const double direction_norm = norm(direction);
  set_operands(direction, direction_norm > 0 ? 1 / direction_norm : 0, stride_);

  // Each partition has its own rows for R, so their total size is limited to a fraction of the work.
  const int partition_count = static_cast<int>(std::min<Index>(choose_partition_count(m_.nonzero_count() * stride_ / 4),
                                                               1 + m_.nonzero_count() / (16 * m_.columns())));
  const Index right_size = m_.columns() * stride_;
  products_.resize(m_.rows() * stride_ + partition_count * right_size);
  float* const right_product = &products_[m_.rows() * stride_];
  const double scale = unit_ * direction_norm;
  run_tasks(partition_count, [&](int index) {
    const Range rows = partition(m_.rows(), index, partition_count);
    const View view{
        m_, stride_, operands_.data(), residuals_.data(), products_.data(), right_product + index * right_size};
    std::ranges::fill(rows.slice(std::span(products_), stride_), 0.0F);
    std::fill_n(view.right_product, right_size, 0.0F);
    RIDABLE_DISPATCH(single_precision_hessian::add_terms)(view, rows);
  });
  parallel_for(right_size, partition_count - 1, [&](Range entries) {
    for (int index = 1; index < partition_count; ++index) {
      for (Index k = entries.begin; k < entries.end; ++k) right_product[k] += right_product[index * right_size + k];
    }
  });
  copy_rows(m_.rows() + m_.columns(), rank_, products_.data(), stride_, out.data(), rank_, scale);
}

void SinglePrecisionHessian::set_operands(ConstSpan values, double scale, Index first_column) {
  copy_rows(m_.rows() + m_.columns(), rank_, values.data(), rank_, &operands_[first_column], 2 * stride_, scale);
}

}  // namespace ridable::linalg
#endif
