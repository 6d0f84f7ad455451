#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/sparse/block_cholesky.hpp>
#include <ridable/framework/linalg/sparse/cholesky/block_ordering.hpp>
#include <ridable/framework/linalg/sparse/cholesky/supernodal_factor.hpp>
#include <ridable/framework/linalg/task_queue.hpp>

#include <algorithm>
#include <numeric>
#include <optional>

namespace ridable::linalg {
namespace {

// Up to this size, a dense factorization takes less time than an ordering.
constexpr Index max_unordered_size = 48;

// A block of the matrix, with its nodes at `row` and `column` of the factor.
struct PermutedBlock {
  Index offset;
  SparseIndex row, column, row_count, column_count, stride;

  PermutedBlock() = default;
  PermutedBlock(const BlockMatrix& matrix, const BlockMatrix::Block& block, SparseIndex row, SparseIndex column)
      : offset(block.offset),
        row(row),
        column(column),
        row_count(matrix.get_node_size(block.row_node)),
        column_count(matrix.get_node_size(block.column_node)),
        stride(static_cast<SparseIndex>(matrix.get_stride(block.column_node))) {}

  // Adds it to the lower triangle of `panel`.
  void add_to(const Panel& panel, const SparseIndex* local_row_indices, const double* values) const {
    double* const target =
        panel.row(local_row_indices[std::max(row, column)]) + (std::min(row, column) - panel.first_column);
    const auto add = [&](auto count, Index row_step, auto column_step) {
      const double* __restrict source = values + offset;
      for (Index i = 0; i < row_count; ++i, source += stride) {
        for (Index j = 0; j < count; ++j) target[i * row_step + j * column_step] += source[j];
      }
    };
    const auto add_columns = [&](auto count) {
      row >= column ? add(count, panel.stride, std::integral_constant<Index, 1>()) : add(count, 1, Index{panel.stride});
    };
    // Points and poses have these sizes, for which the loop's overhead would dominate.
    if (column_count == 3) return add_columns(std::integral_constant<Index, 3>());
    column_count == 6 ? add_columns(std::integral_constant<Index, 6>()) : add_columns(Index{column_count});
  }
};

}  // namespace

class BlockCholesky::Implementation {
 public:
  explicit Implementation(const BlockMatrix& matrix)
      : matrix_(matrix),
        analysis_(matrix.size() > max_unordered_size && matrix.node_count() > 1 ? std::make_unique<Analysis>(matrix)
                                                                                : nullptr),
        factor_(analysis_ ? SupernodalFactor(analysis_->graph) : SupernodalFactor(matrix.size())) {}

  const SupernodalFactor& get_factor() const { return factor_; }

  std::span<const SparseIndex> get_elimination_order() const {
    return analysis_ ? analysis_->graph.get_permutation() : std::span<const SparseIndex>();
  }

  void analyze() {
    if (!analysis_ || !analysis_->matrix_rows.empty()) return;
    parallel_invoke(
        16 * std::ssize(matrix_.blocks()), [&] { factor_.analyze(); }, [&] { analysis_->permute_blocks(matrix_); });
  }

  bool factor(ConstSpan shifts) {
    analyze();
    const auto assemble = [&](const Panel& panel, const SparseIndex* local_row_indices) {
      const double* const values = matrix_.values().data();
      if (analysis_) {
        for (const PermutedBlock& block : analysis_->blocks.get_range(panel.first_column, panel.end()))
          block.add_to(panel, local_row_indices, values);
      } else {
        for (const auto& block : matrix_.blocks()) {
          PermutedBlock(matrix_, block, matrix_.get_node_offset(block.row_node),
                        matrix_.get_node_offset(block.column_node))
              .add_to(panel, local_row_indices, values);
        }
      }
      for (Index j = 0; j < panel.width; ++j) panel.row(j)[j] += shifts[get_matrix_row(panel.first_column + j)];
    };
    // About 50 ms.
    return factor_.factor(assemble, analysis_ && factor_.flop_count() > 1e9);
  }

  void apply(std::span<const TriangularOperator> steps, Span b, Index column_count) {
    factor_.apply(steps, analysis_ ? RowPermutation{analysis_->matrix_rows, analysis_->factor_rows} : RowPermutation(),
                  b, column_count, permuted_rhs_);
  }

  // With Y = L^-1 E for the unit columns E, the block is Y'Y.
  Vector compute_inverse_block(std::span<const Index> rows) {
    factor_.require_factored();
    const std::vector<Panel> path = list_ancestor_panels(rows);
    const Index count = std::ssize(rows);
    permuted_rhs_.resize(matrix_.size() * max_rhs_count);
    Index path_width = 0;
    for (const Panel& panel : path) path_width += panel.width;
    Eigen::MatrixXd y(path_width, count);
    for (Index first = 0; first < count; first += max_rhs_count) {
      const Index rhs_count = std::min(count - first, max_rhs_count);
      auto x = as_row_matrix(permuted_rhs_, matrix_.size(), rhs_count);
      for (const Panel& panel : path) x.middleRows(panel.first_column, panel.width).setZero();
      for (Index k = 0; k < rhs_count; ++k) x(get_factor_row(rows[first + k]), k) = 1;
      solve_triangular(path, Triangle::lower, permuted_rhs_, rhs_count);
      for (Index i = 0; const Panel& panel : path) {
        y.block(std::exchange(i, i + panel.width), first, panel.width, rhs_count) =
            x.middleRows(panel.first_column, panel.width);
      }
    }
    Vector block(count * count);
    multiply(y.transpose(), y, as_matrix(block, count, count));
    return block;
  }

  Vector compute_row_rounding_errors() const {
    const Vector errors = factor_.compute_row_rounding_errors();
    Vector permuted_errors(errors.size());
    parallel_for_each(matrix_.size(), 2, [&](Index i) { permuted_errors[i] = errors[get_factor_row(i)]; });
    return permuted_errors;
  }

 private:
  struct Analysis {
    explicit Analysis(const BlockMatrix& matrix)
        : adjacency(build_node_adjacency(matrix)), graph(order_node_graph(matrix, adjacency)) {}

    void permute_blocks(const BlockMatrix& matrix) {
      matrix_rows.resize(matrix.size());
      factor_rows.resize(matrix.size());
      for (Index j = 0; j < graph.size(); ++j) {
        const SparseIndex first_row = matrix.get_node_offset(graph.get_original_index(j));
        std::ranges::iota(std::span(&matrix_rows[graph.get_first_column(j)], graph.get_node_size(j)), first_row);
        std::ranges::iota(std::span(&factor_rows[first_row], graph.get_node_size(j)), graph.get_first_column(j));
      }
      const auto get_row = [&](Index node) { return factor_rows[matrix.get_node_offset(node)]; };
      blocks = Buckets<PermutedBlock>(matrix.size(), [&](const auto& add) {
        for (const auto& block : matrix.blocks()) {
          const PermutedBlock permuted_block(matrix, block, get_row(block.row_node), get_row(block.column_node));
          add(std::min(permuted_block.row, permuted_block.column), permuted_block);
        }
      });
    }

    Adjacency adjacency;
    OrderedGraph graph;
    Buffer<SparseIndex> matrix_rows;  // for each row of the factor
    Buffer<SparseIndex> factor_rows;
    Buckets<PermutedBlock> blocks;  // by their first column in the factor
  };

  Index get_matrix_row(Index factor_row) const { return analysis_ ? analysis_->matrix_rows[factor_row] : factor_row; }
  Index get_factor_row(Index matrix_row) const { return analysis_ ? analysis_->factor_rows[matrix_row] : matrix_row; }

  std::vector<Panel> list_ancestor_panels(std::span<const Index> rows) const {
    std::vector<bool> is_listed(factor_.panels().size());
    std::vector<Panel> path;
    for (const Index row : rows) {
      for (Index p = factor_.get_panel_index(get_factor_row(row)); !is_listed[p];) {
        is_listed[p] = true;
        const Panel& panel = path.emplace_back(factor_.panels()[p]);
        if (panel.height > panel.width) p = factor_.get_panel_index(panel.row_indices[panel.width]);
      }
    }
    std::ranges::sort(path, {}, &Panel::first_column);
    return path;
  }

  const BlockMatrix& matrix_;
  std::unique_ptr<Analysis> analysis_;  // null for a dense factor
  SupernodalFactor factor_;
  Vector permuted_rhs_;
};

BlockCholesky::BlockCholesky(const BlockMatrix& matrix) : implementation_(std::make_unique<Implementation>(matrix)) {}

BlockCholesky::~BlockCholesky() = default;

double BlockCholesky::flop_count() const { return implementation_->get_factor().flop_count(); }

double BlockCholesky::factor_entry_count() const { return implementation_->get_factor().entry_count(); }

bool BlockCholesky::is_within_budget() const { return implementation_->get_factor().is_within_budget(); }

std::span<const SparseIndex> BlockCholesky::get_elimination_order() const {
  return implementation_->get_elimination_order();
}

void BlockCholesky::analyze() { implementation_->analyze(); }

bool BlockCholesky::factor(ConstSpan shifts) { return implementation_->factor(shifts); }

void BlockCholesky::solve(Span b, Index column_count) { implementation_->apply(cholesky_solve_steps, b, column_count); }

void BlockCholesky::multiply_by_factor(Span b) {
  implementation_->apply(std::array{TriangularOperator{Triangle::lower, false}}, b, 1);
}

Vector BlockCholesky::compute_inverse_block(std::span<const Index> rows) {
  return implementation_->compute_inverse_block(rows);
}

Vector BlockCholesky::compute_row_rounding_errors() const { return implementation_->compute_row_rounding_errors(); }

}  // namespace ridable::linalg
