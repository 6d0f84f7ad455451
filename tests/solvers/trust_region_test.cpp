#include <ridable/framework/driver/run_state.hpp>
#include <ridable/ridable.hpp>
#include <ridable/solvers/common/subproblem.hpp>

#include "support/matrices.hpp"
#include "support/problems.hpp"

#include <gtest/gtest.h>

namespace ridable {
namespace {

using Eigen::VectorXd;

// s is a global minimizer if and only if (H + mu I) s = -g for some mu >= 0 such that H + mu I is positive
// semidefinite, and mu = 0 unless |s| = radius.
TEST(ExactSubproblem, SatisfiesOptimalityConditions) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Index n = 2 + random.uniform_index(6);
    VectorXd h = test::make_gaussian_matrix(n, 1, random).array() + trial % 3;
    VectorXd g = test::make_gaussian_matrix(n, 1, random);
    Index min_eigenvalue_index = 0;
    h.minCoeff(&min_eigenvalue_index);
    g[min_eigenvalue_index] *= std::array{1.0, 1e-14, 0.0, 1e-7}[trial % 4];  // includes hard and nearly hard cases
    const auto model =
        make_problem(Euclidean(n), {.cost = [&](auto x) { return x.dot(g + h.cwiseProduct(x) / 2); },
                                    .gradient = [&](auto x, auto out) { out = g + h.cwiseProduct(x); },
                                    .hessian = [&](auto, auto v, auto out) { out = h.cwiseProduct(v); }});
    const RunOptions options{.start = VectorXd::Zero(n)};
    RunState run(model, options);
    const double radius = std::exp(2 * random.normal());
    const auto subproblem = make_exact_subproblem(run);
    const ModelStep step = subproblem->solve(radius);

    const auto s = as_vector(step.direction);
    const double mu = -s.dot(g + h.cwiseProduct(s)) / s.squaredNorm();
    EXPECT_LT((g + h.cwiseProduct(s) + mu * s).norm(), 1e-9 * (1 + radius)) << trial;
    EXPECT_GT(mu, std::max(0.0, -h[min_eigenvalue_index]) - 1e-9) << trial;
    EXPECT_NEAR(mu * (s.norm() / radius - 1), 0, 1e-9 * (1 + mu)) << trial;
    EXPECT_LE(s.norm(), radius * (1 + 1e-9));
    EXPECT_NEAR(run.try_step(step.direction, step.t) / step.predicted_decrease, 1, 1e-9);
  }
}

TEST(TrustRegion, ConvergesSuperlinearly) {
  for (const char* solver : {"trust-region", "trust-region:subproblem=exact", "cubic"}) {
    const Result result = test::solve_builtin("eigenvector", solver, {.tolerance = 1e-14, .trace = true}).result;
    const auto find_first_iteration_below = [&](double threshold) {
      return std::ranges::find_if(result.trace, [=](auto row) { return row.gradient_norm < threshold; });
    };
    ASSERT_NE(find_first_iteration_below(1e-13), result.trace.end());
    EXPECT_LE(find_first_iteration_below(1e-13) - find_first_iteration_below(1e-2), 3) << solver;
  }
}

}  // namespace
}  // namespace ridable
