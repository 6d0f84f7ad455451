// End-to-end solver benchmarks with default options, on one and two threads.
#include <ridable/builtins.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/ridable.hpp>

#include <benchmark/benchmark.h>

namespace ridable {
namespace {

using benchmark::Counter;
using benchmark::State;

struct BenchmarkCase {
  const char* spec;
  int seed_count;  ///< each seed gives an instance and a start point; results are averaged over seeds
};

constexpr int small_case_seed_count = 100;
constexpr int large_case_seed_count = 3;

constexpr auto cases = std::to_array<BenchmarkCase>({
    {"relu:units=2", small_case_seed_count},
    {"relu:units=50", large_case_seed_count},
    {"eigenvector:n=100", small_case_seed_count},
    {"eigenvector:n=1000", large_case_seed_count},
    {"subspace:n=100,k=5", small_case_seed_count},
    {"subspace:n=1000,k=10", large_case_seed_count},
    {"sparse-pca", small_case_seed_count},
    {"sparse-pca:variable_count=2000,sample_count=200,component_count=10,signal=20", large_case_seed_count},
    {"spd-mean:n=5,count=20", small_case_seed_count},
    {"spd-mean:n=60,count=100", large_case_seed_count},
    {"tensor:n=8", small_case_seed_count},
    {"tensor:n=32", large_case_seed_count},
    {"ica:sources=4,samples=5000", small_case_seed_count},
    {"ica:sources=32,samples=200000", large_case_seed_count},
    {"ica:sources=16,samples=50000,contrast=cumulant", large_case_seed_count},
    {"phase-retrieval:n=64", small_case_seed_count},
    {"phase-retrieval:n=512", large_case_seed_count},
    {"phase-retrieval:model=cdp,n=256", small_case_seed_count},
    {"phase-retrieval:model=cdp,n=16384", large_case_seed_count},
    {"dictionary:n=10", small_case_seed_count},
    {"dictionary:n=60", large_case_seed_count},
    {"maxcut:n=200", small_case_seed_count},
    {"maxcut:n=10000", large_case_seed_count},
    {"community:n=200", small_case_seed_count},
    {"community:n=20000", large_case_seed_count},
    {"phase-sync:n=200", small_case_seed_count},
    {"phase-sync:n=1500", large_case_seed_count},
    {"z2-sync:n=200", small_case_seed_count},
    {"z2-sync:n=1500", large_case_seed_count},
    {"rotation-sync:n=50", small_case_seed_count},
    {"rotation-sync:n=5000", large_case_seed_count},
    {"pose-graph:n=50", small_case_seed_count},
    {"pose-graph:n=5000", large_case_seed_count},
    {"completion:rows=100,columns=100,rank=3", small_case_seed_count},
    {"completion:rows=10000,columns=10000,rank=10", large_case_seed_count},
    {"feasibility:n=10,m=20", small_case_seed_count},
    {"feasibility:n=100,m=200", large_case_seed_count},
    {"ordinal:items=50", small_case_seed_count},
    {"ordinal:items=1000,dimension=5,triplets=200000", large_case_seed_count},
});

// Reports result.seconds.solve, which includes solver setup and excludes instance generation.
void benchmark_solve(State& state, const char* spec) {
  const Registry registry = builtins();
  const linalg::ThreadLimit thread_limit(static_cast<int>(state.range()));
  const auto add_to_mean_counter = [&](const char* name, double value) {
    state.counters[name] = Counter(state.counters[name] + value, Counter::kAvgIterations);
  };
  for (std::uint64_t seed = 1; state.KeepRunning(); ++seed) {
    const Instance instance = registry.make_instance(spec, seed);
    const auto solver = registry.make_solver(instance.problem().preferred_solver());
    const Result result = instance.solve(*solver, {.seed = seed}).result;
    const auto [cost_count, gradient_count, hessian_count] = result.evaluations;
    state.SetIterationTime(result.seconds.solve);
    add_to_mean_counter("verify", result.seconds.verify);
    add_to_mean_counter("evaluations", static_cast<double>(cost_count + gradient_count + hessian_count));
    add_to_mean_counter("succeeded", result.succeeded() ? 1 : 0);
  }
}

[[maybe_unused]] const bool is_registered = [] {
  for (const auto& [spec, seed_count] : cases) {
    benchmark::RegisterBenchmark((std::string("solve/") + spec).c_str(), benchmark_solve, spec)
        ->ArgName("threads")
        ->DenseRange(1, 2)
        ->Iterations(seed_count)
        ->UseManualTime()
        ->Unit(benchmark::kMillisecond);
  }
  return true;
}();

// A user-defined problem small enough that the library's overhead dominates the time.
void benchmark_rayleigh_quotient(State& state, const Solver& solver) {
  constexpr Index n = 10;
  Eigen::MatrixXd b(n, n);
  Random(1).fill_normal(as_span(b));
  const Eigen::MatrixXd a = b + b.transpose();

  RunOptions options{.verify = state.range() != 0};
  for (; state.KeepRunning(); ++options.seed) {
    const auto problem =
        make_problem(Sphere(n), {.cost = [&](auto x) { return -x.dot(a.lazyProduct(x)); },
                                 .gradient = [&](auto x, auto out) { out = -2 * a.lazyProduct(x); },
                                 .hessian = [&](auto, auto v, auto out) { out = -2 * a.lazyProduct(v); }});
    if (!solver.solve(problem, options).succeeded()) state.SkipWithError("expected Result::succeeded() to be true");
  }
}

void add_verify_arguments(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("verify")->DenseRange(0, 1)->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(benchmark_rayleigh_quotient, trust_region, TrustRegion())->Apply(add_verify_arguments);
BENCHMARK_CAPTURE(benchmark_rayleigh_quotient, cg, ConjugateGradient())->Apply(add_verify_arguments);
BENCHMARK_CAPTURE(benchmark_rayleigh_quotient, lbfgs, Lbfgs())->Apply(add_verify_arguments);

}  // namespace
}  // namespace ridable
