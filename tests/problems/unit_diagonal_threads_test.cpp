#include <ridable/framework/linalg/sparse/cholesky.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/problems/unit_diagonal/certificate.hpp>
#include <ridable/problems/unit_diagonal/kernels/graph_minor.hpp>
#include <ridable/problems/unit_diagonal/relaxation.hpp>
#include <ridable/problems/unit_diagonal/synchronization.hpp>
#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/problems.hpp"

namespace ridable {
namespace {

constexpr std::array unit_diagonal_thread_counts{1, 2, 3, 16};

void add_hermitian_pair(SparseEntries& entries, Index i, Index j, Complex value) {
  entries.add(i, j, value);
  entries.add(j, i, std::conj(value));
}

// The first rows are hubs, and every tenth row has a diagonal entry.
SparseEntries make_random_hermitian_entries(Index n, Index mean_degree, Field field) {
  Random random(n);
  SparseEntries entries{.field = field};
  for (Index k = 0; k < n * mean_degree / 2; ++k) {
    const Index i = random.uniform_index(k % 50 == 0 ? 5 : n);
    const Index j = random.uniform_index(n);
    if (i != j) add_hermitian_pair(entries, i, j, {random.normal(), random.normal()});
  }
  for (Index i = 0; i < n; i += 10) entries.add(i, i, 3);
  return entries;
}

// Returns row `i` of A X, without the diagonal entry of A if `skip_diagonal`.
std::vector<Complex> multiply_row_directly(const HermitianMatrix& a, Index i, const double* x, Index rank,
                                           bool skip_diagonal) {
  std::vector<Complex> product(rank);
  const bool is_real = a.field() == Field::real;
  a.for_each_in_row(i, [&, sums = product.data()](Index j, Complex value) {
    for (Index k = 0; k < rank && !(skip_diagonal && j == i); ++k) {
      sums[k] +=
          value * (is_real ? Complex(x[j * rank + k]) : Complex(x[2 * (j * rank + k)], x[2 * (j * rank + k) + 1]));
    }
  });
  return product;
}

// One sweep by its definition: each row in turn becomes -g / |g|, for g = ((C - diag(C)) X)_i.
void sweep_directly(const CostMatrix& c, Span x, Index rank) {
  const Index row_length = std::ssize(x) / c.size();
  std::vector<double> projection(row_length);
  const auto add_to_projection = [&](Index i, double sign) {
    for (Index k = 0; k < row_length && !c.u().empty(); ++k) projection[k] += sign * c.u()[i] * x[i * row_length + k];
  };
  for (Index i = 0; i < c.size(); ++i) add_to_projection(i, 1);
  for (Index i = 0; i < c.size(); ++i) {
    add_to_projection(i, -1);
    const std::vector<Complex> product = multiply_row_directly(c.a(), i, x.data(), rank, true);
    const Span row = x.subspan(i * row_length, row_length);
    double squared_norm = 0;
    for (Index k = 0; k < row_length; ++k) {
      const double entry =
          row_length == rank ? product[k].real() : (k % 2 == 0 ? product[k / 2].real() : product[k / 2].imag());
      row[k] = -c.factor() * entry - (c.u().empty() ? 0 : c.u()[i] * projection[k]);
      squared_norm += row[k] * row[k];
    }
    for (double& entry : row) entry /= std::sqrt(squared_norm);
    add_to_projection(i, 1);
  }
}

void expect_sequential_sweeps(const HermitianMatrix& a, Index rank, double tolerance) {
  Random random(1);
  Vector u(a.field() == Field::real ? a.size() : 0);
  random.fill_normal(u, 0.01);
  const Relaxation problem(std::make_shared<CostMatrix>(a, -1, 0, u), rank);
  Vector expected(problem.manifold().point_size());
  problem.manifold().random_point(random, expected);
  RunOptions options{
      .start = problem.manifold().layout().to_array(Vector(expected)), .max_iterations = 2, .verify = false};
  for (int sweep = 0; sweep < 2; ++sweep) sweep_directly(*problem.matrix(), expected, rank);
  for (const int thread_count : unit_diagonal_thread_counts) {
    options.threads = thread_count;
    const BlockDescent solver({.overshoot = 0});
    const Result result = solver.solve(problem, options);
    EXPECT_LT((result.point() - as_vector(expected)).norm(), tolerance * as_vector(expected).norm()) << thread_count;
    EXPECT_TRUE(solver.solve(problem, options).coordinates == result.coordinates) << thread_count;
  }
}

TEST(UnitDiagonalThreads, SparseSweepsMatchSequentialDefinition) {
  constexpr Index n = 20003;
  const HermitianMatrix real_matrix = SparseMatrix(n, n, make_random_hermitian_entries(n, 30, Field::real));
  expect_sequential_sweeps(real_matrix, 2, 1e-10);
  expect_sequential_sweeps(real_matrix, 5, 1e-10);
  expect_sequential_sweeps(SparseMatrix(n, n, make_random_hermitian_entries(n, 30, Field::complex)), 1, 1e-10);
}

TEST(UnitDiagonalThreads, DenseSweepsMatchSequentialDefinition) {
  for (const auto& [n, field] : {std::pair{1931, Field::real}, {1403, Field::complex}}) {
    const Array a = SparseMatrix(n, n, make_random_hermitian_entries(n, 300, field)).to_dense();
    expect_sequential_sweeps(a, field == Field::real ? 2 : 1, 1e-4);  // the sweeps use single precision
  }
}

TEST(UnitDiagonalThreads, SparseProductsMatchDefinition) {
  constexpr Index n = 70001;
  for (const auto& [rank, field] : {std::pair{1, Field::real}, {3, Field::real}, {2, Field::complex}}) {
    const HermitianMatrix a = SparseMatrix(n, n, make_random_hermitian_entries(n, 4, field));
    Vector x(n * rank * get_scalar_width(field));
    Random(1).fill_normal(x);
    for (const int thread_count : unit_diagonal_thread_counts) {
      const linalg::ThreadLimit thread_limit(thread_count);
      Vector product(x.size(), not_a_number);
      CostMatrix::Workspace workspace;
      CostMatrix(a, 1).multiply(x, rank, product, workspace);
      EXPECT_TRUE(as_vector(product).allFinite());
      for (Index i = 0; i < n; i += 100) {
        const Index k = (i + 1) * rank - 1;
        const Complex actual = field == Field::real ? product[k] : Complex(product[2 * k], product[2 * k + 1]);
        ASSERT_LT(std::abs(actual - multiply_row_directly(a, i, x.data(), rank, false).back()), 1e-11) << i;
      }
    }
  }
}

TEST(UnitDiagonalThreads, SymmetryCheckFindsOneWrongEntry) {
  constexpr Index n = 700;
  for (const Field field : {Field::real, Field::complex}) {
    for (const auto& [i, j] : {std::pair<Index, Index>{1, 20}, {n - 1, n / 2}, {40, 40}}) {
      if (i == j && field == Field::real) continue;
      SparseEntries entries = make_random_hermitian_entries(n, 100, field);
      add_hermitian_pair(entries, i, j, 1);
      entries.add(i, j, field == Field::real ? 0.5 : Complex(0, 0.5));
      const SparseMatrix a(n, n, std::move(entries));
      for (const int thread_count : unit_diagonal_thread_counts) {
        const linalg::ThreadLimit thread_limit(thread_count);
        EXPECT_THAT([&] { HermitianMatrix{a}; }, test::throws_input_error("the matrix is not"));
        EXPECT_THAT([&] { HermitianMatrix{a.to_dense()}; }, test::throws_input_error("the matrix is not"));
      }
    }
  }
}

TEST(UnitDiagonalThreads, JobsRecoverGroundTruthRepeatably) {
  for (const char* spec :
       {"z2-sync:n=1200", "z2-sync:n=34000,degree=20,noise=0.4", "phase-sync:n=20000,degree=30,noise=0.5",
        "community:n=6000,within=20,across=4,weight_spread=0.3,isolated=9"}) {
    const Instance instance = test::get_registry().make_instance(spec);
    for (const int thread_count : {2, 3, 16}) {
      const auto solve = [&] { return instance.solve(SweepsFirst(), {.threads = thread_count}); };
      const Answer answer = solve();
      EXPECT_EQ(answer.result.status, Status::solved) << spec << ", " << thread_count;
      EXPECT_EQ(answer.recovered, true) << spec << ", " << thread_count;
      EXPECT_TRUE(solve().result.coordinates == answer.result.coordinates) << spec << ", " << thread_count;
    }
  }
}

TEST(UnitDiagonalThreads, MaxCutIsIndependentOfThreadCount) {
  const Instance instance =
      test::get_registry().make_instance("maxcut:n=34000,degree=4,degree_spread=0.5,gap=1e-2,annealing_sweeps=20");
  const HermitianMatrix& weights = dynamic_cast<const Relaxation&>(instance.problem()).matrix()->a();
  const Answer expected = instance.solve(BlockDescent(), {.threads = 1});
  double cut_weight = 0;
  weights.for_each([&, signs = expected.output.values()](Index i, Index j, Complex weight) {
    if (signs[i] > signs[j]) cut_weight += weight.real();
  });
  for (const int thread_count : {2, 3, 16}) {
    const Answer answer = instance.solve(BlockDescent(), {.threads = thread_count});
    EXPECT_EQ(answer.result.status, Status::solved);
    EXPECT_NEAR(answer.result.cost, expected.result.cost, 1e-10 * std::abs(expected.result.cost));
    EXPECT_EQ(answer.metric("cut"), cut_weight);
    EXPECT_TRUE(std::ranges::equal(answer.output.values(), expected.output.values()));
  }
}

TEST(GraphMinor, ExceedsOnlyBudgetsThatFactorizationExceeds) {
  constexpr Index side = 70;
  constexpr Index n = side * side;
  SparseEntries grid;
  for (Index i = 0; i < n; ++i) {
    add_hermitian_pair(grid, i, (i + 1) % n, 1);
    add_hermitian_pair(grid, i, (i + side) % n, 1);
  }
  const SparseMatrix expander(n, n, make_random_hermitian_entries(n, 8, Field::real));
  for (const int thread_count : {1, 3}) {
    const linalg::ThreadLimit thread_limit(thread_count);
    EXPECT_TRUE(linalg::has_minor_above_budget(expander, linalg::Cholesky(expander).flop_count() / 10));
    for (const SparseMatrix& a : {expander, SparseMatrix(n, n, grid),
                                  SparseMatrix(n, n, make_random_hermitian_entries(n, 3, Field::complex))}) {
      EXPECT_FALSE(linalg::has_minor_above_budget(a, linalg::Cholesky(a).flop_count()));
    }
  }
}

// Two cliques of positive entries, joined by one entry `bridge`. At X = 1, S is the Laplacian of this graph, whose
// second eigenvalue has the sign of `bridge` and a magnitude of about |bridge| / 10.
TEST(Certificate, JacobiPreconditionerResolvesSecondEigenvalue) {
  constexpr Index n = 40;
  for (const Field field : {Field::real, Field::complex}) {
    for (const double bridge : {-1e-3, 1e-3, 0.5, 10.0}) {
      SparseEntries entries{.field = field};
      for (Index i = 0; i < n; ++i) {
        for (Index j = i / (n / 2) * (n / 2); j < i; ++j) add_hermitian_pair(entries, i, j, 1);
      }
      add_hermitian_pair(entries, 0, n - 1, bridge);
      const CostMatrix c(SparseMatrix(n, n, std::move(entries)), -1);
      const Array x = Array(Eigen::VectorXd::Ones(n)).convert_to_field(field);
      Certificate certificate(c, 1, FactorizationPolicy::never);
      certificate.move_to(x.values(), 1);
      certificate.set_jacobi_preconditioner();
      EXPECT_EQ(certificate.find_bound_within_tolerance(1e-6 * n).has_value(), bridge > 0) << bridge;
      EXPECT_EQ(certificate.is_well_conditioned_optimum(), bridge == 10) << bridge;
    }
  }
}

}  // namespace
}  // namespace ridable
