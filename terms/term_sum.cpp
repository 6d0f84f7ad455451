// Each thread evaluates a fixed share of every group, into its own gradient and its own blocks of the matrix. So it
// needs no lock, and the result depends only on the thread count.
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/simd/short_loop.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/terms/term_kernels.hpp>
#include <ridable/terms/term_sum.hpp>

#include <algorithm>
#include <bit>

namespace ridable {

TermSum::TermSum(std::vector<VariableRun> runs, ConstSpan point, std::vector<Group> groups)
    : layout(std::move(runs), false), manifold(layout.make_manifold(point)), groups(std::move(groups)) {
  Index constant_offset = 0;
  for (const VariableRun& run : layout.runs()) {
    constant_offset += run.is_constant ? 0 : run.count * pad_to_lanes(run.space.dimension);
  }
  for (Index gradient_offset = 0; const VariableRun& run : layout.runs()) {
    const Index size = run.space.point_size;
    const int dimension = run.space.dimension;
    for (Index i = 0; i < run.count; ++i) {
      const Index offset = run.is_constant ? constant_offset : gradient_offset;
      locations.push_back({static_cast<std::int32_t>(run.point_offset + i * size), static_cast<std::int32_t>(offset),
                           run.embedding_offset < 0 ? -1 : run.embedding_offset + i * size * dimension, &run.space});
      padded_gradient_size = std::max(padded_gradient_size, offset + pad_to_lanes(dimension));
      const bool has_node = !run.is_constant && dimension > 0;
      variable_nodes.push_back(has_node ? static_cast<SparseIndex>(node_sizes.size()) : -1);
      if (has_node) node_sizes.push_back(dimension);
      if (has_node) gradient_offset += pad_to_lanes(dimension);
    }
  }
}

class TermAccumulator {
 public:
  explicit TermAccumulator(std::shared_ptr<const TermSum> sum) : sum_(std::move(sum)) {
    Index work = 0;
    for (const auto& [group, size] : sum_->groups) {
      work += size * (16 + 4 * group->row_count * group->get_stride());
      const Index batch_size = std::min(size, get_batch_size(*group));
      value_capacity_ = std::max(value_capacity_, pad_to_lanes(batch_size * group->row_count));
      row_capacity_ = std::max(row_capacity_, (batch_size * count_buffer_rows(*group) + 1) * group->get_stride());
      scratch_capacity_ = std::max(scratch_capacity_, group->row_count * group->get_stride());
    }
    // Each partition also has its own buffers, gradient and diagonal blocks.
    const Index min_partition_work = std::max<Index>(1 << 15, sum_->padded_gradient_size);
    partitions_.resize(std::clamp<Index>(work / min_partition_work, 1, linalg::choose_partition_count(work)));
  }

  const TermSum& get_sum() const { return *sum_; }

  double compute_cost(const TermInput& input) {
    for_each_partition([&](Partition& partition) {
      double cost = 0;
      for_each_batch(partition, [&](TermBatch batch) {
        batch.group.compute_values(input, batch.terms, batch.values);
        batch.rows = nullptr;
        cost += apply_term_weights(batch, get_scratch(partition));
      });
      partition.cost = cost;
    });
    double cost = 0;
    for (const Partition& partition : partitions_) cost += partition.cost;
    if (std::exchange(is_first_cost_, false) && !std::isfinite(cost)) require_finite_terms(input, false);
    return cost;
  }

  std::shared_ptr<linalg::BlockMatrix> linearize(const TermInput& input, Span gradient, bool needs_matrix) {
    if (needs_matrix && !matrix_) assign_blocks();
    padded_gradient_.resize(sum_->padded_gradient_size);
    linalg::sum_partitions(
        static_cast<int>(partitions_.size()), padded_gradient_, partial_gradients_,
        [&](int index, Span sum) { accumulate_partition(partitions_[index], input, sum, needs_matrix); });
    remove_gradient_padding(gradient);
    if (std::exchange(is_first_gradient_, false) && !linalg::all_finite(gradient)) require_finite_terms(input, true);
    return needs_matrix ? matrix_ : nullptr;
  }

 private:
  struct Partition {
    Vector buffer;                              // a batch's rows and values, and scratch
    Buffer<Index> block_offsets;                // in `matrix_values`, in the order of for_each_batch()
    Buffer<linalg::BlockMatrix::Block> blocks;  // until they are added to the matrix
    linalg::Range matrix_values;
    double cost = 0;
  };

  // A batch's rows stay in the first-level cache.
  static Index get_batch_size(const TermGroup& group) {
    return std::max<Index>(1, 2048 / std::max<Index>(count_buffer_rows(group) * group.get_stride(), 1));
  }
  static bool has_blocks(const TermGroup& group) { return !group.is_energy || group.has_second_derivatives; }
  static Index count_pairs(const TermGroup& group) { return group.get_arity() * (group.get_arity() + 1) / 2; }

  double* get_scratch(Partition& partition) const { return partition.buffer.data() + row_capacity_ + value_capacity_; }

  void for_each_partition(const auto& visit) {
    const auto run_partition = [&](int index) { visit(partitions_[index]); };
    partitions_.size() == 1 ? run_partition(0) : linalg::run_tasks(static_cast<int>(partitions_.size()), run_partition);
  }

  void remove_gradient_padding(Span gradient) const {
    for (const double* source = padded_gradient_.data(); const VariableRun& run : sum_->layout.runs()) {
      if (run.is_constant) continue;
      const Index size = run.space.dimension;
      linalg::parallel_for(run.count, 2 * size, [&](linalg::Range variables) {
        for (Index i = variables.begin; i < variables.end; ++i) {
          RIDABLE_SHORT_LOOP
          for (Index k = 0; k < size; ++k)
            gradient[run.coefficient_offset + i * size + k] = source[i * pad_to_lanes(size) + k];
        }
      });
      source += run.count * pad_to_lanes(size);
    }
  }

  // A partition takes several ranges of a long group, because the cost of the terms often varies along it. The ranges
  // rotate between groups, which balances those with few terms.
  void for_each_batch(Partition& partition, const auto& visit) {
    partition.buffer.resize(row_capacity_ + value_capacity_ + scratch_capacity_);
    const auto count = static_cast<int>(partitions_.size());
    for (auto share = static_cast<int>(&partition - partitions_.data()); const auto& [group, size] : sum_->groups) {
      const Index batch_size = get_batch_size(*group);
      const int range_count = count == 1 ? 1 : count * static_cast<int>(std::clamp<Index>(size / (256 * count), 1, 16));
      for (int range_index = share++ % count; range_index < range_count; range_index += count) {
        const linalg::Range terms = linalg::partition(size, range_index, range_count, 1);
        for (Index begin = terms.begin; begin < terms.end; begin += batch_size) {
          visit(TermBatch{*group,
                          {begin, std::min(begin + batch_size, terms.end)},
                          partition.buffer.data() + row_capacity_,
                          partition.buffer.data()});
        }
      }
    }
  }

  void accumulate_partition(Partition& partition, const TermInput& input, Span gradient, bool needs_matrix) {
    const Span matrix_values = needs_matrix ? partition.matrix_values.slice(matrix_->values()) : Span();
    linalg::fill(matrix_values, 0);
    const Index* block_offsets = partition.block_offsets.data();
    for_each_batch(partition, [&](const TermBatch& batch) {
      if (batch.group.has_second_derivatives && !needs_matrix)
        return batch.group.add_gradients(input, batch.terms, gradient.data());
      batch.group.compute_derivatives(input, batch.terms, batch.values, batch.rows);
      apply_term_weights(batch, get_scratch(partition));
      if (!needs_matrix || !has_blocks(batch.group))
        return accumulate_terms(batch, input.locations, gradient.data(), nullptr, nullptr);
      accumulate_terms(batch, input.locations, gradient.data(), block_offsets, matrix_values.data());
      block_offsets += batch.terms.size() * count_pairs(batch.group);
    });
  }

  void assign_blocks() {
    matrix_ = std::make_shared<linalg::BlockMatrix>(sum_->node_sizes, autodiff::dual_lane_count);
    matrix_->set_elimination_order(sum_->elimination_order);
    for_each_partition([&](Partition& partition) { assign_partition_blocks(partition); });
    Index block_count = 0;
    for (const Partition& partition : partitions_) block_count += std::ssize(partition.blocks);
    matrix_->reserve_blocks(block_count);
    for (Partition& partition : partitions_) {
      partition.matrix_values.begin = matrix_->value_count();
      for (const auto& block : std::exchange(partition.blocks, {}))
        matrix_->add_block(block.row_node, block.column_node);
      partition.matrix_values.end = matrix_->value_count();
    }
    matrix_->allocate_values();
  }

  // The terms on one pair of nodes share a block, which a hash table with linear probing finds.
  void assign_partition_blocks(Partition& partition) {
    Index pair_count = 0;
    Index off_diagonal_count = 0;
    for_each_batch(partition, [&](const TermBatch& batch) {
      if (!has_blocks(batch.group)) return;
      pair_count += batch.terms.size() * count_pairs(batch.group);
      off_diagonal_count += batch.terms.size() * (count_pairs(batch.group) - batch.group.get_arity());
    });
    const std::size_t node_count = sum_->node_sizes.size();
    const auto table_size = std::bit_ceil<std::size_t>(2 * off_diagonal_count);
    Buffer<linalg::BlockMatrix::Block> blocks;
    blocks.reserve(std::min<Index>(pair_count, off_diagonal_count + std::ssize(sum_->node_sizes)));
    Index value_count = 0;
    Buffer<SparseIndex> block_indices(node_count + table_size, -1);  // the diagonal blocks, then the table
    const std::size_t slots_per_node = std::bit_floor(table_size / std::max<std::size_t>(node_count, 1) | 1);
    const auto find_off_diagonal_slot = [&](SparseIndex row, SparseIndex column) {
      std::size_t hash = Random::mix_bits(row * node_count + column);
      // The first probe is near those of the node's other pairs, which saves a cache miss.
      for (std::size_t probe = column * slots_per_node + (hash & (slots_per_node - 1));; probe = hash++) {
        const std::size_t slot = node_count + (probe & (table_size - 1));
        if (block_indices[slot] < 0) return slot;
        const auto& block = blocks[block_indices[slot]];
        if (block.row_node == row && block.column_node == column) return slot;
      }
    };
    const auto find_block_offset = [&](SparseIndex row, SparseIndex column) {
      SparseIndex& index = block_indices[row == column ? row : find_off_diagonal_slot(row, column)];
      if (index < 0) {
        index = static_cast<SparseIndex>(blocks.size());
        blocks.push_back({row, column, value_count});
        value_count += matrix_->get_node_size(row) * matrix_->get_stride(column);
      }
      return blocks[index].offset;
    };
    partition.block_offsets.resize(pair_count);
    Index* block_offset = partition.block_offsets.data();
    for_each_batch(partition, [&](const TermBatch& batch) {
      for (Index term = batch.terms.begin; has_blocks(batch.group) && term < batch.terms.end; ++term) {
        for_each_argument_pair(batch.group, [&](Index a, Index b) {
          const SparseIndex row = sum_->variable_nodes[batch.group.get_variables(term)[a]];
          const SparseIndex column = sum_->variable_nodes[batch.group.get_variables(term)[b]];
          *block_offset++ = row < 0 || column < 0 ? -1 : find_block_offset(row, column);
        });
      }
    });
    partition.blocks = std::move(blocks);
  }

  void require_finite_terms(const TermInput& input, bool checks_derivatives) {
    Partition& partition = partitions_.front();
    for (const auto& [group, size] : sum_->groups) {
      for (Index term = 0; term < size; ++term) {
        const TermBatch batch{*group, {term, term + 1}, &partition.buffer[row_capacity_], partition.buffer.data()};
        const auto require_finite = [&](bool is_finite, const char* quantity) {
          require(is_finite, "term {}: the {} is not finite at the start", group->term_indices[term], quantity);
        };
        group->compute_derivatives(input, batch.terms, batch.values, batch.rows);
        require_finite(linalg::all_finite(ConstSpan(batch.values, group->row_count)),
                       group->is_energy ? "energy" : "residual");
        require_finite(std::isfinite(apply_term_weights(batch, get_scratch(partition))), "weighted cost");
        const auto jacobian = as_row_matrix(partition.buffer, group->row_count, group->get_stride());
        for (Index a = 0; checks_derivatives && a < group->get_arity(); ++a) {
          require_finite(sum_->variable_nodes[group->get_variables(term)[a]] < 0 ||
                             jacobian.middleCols(group->first_columns[a], group->dimensions[a]).allFinite(),
                         "derivative");
        }
      }
    }
  }

  std::shared_ptr<const TermSum> sum_;
  std::vector<Partition> partitions_;
  std::shared_ptr<linalg::BlockMatrix> matrix_;
  Vector padded_gradient_;
  Vector partial_gradients_;
  Index row_capacity_ = 0;
  Index value_capacity_ = 0;
  Index scratch_capacity_ = 0;
  bool is_first_cost_ = true;
  bool is_first_gradient_ = true;
};

namespace {

class TermEvaluator : public ModelEvaluator {
 public:
  explicit TermEvaluator(std::shared_ptr<TermAccumulator> accumulator)
      : ModelEvaluator(accumulator->get_sum().layout), accumulator_(std::move(accumulator)) {}

  double cost() override { return accumulator_->compute_cost(make_input()); }
  bool has_separate_cost() const override { return true; }

 private:
  TermInput make_input() { return {accumulator_->get_sum().locations.data(), point().data(), get_embeddings().data()}; }

  std::shared_ptr<linalg::BlockMatrix> linearize(Span gradient, bool needs_matrix) override {
    return accumulator_->linearize(make_input(), gradient, needs_matrix);
  }

  std::shared_ptr<TermAccumulator> accumulator_;
};

}  // namespace

TermWorkspace::TermWorkspace(std::shared_ptr<const TermSum> sum)
    : accumulator_(std::make_shared<TermAccumulator>(std::move(sum))) {}

std::unique_ptr<ModelEvaluator> TermWorkspace::make_model_evaluator() {
  return std::make_unique<TermEvaluator>(accumulator_);
}

void throw_term_size_error(const TermGroup& group, Index term, const char* quantity, Index actual, Index expected) {
  throw_input_error("term {}: expected {} {}, got {}", group.term_indices[term], expected, quantity, actual);
}

}  // namespace ridable
