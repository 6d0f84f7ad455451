#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/registry/instance.hpp>

#include <algorithm>

namespace ridable {

Answer Instance::solve(const Solver& solver, const RunOptions& options) const {
  const linalg::ThreadLimit thread_limit(options.threads);
  RunOptions remaining_options = options;
  remaining_options.max_seconds -= std::clamp(options.max_seconds, 0.0, preparation_timings.solve);
  Answer answer = job->run(solver, remaining_options);
  answer.result.seconds.read += preparation_timings.read;
  answer.result.seconds.solve += preparation_timings.solve;
  if (truth) {
    const double error = truth->error(answer);
    answer.metrics.push_back({"error", error});
    answer.recovered = error <= truth->tolerance;
  }
  return answer;
}

}  // namespace ridable
