// How a user's sum of terms is split over threads.
#include <ridable/framework/autodiff.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"

#include <mutex>
#include <set>
#include <thread>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using testing::ElementsAre;
using testing::UnorderedElementsAre;
using Indices = std::span<const Index>;

// The mean of (a_i' x)^2 over the columns of `a`.
BatchFunctions<Sphere> make_quadratic_batches(const MatrixXd& a) {
  const auto multiply = [&](auto v, Indices indices) -> VectorXd {
    VectorXd sum = VectorXd::Zero(a.rows());
    for (const Index i : indices) sum += a.col(i) * a.col(i).dot(v);
    return sum / static_cast<double>(indices.size());
  };
  return {.term_count = a.cols(),
          .cost = [=](auto x, Indices indices) { return x.dot(multiply(x, indices)); },
          .gradient = [=](auto x, Indices indices, auto out) { out = 2 * multiply(x, indices); },
          .hessian = [=](auto, auto v, Indices indices, auto out) { out = 2 * multiply(v, indices); }};
}

auto make_automatic_quadratic_sum(const MatrixXd& a) {
  return make_autodiff_problem(Sphere(a.rows()), a.cols(), [&](auto x, Indices indices) {
    typename decltype(x)::Scalar sum = 0;
    for (const Index i : indices) sum += pow(x.dot(a.col(i)), 2);
    return sum / static_cast<double>(indices.size());
  });
}

void expect_quadratic_derivatives(const Problem& problem, const MatrixXd& a, Random& random) {
  const MatrixXd moments = a.lazyProduct(a.transpose()) / a.cols();
  const std::unique_ptr<Evaluator> evaluator = problem.make_evaluator();
  VectorXd x(a.rows());
  VectorXd out(a.rows());
  std::vector<Index> batch(a.cols() / 2 + 1);
  for (int repetition = 0; repetition < 3; ++repetition) {
    x.col(0) = test::make_gaussian_matrix(a.rows(), 1, random);
    const VectorXd v = test::make_gaussian_matrix(a.rows(), 1, random);
    evaluator->move_to(as_span(x));
    EXPECT_NEAR(evaluator->cost(), x.dot(moments * x), 1e-12 * x.dot(moments * x));

    // Another batch, at the same point and at another, must not disturb the evaluator's.
    for (const VectorXd* point : {&v, &std::as_const(x)}) {
      MatrixXd columns(a.rows(), std::ssize(batch));
      for (Index k = 0; k < columns.cols(); ++k) columns.col(k) = a.col(batch[k] = random.uniform_index(a.cols()));
      evaluator->mini_batches()->batch_gradient(as_span(*point), batch, as_span(out));
      EXPECT_TRUE(out.isApprox(2 * columns * (columns.transpose() * *point) / batch.size(), 1e-12));
    }
    evaluator->gradient(as_span(out));
    EXPECT_TRUE(out.isApprox(2 * moments * x, 1e-12));
    evaluator->hessian(as_span(v), as_span(out));
    EXPECT_TRUE(out.isApprox(2 * moments * v, 1e-12));
  }
}

TEST(ParallelBatches, MatchClosedFormsForAnyThreadCount) {
  Random random(1);
  for (const Index term_count : {1, 37, 501, 5003}) {
    const MatrixXd a = test::make_gaussian_matrix(7, term_count, random);
    for (const int thread_count : {1, 2, 5, 64}) {
      const linalg::ThreadLimit limit(thread_count);
      BatchFunctions<Sphere> batches = make_quadratic_batches(a);
      for (const Index grain_size : {0, 1}) {
        batches.grain_size = grain_size;
        expect_quadratic_derivatives(make_problem(Sphere(7), {.mini_batches = batches}), a, random);
      }
      expect_quadratic_derivatives(make_automatic_quadratic_sum(a), a, random);
    }
  }
}

// Returns the batch sizes of the calls for one full gradient. `compute_gradient` takes the indices and the output.
std::vector<Index> list_call_sizes(Index point_size, Index term_count, Index grain_size, const auto& compute_gradient) {
  const linalg::ThreadLimit limit(3);
  std::mutex mutex;
  std::vector<Index> sizes;
  const auto gradient = [&](auto, Indices indices, auto out) {
    compute_gradient(indices, out);
    const std::scoped_lock lock(mutex);
    sizes.push_back(std::ssize(indices));
  };
  const auto problem =
      make_problem(Euclidean(point_size),
                   {.cost = [](auto) { return 0.0; },
                    .mini_batches = {.term_count = term_count, .gradient = gradient, .grain_size = grain_size}});
  const Vector x(point_size, 0);
  Vector out(point_size);
  const std::unique_ptr<Evaluator> evaluator = problem.make_evaluator();
  evaluator->move_to(x);
  evaluator->gradient(out);
  return sizes;
}

TEST(ParallelBatches, SplitOnlyWhereTermsOutweighThePoint) {
  const auto dense = [](Indices indices, auto& out) { out.setConstant(static_cast<double>(indices[0])); };
  const auto sparse_with_regularizer = [](Indices indices, auto& out) { out.setOnes()[indices[0]] = 2; };
  EXPECT_THAT(list_call_sizes(3, 30001, 0, dense), UnorderedElementsAre(10000, 10000, 10001));
  EXPECT_THAT(list_call_sizes(3, 60, 0, dense), ElementsAre(60));
  EXPECT_THAT(list_call_sizes(50000, 4, 0, dense), ElementsAre(4));
  EXPECT_THAT(list_call_sizes(50000, 60, 0, dense), ElementsAre(1, 1, 20, 20, 20));
  EXPECT_THAT(list_call_sizes(50000, 60, 0, sparse_with_regularizer), ElementsAre(1, 1, 60));
  EXPECT_THAT(list_call_sizes(3, 60, 25, dense), ElementsAre(30, 30));
  EXPECT_THAT(list_call_sizes(3, 30001, 30001, dense), ElementsAre(30001));
}

TEST(ParallelBatches, ResultsDoNotDependOnDurationOfTerms) {
  Random random(2);
  const MatrixXd a = test::make_gaussian_matrix(4, 600, random);
  const BatchFunctions<Sphere> fast = make_quadratic_batches(a);
  BatchFunctions<Sphere> slow = fast;
  std::mutex mutex;
  std::set<std::thread::id> thread_ids;
  slow.gradient = [&](auto x, Indices indices, auto out) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
    fast.gradient(x, indices, out);
    const std::scoped_lock lock(mutex);
    thread_ids.insert(std::this_thread::get_id());
  };
  const auto solve = [](const BatchFunctions<Sphere>& batches) {
    return Lbfgs().solve(make_problem(Sphere(4), {.mini_batches = batches}), {.threads = 2});
  };
  EXPECT_EQ(solve(fast).point(), solve(slow).point());
  EXPECT_GE(std::ssize(thread_ids), std::min(2, linalg::get_thread_count()));
}

TEST(ParallelBatches, PropagateFirstErrorAndCheckEveryOutput) {
  const auto throw_after_first = [](Indices indices, auto& out) {
    if (indices[0] > 0) throw std::out_of_range(std::to_string(indices[0]));
    out.setZero();
  };
  EXPECT_THAT([&] { list_call_sizes(3, 300000, 0, throw_after_first); },
              testing::ThrowsMessage<std::out_of_range>(testing::StrEq("100000")));
  const auto assign_first = [](Indices indices, auto& out) {
    if (indices[0] == 0) out.setZero();
  };
  EXPECT_THAT([&] { list_call_sizes(3, 300000, 0, assign_first); },
              test::throws_input_error("'mini_batches.gradient' must assign every entry"));
  EXPECT_THAT([&] { list_call_sizes(3, 10, -1, assign_first); },
              test::throws_input_error("'mini_batches.grain_size' must be >= 0, got -1"));
  EXPECT_THAT([] { return make_automatic_quadratic_sum(MatrixXd(2, 0)); },
              test::throws_input_error("'term_count' must be >= 1, got 0"));
}

TEST(ParallelBatches, AutomaticSumSupportsFullAndStochasticSolvers) {
  Random random(3);
  MatrixXd a = test::make_gaussian_matrix(2, 1000, random);
  a.row(1) *= 2;
  const Eigen::Matrix2d moments = a.lazyProduct(a.transpose()) / 1000;
  const double expected = moments.trace() / 2 - std::hypot((moments(0, 0) - moments(1, 1)) / 2, moments(0, 1));
  const auto problem = make_automatic_quadratic_sum(a);
  for (const auto& result : {minimize(problem, {.threads = 3}), StochasticGradient().solve(problem, {.threads = 3})}) {
    EXPECT_TRUE(result.succeeded()) << result;
    EXPECT_NEAR(result.cost, expected, 1e-9);
  }
}

}  // namespace
}  // namespace ridable
