// The pose benchmark by ridable's default call, with a written gradient. METHOD is ignored.
#include <ridable/ridable.hpp>

#include "pose.hpp"

namespace {

SolveResult solve(const SolveRequest& request) {
  const auto cost = [&](auto x) { return compute_pose_cost(request.a, std::get<0>(x), std::get<1>(x)); };
  const auto gradient = [&](auto x, auto out) {
    const PoseDerivatives derivatives = differentiate_pose_cost(request.a, std::get<0>(x), std::get<1>(x));
    out = std::tie(derivatives.r, derivatives.t);
  };
  const auto result = ridable::minimize(ridable::make_problem(ridable::SpecialEuclidean(3), {cost, gradient}),
                                        {.start = request.start});
  return {ridable::as_vector(result.coordinates), (result.evaluations + result.verify_evaluations).gradient,
          result.seconds.verify};
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 5); }
