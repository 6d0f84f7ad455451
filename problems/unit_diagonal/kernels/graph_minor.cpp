#include <ridable/framework/linalg/sparse/parallel_rows.hpp>
#include <ridable/problems/unit_diagonal/kernels/graph_minor.hpp>

#include <bit>
#include <cmath>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/problems/unit_diagonal/kernels/graph_minor.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

// The baseline instruction set has no population count.
Index count_set_bits(Index word_count, const std::uint64_t* words) {
  Index count = 0;
  for (Index w = 0; w < word_count; ++w) count += std::popcount(words[w]);
  return count;
}

void add_set_bits(Index word_count, const std::uint64_t* HWY_RESTRICT words, std::uint64_t* HWY_RESTRICT out) {
  for (Index w = 0; w < word_count; ++w) out[w] |= words[w];
}

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {
namespace {

// Returns the cell of least volume among the neighbors of vertex `i`, or -1 if none has less than `max_volume`.
SparseIndex find_smallest_adjacent_cell(const SparseMatrix& a, Index i, const Buffer<SparseIndex>& cells,
                                        const Buffer<Index>& volumes, Index max_volume) {
  SparseIndex smallest_cell = -1;
  for (Index k = a.row_offsets()[i]; k < a.row_offsets()[i + 1]; ++k) {
    const SparseIndex cell = cells[a.column_indices()[k]];
    smallest_cell = volumes[cell + 1] < max_volume ? cell : smallest_cell;
    max_volume = std::min(max_volume, volumes[cell + 1]);
  }
  return smallest_cell;
}

// Returns the cell of each vertex, or -1. Cells grow breadth-first from vertices sampled by degree, so each is
// connected. Limiting their volumes, which are sums of degrees, keeps the cells of hubs from enclosing the others.
Buffer<SparseIndex> grow_connected_cells(const SparseMatrix& a, SparseIndex cell_count) {
  const RowOffsets offsets = a.row_offsets();
  Buffer<SparseIndex> cells(a.rows(), -1);
  Buffer<SparseIndex> grown_cells = cells;
  for (SparseIndex cell = 0; cell < cell_count; ++cell) {
    grown_cells[std::ranges::upper_bound(offsets, a.nonzero_count() * cell / cell_count) - offsets.begin() - 1] = cell;
  }
  Buffer<Index> volumes(cell_count + 1, 0);  // indexed by cell + 1
  volumes[0] = a.nonzero_count();
  constexpr int max_cell_radius = 8;
  for (int radius = 0; radius < max_cell_radius; ++radius) {
    for (Index i = 0; i < a.rows(); ++i) {
      if (grown_cells[i] != cells[i]) volumes[grown_cells[i] + 1] += offsets[i + 1] - offsets[i];
    }
    cells = grown_cells;
    // The last round assigns the vertices that full cells enclose.
    const Index max_volume = a.nonzero_count() / (radius + 1 < max_cell_radius ? cell_count : 1);
    parallel_for_rows(offsets, 1, [&](Range rows) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        if (cells[i] < 0) grown_cells[i] = find_smallest_adjacent_cell(a, i, cells, volumes, max_volume);
      }
    });
  }
  return grown_cells;
}

// The graph of the cells, as a bit matrix.
class ContractedGraph {
 public:
  ContractedGraph(const SparseMatrix& a, SparseIndex size)
      : word_count_((size + 63) / 64), bits_(size * word_count_, 0), degrees_(size), is_degree_exact_(size, 1) {
    const Buffer<SparseIndex> cells = grow_connected_cells(a, size);
    // Each task owns a range of cells, so that no two write to the same row.
    parallel_for(size, a.nonzero_count() / size, [&](Range owned_cells) {
      for (Index i = 0; i < a.rows(); ++i) {
        if (cells[i] < owned_cells.begin || cells[i] >= owned_cells.end) continue;
        for (Index k = a.row_offsets()[i]; k < a.row_offsets()[i + 1]; ++k) {
          if (const SparseIndex cell = cells[a.column_indices()[k]]; cell >= 0) set_bit(cells[i], cell, true);
        }
      }
      for (Index cell = owned_cells.begin; cell < owned_cells.end; ++cell) {
        set_bit(cell, cell, false);
        degrees_[cell] = count_neighbors(cell);
      }
    });
  }

  Index count_edges() const { return std::reduce(degrees_.begin(), degrees_.end()) / 2; }

  // Removes a node of minimum degree, joins its neighbors to a clique, and returns that degree.
  Index eliminate_min_degree_node() {
    const Index node = find_min_degree_node();
    const std::span<const std::uint64_t> neighbors = get_row(node);
    for (Index w = 0; w < word_count_; ++w) {
      for (std::uint64_t word = neighbors[w]; word != 0; word &= word - 1) {
        const Index neighbor = 64 * w + std::countr_zero(word);
        RIDABLE_DISPATCH(add_set_bits)(word_count_, neighbors.data(), get_row(neighbor).data());
        set_bit(neighbor, neighbor, false);
        set_bit(neighbor, node, false);
        degrees_[neighbor] = std::max(degrees_[neighbor], degrees_[node]) - 1;
        is_degree_exact_[neighbor] = 0;
      }
    }
    return std::exchange(degrees_[node], eliminated_degree);
  }

 private:
  static constexpr Index eliminated_degree = std::numeric_limits<SparseIndex>::max();

  std::span<std::uint64_t> get_row(Index node) { return std::span(bits_).subspan(node * word_count_, word_count_); }

  void set_bit(Index row, Index column, bool value) {
    std::uint64_t& word = get_row(row)[column / 64];
    word = value ? word | std::uint64_t{1} << column % 64 : word & ~(std::uint64_t{1} << column % 64);
  }

  Index count_neighbors(Index node) { return RIDABLE_DISPATCH(count_set_bits)(word_count_, get_row(node).data()); }

  Index find_min_degree_node() {
    Index min_node = 0;
    for (Index node = 0, min_degree = std::ssize(degrees_); node < std::ssize(degrees_); ++node) {
      if (degrees_[node] >= min_degree) continue;
      if (std::exchange(is_degree_exact_[node], 1) == 0) degrees_[node] = count_neighbors(node);
      if (degrees_[node] < min_degree) min_degree = degrees_[min_node = node];
    }
    return min_node;
  }

  Index word_count_;  // per row
  Buffer<std::uint64_t> bits_;
  Buffer<Index> degrees_;  // lower bounds, unless exact
  Buffer<std::uint8_t> is_degree_exact_;
};

double count_dense_factor_flops(Index size) { return std::pow(size, 3) / 6; }

}  // namespace

bool has_minor_above_budget(const SparseMatrix& a, double flop_budget) {
  flop_budget /= std::pow(get_scalar_width(a.field()), 3);
  if (count_dense_factor_flops(a.rows()) <= flop_budget) return false;
  // A smaller minor is denser, but it must be larger than the largest clique within the budget.
  const auto size = static_cast<SparseIndex>(std::min<double>(a.rows(), 1 + 2 * std::cbrt(6 * flop_budget)));
  ContractedGraph graph(a, size);
  if (graph.count_edges() <= 3 * Index{size}) return false;  // as in a planar graph, which has little fill-in
  for (Index remaining_count = size; count_dense_factor_flops(remaining_count) > flop_budget; --remaining_count) {
    const Index degree = graph.eliminate_min_degree_node();
    // The minimum degree falls by at most 1 in each further elimination.
    if (count_dense_factor_flops(degree) > flop_budget) return true;
    flop_budget -= static_cast<double>(degree * degree) / 2;
  }
  return false;
}

}  // namespace ridable::linalg
#endif
