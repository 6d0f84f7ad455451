#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/row_product.hpp>
#include <ridable/framework/linalg/linear_map.hpp>
#include <ridable/framework/linalg/vector.hpp>

namespace ridable::linalg {
namespace {

bool is_narrow_matrix(const Array& matrix) {
  return matrix.field() == Field::real && matrix.columns() <= 24 && matrix.size() <= 1 << 16 &&
         matrix.rows() >= 8 * matrix.columns();
}

// Reports the entry of maximum magnitude, or the first non-finite entry.
[[noreturn]] void throw_entry_magnitude_error(const Array& matrix) {
  const ConstSpan values = matrix.values();
  const auto entry =
      std::ranges::max_element(values, {}, [](double x) { return std::isnan(x) ? infinity : std::abs(x); });
  const Index index = (entry - values.begin()) / get_scalar_width(matrix.field());
  throw_input_error("matrix entries must be finite with magnitude <= 1e150, got {} at row {}, column {}", *entry,
                    index / matrix.columns() + 1, index % matrix.columns() + 1);
}

class DenseMap : public LinearMap {
 public:
  explicit DenseMap(Array matrix)
      : matrix_(std::move(matrix)), row_length_(matrix_.columns() * get_scalar_width(matrix_.field())) {
    if (matrix_.empty()) throw_input_error("matrix must not be empty, got shape {}", format_shape(matrix_.shape()));
    // No float copy for short rows, which would be mostly padding, or for a matrix that already fits in cache.
    if (row_length_ >= 12 && matrix_.size() >= 1 << 14 && !is_narrow_matrix(matrix_))
      single_precision_entries_.resize(rows() * padded_length());
    const double squared_norm = parallel_reduce(rows(), row_length_, [&](Range range) {
      const ConstSpan values = range.slice(ConstSpan(matrix_.values()), row_length_);
      if (single_precision_entries_.empty()) return std::array{dot(values, values)};
      double sum = 0;
      for (Index i = 0; i < range.size(); ++i) {
        const auto row =
            std::span(single_precision_entries_).subspan((range.begin + i) * padded_length(), padded_length());
        sum += to_single_precision(values.subspan(i * row_length_, row_length_), row);
      }
      return std::array{sum};
    })[0];
    if (!std::isfinite(squared_norm)) throw_entry_magnitude_error(matrix_);
    mean_square_ = squared_norm / static_cast<double>(matrix_.size());
    if (!is_in_single_precision_range(std::sqrt(mean_square_))) single_precision_entries_ = Buffer<float>();
  }

  Index rows() const override { return matrix_.rows(); }
  Index columns() const override { return matrix_.columns(); }
  Field field() const override { return matrix_.field(); }
  double mean_square() const override { return mean_square_; }

  void sweep(ConstSpan v, WeightFunction compute_weights, Span out, Precision precision,
             Scratch& scratch) const override {
    if (precision == Precision::single && !single_precision_entries_.empty()) {
      apply_to_rows(single_precision_entries_.data(), padded_length(), v, compute_weights, out, scratch);
    } else {
      apply_to_rows(matrix_.values().data(), row_length_, v, compute_weights, out, scratch);
    }
  }

 private:
  Index padded_length() const { return compute_padded_length(row_length_); }

  template <class T>
  void apply_to_rows(const T* data, Index stride, ConstSpan v, WeightFunction compute_weights, Span out,
                     Scratch& scratch) const {
    const int partition_count = choose_partition_count(rows() * row_length_);
    RowProduct<T> product(field(), row_length_, v, partition_count, scratch);
    // A block that is read twice is limited to 16 KiB, so that the second pass hits the L1 cache.
    const bool is_read_twice = !v.empty() && !out.empty();
    const Index block_row_count =
        is_read_twice ? std::clamp<Index>(16384 / (stride * sizeof(T)) / 4 * 4, 4, product.max_row_count)
                      : product.max_row_count;
    run_tasks(partition_count, [&](int partition_index) {
      const Range partition_rows = partition(rows(), partition_index, partition_count);
      std::array<double, 2 * RowProduct<T>::max_row_count> storage;
      for (Index begin = partition_rows.begin; begin < partition_rows.end; begin += block_row_count) {
        const Range range{begin, std::min(begin + block_row_count, partition_rows.end)};
        const RowBlock<T> rows{data + begin * stride, stride, range.size(), stride, is_read_twice};
        const Span entries(storage.data(), range.size() * get_scalar_width(field()));
        fill(entries, 0);
        if (!v.empty()) product.accumulate_product(rows, 0, entries);
        compute_weights(range, entries);
        if (!out.empty()) product.accumulate_adjoint_product(rows, entries, partition_index);
      }
    });
    fill(out, 0);
    if (!out.empty()) product.reduce_partial_sums(out);
  }

  Array matrix_;
  Index row_length_;
  Buffer<float> single_precision_entries_;
  double mean_square_ = 0;
};

// Stores a small, tall real matrix in column-major order, so that the SIMD loops run over the long dimension.
class NarrowMap : public DenseMap {
 public:
  explicit NarrowMap(const Array& matrix) : DenseMap(matrix), column_major_entries_(matrix.size()) {
    as_matrix(column_major_entries_, matrix.rows(), matrix.columns()) = matrix.matrix();
  }

  void sweep(ConstSpan v, WeightFunction compute_weights, Span out, Precision /*precision*/,
             Scratch& /*scratch*/) const override {
    const int partition_count = choose_partition_count(std::ssize(column_major_entries_));
    Vector partial_sums;
    sum_partitions(partition_count, out, partial_sums, [&](int partition_index, Span sum) {
      const Range partition_rows = partition(rows(), partition_index, partition_count);
      alignas(64) std::array<double, 256> storage;
      for (Index begin = partition_rows.begin; begin < partition_rows.end; begin += std::ssize(storage)) {
        const Range range{begin, std::min(begin + std::ssize(storage), partition_rows.end)};
        const Span entries = Span(storage).first(range.size());
        const auto get_column = [&](Index j) {
          return range.slice(ConstSpan(column_major_entries_).subspan(j * rows()));
        };
        fill(entries, 0);
        for (Index j = 0; j < std::ssize(v); ++j) axpy(v[j], get_column(j), entries);
        compute_weights(range, entries);
        for (Index j = 0; j < std::ssize(sum); ++j) sum[j] += dot(get_column(j), entries);
      }
    });
  }

 private:
  Vector column_major_entries_;
};

}  // namespace

std::shared_ptr<const LinearMap> make_dense_map(Array matrix) {
  if (is_narrow_matrix(matrix)) return std::make_shared<NarrowMap>(matrix);
  return std::make_shared<DenseMap>(std::move(matrix));
}

}  // namespace ridable::linalg
