#include <ridable/framework/linalg/sparse/block_matrix.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <algorithm>
#include <numeric>

namespace ridable::linalg {

BlockMatrix::BlockMatrix(std::span<const SparseIndex> node_sizes, Index alignment)
    : node_offsets_(node_sizes.size() + 1), alignment_(alignment) {
  std::partial_sum(node_sizes.begin(), node_sizes.end(), node_offsets_.begin() + 1);
}

Index BlockMatrix::add_block(Index row_node, Index column_node) {
  blocks_.push_back({static_cast<SparseIndex>(row_node), static_cast<SparseIndex>(column_node), value_count_});
  value_count_ += get_node_size(row_node) * get_stride(column_node);
  return std::ssize(blocks_) - 1;
}

void BlockMatrix::allocate_values() {
  values_.resize(value_count_);
  fill(values_, 0);
}

// The values take longer to read than the list of blocks, which each thread scans.
void BlockMatrix::get_diagonal(Span out) const {
  parallel_for(node_count(), 8 * size() / std::max<Index>(node_count(), 1), [&](Range nodes) {
    std::fill(out.begin() + get_node_offset(nodes.begin), out.begin() + get_node_offset(nodes.end), 0);
    for (const auto [node, column_node, offset] : blocks_) {
      if (node != column_node || node < nodes.begin || node >= nodes.end) continue;
      for (Index i = 0; i < get_node_size(node); ++i)
        out[get_node_offset(node) + i] += values_[offset + i * (get_stride(node) + 1)];
    }
  });
}

void BlockMatrix::transfer_to_diagonal(Span entries) {
  for (const auto [node, column_node, offset] : blocks_) {
    for (Index i = 0; node == column_node && i < get_node_size(node); ++i)
      values_[offset + i * (get_stride(node) + 1)] += std::exchange(entries[get_node_offset(node) + i], 0);
  }
}

// Each partition has its own sum, which must be much shorter than its share of the values.
void BlockMatrix::multiply(ConstSpan x, Span out, Vector& workspace) const {
  const auto count =
      static_cast<int>(std::min<Index>(choose_partition_count(value_count_), 1 + value_count_ / (4 * size() + 1)));
  sum_partitions(count, out, workspace, [&](int index, Span sum) {
    add_product(partition(std::ssize(blocks_), index, count).slice(blocks()), x, sum);
  });
}

void BlockMatrix::add_product(std::span<const Block> blocks, ConstSpan x, Span out) const {
  for (const auto [row_node, column_node, offset] : blocks) {
    const Index first_column = get_node_offset(column_node);
    const Index column_count = get_node_size(column_node);
    const double* row = &values_[offset];
    for (Index i = get_node_offset(row_node); i < get_node_offset(row_node + 1); ++i, row += get_stride(column_node)) {
      const double transposed_factor = row_node == column_node ? 0 : x[i];
      double sum = 0;
      for (Index j = 0; j < column_count; ++j) {
        sum += row[j] * x[first_column + j];
        out[first_column + j] += row[j] * transposed_factor;
      }
      out[i] += sum;
    }
  }
}

}  // namespace ridable::linalg
