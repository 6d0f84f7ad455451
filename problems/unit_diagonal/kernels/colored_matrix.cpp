#include <ridable/framework/linalg/sparse/parallel_rows.hpp>
#include <ridable/problems/unit_diagonal/kernels/colored_matrix.hpp>

#include <algorithm>
#include <mutex>
#include <numeric>

namespace ridable::linalg {
namespace {

SparseMatrix compress_dense_matrix(const HermitianMatrix& dense) {
  return build_by_rows(dense.size(), Field::real, dense.size(), [&](Index i, const auto& add) {
    dense.for_each_in_row(i, [&](Index j, Complex value) {
      if (value != 0.0) add(j, value);
    });
  });
}

// Assigns each row the smallest color that no preceding neighbor has.
Buffer<SparseIndex> color_greedily(const SparseMatrix& a) {
  Buffer<SparseIndex> colors(a.rows());
  Buffer<SparseIndex> last_conflicting_row(a.rows() + 1, -1);
  for (SparseIndex i = 0; i < a.rows(); ++i) {
    for (Index k = a.row_offsets()[i]; k < a.row_offsets()[i + 1] && a.column_indices()[k] < i; ++k) {
      last_conflicting_row[colors[a.column_indices()[k]]] = i;
    }
    for (colors[i] = 0; last_conflicting_row[colors[i]] == i;) ++colors[i];
  }
  return colors;
}

// Breadth-first order keeps adjacent vertices close in memory, which reduces cache misses.
void order_breadth_first(const SparseMatrix& a, Buffer<SparseIndex>& rows) {
  Buffer<std::uint8_t> is_visited(a.rows(), 0);
  Index visited_count = 0;
  // Has no branch, because whether a neighbor is visited is unpredictable.
  const auto visit = [&](SparseIndex row) {
    rows[visited_count] = row;
    visited_count += 1 - std::exchange(is_visited[row], 1);
  };
  constexpr Index lookahead = 8;
  rows.resize(a.rows() + 1);
  for (SparseIndex root = 0, queue_head = 0; visited_count < a.rows(); ++root) {
    for (visit(root); queue_head < visited_count && visited_count < a.rows(); ++queue_head) {
      __builtin_prefetch(a.column_indices().data() +
                         a.row_offsets()[rows[std::min(queue_head + lookahead, visited_count - 1)]]);
      for (Index k = a.row_offsets()[rows[queue_head]], end = a.row_offsets()[rows[queue_head] + 1]; k < end; ++k) {
        visit(a.column_indices()[k]);
      }
    }
  }
  rows.pop_back();
}

// Stable. Returns the offset of each key's bucket, followed by rows.size().
template <class Key>
std::vector<Index> counting_sort(Buffer<SparseIndex>& rows, Index key_count, const Key& get_key) {
  std::vector<Index> bucket_offsets(key_count + 1, 0);
  for (const SparseIndex row : rows) ++bucket_offsets[get_key(row) + 1];
  std::partial_sum(bucket_offsets.begin(), bucket_offsets.end(), bucket_offsets.begin());
  std::vector<Index> write_offsets = bucket_offsets;
  Buffer<SparseIndex> sorted_rows(rows.size());
  for (const SparseIndex row : rows) sorted_rows[write_offsets[get_key(row)]++] = row;
  rows = std::move(sorted_rows);
  return bucket_offsets;
}

// Sets row_offsets[new_indices[i] + 1] to the number of off-diagonal entries in row i. Returns their maximum magnitude.
double measure_off_diagonal_entries(const SparseMatrix& a, const Buffer<SparseIndex>& new_indices,
                                    Buffer<SparseIndex>& row_offsets) {
  double max_magnitude = 0;
  std::mutex mutex;
  parallel_for_rows(a.row_offsets(), 2, [&](Range rows) {
    double partition_magnitude = 0;
    for (Index i = rows.begin; i < rows.end; ++i) {
      SparseIndex entry_count = 0;
      for (Index k = a.row_offsets()[i]; k < a.row_offsets()[i + 1]; ++k) {
        if (a.column_indices()[k] == i) continue;
        partition_magnitude = std::max(partition_magnitude, std::abs(a.values()[k]));
        ++entry_count;
      }
      row_offsets[new_indices[i] + 1] = entry_count;
    }
    const std::scoped_lock lock(mutex);
    max_magnitude = std::max(max_magnitude, partition_magnitude);
  });
  return max_magnitude;
}

}  // namespace

ColoredMatrix::ColoredMatrix(const HermitianMatrix& matrix, double factor) : original_indices(matrix.size()) {
  const SparseMatrix sparse_copy = matrix.dense() != nullptr ? compress_dense_matrix(matrix) : SparseMatrix();
  const SparseMatrix& a = matrix.dense() != nullptr ? sparse_copy : *matrix.sparse();

  // Within each color and window, group rows by nonzero count so that loop exits are predictable branches.
  constexpr Index length_bucket_count = 64;
  constexpr Index window_size = 4096;
  Buffer<SparseIndex> colors;
  // The ordering and the coloring are sequential, so they run concurrently.
  const bool is_large = size() > 8 * window_size;
  const int task_count = is_large ? std::min(get_thread_count(), 2) : 1;
  std::ranges::iota(original_indices, 0);
  run_tasks(task_count, [&](int task_index) {
    if (task_index == 0 && is_large) order_breadth_first(a, original_indices);
    if (task_index == task_count - 1) colors = color_greedily(a);
  });
  Buffer<SparseIndex> permuted_indices(size());
  const auto update_permuted_indices = [&] {
    for (SparseIndex i = 0; i < size(); ++i) permuted_indices[original_indices[i]] = i;
  };
  update_permuted_indices();
  counting_sort(original_indices, (size() / window_size + 1) * length_bucket_count, [&](Index i) {
    return permuted_indices[i] / window_size * length_bucket_count +
           std::min<Index>(a.row_offsets()[i + 1] - a.row_offsets()[i], length_bucket_count - 1);
  });
  color_offsets = counting_sort(original_indices, std::ranges::max(colors) + 1, [&](Index i) { return colors[i]; });
  update_permuted_indices();

  row_offsets.assign(size() + 1, 0);
  const double max_magnitude = measure_off_diagonal_entries(a, permuted_indices, row_offsets);
  std::partial_sum(row_offsets.begin(), row_offsets.end(), row_offsets.begin());
  if (max_magnitude > 0) value_scale = std::abs(factor) * max_magnitude;
  column_indices.resize(row_offsets.back());
  values.resize(row_offsets.back());
  float_values.resize(row_offsets.back());
  parallel_for_rows(row_offsets, 4, [&, scale = factor / value_scale](Range rows) {
    for (Index i = rows.begin, entry_index = row_offsets[i]; i < rows.end; ++i) {
      const Index upcoming_entry = a.row_offsets()[original_indices[std::min(i + 8, rows.end - 1)]];
      __builtin_prefetch(a.column_indices().data() + upcoming_entry);
      __builtin_prefetch(a.values().data() + upcoming_entry);
      const Index row = original_indices[i];
      for (Index k = a.row_offsets()[row], end = a.row_offsets()[row + 1]; k < end; ++k) {
        if (a.column_indices()[k] == row) continue;
        column_indices[entry_index] = permuted_indices[a.column_indices()[k]];
        values[entry_index] = scale * a.values()[k];
        float_values[entry_index] = static_cast<float>(values[entry_index]);
        ++entry_index;
      }
    }
  });
}

}  // namespace ridable::linalg
