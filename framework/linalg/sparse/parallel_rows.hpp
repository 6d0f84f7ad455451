// Parallel loops over the rows of a CSR matrix. Partitions have equal work, not equal row counts, since the rows of a
// graph with hubs differ in length by orders of magnitude.
#pragma once

#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include <numeric>
#include <optional>
#include <ranges>

namespace ridable::linalg {

/// The row offsets of a CSR matrix, or a subspan of them.
using RowOffsets = std::span<const SparseIndex>;

/// Returns the work of the rows in entries. The overhead of a row counts as 4.
inline Index compute_row_work(RowOffsets offsets) {
  return offsets.back() - offsets.front() + 4 * (std::ssize(offsets) - 1);
}

/// Maps a partition of [0, compute_row_work(offsets)) to a partition of the rows.
inline Range find_rows(RowOffsets offsets, Range work) {
  const Index row_count = std::ssize(offsets) - 1;
  if (work.size() == compute_row_work(offsets)) return {0, row_count};
  const auto find_row = [&](Index preceding_work) {
    return *std::ranges::lower_bound(std::views::iota(Index{0}, row_count + 1), preceding_work, {},
                                     [&](Index row) { return compute_row_work(offsets.first(row + 1)); });
  };
  return {find_row(work.begin), find_row(work.end)};
}

/// Like parallel_for, for task(rows).
template <class Task>
void parallel_for_rows(RowOffsets offsets, Index work_per_entry, const Task& task) {
  parallel_for(compute_row_work(offsets), work_per_entry, [&](Range work) { task(find_rows(offsets, work)); });
}

/// Like parallel_reduce, for task(rows).
template <class Task>
auto parallel_reduce_rows(RowOffsets offsets, Index work_per_entry, const Task& task) {
  return parallel_reduce(compute_row_work(offsets), work_per_entry,
                         [&](Range work) { return task(find_rows(offsets, work)); });
}

/// Returns the values of `rows`, with get_scalar_width(a.field()) doubles per entry.
inline ConstSpan get_row_values(const SparseMatrix& a, Range rows) {
  return Range{a.row_offsets()[rows.begin], a.row_offsets()[rows.end]}.slice(a.values(), get_scalar_width(a.field()));
}

/// Returns the index of the first entry of `row` whose column is at least `column`, or the end of that row.
inline Index find_entry(const SparseMatrix& a, Index row, Index column) {
  const auto columns = a.column_indices().begin();
  return std::lower_bound(columns + a.row_offsets()[row], columns + a.row_offsets()[row + 1], column) - columns;
}

/// Returns entry (`row`, `row`) if it is stored.
inline std::optional<Complex> find_diagonal_entry(const SparseMatrix& a, Index row) {
  const Index k = find_entry(a, row, row);
  return k < a.row_offsets()[row + 1] && a.column_indices()[k] == row ? std::optional(a.value(k)) : std::nullopt;
}

/// The arrays of a square SparseMatrix.
struct CompressedRows {
  Field field;
  Buffer<SparseIndex> row_offsets;
  Buffer<SparseIndex> column_indices{};
  Vector values{};
};

/// Builds a square matrix in parallel. visit_row(i, add) is called twice for each row, and must call add(column, value)
/// by increasing column. `work_per_row` is in the units of choose_partition_count.
template <class RowVisitor>
SparseMatrix build_by_rows(Index size, Field field, Index work_per_row, const RowVisitor& visit_row) {
  CompressedRows a{field, Buffer<SparseIndex>(size + 1, 0)};
  parallel_for(size, work_per_row, [&](Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      SparseIndex entry_count = 0;
      visit_row(i, [&](Index /*column*/, Complex /*value*/) { ++entry_count; });
      a.row_offsets[i + 1] = entry_count;
    }
  });
  std::partial_sum(a.row_offsets.begin(), a.row_offsets.end(), a.row_offsets.begin());
  const Index scalar_width = get_scalar_width(field);
  a.column_indices.resize(a.row_offsets.back());
  a.values.resize(a.row_offsets.back() * scalar_width);
  parallel_for_rows(a.row_offsets, 4, [&](Range rows) {
    for (Index i = rows.begin, k = a.row_offsets[i]; i < rows.end; ++i) {
      visit_row(i, [&](Index column, Complex value) {
        a.column_indices[k] = static_cast<SparseIndex>(column);
        a.values[k * scalar_width] = value.real();
        if (field == Field::complex) a.values[2 * k + 1] = value.imag();
        ++k;
      });
    }
  });
  return SparseMatrix(std::move(a));
}

}  // namespace ridable::linalg
