// Sparse matrix-vector product in the sliced ELLPACK format SELL-C-sigma (Kreutzer, Hager, Wellein, Fehske and Bishop,
// "A unified sparse matrix data format for efficient general sparse matrix-vector multiplication on modern processors
// with wide SIMD units", 2014). Rows of similar length are interleaved in slices of C = 4, which avoids the branch
// mispredictions and scalar arithmetic that dominate short CSR rows.
#include <ridable/framework/linalg/dense/dense_operator.hpp>
#include <ridable/framework/linalg/sparse/parallel_rows.hpp>

#include <mutex>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/framework/linalg/sparse/sparse_operator.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

// A compiler vector type, because four scalar loads are faster than the gather instruction that Highway emits.
using Double4 = double __attribute__((vector_size(32)));

template <class Value>
void multiply_slices(Range slices, const Index* slice_offsets, const SparseIndex* rows, const SparseIndex* columns,
                     const Value* values, const double* x, double* out) {
  for (Index s = slices.begin; s < slices.end; ++s) {
    Double4 sum{};
    for (Index k = slice_offsets[s]; k < slice_offsets[s + 1]; k += 4) {
      const SparseIndex* const c = columns + k;
      const Value* const v = values + k;
      sum += Double4{v[0], v[1], v[2], v[3]} * Double4{x[c[0]], x[c[1]], x[c[2]], x[c[3]]};
    }
    for (int lane = 0; lane < 4; ++lane) out[rows[4 * s + lane]] = sum[lane];
  }
}

// Each vector holds two complex numbers. The products of equal parts and of opposite parts have separate sums.
template <class Value>
void multiply_complex_slices(Range slices, const Index* slice_offsets, const SparseIndex* rows,
                             const SparseIndex* columns, const Value* values, const double* x, double* out) {
  for (Index s = slices.begin; s < slices.end; ++s) {
    Double4 equal_sums[2]{};     // NOLINT(*-avoid-c-arrays): a template argument would drop the vector attribute
    Double4 opposite_sums[2]{};  // NOLINT(*-avoid-c-arrays)
    for (Index k = slice_offsets[s]; k < slice_offsets[s + 1]; k += 4) {
      for (Index pair = 0; pair < 2; ++pair) {
        const Value* const v = values + 2 * k + 4 * pair;
        const double* const first = x + 2 * Index{columns[k + 2 * pair]};
        const double* const second = x + 2 * Index{columns[k + 2 * pair + 1]};
        const Double4 entries{v[0], v[1], v[2], v[3]};
        const Double4 inputs{first[0], first[1], second[0], second[1]};
        equal_sums[pair] += entries * inputs;
        opposite_sums[pair] += entries * __builtin_shufflevector(inputs, inputs, 1, 0, 3, 2);
      }
    }
    for (Index lane = 0; lane < 4; ++lane) {
      double* const product = out + 2 * Index{rows[4 * s + lane]};
      const Index part = lane % 2 * 2;
      product[0] = equal_sums[lane / 2][part] - equal_sums[lane / 2][part + 1];
      product[1] = opposite_sums[lane / 2][part] + opposite_sums[lane / 2][part + 1];
    }
  }
}

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {
namespace {

class SlicedEllpackMatrix {
 public:
  void build(const SparseMatrix& a) {
    scalar_width_ = get_scalar_width(a.field());
    const auto get_row_length = [&](Index row) -> Index { return a.row_offsets()[row + 1] - a.row_offsets()[row]; };
    order_rows(a.rows(), get_row_length);
    slice_offsets_.assign(row_indices_.size() / 4 + 1, 0);
    for (Index s = 0; s < slice_count(); ++s) {
      const SparseIndex* const r = &row_indices_[4 * s];
      slice_offsets_[s + 1] = slice_offsets_[s] + 4 * std::max({get_row_length(r[0]), get_row_length(r[1]),
                                                                get_row_length(r[2]), get_row_length(r[3])});
    }
    // Store floats if every value is exactly representable, as in most graphs and stencils: 1/3 less memory traffic.
    const auto [inexact_count] = parallel_reduce(std::ssize(a.values()), 1, [&](Range range) {
      const auto values = as_vector(range.slice(a.values())).array();
      return std::array{static_cast<int>((values.cast<float>().cast<double>() != values).any())};
    });
    inexact_count == 0 ? fill_slices(a, single_precision_values_) : fill_slices(a, values_);
  }

  void multiply(ConstSpan x, Span out) const {
    // With short rows, transferring the vectors between cores costs more than parallelism saves, unless the vector
    // kernels are also multithreaded at this size.
    const Index work = slice_offsets_.back() * scalar_width_ * scalar_width_;
    const bool should_parallelize = work > 32 * std::ssize(x) || choose_partition_count(std::ssize(x)) > 1;
    const auto multiply_with_values = [&]<class Value>(const Buffer<Value>& values) {
      const auto kernel = scalar_width_ == 1 ? RIDABLE_DISPATCH(multiply_slices<Value>)
                                             : RIDABLE_DISPATCH(multiply_complex_slices<Value>);
      for_each_slice_range(should_parallelize ? choose_partition_count(work / 2) : 1, [&](Range slices) {
        kernel(slices, slice_offsets_.data(), row_indices_.data(), column_indices_.data(), values.data(), x.data(),
               out.data());
      });
    };
    values_.empty() ? multiply_with_values(single_precision_values_) : multiply_with_values(values_);
  }

 private:
  Index slice_count() const { return std::ssize(slice_offsets_) - 1; }

  // Runs task(slices) on partitions of equal entry count.
  template <class Task>
  void for_each_slice_range(int partition_count, const Task& task) const {
    const auto get_partition_boundary = [&](int partition_index) -> Index {
      if (partition_index == partition_count) return slice_count();
      return std::ranges::lower_bound(slice_offsets_, slice_offsets_.back() * partition_index / partition_count) -
             slice_offsets_.begin();
    };
    run_tasks(partition_count, [&](int partition_index) {
      task(Range{get_partition_boundary(partition_index), get_partition_boundary(partition_index + 1)});
    });
  }

  // Sorts rows by length within fixed windows, to preserve locality. The last row is repeated to pad the last slice.
  template <class LengthFunction>
  void order_rows(Index size, const LengthFunction& get_row_length) {
    constexpr Index window_size = 1024;
    constexpr Index long_row_length = 32;
    row_indices_.resize((size + 3) / 4 * 4);
    const auto sort_window = [&](Index begin) {
      const Index end = std::min(begin + window_size, size);
      std::array<Index, long_row_length + 2> bucket_offsets{begin};
      for (Index row = begin; row < end; ++row) ++bucket_offsets[std::min(get_row_length(row), long_row_length) + 1];
      std::partial_sum(bucket_offsets.begin(), bucket_offsets.end(), bucket_offsets.begin());
      for (Index row = begin; row < end; ++row) {
        row_indices_[bucket_offsets[std::min(get_row_length(row), long_row_length)]++] = static_cast<SparseIndex>(row);
      }
      std::sort(row_indices_.begin() + bucket_offsets[long_row_length - 1], row_indices_.begin() + end,
                [&](Index i, Index j) { return get_row_length(i) < get_row_length(j); });
    };
    parallel_for((size + window_size - 1) / window_size, 8 * window_size, [&](Range windows) {
      for (Index window = windows.begin; window < windows.end; ++window) sort_window(window * window_size);
    });
    std::fill(row_indices_.begin() + size, row_indices_.end(), row_indices_[size - 1]);
  }

  template <class Value>
  void fill_slices(const SparseMatrix& a, Buffer<Value>& values) {
    column_indices_.resize(slice_offsets_.back());
    values.resize(slice_offsets_.back() * scalar_width_);
    for_each_slice_range(choose_partition_count(2 * slice_offsets_.back()), [&](Range slices) {
      for (Index slot = 4 * slices.begin; slot < 4 * slices.end; ++slot) fill_row(a, slot, values);
    });
  }

  template <class Value>
  void fill_row(const SparseMatrix& a, Index slot, Buffer<Value>& values) {
    Index entry_index = slice_offsets_[slot / 4] + slot % 4;
    const auto append_entry = [&](SparseIndex column, Complex value) {
      column_indices_[entry_index] = column;
      values[entry_index * scalar_width_] = static_cast<Value>(value.real());
      if (scalar_width_ == 2) values[2 * entry_index + 1] = static_cast<Value>(value.imag());
      entry_index += 4;
    };
    const Index row = row_indices_[slot];
    for (Index k = a.row_offsets()[row], end = a.row_offsets()[row + 1]; k < end; ++k) {
      append_entry(a.column_indices()[k], a.value(k));
    }
    while (entry_index < slice_offsets_[slot / 4 + 1]) append_entry(0, 0);
  }

  Index scalar_width_ = 1;
  Buffer<SparseIndex> row_indices_;
  Buffer<Index> slice_offsets_;
  Buffer<SparseIndex> column_indices_;
  Buffer<float> single_precision_values_;
  Vector values_;
};

class SparseOperator : public HermitianOperator {
 public:
  explicit SparseOperator(HermitianMatrix matrix) : matrix_(std::move(matrix)) {
    const SparseMatrix& a = *matrix_.sparse();
    std::mutex mutex;
    parallel_for_rows(a.row_offsets(), 1, [&](Range rows) {
      double max_squared_norm = 0;
      for (Index i = rows.begin; i < rows.end; ++i) {
        max_squared_norm = std::max(max_squared_norm, as_vector(get_row_values(a, {i, i + 1})).squaredNorm());
      }
      const std::scoped_lock lock(mutex);
      max_squared_row_norm_ = std::max(max_squared_row_norm_, max_squared_norm);
    });
  }

  Index size() const override { return matrix_.size(); }
  Field field() const override { return matrix_.field(); }
  double magnitude() const override { return std::sqrt(max_squared_row_norm_); }

  void apply(ConstSpan x, Span out, Precision /*precision*/, Scratch& /*scratch*/) const override {
    std::call_once(build_flag_, [&] { slices_.build(*matrix_.sparse()); });
    slices_.multiply(x, out);
  }

 private:
  HermitianMatrix matrix_;
  double max_squared_row_norm_ = 0;
  mutable std::once_flag build_flag_;
  mutable SlicedEllpackMatrix slices_;
};

}  // namespace

SharedOperator make_operator(const HermitianMatrix& matrix) {
  if (matrix.sparse() != nullptr) return std::make_shared<SparseOperator>(matrix);
  return std::make_shared<DenseOperator>(matrix);
}

}  // namespace ridable::linalg
#endif
