#include <ridable/framework/linalg/simd/short_loop.hpp>
#include <ridable/terms/term_kernels.hpp>

#include <algorithm>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/terms/term_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::HWY_NAMESPACE {
namespace {

using namespace linalg::HWY_NAMESPACE;

using TermTag = hn::CappedTag<double, autodiff::dual_lane_count>;
constexpr Index term_lane_count = lane_count_v<TermTag>;

// The product out += a'b of row-major matrices with `depth` rows. The rows of b and out are read in whole vectors.
struct SmallProduct {
  const double* a;
  Index a_stride;
  const double* b;
  Index b_stride;
  Index depth;
  double* out;
  Index out_stride;

  template <int RowCount, int VectorCount>
  HWY_INLINE void add_tile(Index row, Index column) const {
    const TermTag d;
    auto sums = make_zero_vectors<RowCount * VectorCount>(d);
    for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 3
      for (int r = 0; r < RowCount; ++r) {
#pragma GCC unroll 3
        for (int v = 0; v < VectorCount; ++v) {
          sums[r * VectorCount + v] =
              hn::MulAdd(hn::Set(d, a[k * a_stride + row + r]),
                         hn::LoadU(d, b + k * b_stride + column + v * term_lane_count), sums[r * VectorCount + v]);
        }
      }
    }
#pragma GCC unroll 9
    for (int i = 0; i < RowCount * VectorCount; ++i) {
      double* const target = out + (row + i / VectorCount) * out_stride + column + i % VectorCount * term_lane_count;
      hn::StoreU(hn::LoadU(d, target) + sums[i], d, target);
    }
  }

  template <int VectorCount>
  HWY_INLINE void add_strip(Index row_count, Index column) const {
    Index row = 0;
    for (; row + 3 <= row_count; row += 3) add_tile<3, VectorCount>(row, column);
    for (; row < row_count; ++row) add_tile<1, VectorCount>(row, column);
  }

  HWY_INLINE void add(Index row_count, Index column_count) const {
    Index column = 0;
    for (; column + 2 * term_lane_count < column_count; column += 3 * term_lane_count) add_strip<3>(row_count, column);
    if (column + term_lane_count < column_count) return add_strip<2>(row_count, column);
    if (column < column_count) add_strip<1>(row_count, column);
  }
};

HWY_INLINE void scale_term(double factor, Index row_count, Index stride, double* values, double* rows) {
  for (Index i = 0; i < row_count; ++i) values[i] *= factor;
  for (Index i = 0; rows != nullptr && i < row_count * stride; i += term_lane_count)
    hn::StoreU(hn::Set(TermTag(), factor) * hn::LoadU(TermTag(), rows + i), TermTag(), rows + i);
}

HWY_INLINE void multiply_by_weight(ConstSpan weight, Index row_count, Index stride, double* values, double* rows,
                                   double* scratch) {
  if (weight.size() == 1) return scale_term(weight[0], row_count, stride, values, rows);
  if (std::ssize(weight) == row_count) {
    for (Index i = 0; i < row_count; ++i)
      scale_term(weight[i], 1, stride, values + i, rows == nullptr ? nullptr : rows + i * stride);
    return;
  }
  for (Index i = 0; i < row_count; ++i) {
    double sum = 0;
    RIDABLE_SHORT_LOOP
    for (Index k = 0; k < row_count; ++k) sum += weight[k * row_count + i] * values[k];
    scratch[i] = sum;
  }
  RIDABLE_SHORT_LOOP
  for (Index i = 0; i < row_count; ++i) values[i] = scratch[i];
  if (rows == nullptr) return;
  for (Index i = 0; i < row_count * stride; i += term_lane_count) {
    hn::StoreU(hn::LoadU(TermTag(), rows + i), TermTag(), scratch + i);
    hn::StoreU(hn::Zero(TermTag()), TermTag(), rows + i);
  }
  SmallProduct{weight.data(), row_count, scratch, stride, row_count, rows, stride}.add(row_count, stride);
}

// Consecutive residuals of the same variables are accumulated as one.
HWY_INLINE Index count_repeated_terms(const TermBatch& batch, Index term) {
  const Index arity = batch.group.get_arity();
  const std::int32_t* const variables = batch.group.get_variables(term);
  const Index limit = batch.group.is_energy ? 0 : (batch.terms.end - term - 1) * arity;
  Index k = 0;
  while (k < limit && variables[k] == variables[k + arity]) ++k;
  return k < arity ? 1 : 1 + k / arity;
}

}  // namespace

double apply_term_weights_kernel(const TermBatch& batch, double* scratch) {
  const TermGroup& group = batch.group;
  const Index row_count = group.row_count;
  const Index stride = group.get_stride();
  if (group.is_energy) return std::accumulate(batch.values, batch.values + batch.terms.size(), 0.0);
  if (batch.terms.begin >= std::max(std::ssize(group.weight_ends), std::ssize(group.losses))) {
    return compute_inner_products(batch.terms.size() * row_count, batch.values, batch.values)[0] / 2;
  }
  double sum = 0;
  for (Index term = batch.terms.begin, i = 0; term < batch.terms.end; ++term, i += row_count) {
    double* const values = batch.values + i;
    double* const rows = batch.rows == nullptr ? nullptr : batch.rows + i * stride;
    if (const ConstSpan weight = group.get_weight(term); !weight.empty())
      multiply_by_weight(weight, row_count, stride, values, rows, scratch);
    double squared_norm = 0;
    RIDABLE_SHORT_LOOP
    for (Index k = 0; k < row_count; ++k) squared_norm += values[k] * values[k];
    const Loss::Value loss =
        term < std::ssize(group.losses) ? group.losses[term](squared_norm) : Loss::Value{squared_norm, 1};
    if (rows != nullptr && loss.slope != 1) scale_term(std::sqrt(loss.slope), row_count, stride, values, rows);
    sum += loss.value;
  }
  return sum / 2;
}

void accumulate_terms_kernel(const TermBatch& batch, const VariableLocation* locations, double* gradient,
                             const Index* block_offsets, double* matrix) {
  static constexpr double one = 1;
  const TermGroup& group = batch.group;
  const Index stride = group.get_stride();
  const Index arity = group.get_arity();
  const int* const dimensions = group.dimensions.data();
  const int* const first_columns = group.first_columns.data();
  for (Index term = batch.terms.begin, count = 0; term < batch.terms.end; term += count) {
    count = count_repeated_terms(batch, term);
    const Index depth = count * group.row_count;
    const double* const values = group.is_energy ? &one : batch.values + (term - batch.terms.begin) * group.row_count;
    const double* const rows = batch.rows + (term - batch.terms.begin) * count_buffer_rows(group) * stride;
    for (Index a = 0; a < arity; ++a) {
      double* const out = gradient + locations[group.get_variables(term)[a]].gradient_offset;
      SmallProduct{values, 1, rows + first_columns[a], stride, depth, out, 0}.add(1, dimensions[a]);
    }
    if (block_offsets == nullptr) continue;
    const Index* offset = block_offsets + (term - batch.terms.begin) * (arity * (arity + 1) / 2);
    for_each_argument_pair(group, [&](Index a, Index b) HWY_ATTR {
      if (*offset++ < 0) return;
      double* const out = matrix + offset[-1];
      const Index out_stride = pad_to_lanes(dimensions[b]);
      if (!group.is_energy) {
        return SmallProduct{rows + first_columns[a], stride, rows + first_columns[b], stride, depth, out, out_stride}
            .add(dimensions[a], dimensions[b]);
      }
      for (Index i = 0; i < dimensions[a]; ++i) {
        const double* const hessian_row = rows + (1 + first_columns[a] + i) * stride + first_columns[b];
        SmallProduct{&one, 0, hessian_row, 0, 1, out + i * out_stride, 0}.add(1, dimensions[b]);
      }
    });
  }
}

}  // namespace ridable::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable {

double apply_term_weights(const TermBatch& batch, double* scratch) {
  return RIDABLE_DISPATCH(apply_term_weights_kernel)(batch, scratch);
}

void accumulate_terms(const TermBatch& batch, const VariableLocation* locations, double* gradient,
                      const Index* block_offsets, double* matrix) {
  RIDABLE_DISPATCH(accumulate_terms_kernel)(batch, locations, gradient, block_offsets, matrix);
}

bool supports_avx2() { return linalg::instruction_set >= linalg::InstructionSet::avx2; }

}  // namespace ridable
#endif
