#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/landscape/landscape.hpp>
#include <ridable/framework/landscape/problem_scales.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/linalg/workers.hpp>

#include <algorithm>
#include <atomic>

namespace ridable {

ProblemScales::ProblemScales(const Problem& problem)
    : problem(problem),
      manifold(problem.manifold()),
      length_scale(manifold.length_scale()),
      uses_dense_hessian(manifold.tangent_size() <= LandscapeOptions::max_saddle_search_dimension) {
  constexpr int sample_count = 15;
  Random random(1, Random::Stream::verification);
  std::vector<double> gradient_norms;
  for (int k = 0; k < sample_count; ++k) {
    const RunOptions options{.start = manifold.layout().to_array(sample_random_point(random)), .threads = 1};
    RunState run(problem, options);
    if (run.current().is_finite()) gradient_norms.push_back(run.current().gradient_norm());
  }
  std::ranges::sort(gradient_norms);
  if (!gradient_norms.empty()) median_gradient_norm = gradient_norms[gradient_norms.size() / 2];
}

// random_point() has roughly unit scale on unbounded manifolds, so a log-uniform factor in [2^-3.5, 2^3.5] is applied.
Vector ProblemScales::sample_random_point(Random& random) const {
  Vector x(manifold.point_size());
  manifold.random_point(random, x);
  linalg::scale(std::exp2(7 * random.uniform() - 3.5), x, x);
  manifold.normalize(x);
  return x;
}

void parallel_for_dynamic(Index task_count, FunctionRef<void(Index)> task) {
  std::atomic<Index> next_index = 0;
  linalg::run_workers(linalg::get_thread_count(), [&](int) {
    for (Index k = next_index++; k < task_count; k = next_index++) task(k);
  });
}

}  // namespace ridable
