// Rayleigh quotient benchmark using the ridable API. METHOD is ignored: it makes the default call.
#include <ridable/ridable.hpp>

#include "user_cost.hpp"

namespace {

SolveResult solve(const SolveRequest& request) {
  const Eigen::MatrixXd& a = request.a;
  const auto problem = ridable::make_problem(ridable::Sphere(a.rows()),
                                             {.cost = [&](auto x) { return -x.dot(a * x); },
                                              .gradient = [&](auto x, auto out) { out.noalias() = -2 * a * x; },
                                              .hessian = [&](auto, auto v, auto out) { out.noalias() = -2 * a * v; }});
  const auto result = ridable::minimize(problem, {.start = request.start, .tolerance = request.tolerance});
  return {result.point(), result.evaluations.gradient + result.evaluations.hessian, result.seconds.verify};
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve); }
