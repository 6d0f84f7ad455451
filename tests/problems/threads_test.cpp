// Runs the built-in problems at sizes where their loops are split, on more threads than there are cores too.
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/views.hpp>

#include "support/problems.hpp"

namespace ridable {
namespace {

class ThreadedProblem : public testing::TestWithParam<const char*> {
 protected:
  // Generating the instance on one thread makes its rounding errors the same for every thread count.
  static Instance make_instance() {
    const linalg::ThreadLimit thread_limit(1);
    return test::get_registry().make_instance(GetParam(), 1);
  }
};

// Returns the cost, followed by the gradient and two Hessian products.
std::array<Eigen::VectorXd, 4> evaluate_derivatives(const Problem& problem, ConstSpan x, ConstSpan v) {
  std::array<Eigen::VectorXd, 4> values;
  values.fill(Eigen::VectorXd::Zero(std::ssize(x)));
  const auto evaluator = problem.make_evaluator();
  evaluator->move_to(x);
  values[0][0] = evaluator->cost();
  evaluator->gradient(as_span(values[1]));
  evaluator->hessian(v, as_span(values[2]));
  evaluator->rough_hessian(v, as_span(values[3]));
  return values;
}

TEST_P(ThreadedProblem, HasDerivativesOfOneThread) {
  const Instance instance = make_instance();
  const Problem& problem = instance.problem();
  Random random(2);
  Vector x(problem.manifold().point_size());
  Vector v(x.size());
  problem.manifold().random_point(random, x);
  problem.manifold().random_point(random, v);
  const linalg::ThreadLimit serial_limit(1);
  const auto expected = evaluate_derivatives(problem, x, v);
  for (const int thread_count : {2, 3, 64}) {
    const linalg::ThreadLimit thread_limit(thread_count);
    const auto actual = evaluate_derivatives(problem, x, v);
    for (int k = 0; k < 4; ++k) {
      EXPECT_TRUE(actual[k].isApprox(expected[k], k < 3 ? 1e-11 : 1e-5)) << thread_count << " threads, value " << k;
    }
  }
}

TEST_P(ThreadedProblem, HasAnswerOfOneThreadRepeatably) {
  const auto solve = [](int thread_count) {
    const linalg::ThreadLimit thread_limit(thread_count);
    return test::solve_builtin(GetParam());
  };
  const Answer expected = solve(1);
  for (const int thread_count : {3, 16}) {
    const Answer answer = solve(thread_count);
    EXPECT_TRUE(answer.result.succeeded()) << answer.result.message;
    EXPECT_EQ(answer.recovered, expected.recovered);
    EXPECT_NEAR(answer.result.cost, expected.result.cost, 1e-7 * (1 + std::abs(expected.result.cost)));
    EXPECT_TRUE(answer.result.coordinates == solve(thread_count).result.coordinates);
  }
}

INSTANTIATE_TEST_SUITE_P(Builtins, ThreadedProblem,
                         testing::Values("eigenvector:n=300", "subspace:n=300,k=12",
                                         "sparse-pca:variable_count=900,sample_count=300,component_count=5",
                                         "spd-mean:n=20,count=19", "relu:units=70,dimension=480", "tensor:n=23,rank=20",
                                         "dictionary:n=27", "feasibility:n=20,m=900",
                                         "ordinal:items=100,dimension=3,triplets=20000",
                                         "completion:rows=700,columns=600,rank=4"),
                         [](const testing::TestParamInfo<const char*>& parameter) {
                           std::string name = Spec(parameter.param).name;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace ridable
