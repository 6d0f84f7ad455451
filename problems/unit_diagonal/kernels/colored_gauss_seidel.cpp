#include <ridable/framework/linalg/sparse/parallel_rows.hpp>
#include <ridable/problems/unit_diagonal/kernels/colored_gauss_seidel.hpp>

#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/problems/unit_diagonal/kernels/colored_gauss_seidel.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/gather-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

// Each stage processes a batch of rows, which vectorizes the square roots and divisions and hides their latency.
constexpr Index batch_row_count = 32;

// The cost decrease, |gradient / 2|^2 and |C X|^2.
using SweepSums = std::array<double, 3>;

// With b the optimal row and e = b - x, the new row is x + (1 + w) e, normalized. The sums are computed from the row
// norms of C X and from |e|^2, which avoids cancellation as e tends to 0.
template <class T, int V>
HWY_NOINLINE SweepSums relax_rows_kernel(const SparseRows<T>& c, Range rows, T* x, Index stride, T w, T* e) {
  using Tag = RowTag<T>;
  const Tag d;
  constexpr Index chunk_size = V * lane_count_v<Tag>;
  const auto for_each_vector = [&](const auto& body) HWY_ATTR {
    for (Index offset = 0; offset < stride; offset += chunk_size) {
      for (int v = 0; v < V; ++v) body(offset + v * lane_count_v<Tag>);
    }
  };
  const auto one = hn::Set(d, 1);
  const auto half = hn::Set(d, 0.5);
  const auto relaxation_factor = hn::Set(d, w);

  SweepSums totals{};
  HWY_ALIGN std::array<T, batch_row_count> product_norms, normalization_factors, squared_distances,
      row_scales;  // NOLINT(*-isolate-declaration)
  for (Index first_row = rows.begin; first_row < rows.end; first_row += batch_row_count) {
    const Index row_count = std::min(batch_row_count, rows.end - first_row);
    T* const batch = x + first_row * stride;
    product_norms.fill(0);
    squared_distances.fill(0);

    for (Index r = 0; r < row_count; ++r) {
      auto sum_of_squares = hn::Zero(d);
      for (Index offset = 0; offset < stride; offset += chunk_size) {
        const auto sums = multiply_sparse_row<V>(d, c, first_row + r, x + offset, stride);
        for (int v = 0; v < V; ++v) {
          hn::Store(sums[v], d, e + r * stride + offset + v * lane_count_v<Tag>);
          sum_of_squares = hn::MulAdd(sums[v], sums[v], sum_of_squares);
        }
      }
      product_norms[r] = reduce_sum(d, sum_of_squares);
    }

    for (Index r = 0; r < row_count; r += lane_count_v<Tag>) {
      const auto squared_norm = hn::Load(d, &product_norms[r]);
      const auto product_norm = hn::Sqrt(squared_norm);
      const auto is_nonzero = squared_norm > hn::Set(d, 1e6 * std::numeric_limits<T>::min());
      hn::Store(product_norm, d, &product_norms[r]);
      hn::Store(hn::IfThenElseZero(is_nonzero, hn::Neg(one / product_norm)), d, &normalization_factors[r]);
      hn::Store(hn::IfThenElseZero(is_nonzero, one), d, &row_scales[r]);  // e = 0 for an isolated vertex
    }

    for (Index r = 0; r < row_count; ++r) {
      auto sum_of_squares = hn::Zero(d);
      for_each_vector([&](Index j) HWY_ATTR {
        const auto step = hn::MulSub(hn::Set(d, normalization_factors[r]), hn::Load(d, e + r * stride + j),
                                     hn::Set(d, row_scales[r]) * hn::Load(d, batch + r * stride + j));
        hn::Store(step, d, e + r * stride + j);
        sum_of_squares = hn::MulAdd(step, step, sum_of_squares);
      });
      squared_distances[r] = reduce_sum(d, sum_of_squares);
    }

    auto sums = make_zero_vectors<3>(d);
    for (Index r = 0; r < row_count; r += lane_count_v<Tag>) {
      const auto product_norm = hn::Load(d, &product_norms[r]);
      const auto ee = hn::Load(d, &squared_distances[r]);
      const auto inverse_norm = one / hn::Sqrt(hn::MulAdd(relaxation_factor * (one + relaxation_factor), ee, one));
      const auto squared_sine = ee * (one - half * half * ee);
      const auto new_cosine = hn::MulAdd(half * relaxation_factor, ee, one) * inverse_norm;
      const auto new_ee = (relaxation_factor * inverse_norm) * (relaxation_factor * inverse_norm) * squared_sine /
                          (half + half * new_cosine);
      sums[0] = hn::MulAdd(product_norm, ee - new_ee, sums[0]);
      sums[1] = hn::MulAdd(product_norm * product_norm, squared_sine, sums[1]);
      sums[2] = hn::MulAdd(product_norm, product_norm, sums[2]);
      hn::Store(inverse_norm, d, &row_scales[r]);
    }
    for (std::size_t k = 0; k < totals.size(); ++k) totals[k] += reduce_sum(d, sums[k]);

    for (Index r = 0; r < row_count; ++r) {
      for_each_vector([&](Index j) HWY_ATTR {
        T* const address = batch + r * stride + j;
        const auto updated_entries =
            hn::MulAdd(one + relaxation_factor, hn::Load(d, e + r * stride + j), hn::Load(d, address));
        hn::Store(hn::Set(d, row_scales[r]) * updated_entries, d, address);
      });
    }
  }
  return totals;
}

template <class T>
SweepSums relax_rows(const ColoredMatrix& c, const T* values, Range rows, T* x, Index stride, T w, T* scratch) {
  const SparseRows<T> matrix{c.row_offsets.data(), c.column_indices.data(), values,
                             compute_prefetch_end(std::ssize(c.column_indices), c.size() * stride * sizeof(T))};
  const Index vector_count = stride / lane_count_v<RowTag<T>>;
  // The unroll count must divide vector_count, which for 16-byte vectors need not be a multiple of 4.
  return dispatch_constant(vector_count <= 8 ? vector_count : std::gcd(vector_count, 4),
                           [&](auto unroll_count) HWY_ATTR {
                             return relax_rows_kernel<T, unroll_count()>(matrix, rows, x, stride, w, scratch);
                           });
}

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {
namespace {

// Below this relative gradient norm, single-precision rounding errors are significant. With over-relaxation they decay
// over 1 / (1 - w) sweeps, so sweep_colors() raises the threshold for w near 1.
constexpr double min_single_precision_gradient = 64 * float_epsilon;

// Rounds `row_length` up to a multiple of a 32-byte vector, or of four vectors if it exceeds eight vectors.
template <class T>
Index compute_row_stride(Index row_length) {
  constexpr Index lane_count = 32 / sizeof(T);
  const Index alignment = row_length <= 8 * lane_count ? lane_count : 4 * lane_count;
  return (row_length + alignment - 1) / alignment * alignment;
}

// Rounding errors move rows off the unit sphere, so every copy renormalizes them.
template <class Source, class Destination>
void copy_normalized_row(const Source* source, Index row_length, Destination* destination) {
  const auto row = Eigen::Map<const DynamicVector<Source>>(source, row_length).template cast<double>();
  Eigen::Map<DynamicVector<Destination>>(destination, row_length) =
      (row * (1 / row.norm())).template cast<Destination>();
}

template <class T, class RowFunction>
void copy_normalized_rows(Buffer<T>& x, Index row_count, Index row_length, const RowFunction& get_source_row) {
  const Index stride = compute_row_stride<T>(row_length);
  x.resize(row_count * stride);
  parallel_for(row_count, 8 + row_length, [&](Range range) {
    for (Index i = range.begin; i < range.end; ++i) {
      copy_normalized_row(get_source_row(i), row_length, &x[i * stride]);
      std::fill_n(x.data() + i * stride + row_length, stride - row_length, 0);
    }
  });
}

}  // namespace

void ColoredGaussSeidel::load_point(ConstSpan x, double relative_gradient) {
  const auto get_row = [&](Index i) { return &x[c_.original_indices[i] * row_length_]; };
  precision_ = relative_gradient > min_single_precision_gradient ? Precision::single : Precision::full;
  precision_ == Precision::single ? copy_normalized_rows(single_precision_x_, c_.size(), row_length_, get_row)
                                  : copy_normalized_rows(double_precision_x_, c_.size(), row_length_, get_row);
}

void ColoredGaussSeidel::store_point(Span x) const {
  parallel_for(c_.size(), 8 + row_length_, [&](Range range) {
    for (Index i = range.begin; i < range.end; ++i) {
      double* const row = &x[c_.original_indices[i] * row_length_];
      precision_ == Precision::single
          ? copy_normalized_row(&single_precision_x_[i * compute_row_stride<float>(row_length_)], row_length_, row)
          : copy_normalized_row(&double_precision_x_[i * compute_row_stride<double>(row_length_)], row_length_, row);
    }
  });
}

BlockMinimization::Sweep ColoredGaussSeidel::run_sweep(double relaxation_factor) {
  return precision_ == Precision::single ? sweep_colors(single_precision_x_, c_.float_values, relaxation_factor)
                                         : sweep_colors(double_precision_x_, c_.values, relaxation_factor);
}

template <class T>
BlockMinimization::Sweep ColoredGaussSeidel::sweep_colors(Buffer<T>& x, const Buffer<T>& values,
                                                          double relaxation_factor) {
  const Index stride = compute_row_stride<T>(row_length_);
  const Index batch_size = HWY_STATIC_DISPATCH(batch_row_count) * stride;
  scratch_.resize(get_thread_count() * batch_size * sizeof(T));
  Eigen::Array3d sums = Eigen::Array3d::Zero();
  for (Index color = 0; color < c_.color_count(); ++color) {
    const Index first_row = c_.color_offsets[color];
    const Index work = compute_row_work(c_.get_row_offsets(color));
    const int partition_count = choose_partition_count(work * stride * Index{sizeof(T)} / 16);
    std::array<std::array<double, 3>, max_threads> partial_sums;
    run_tasks(partition_count, [&](int partition_index) {
      const Range rows = find_rows(c_.get_row_offsets(color), partition(work, partition_index, partition_count));
      partial_sums[partition_index] = RIDABLE_DISPATCH(relax_rows<T>)(
          c_, values.data(), {first_row + rows.begin, first_row + rows.end}, x.data(), stride,
          static_cast<T>(relaxation_factor), reinterpret_cast<T*>(scratch_.data()) + partition_index * batch_size);
    });
    for (int partition_index = 0; partition_index < partition_count; ++partition_index)
      sums += Eigen::Array3d(partial_sums[partition_index].data());
  }

  const double squared_gradient_norm = std::max(sums[1], 0.0);
  if (precision_ == Precision::single &&
      std::sqrt(squared_gradient_norm / sums[2]) <
          min_single_precision_gradient * std::max(1.0, 1 / (16 * (1 - relaxation_factor)))) {
    copy_normalized_rows(double_precision_x_, c_.size(), row_length_,
                         [&](Index i) { return &single_precision_x_[i * stride]; });
    precision_ = Precision::full;
  }
  return {c_.value_scale * sums[0], 2 * c_.value_scale * std::sqrt(squared_gradient_norm)};
}

}  // namespace ridable::linalg
#endif
