#include <ridable/ridable.hpp>

#include "derivatives.hpp"

#include <numbers>
#include <optional>
#include <thread>

namespace ridable {
namespace {

// The eigenvalues are 2 and 2 +- sqrt(2).
Eigen::MatrixXd make_tridiagonal_matrix() { return Eigen::MatrixXd{{2, 1, 0}, {1, 2, 1}, {0, 1, 2}}; }

auto make_eigenvector_problem() {
  return make_autodiff_problem(Sphere(3), [a = make_tridiagonal_matrix()](auto x) { return -x.dot(a * x); });
}

void expect_minimum(const Problem& problem, double expected_cost) {
  const DerivativeCheck check = check_derivatives(problem);
  EXPECT_TRUE(check.passed() && check.hessian) << check.gradient.message;
  const Result result = TrustRegion().solve(problem);
  EXPECT_EQ(result.status, Status::minimum);
  EXPECT_NEAR(result.cost, expected_cost, 1e-12);
}

TEST(Autodiff, SupportsDoubleMatricesOnNestedProduct) {
  const Eigen::MatrixXd a = make_tridiagonal_matrix();
  const auto cost = [&](auto point) {
    const auto [frame, inner_point] = point;
    const auto [u, y] = inner_point;
    return -(frame.transpose() * a * frame).trace() + (a * u - y).squaredNorm() + y.squaredNorm();
  };
  const Product manifold(Stiefel(3, 2), Product(Sphere(3), Euclidean(3)));
  using std::numbers::sqrt2;
  expect_minimum(make_autodiff_problem(manifold, cost), -4 - sqrt2 + (2 - sqrt2) * (2 - sqrt2) / 2);
}

TEST(Autodiff, SupportsComplexEntries) {
  const Eigen::MatrixXcd a{{2, Complex(0, 1)}, {Complex(0, -1), 2}};
  const auto cost = [&](auto z) { return z.dot(a.cast<typename decltype(z)::Scalar>() * z).real(); };
  expect_minimum(make_autodiff_problem(ComplexSphere(2), cost), 1);
}

TEST(Autodiff, SupportsPowerManifold) {
  const Eigen::Matrix3d a = make_tridiagonal_matrix();
  const auto cost = [&](auto x) { return x[0].dot(a * x[0]) - (x[1].transpose() * a * x[1]).value(); };
  expect_minimum(make_autodiff_problem(Power(Sphere(3), 2), cost), -2 * std::numbers::sqrt2);
}

TEST(Autodiff, RecordsBranchPerPointAndRecoversFromException) {
  const auto problem = make_autodiff_problem(Euclidean(1), [](auto x) {
    if (x[0] == 0) throw std::domain_error("zero");
    return x[0] > 0 ? x[0] * x[0] * x[0] : 5 * x[0] * x[0];
  });
  const auto evaluator = problem.make_evaluator();
  const auto compute_derivatives = [&](double x) {
    std::array<double, 2> gradient_and_hessian{};
    evaluator->move_to({&x, 1});
    evaluator->hessian(std::array{1.0}, Span(gradient_and_hessian).last(1));
    evaluator->gradient(Span(gradient_and_hessian).first(1));
    return gradient_and_hessian;
  };
  EXPECT_EQ(compute_derivatives(3), (std::array{27.0, 18.0}));
  EXPECT_EQ(compute_derivatives(-1), (std::array{-10.0, 10.0}));
  EXPECT_THROW(compute_derivatives(0), std::domain_error);
  EXPECT_EQ(compute_derivatives(1), (std::array{3.0, 6.0}));
}

TEST(Autodiff, ReportsNanAsNonFiniteStatus) {
  const auto problem = make_autodiff_problem(Sphere(2), [](auto x) { return sqrt(x[0] - 2); });
  EXPECT_EQ(Lbfgs().solve(problem).status, Status::non_finite);
}

TEST(Autodiff, SolvesOnManyThreads) {
  const auto problem = make_eigenvector_problem();
  std::vector<std::jthread> threads(96);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const auto delay_iteration = [](const Progress&, ConstSpan) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        return true;
      };
      const Result result = TrustRegion().solve(problem, {.threads = 1, .callback = delay_iteration});
      EXPECT_NEAR(result.cost, -2 - std::numbers::sqrt2, 1e-12);
    });
  }
}

// Returns the gradient and the second derivative in the first coordinate.
template <class Cost>
std::array<double, 3> differentiate_at(double x, double y, const Cost& cost) {
  const auto problem = make_autodiff_problem(Euclidean(2), cost);
  const auto result = evaluate_derivatives(*problem.make_evaluator(), std::array{x, y}, std::array{1.0, 0.0});
  return {result.gradient[0], result.gradient[1], result.hessian_product[0]};
}

TEST(Autodiff, SmoothFunctionsAreExactAtZero) {
  using Expected = std::array<double, 3>;
  EXPECT_EQ(differentiate_at(0, 0, [](auto x) { return x.squaredNorm(); }), (Expected{0, 0, 2}));
  EXPECT_EQ(differentiate_at(0, 0, [](auto x) { return abs(x[0]) * abs(x[0]); }), (Expected{0, 0, 2}));
  EXPECT_EQ(differentiate_at(0, 0, [](auto x) { return pow(x[0], 0) + pow(x[0], 1) + pow(x[0], 2) + pow(x[1], 2.5); }),
            (Expected{1, 0, 2}));
  // log(1 + exp(s)) in its overflow-safe form, with either order of the arguments.
  EXPECT_EQ(differentiate_at(0, 0, [](auto x) { return max(x[0], 0) + log1p(exp(-abs(x[0]))); }),
            (Expected{0.5, 0, 0.25}));
  EXPECT_EQ(differentiate_at(0, 0, [](auto x) { return max(0, -x[0]) + log1p(exp(-abs(-x[0]))); }),
            (Expected{-0.5, 0, 0.25}));
}

TEST(Autodiff, InfiniteDerivativeIsNanUnlessUnused) {
  const auto is_finite = [](std::array<double, 3> values) { return as_vector(values).allFinite(); };
  EXPECT_FALSE(is_finite(differentiate_at(0, 0, [](auto x) { return x.norm() * x.norm(); })));
  EXPECT_FALSE(is_finite(differentiate_at(0, 0, [](auto x) { return pow(sqrt(x[0]) + x[1], 2); })));
  EXPECT_FALSE(is_finite(differentiate_at(0, 0, [](auto x) { return pow(abs(std::complex(x[0], x[1])), 2); })));
  const auto cost = [](auto x) {
    const auto unused = sqrt(x[0]) * x[1] + x[0];
    return unused > 1 ? unused : 0 * sqrt(x[0]) + x[0] * x[0] + x[1];
  };
  EXPECT_EQ(differentiate_at(0, 0, cost), (std::array{0.0, 1.0, 2.0}));
}

TEST(Autodiff, ComplexFunctionsMatchDifferencesOnAxes) {
  expect_value_and_derivatives(Eigen::MatrixXcd{{Complex(0, 2), 3}}, [](auto z) {
    const auto sum = z.array().sqrt().sum() + std::pow(z(1), 1.5) + pow(z(0), 2.0) + exp(z(0)) / log(z(1));
    return abs(sum) + std::arg(Complex(1, 2) * sum) + std::norm(sum - 1.0);
  });
}

TEST(Autodiff, SumOfLogarithmsDoesNotOverflow) {
  Random random(1);
  for (const double scale : {1e-100, 1.0, 1e100}) {
    expect_value_and_derivatives(make_normal_matrix(37, 1, random),
                                 [scale](auto x) { return (scale * x.array().cosh()).log().sum(); });
  }
}

TEST(Autodiff, RejectsNumberFromEarlierCall) {
  std::optional<autodiff::Traced> kept;
  const auto problem = make_autodiff_problem(Euclidean(2), [&](auto x) {
    if (!kept) kept = x[0] * x[1];
    return *kept + x[0];
  });
  EXPECT_THROW(TrustRegion().solve(problem), InputError);
}

TEST(Autodiff, RejectsOperationOnAnotherThread) {
  const auto cost = [](auto x) {
    typename decltype(x)::Scalar product;
    std::jthread([&] { product = x[0] * x[1]; }).join();
    return exp(product) + x[0];
  };
  EXPECT_THROW(differentiate_at(1, 2, cost), InputError);
}

TEST(Autodiff, SupportsRecordingWithinRecording) {
  const auto cost = [](auto x) {
    const auto product = x[0] * x[1];
    return differentiate_at(3, 5, [](auto y) { return y[0] * y[1]; })[0] * product + x[0] * x[0];
  };
  EXPECT_EQ(differentiate_at(1, 2, cost), (std::array{12.0, 5.0, 2.0}));
}

TEST(Autodiff, KeepsDataThatCostOverwritesOrDestroys) {
  Random random(1);
  const Eigen::MatrixXd a = make_normal_matrix(20, 20, random);
  Eigen::MatrixXd workspace;
  Eigen::MatrixXd cleared;
  expect_value_and_derivatives(make_normal_matrix(20, 1, random, 0.1), [&](auto x) {
    cleared = a;
    auto sum = (cleared * x).squaredNorm() + (a * x).array().sin().sum();
    cleared.setZero();
    for (int k = 1; k < 3; ++k) {
      workspace = a.array() + k;
      const Eigen::MatrixXd local = a * workspace;
      sum += (workspace * x).squaredNorm() + (local * x).sum();
    }
    return sum;
  });
}

}  // namespace
}  // namespace ridable
