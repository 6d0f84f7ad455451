// Solves of a user's sum of terms, on 1, 2 and all threads. The first five should gain; the others show the cost of a
// split.
#include <ridable/framework/autodiff.hpp>
#include <ridable/ridable.hpp>

#include <benchmark/benchmark.h>

namespace ridable {
namespace {

using benchmark::State;
using Eigen::MatrixXd;
using Eigen::VectorXd;

MatrixXd generate_samples(Index row_count, Index column_count) {
  Random random(1);
  return MatrixXd::NullaryExpr(row_count, column_count, [&] { return random.normal() + 0.1; });
}

// Returns the mean of term(i) over `indices`.
auto average_terms(auto indices, const auto& term) {
  decltype(term(0)) sum = 0;
  for (const Index i : indices) sum += term(i);
  return sum / static_cast<double>(indices.size());
}

void time_sum(State& state, const Problem& problem, const Solver& solver = Lbfgs(), Index max_iterations = 30) {
  const RunOptions options{.max_iterations = max_iterations, .threads = static_cast<int>(state.range(0))};
  for ([[maybe_unused]] auto iteration : state) {
    const Result result = solver.solve(problem, options);
    const EvaluationCounts counts = result.evaluations + result.verify_evaluations;
    state.counters["calls"] = static_cast<double>(counts.cost + counts.gradient + counts.hessian);
  }
}

auto make_logistic_sum(const MatrixXd& a) {
  return make_problem(Sphere(a.rows()), {.mini_batches = {.term_count = a.cols(),
                                                          .cost =
                                                              [&](auto x, auto indices) {
                                                                return average_terms(indices, [&](Index i) {
                                                                  return std::log1p(std::exp(-a.col(i).dot(x)));
                                                                });
                                                              },
                                                          .gradient =
                                                              [&](auto x, auto indices, auto out) {
                                                                out.setZero();
                                                                for (const Index i : indices)
                                                                  out -= a.col(i) / (1 + std::exp(a.col(i).dot(x)));
                                                                out /= static_cast<double>(indices.size());
                                                              }}});
}

void time_logistic_sum(State& state, Index variable_count, Index term_count) {
  const MatrixXd a = generate_samples(variable_count, term_count);
  time_sum(state, make_logistic_sum(a));
}

void time_stochastic_sum(State& state) {
  const MatrixXd a = generate_samples(50, 200000);
  time_sum(state, make_logistic_sum(a), StochasticGradient({.adam = true}), 5);
}

void time_automatic_sum(State& state) {
  const MatrixXd a = generate_samples(20, 20000);
  const auto cost = [&](auto x, auto indices) {
    return average_terms(indices, [&](Index i) { return log1p(exp(-x.dot(a.col(i)))); });
  };
  time_sum(state, make_autodiff_problem(Sphere(20), a.cols(), cost));
}

// Tyler's estimator, whose calls share a matrix inverse among their terms.
void time_scatter_sum(State& state) {
  const Index n = 20;
  const MatrixXd a = generate_samples(n, 2000);
  const auto cost = [&](auto x, auto indices) {
    const MatrixXd inverse = x.inverse();
    return std::log(x.determinant()) / n +
           average_terms(indices, [&](Index i) { return std::log(a.col(i).dot(inverse * a.col(i))); });
  };
  const auto gradient = [&](auto x, auto indices, auto out) {
    const MatrixXd inverse = x.inverse();
    out = inverse / n;
    for (const Index i : indices) {
      const VectorXd y = inverse * a.col(i);
      out.noalias() -= y * y.transpose() / (y.dot(a.col(i)) * static_cast<double>(indices.size()));
    }
  };
  time_sum(state, make_problem(SymmetricPositiveDefinite(n), {.mini_batches = {a.cols(), cost, gradient}}));
}

// Each term reads two variables, and a regularizer reads all.
void time_graph_sum(State& state, Index vertex_count, Index edge_count) {
  Random random(1);
  std::vector<std::pair<Index, Index>> edges(edge_count);
  for (auto& edge : edges) edge = {random.uniform_index(vertex_count), random.uniform_index(vertex_count)};
  const auto cost = [&](auto x, auto indices) {
    return 1e-9 * x.squaredNorm() +
           average_terms(indices, [&](Index i) { return std::cos(x[edges[i].first] - x[edges[i].second] - 1); });
  };
  const auto gradient = [&](auto x, auto indices, auto out) {
    out = 2e-9 * x;
    for (const Index i : indices) {
      const auto [u, v] = edges[i];
      const double slope = std::sin(x[u] - x[v] - 1) / static_cast<double>(indices.size());
      out[u] -= slope;
      out[v] += slope;
    }
  };
  time_sum(state, make_problem(Euclidean(vertex_count), {.mini_batches = {edge_count, cost, gradient}}));
}

// Terms that take about a nanosecond.
void time_mean_sum(State& state, Index term_count) {
  const MatrixXd a = generate_samples(1, term_count);
  const auto cost = [&](auto x, auto indices) {
    return average_terms(indices, [&](Index i) { return (x[0] - a(i)) * (x[0] - a(i)); });
  };
  const auto gradient = [&](auto x, auto indices, auto out) {
    out[0] = 2 * average_terms(indices, [&](Index i) { return x[0] - a(i); });
  };
  time_sum(state, make_problem(Euclidean(1), {.mini_batches = {term_count, cost, gradient}}));
}

const auto configure_sum = [](auto* family) { family->ArgName("threads")->Arg(1)->Arg(2)->Arg(0)->UseRealTime(); };

BENCHMARK_CAPTURE(time_logistic_sum, large, 50, 200000)->Apply(configure_sum);
BENCHMARK(time_stochastic_sum)->Apply(configure_sum);
BENCHMARK(time_automatic_sum)->Apply(configure_sum);
BENCHMARK(time_scatter_sum)->Apply(configure_sum);
BENCHMARK_CAPTURE(time_graph_sum, many_terms, 20000, 500000)->Apply(configure_sum);
BENCHMARK_CAPTURE(time_graph_sum, few_terms, 200000, 100)->Apply(configure_sum);
BENCHMARK_CAPTURE(time_logistic_sum, few_terms, 100000, 12)->Apply(configure_sum);
BENCHMARK_CAPTURE(time_logistic_sum, small, 5, 300)->Apply(configure_sum);
BENCHMARK_CAPTURE(time_mean_sum, small, 300)->Apply(configure_sum);
BENCHMARK_CAPTURE(time_mean_sum, medium, 10000)->Apply(configure_sum);

}  // namespace
}  // namespace ridable
