#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/linalg/dense/orthogonal.hpp>
#include <ridable/problems/common/matching.hpp>
#include <ridable/problems/tensor/tensor.hpp>

#include "problems/saddle_assertions.hpp"
#include "support/errors.hpp"
#include "support/temporary_directory.hpp"

namespace ridable {
namespace {

using Eigen::MatrixXd;
using test::are_near;
using test::evaluate_at_point;
using Weights = std::vector<double>;

constexpr std::array mode_specs{"tensor:mode=all", "tensor:mode=single"};

MatrixXd make_orthogonal_matrix(Index n, std::uint64_t seed = 1) {
  Random random(seed);
  return linalg::sample_orthogonal_matrix(n, random).matrix();
}

Array make_tensor(const MatrixXd& a, const Weights& weights) {
  const Index n = a.rows();
  Array tensor({n, n, n, n});
  auto flattened_tensor = as_matrix(tensor.values(), n * n, n * n);
  flattened_tensor.setZero();
  for (Index k = 0; k < std::ssize(weights); ++k) {
    const MatrixXd outer_product = a.col(k) * a.col(k).transpose();
    flattened_tensor += weights[k] * as_vector(outer_product) * as_vector(outer_product).transpose();
  }
  return tensor;
}

class TensorTest : public test::TemporaryDirectoryTest {
 protected:
  Spec make_file_spec(Spec spec, const Array& tensor, const char* file_name = "t.npy") {
    io::write_array(get_path(file_name), tensor);
    return spec.set("file", get_path(file_name));
  }

  void expect_components(const Array& tensor, const MatrixXd& a, double tolerance, std::uint64_t seed) {
    for (const char* mode : mode_specs) {
      SCOPED_TRACE(testing::Message() << mode << ", seed " << seed);
      const Answer answer = test::solve_builtin(make_file_spec(mode, tensor), "", {.seed = seed});
      EXPECT_TRUE(answer.result.succeeded()) << answer.result.message;
      ASSERT_EQ(answer.metric("rank"), a.cols());
      EXPECT_LT(compute_bottleneck_distance(answer.output, a, SignMatching::up_to_sign), tolerance);
    }
  }
};

TEST_F(TensorTest, MatchesAutomaticDifferentiation) {
  const TensorDecomposition problem(make_tensor(MatrixXd::Identity(2, 2), {1, 1}));
  const MatrixXd u{{0.6, 0.8}, {0.8, -0.6}};
  const auto evaluation = evaluate_at_point(problem, u);
  EXPECT_NEAR(evaluation.cost, 0.9216, 1e-14);
  EXPECT_THAT(test::to_std_vector(evaluation.euclidean_gradient), are_near({1.536, 1.152, 1.152, -1.536}, 1e-14));
  EXPECT_THAT(test::to_std_vector(test::compute_hessian_product(problem, u, MatrixXd{{-0.8, 0.6}, {0.6, 0.8}})),
              are_near({0.256, -2.208, -2.208, -0.256}, 1e-14));
}

TEST_F(TensorTest, CostsMatchFormulasForUnequalWeights) {
  const Weights l{5, 0.1, 2, 30};
  const MatrixXd a = make_orthogonal_matrix(4);
  const MatrixXd u = (make_orthogonal_matrix(4, 2) + make_orthogonal_matrix(4, 3)).colwise().normalized();
  const MatrixXd squared_projections = (a.transpose() * u).cwiseAbs2();
  const MatrixXd terms = squared_projections.transpose() * as_vector(l).asDiagonal() * squared_projections;
  const TensorDecomposition decomposition_problem(make_tensor(a, l));
  const TensorComponent component_problem(make_tensor(a, l));
  EXPECT_NEAR(evaluate_at_point(decomposition_problem, u).cost, terms.sum() - terms.trace(), 1e-12);
  EXPECT_NEAR(evaluate_at_point(component_problem, u.col(0)).cost, -terms(0, 0), 1e-12);
  for (const DerivativeCheck& check :
       {check_derivatives(decomposition_problem), check_derivatives(component_problem)}) {
    EXPECT_TRUE(check.passed() && check.hessian);
  }
}

TEST_F(TensorTest, MatchesAnalyticCriticalPointsAndEscapesSaddles) {
  const MatrixXd a = make_orthogonal_matrix(10);
  const Array tensor = make_tensor(a, Weights(10, 1));
  EXPECT_THAT(evaluate_at_point(TensorDecomposition(tensor), a).eigenvalues, are_near(Weights(90, 4), 1e-12));
  for (int k = 1; k <= 10; ++k) {
    const Eigen::VectorXd u = a.leftCols(k).rowwise().sum() / std::sqrt(k);
    const auto evaluation = evaluate_at_point(TensorComponent(tensor), u);
    std::vector<double> expected(9, 4.0 / k);
    std::fill_n(expected.begin(), k - 1, -8.0 / k);
    EXPECT_NEAR(evaluation.cost, -1.0 / k, 1e-14);
    EXPECT_THAT(evaluation.eigenvalues, are_near(expected, 1e-12));
    if (k > 1) test::expect_saddle_escape(make_file_spec("tensor:mode=single", tensor), u, -1);
    test::expect_saddle_escape(make_file_spec("tensor", tensor), u.replicate(1, 10), 0);
  }
}

TEST_F(TensorTest, IsSolvedFromRandomStarts) {
  for (const std::string mode : mode_specs) {
    test::expect_solved_from_random_starts(mode, 30);
    for (const char* size_option : {",n=1", ",n=2", ",n=3"}) {
      test::expect_solved_from_random_starts(mode + size_option, 5);
    }
  }
}

TEST_F(TensorTest, RecoversComponentsForMixedSignAndIllConditionedWeights) {
  for (const Weights& weights : {Weights{1, 2, 3, 4, 5, 6},
                                 {-1, -1, -1, -1, -1, -1},
                                 {1, -1, 1, -1, 2, -2},
                                 {1, 1, 1},
                                 {-3},
                                 {2, -1, 1e-3, -1},
                                 {1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5},
                                 {1, 1, -1e-4, 1e-7, 1e-7}}) {
    for (std::uint64_t seed = 1; seed <= 12; ++seed) {
      SCOPED_TRACE(testing::PrintToString(weights));
      const MatrixXd a = make_orthogonal_matrix(6, seed);
      Array tensor = make_tensor(a, weights);
      tensor.matrix() *= std::array{1e-12, 1.0, 1e12}[seed % 3];
      expect_components(tensor, a.leftCols(std::ssize(weights)), 1e-6, seed);
    }
  }
}

TEST_F(TensorTest, DetectsRankAfterRoundingToSinglePrecision) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const MatrixXd a = make_orthogonal_matrix(5, seed);
    Array tensor = make_tensor(a, {1, -2, 0.5});
    tensor.matrix() = tensor.matrix().cast<float>().cast<double>();
    expect_components(tensor, a.leftCols(3), 1e-5, seed);
  }
}

TEST_F(TensorTest, RecoversLowRankComponentsFromNoise) {
  for (const std::string mode : mode_specs) {
    for (const char* keys : {",rank=5,noise=0.01", ",n=6,rank=1,noise=0.05", ",n=12,rank=4,weight_ratio=10,noise=0.003",
                             ",noise=0.05", ",rank=3,components=3,noise=0.3"}) {
      for (std::uint64_t seed = 1; seed <= 5; ++seed) {
        const Answer answer = test::solve_builtin(mode + keys, "", {.seed = seed});
        EXPECT_TRUE(answer.result.succeeded() && *answer.recovered)
            << mode << keys << ", seed " << seed << ": " << answer.result.message;
      }
    }
  }
}

TEST_F(TensorTest, SingleModeSucceedsOnlyWithEigenvectorsOfInput) {
  int success_count = 0;
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    Random random(seed);
    const Index n = 3 + static_cast<Index>(seed % 3);
    const MatrixXd a = make_orthogonal_matrix(n, seed);
    const SymmetricTensor tensor(n, [&](auto... indices) {
      return sum_fourth_powers(a.leftCols(1), indices...) - sum_fourth_powers(a.rightCols(2), indices...) +
             (seed % 2 == 0 ? 0.01 : 3) * random.normal();
    });
    const Answer answer = TensorDeflation(tensor).run(*test::get_registry().make_solver("trust-region"), {});
    if (!answer.result.succeeded()) continue;
    ++success_count;
    for (Index k = 0; k < answer.output.columns(); ++k) {
      const Eigen::VectorXd u = answer.output.matrix().col(k);
      Eigen::VectorXd product = Eigen::VectorXd::Zero(n);
      for (Index i = 0; i < n * n * n * n; ++i) {
        const std::array index{i % n, i / n % n, i / (n * n) % n, i / (n * n * n)};
        product[index[0]] += std::apply(tensor, index) * u[index[1]] * u[index[2]] * u[index[3]];
      }
      EXPECT_LT((product - u.dot(product) * u).norm(), 1e-6) << seed;
    }
  }
  EXPECT_GE(success_count, 6);
}

TEST_F(TensorTest, CertifiesOnlyGlobalMinima) {
  const MatrixXd a = MatrixXd::Identity(4, 4);
  const Spec unequal_weight_spec = make_file_spec("tensor:mode=single", make_tensor(a, {2, 1, 1}));
  EXPECT_EQ(test::solve_builtin(unequal_weight_spec, "", {.start = a.col(1)}).result.status, Status::minimum);
  EXPECT_EQ(test::solve_builtin(unequal_weight_spec, "", {.start = a.col(0)}).result.status, Status::solved);
  EXPECT_EQ(test::solve_builtin(unequal_weight_spec, "", {.start = a.col(3)}).result.status, Status::unsolved);

  // For this tensor, which has no orthogonal decomposition, the identity has g = 0 but is a saddle point.
  const TensorDecomposition nonorthogonal_problem(SymmetricTensor(4, [](Index i, Index j, Index k, Index l) {
    return i == l ? 1.0 : i < j && j < k && k < l ? 3.0 : 0.0;
  }));
  EXPECT_EQ(test::get_registry().make_solver("gd")->solve(nonorthogonal_problem, {.start = a}).status, Status::saddle);
}

TEST_F(TensorTest, RebalancingEscapesSpuriousMinimum) {
  const Array tensor = make_tensor(MatrixXd::Identity(3, 3), {1, 9, 9});
  const RunOptions spurious_start_options{.start = MatrixXd{{1, 1, 0}, {0, 0, 1}, {0, 0, 1}}};
  const Result spurious_result =
      test::get_registry().make_solver("trust-region")->solve(TensorDecomposition(tensor), spurious_start_options);
  EXPECT_EQ(spurious_result.status, Status::unsolved);
  EXPECT_NEAR(spurious_result.cost, 2, 1e-12);
  const Result rebalanced_result =
      test::solve_builtin(make_file_spec("tensor", tensor), "", spurious_start_options).result;
  EXPECT_EQ(rebalanced_result.status, Status::solved);
  EXPECT_NEAR(rebalanced_result.cost, 0, 1e-12);
}

TEST_F(TensorTest, DeflationReportsFirstPointAndTotalIterations) {
  const Answer answer = test::solve_builtin("tensor:mode=single", "", {.trace = true});
  EXPECT_EQ(answer.point.shape(), Shape{10});
  EXPECT_TRUE(answer.output.matrix().col(0).isApprox(answer.point.matrix()));
  EXPECT_NEAR(answer.result.cost, -1, 1e-14);
  EXPECT_EQ(std::ssize(answer.result.trace), answer.result.iterations + 10);

  const Index iteration_limit = answer.result.iterations / 2;
  const Result limited_result =
      test::solve_builtin("tensor:mode=single", "", {.max_iterations = iteration_limit}).result;
  EXPECT_EQ(limited_result.status, Status::limit);
  EXPECT_EQ(limited_result.iterations, iteration_limit);
}

TEST_F(TensorTest, ReadsAllFlattenedShapes) {
  const MatrixXd a = make_orthogonal_matrix(3);
  for (const Shape& shape : {Shape{9, 9}, Shape{3, 27}, Shape{81, 1}}) {
    const Spec spec = make_file_spec("tensor", make_tensor(a, {1, 2, 3}).reshape(shape), "t.csv");
    EXPECT_LT(compute_bottleneck_distance(test::solve_builtin(spec).output, a, SignMatching::up_to_sign), 1e-7);
  }
}

TEST_F(TensorTest, RejectsInvalidInput) {
  const auto expect_input_error = [](const Spec& spec, const char* expected_substring) {
    EXPECT_THAT([&] { test::solve_builtin(spec); }, test::throws_input_error(expected_substring));
  };
  Array tensor = make_tensor(MatrixXd::Identity(2, 2), {1, 1});
  expect_input_error(make_file_spec("tensor", tensor.reshape({4, 2, 2})), "got 4 x 2 x 2");
  tensor.values()[4] = 0.5;
  expect_input_error(make_file_spec("tensor", tensor), "(1, 2, 1, 1) = 0.5 and entry (1, 1, 1, 2)");
  expect_input_error(make_file_spec("tensor", make_tensor(make_orthogonal_matrix(2), {})), "is zero");
  expect_input_error(make_file_spec("tensor", make_tensor(make_orthogonal_matrix(2), {1e-200})),
                     "must be in [1e-100, 1e100]");
  expect_input_error("tensor:n=0", "n must be >= 1, got 0");
  expect_input_error("tensor:n=10000", "a tensor of size 10000");
}

}  // namespace
}  // namespace ridable
