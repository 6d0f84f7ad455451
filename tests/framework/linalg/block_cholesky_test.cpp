#include <ridable/framework/linalg/sparse/block_solver.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include <Eigen/Cholesky>
#include <Eigen/SparseCore>
#include <gtest/gtest.h>

#include <numeric>

namespace ridable::linalg {
namespace {

// A sum of Gram matrices, each on two nodes, and its dense form.
struct BlockSystem {
  BlockSystem(const std::vector<SparseIndex>& node_sizes, const std::vector<std::pair<Index, Index>>& edges,
              Random& random)
      : matrix(std::make_shared<BlockMatrix>(node_sizes, 4)),
        dense(Eigen::MatrixXd::Zero(matrix->size(), matrix->size())) {
    for (const auto& [i, j] : edges) {
      for (const auto& [row, column] : {std::pair(i, i), std::pair(i, j), std::pair(j, j)})
        matrix->add_block(row, column);
    }
    matrix->allocate_values();
    for (Index k = 0; const auto& [i, j] : edges) {
      Eigen::MatrixXd jacobian(3, node_sizes[i] + node_sizes[j]);
      random.fill_normal(as_span(jacobian));
      const Eigen::MatrixXd gram = jacobian.transpose().lazyProduct(jacobian);
      const auto add = [&](Index row, Index column) {
        const auto block = gram.block(row == i ? 0 : node_sizes[i], column == i ? 0 : node_sizes[i], node_sizes[row],
                                      node_sizes[column]);
        dense.block(matrix->get_node_offset(row), matrix->get_node_offset(column), block.rows(), block.cols()) += block;
        if (row != j || column != i) matrix->get_block(k++) = block;
      };
      for (const auto& [row, column] : {std::pair(i, i), std::pair(i, j), std::pair(j, i), std::pair(j, j)})
        add(row, column);
    }
  }

  std::shared_ptr<BlockMatrix> matrix;
  Eigen::MatrixXd dense;
};

// With `hub_count` > 0, every edge joins one of that many nodes to another node, as in bundle adjustment.
BlockSystem make_random_block_system(Random& random, Index node_count, Index edge_count, Index hub_count = 0) {
  std::vector<SparseIndex> node_sizes(node_count);
  for (SparseIndex& size : node_sizes) size = static_cast<SparseIndex>(1 + random.uniform_index(9));
  std::vector<std::pair<Index, Index>> edges;
  while (std::ssize(edges) < edge_count) {
    const Index i = random.uniform_index(hub_count > 0 ? hub_count : node_count);
    const Index j = hub_count + random.uniform_index(node_count - hub_count);
    if (i != j) edges.emplace_back(i, j);
  }
  return {node_sizes, edges, random};
}

TEST(BlockCholesky, AgreesWithDenseFactorization) {
  for (int seed = 0; seed < 24; ++seed) {
    Random random(seed);
    const Index node_count = 5 + random.uniform_index(60);
    const auto [matrix, dense] =
        make_random_block_system(random, node_count, (1 + seed % 4) * node_count, seed % 3 == 0 ? 3 : 0);
    const Index n = matrix->size();
    const Vector shifts(n, 0.5);
    const Eigen::MatrixXd inverse =
        (dense + 0.5 * Eigen::MatrixXd::Identity(n, n)).llt().solve(Eigen::MatrixXd::Identity(n, n));
    BlockCholesky cholesky(*matrix);
    ASSERT_TRUE(cholesky.factor(shifts));

    RowMajorMatrix<double> b(n, 1 + seed % 8);
    random.fill_normal(as_span(b));
    const Eigen::MatrixXd expected = inverse * b;
    cholesky.solve(as_span(b), b.cols());
    EXPECT_LT((b - expected).norm(), 1e-11 * expected.norm()) << seed;

    std::vector<Index> rows(8);
    for (Index& row : rows) row = random.uniform_index(n);
    EXPECT_LT((as_matrix(cholesky.compute_inverse_block(rows), 8, 8) - inverse(rows, rows)).norm(), 1e-11) << seed;

    // The columns of G, for G G' = A, have unit norm in the inverse of A.
    Eigen::VectorXd column = Eigen::VectorXd::Unit(n, rows[0]);
    cholesky.multiply_by_factor(as_span(column));
    EXPECT_NEAR(column.dot(inverse * column), 1, 1e-10) << seed;
    EXPECT_FALSE(cholesky.factor(Vector(n, -dense.diagonal().maxCoeff() / 2))) << seed;
  }
}

TEST(BlockCholesky, FactorDoesNotDependOnThreadCount) {
  Random random(1);
  const auto [matrix, dense] = make_random_block_system(random, 300, 900);
  BlockCholesky cholesky(*matrix);
  const auto solve = [&](int thread_count) {
    const ThreadLimit limit(thread_count);
    EXPECT_FALSE(cholesky.factor(Vector(matrix->size(), -1)));
    EXPECT_TRUE(cholesky.factor(Vector(matrix->size(), 1)));
    const ThreadLimit serial_solve_limit(1);
    Vector x(matrix->size(), 1);
    cholesky.solve(x);
    return x;
  };
  const Vector expected = solve(1);
  for (const int thread_count : {2, 2, 3, 8}) EXPECT_EQ(solve(thread_count), expected);
}

// Disjoint grids with nodes of 2 to 4 rows and a dominant diagonal, and the same matrix in Eigen's format.
struct GridSystem {
  GridSystem(SparseIndex side, SparseIndex grid_count) : matrix(list_node_sizes(side * side * grid_count), 4) {
    for (Index node = 0; node < matrix.node_count(); ++node) {
      matrix.add_block(node, node);
      if (node % side > 0) matrix.add_block(node, node - 1);
      if (node / side % side > 0) matrix.add_block(node - side, node);
    }
    matrix.allocate_values();
    Random random(side);
    std::vector<Eigen::Triplet<double>> entries;
    for (const auto [row_node, column_node, offset] : matrix.blocks()) {
      for (int i = 0; i < matrix.get_node_size(row_node); ++i) {
        for (int j = 0; j < matrix.get_node_size(column_node); ++j) {
          const double value = row_node != column_node ? -random.uniform() : i == j ? 16 : 0;
          matrix.values()[offset + i * matrix.get_stride(column_node) + j] = value;
          entries.emplace_back(matrix.get_node_offset(row_node) + i, matrix.get_node_offset(column_node) + j, value);
          if (row_node != column_node) entries.emplace_back(entries.back().col(), entries.back().row(), value);
        }
      }
    }
    sparse.resize(matrix.size(), matrix.size());
    sparse.setFromTriplets(entries.begin(), entries.end());
  }

  static std::vector<SparseIndex> list_node_sizes(SparseIndex node_count) {
    std::vector<SparseIndex> sizes(node_count);
    for (SparseIndex node = 0; node < node_count; ++node) sizes[node] = 2 + node % 3;
    return sizes;
  }

  BlockMatrix matrix;
  Eigen::SparseMatrix<double> sparse;
};

TEST(BlockCholesky, ParallelSolvesAreCorrectAndRepeatable) {
  for (const auto& [side, grid_count] : {std::pair(80, 1), std::pair(3, 1500)}) {
    const GridSystem system(side, grid_count);
    const Index n = system.matrix.size();
    RowMajorMatrix<double> expected(n, 7);
    Random(1).fill_normal(as_span(expected));
    const RowMajorMatrix<double> b = system.sparse * expected;
    BlockCholesky cholesky(system.matrix);
    Vector serial_errors;
    for (const int thread_count : {1, 2, 3, 16}) {
      SCOPED_TRACE(testing::Message() << "side=" << side << ", thread_count=" << thread_count);
      const ThreadLimit limit(thread_count);
      ASSERT_TRUE(cholesky.factor(Vector(n, 0)));
      RowMajorMatrix<double> x = b;
      RowMajorMatrix<double> repeated_x = b;
      cholesky.solve(as_span(x), x.cols());
      cholesky.solve(as_span(repeated_x), x.cols());
      EXPECT_LT((x - expected).norm(), 1e-13 * expected.norm());
      EXPECT_TRUE(x == repeated_x);

      // For G G' = A, the norm of G v in the inverse of A is that of v.
      Eigen::VectorXd product = expected.col(0);
      cholesky.multiply_by_factor(as_span(product));
      Eigen::VectorXd solution = product;
      cholesky.solve(as_span(solution));
      EXPECT_NEAR(product.dot(solution) / expected.col(0).squaredNorm(), 1, 1e-12);

      Vector workspace;
      system.matrix.multiply(as_span(product), as_span(solution), workspace);
      EXPECT_TRUE(solution.isApprox(system.sparse * product, 1e-14));

      const Vector errors = cholesky.compute_row_rounding_errors();
      if (thread_count == 1) serial_errors = errors;
      EXPECT_LT((as_vector(errors).array() / as_vector(serial_errors).array() - 1).abs().maxCoeff(), 1e-12);
    }
  }
}

// As in bundle adjustment, most of the work is updates of a few panels by many leaves.
TEST(BlockCholesky, PartialSumsOfUpdatesDoNotDependOnThreadCount) {
  constexpr Index hub_count = 4;
  constexpr Index node_count = 8000;
  BlockMatrix matrix(std::vector<SparseIndex>(node_count, 3));
  for (Index node = 0; node < node_count; ++node) {
    for (Index hub = 0; node >= hub_count && hub < hub_count; ++hub) matrix.add_block(node, hub);
  }
  matrix.allocate_values();
  Random random(1);
  random.fill_normal(matrix.values());
  Vector shifts(matrix.size(), 1);
  std::fill_n(shifts.begin(), 3 * hub_count, 6 * node_count);
  Eigen::VectorXd expected(matrix.size());
  random.fill_normal(as_span(expected));
  Eigen::VectorXd b(matrix.size());
  Vector workspace;
  matrix.multiply(as_span(expected), as_span(b), workspace);
  b += as_vector(shifts).cwiseProduct(expected);

  BlockCholesky cholesky(matrix);
  Eigen::VectorXd serial_solution;
  for (const int thread_count : {1, 2, 3, 16}) {
    const ThreadLimit limit(thread_count);
    EXPECT_FALSE(cholesky.factor(Vector(matrix.size(), 1)));
    ASSERT_TRUE(cholesky.factor(shifts));
    const ThreadLimit serial_solve_limit(1);
    Eigen::VectorXd x = b;
    cholesky.solve(as_span(x));
    if (thread_count == 1) serial_solution = x;
    EXPECT_TRUE(x.isApprox(expected, 1e-10)) << thread_count;
    EXPECT_TRUE(x == serial_solution) << thread_count;
  }
}

TEST(BlockCholesky, UsesEliminationOrderOfMatrix) {
  GridSystem system(20, 1);
  const BlockCholesky automatic(system.matrix);
  system.matrix.set_elimination_order(automatic.get_elimination_order());
  EXPECT_EQ(BlockCholesky(system.matrix).flop_count(), automatic.flop_count());

  std::vector<SparseIndex> banded_order(system.matrix.node_count());
  std::ranges::iota(banded_order, 0);
  system.matrix.set_elimination_order(banded_order);
  BlockCholesky banded(system.matrix);
  EXPECT_GT(banded.flop_count(), 1.5 * automatic.flop_count());
  ASSERT_TRUE(banded.factor(Vector(system.matrix.size(), 0)));
  Eigen::VectorXd x = system.sparse * Eigen::VectorXd::Ones(system.matrix.size());
  banded.solve(as_span(x));
  EXPECT_TRUE(x.isOnes(1e-12));
}

TEST(BlockSolver, IteratesIfFactorIsExpensiveUntilThatIsSlower) {
  Random random(1);
  constexpr Index node_count = 2500;
  auto matrix = std::make_shared<BlockMatrix>(std::vector<SparseIndex>(node_count, 1));
  for (Index i = 0; i < node_count; ++i) matrix->add_block(i, i);
  for (Index k = 0; k < 5 * node_count; ++k)
    matrix->add_block(k % node_count, (k + 1 + random.uniform_index(node_count - 1)) % node_count);
  matrix->allocate_values();
  for (Index k = node_count; k < 6 * node_count; ++k) {
    const double weight = std::exp(6 * random.normal());
    matrix->values()[k] = -weight;
    matrix->values()[matrix->blocks()[k].row_node] += weight;
    matrix->values()[matrix->blocks()[k].column_node] += weight;
  }
  BlockSolver solver;
  solver.set_matrix(matrix);
  for (const double damping : {1.0, 1e-9}) {
    const Eigen::VectorXd shifts = damping * as_vector(solver.get_diagonal());
    ASSERT_TRUE(solver.factor(as_span(shifts)));
    Eigen::VectorXd expected(node_count);
    random.fill_normal(as_span(expected));
    Eigen::VectorXd x(node_count);
    Vector workspace;
    matrix->multiply(as_span(expected), as_span(x), workspace);
    x += shifts.cwiseProduct(expected);
    ASSERT_TRUE(solver.solve(as_span(x), 1e-14));
    EXPECT_LT((x - expected).norm(), 1e-5 * expected.norm());
    EXPECT_EQ(solver.is_iterative(), damping == 1);
  }
}

}  // namespace
}  // namespace ridable::linalg
