#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/sparse/parallel_rows.hpp>
#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

namespace ridable {
namespace {

/// Stable-sorts one row by column index.
template <class Scalar>
void sort_row(std::span<SparseIndex> columns, Scalar* values, Buffer<std::int64_t>& keys,
              std::vector<Scalar>& value_buffer) {
  const Index size = std::ssize(columns);
  value_buffer.assign(values, values + size);
  keys.resize(size);
  for (Index k = 0; k < size; ++k) keys[k] = std::int64_t{columns[k]} << 32 | k;
  const auto store_entry = [&](Index index, std::int64_t key) {
    columns[index] = static_cast<SparseIndex>(key >> 32);
    values[index] = value_buffer[static_cast<SparseIndex>(key)];
  };
  if (size <= 32) {  // a branchless rank sort is faster on short rows
    for (const auto key : keys) {
      Index smaller_key_count = 0;
      for (const auto other_key : keys) smaller_key_count += other_key < key;
      store_entry(smaller_key_count, key);
    }
  } else {
    std::ranges::sort(keys);
    for (Index k = 0; k < size; ++k) store_entry(k, keys[k]);
  }
}

template <class Scalar>
void sum_duplicates(std::span<SparseIndex> row_offsets, std::span<SparseIndex> indices, Scalar* values) {
  SparseIndex unique_count = 0;
  for (Index row = 0, k = 0; row + 1 < std::ssize(row_offsets); ++row) {
    for (; k < row_offsets[row + 1]; ++k) {
      if (unique_count > row_offsets[row] && indices[unique_count - 1] == indices[k]) {
        values[unique_count - 1] += values[k];
      } else {
        indices[unique_count] = indices[k];
        values[unique_count++] = values[k];
      }
    }
    row_offsets[row + 1] = unique_count;
  }
}

/// Scatters `entries` into the row ranges given by `row_offsets`, sorts each row and sums duplicates.
template <class Scalar>
void compress_rows(const SparseEntries& entries, std::span<SparseIndex> row_offsets, std::span<SparseIndex> indices,
                   Scalar* values) {
  const Index row_count = std::ssize(row_offsets) - 1;
  const Index entry_count = std::ssize(indices);
  const auto* source = reinterpret_cast<const Scalar*>(entries.values.data());
  Buffer<SparseIndex> row_ends(row_offsets.begin(), row_offsets.end());
  std::atomic<bool> may_have_duplicates = false;
  linalg::parallel_for(row_count, entry_count / (row_count + 1) + 1, [&](linalg::Range row_range) {
    constexpr Index batch_size = 1024;
    std::array<Index, batch_size> selected_entries;
    for (Index batch_begin = 0; batch_begin < entry_count; batch_begin += batch_size) {
      Index selected_count = 0;
      for (Index k = batch_begin; k < std::min(batch_begin + batch_size, entry_count); ++k) {
        selected_entries[selected_count] = k;
        selected_count += static_cast<Index>(entries.rows[k] >= row_range.begin) &
                          static_cast<Index>(entries.rows[k] < row_range.end);
      }
      // Computing all destination indices first lets the cache misses overlap.
      std::array<SparseIndex, batch_size> destination_indices;
      for (Index k = 0; k < selected_count; ++k) destination_indices[k] = row_ends[entries.rows[selected_entries[k]]]++;
      for (Index k = 0; k < selected_count; ++k) indices[destination_indices[k]] = entries.columns[selected_entries[k]];
      for (Index k = 0; k < selected_count; ++k) values[destination_indices[k]] = source[selected_entries[k]];
    }
    Buffer<std::int64_t> keys;
    std::vector<Scalar> value_buffer;
    for (Index row = row_range.begin; row < row_range.end; ++row) {
      const std::span columns = indices.subspan(row_offsets[row], row_ends[row] - row_offsets[row]);
      if (std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end()) continue;
      sort_row(columns, values + row_offsets[row], keys, value_buffer);
      may_have_duplicates.store(true, std::memory_order_relaxed);
    }
  });
  if (may_have_duplicates) sum_duplicates(row_offsets, indices, values);
}

}  // namespace

void SparseEntries::throw_index_error(Index row, Index column) {
  throw_input_error("sparse entry: row and column must be in [0, {}], got row={}, column={}",
                    std::numeric_limits<SparseIndex>::max(), row, column);
}

SparseMatrix::SparseMatrix(Index row_count, Index column_count, SparseEntries entries)
    : column_count_(column_count), field_(entries.field) {
  constexpr Index max_size = std::numeric_limits<SparseIndex>::max() - 1;
  const Index entry_count = std::ssize(entries.rows);
  require(row_count >= 0 && column_count >= 0 && std::max({row_count, column_count, entry_count}) <= max_size,
          "sparse matrix: row_count, column_count and the entry count must be in [0, {}], got {}, {} and {}", max_size,
          row_count, column_count, entry_count);

  row_offsets_.assign(row_count + 1, 0);
  bool is_sorted = true;
  for (Index k = 0, previous_position = -1; k < entry_count; ++k) {
    const Index row = entries.rows[k];
    const Index column = entries.columns[k];
    if (row < 0 || row >= row_count || column < 0 || column >= column_count) {
      throw_input_error("sparse entry (row={}, column={}) is out of bounds for a {} x {} matrix", row, column,
                        row_count, column_count);
    }
    ++row_offsets_[row + 1];
    is_sorted &= std::exchange(previous_position, row * column_count + column) < row * column_count + column;
  }
  std::partial_sum(row_offsets_.begin(), row_offsets_.end(), row_offsets_.begin());
  if (is_sorted) {
    column_indices_ = std::move(entries.columns);
    values_ = std::move(entries.values);
    return;
  }
  column_indices_.resize(entry_count);
  values_.resize(entry_count * get_scalar_width(field_));
  if (field_ == Field::real) {
    compress_rows<double>(entries, row_offsets_, column_indices_, values_.data());
  } else {
    compress_rows<Complex>(entries, row_offsets_, column_indices_, reinterpret_cast<Complex*>(values_.data()));
  }
  column_indices_.resize(nonzero_count());
  values_.resize(nonzero_count() * get_scalar_width(field_));
}

SparseMatrix::SparseMatrix(linalg::CompressedRows&& rows)
    : column_count_(std::ssize(rows.row_offsets) - 1),
      field_(rows.field),
      row_offsets_(std::move(rows.row_offsets)),
      column_indices_(std::move(rows.column_indices)),
      values_(std::move(rows.values)) {}

Array SparseMatrix::to_dense() const {
  Array dense({rows(), columns()}, field_);
  const Span out = dense.values();
  std::ranges::fill(out, 0.0);
  for_each([&](Index row, Index column, Complex value) {
    const Index index = (row * column_count_ + column) * get_scalar_width(field_);
    out[index] = value.real();
    if (field_ == Field::complex) out[index + 1] = value.imag();
  });
  return dense;
}

}  // namespace ridable
