#include <ridable/problems/common/phase_distance.hpp>
#include <ridable/problems/phase_retrieval/phase_retrieval.hpp>
#include <ridable/ridable.hpp>

#include "support/batches.hpp"
#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/problems.hpp"
#include "support/temporary_directory.hpp"

#include <Eigen/Eigenvalues>

#include <numbers>

namespace ridable {
namespace {

using namespace std::complex_literals;
using Eigen::MatrixXcd;
using Eigen::Vector2cd;
using Eigen::VectorXcd;
using Eigen::VectorXd;

TEST(PhaseRetrieval, MatchesAutomaticDifferentiation) {
  const MatrixXcd a{{1, 1i}, {1.0 - 1i, 2}, {0, 1}};
  const PhaseRetrieval problem(a, Eigen::Vector3d(0, std::numbers::sqrt2, 1));
  const Vector2cd z(1.0 + 1i, 2);
  const test::PointEvaluation evaluation = test::evaluate_at_point(problem, z);
  EXPECT_NEAR(evaluation.cost, 1265.0 / 12, 1e-12);
  EXPECT_TRUE(evaluation.gradient.matrix<Complex>().isApprox(Vector2cd(214.0 / 3 + 78i, 148.0 - 10i / 3.0)));
  const Array product = test::compute_hessian_product(problem, z, Vector2cd(1i, 1));
  EXPECT_TRUE(product.matrix<Complex>().isApprox(Vector2cd(296.0 / 3 + 136i, 703.0 / 3 + 56i / 3.0)));
}

TEST(PhaseRetrieval, ApproximatesPopulationCriticalPoints) {
  Random random(1);
  const MatrixXcd a = test::make_gaussian_matrix<Complex>(400000, 2, random) / std::numbers::sqrt2;
  const PhaseRetrieval problem(a, a.col(0).cwiseAbs());
  EXPECT_NEAR(test::evaluate_at_point(problem, Vector2cd::Zero()).cost, 0.5, 0.01);
  const test::PointEvaluation saddle = test::evaluate_at_point(problem, Vector2cd(0, std::sqrt(0.5)));
  EXPECT_NEAR(saddle.cost, 0.375, 0.01);
  EXPECT_NEAR(saddle.eigenvalues[0], -1, 0.03);
  EXPECT_THAT(test::evaluate_at_point(problem, Vector2cd(1, 0)).eigenvalues,
              testing::Pointwise(testing::DoubleNear(0.05), {0, 1, 1, 4}));
}

TEST(PhaseRetrieval, EverySolverRecoversTheSignal) {
  for (const char* spec : {"phase-retrieval", "phase-retrieval:field=real,n=37,m=500", "phase-retrieval:loss=intensity",
                           "phase-retrieval:n=20,gain_spread=2"}) {
    EXPECT_TRUE(check_derivatives(test::get_registry().make_instance(spec).problem()).passed());
    EXPECT_LT(test::compute_full_batch_error(test::get_registry().make_instance(spec).problem()), 1e-12);
    for (const char* solver : {"trust-region", "gd", "perturbed-gd", "cg", "lbfgs"}) {
      for (std::uint64_t seed = 1; seed <= 5; ++seed) {
        const Answer answer = test::solve_builtin(spec, solver, {.seed = seed});
        EXPECT_EQ(answer.result.status, Status::solved) << spec << ", " << solver;
        EXPECT_LT(answer.metric("error"), 1e-8) << spec << ", " << solver;
      }
    }
  }
}

TEST(PhaseRetrieval, GradientPredictionPreservesAccuracyOnLargeMatrices) {
  for (const char* spec : {"phase-retrieval:n=200", "phase-retrieval:field=real,n=250,m=2500"}) {
    for (const char* solver : {"cg", "lbfgs"}) {
      EXPECT_LT(test::solve_builtin(spec, solver).metric("error"), 1e-8) << spec << ", " << solver;
    }
  }
}

TEST(PhaseRetrieval, WrongGradientPredictionDoesNotStallConvergence) {
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    EXPECT_LT(test::solve_builtin("phase-retrieval:n=256", "", {.seed = seed}).result.iterations, 90) << seed;
  }
}

TEST(PhaseRetrieval, EscapesOriginOrReportsSaddle) {
  const RunOptions zero_start_options{.start = VectorXcd::Zero(64)};
  EXPECT_EQ(test::solve_builtin("phase-retrieval", "gd", zero_start_options).result.status, Status::saddle);
  for (const char* solver : {"trust-region", "perturbed-gd", "lbfgs"}) {
    EXPECT_LT(test::solve_builtin("phase-retrieval", solver, zero_start_options).metric("error"), 1e-8) << solver;
  }
}

TEST(PhaseRetrieval, IsScaleInvariantAndDoesNotCertifyNoisyData) {
  Random random(2);
  for (const double scale : {1e-12, 1e12}) {
    const MatrixXcd a = test::make_gaussian_matrix<Complex>(800, 40, random) / std::sqrt(scale);
    const VectorXcd x = scale * test::make_gaussian_matrix<Complex>(40, 1, random);
    const VectorXd y = (a * x).cwiseAbs();
    const Result noiseless_result = Lbfgs().solve(PhaseRetrieval(a, y));
    EXPECT_EQ(noiseless_result.status, Status::solved);
    EXPECT_LT(compute_distance_up_to_phase(Field::complex, noiseless_result.coordinates, as_span(x)), 1e-8 * x.norm());
    const VectorXd noisy_magnitudes = y.array() * (1 + 0.01 * test::make_gaussian_matrix(800, 1, random).array());
    EXPECT_EQ(Lbfgs().solve(PhaseRetrieval(a, noisy_magnitudes)).status, Status::minimum);
  }
}

struct DenseSample {
  MatrixXcd a;
  VectorXcd x;
  VectorXd y;

  explicit DenseSample(Random& random, Index n = 30)
      : a(test::make_gaussian_matrix<Complex>(10 * n, n, random)),
        x(test::make_gaussian_matrix<Complex>(n, 1, random).normalized()),
        y((a * x).cwiseAbs()) {}

  void scale_row(Index i, double gain) {
    a.row(i) *= gain;
    y[i] *= gain;
  }

  Answer solve(const RunOptions& options = {}) const {
    return SignalSearch(std::make_shared<PhaseRetrieval>(a, y, PhaseRetrieval::Loss::robust)).run(Lbfgs(), options);
  }

  double compute_error(const Answer& answer) const {
    return compute_distance_up_to_phase(Field::complex, answer.output.values(), as_span(x)) / x.norm();
  }
};

TEST(PhaseRetrieval, RobustCostMatchesDefinitionAndIgnoresRowGains) {
  Random random(3);
  DenseSample sample(random, 4);
  const VectorXcd z = test::make_gaussian_matrix<Complex>(4, 1, random);
  const Eigen::ArrayXd k = 4 / sample.a.rowwise().squaredNorm().array();
  const Eigen::ArrayXd intensities = k * sample.y.array().square();
  const Eigen::ArrayXd residuals = k * (sample.a * z).array().abs2() - intensities;
  const double expected_cost = (residuals.square() / (intensities + intensities.mean() / 10)).mean() / 4;
  for (Index i = 0; i < sample.y.size(); ++i) sample.scale_row(i, std::exp(3 * random.normal()));
  const PhaseRetrieval problem(sample.a, sample.y, PhaseRetrieval::Loss::robust);
  EXPECT_NEAR(test::evaluate_at_point(problem, z).cost, expected_cost, 1e-12 * expected_cost);
}

TEST(PhaseRetrieval, RecoversSignalFromUnequalAndZeroRows) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    Random random(seed);
    DenseSample sample(random, 50);
    for (Index i = 0; i < sample.y.size(); ++i) sample.scale_row(i, i % 20 == 0 ? 0 : std::pow(1e10, random.uniform()));
    const Answer answer = sample.solve({.seed = seed});
    EXPECT_EQ(answer.result.status, Status::solved);
    EXPECT_EQ(answer.metric("outliers"), 0);
    EXPECT_LT(sample.compute_error(answer), 1e-7);
  }
}

TEST(PhaseRetrieval, RecoversSignalFromGradedAndZeroColumns) {
  Random random(4);
  DenseSample sample(random);
  for (Index j = 0; j < sample.x.size(); ++j) {
    const double unit = std::pow(1e-4, random.uniform());
    sample.a.col(j) *= j == 3 ? 0 : unit;
    sample.x[j] *= j == 3 ? 0 : 1 / unit;
  }
  sample.y = (sample.a * sample.x).cwiseAbs();
  const Answer answer = sample.solve();
  EXPECT_EQ(answer.result.status, Status::solved);
  EXPECT_LT(answer.result.iterations, 200);
  EXPECT_LT(sample.compute_error(answer), 1e-6);
}

TEST(PhaseRetrieval, RejectsExactlyTheOutliers) {
  // Dead, slightly miscalibrated, hot and overflowed sensors.
  for (const double factor : {0.0, 1.001, 5.0, 1e9}) {
    for (std::uint64_t seed = 1; seed <= 3; ++seed) {
      SCOPED_TRACE(testing::Message() << "factor " << factor << ", seed " << seed);
      Random random(seed);
      DenseSample sample(random);
      sample.y.head(30) *= factor;
      const Answer answer = sample.solve({.seed = seed});
      EXPECT_EQ(answer.result.status, Status::solved);
      EXPECT_EQ(answer.metric("outliers"), 30);
      EXPECT_THAT(answer.result.message, testing::HasSubstr("30 of 300 magnitudes"));
      EXPECT_LT(sample.compute_error(answer), 1e-7);
      EXPECT_LT(sample.compute_error(sample.solve({.start = answer.point})), 1e-7);
    }
  }
}

TEST(PhaseRetrieval, RejectsOneGrossOutlierFromOneStart) {
  Random random(6);
  DenseSample sample(random);
  sample.y[7] = 1e6;
  const SignalSearch search(std::make_shared<PhaseRetrieval>(sample.a, sample.y, PhaseRetrieval::Loss::robust), 1);
  EXPECT_LT(sample.compute_error(search.run(Lbfgs(), {})), 1e-7);
}

TEST(PhaseRetrieval, OutliersBarelyIncreaseTheErrorOfNoisyData) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const Answer clean_answer = test::solve_builtin("phase-retrieval:noise=0.01,gain_spread=1", "", {.seed = seed});
    EXPECT_EQ(clean_answer.result.status, Status::minimum);
    EXPECT_EQ(clean_answer.metric("outliers"), 0);
    const Answer answer =
        test::solve_builtin("phase-retrieval:noise=0.01,gain_spread=1,outliers=0.1", "", {.seed = seed});
    EXPECT_EQ(answer.result.status, Status::minimum);
    EXPECT_EQ(answer.recovered, true);
    EXPECT_LT(answer.metric("error"), 1.5 * clean_answer.metric("error"));
  }
}

TEST(PhaseRetrieval, DoesNotAmplifyReadoutNoiseOfWeakRows) {
  constexpr double noise = 1e-3;
  Random random(5);
  DenseSample sample(random);
  for (Index i = 0; i < sample.y.size(); ++i) {
    sample.scale_row(i, std::pow(1e-2, random.uniform()));
    sample.y[i] = std::abs(sample.y[i] + noise * random.normal());
  }
  // The Cramer-Rao bound is the trace of the inverse information matrix, which is singular along the global phase.
  const MatrixXcd rows = (sample.a * sample.x).cwiseSign().conjugate().asDiagonal() * sample.a;
  Eigen::MatrixXd jacobian(rows.rows(), 2 * rows.cols());
  jacobian << rows.real(), rows.imag();
  const VectorXd eigenvalues = (jacobian.transpose() * jacobian).selfadjointView<Eigen::Lower>().eigenvalues();
  const double min_error = noise * std::sqrt(eigenvalues.tail(eigenvalues.size() - 1).cwiseInverse().sum());
  EXPECT_LT(sample.compute_error(sample.solve()), 2 * min_error);
}

TEST(PhaseRetrieval, IterationLimitAppliesAcrossOutlierStages) {
  const Spec spec = "phase-retrieval:n=20,outliers=0.1";
  const Index iteration_count = test::solve_builtin(spec).result.iterations;
  for (Index limit = 0; limit < iteration_count; limit += 7) {
    const Answer answer = test::solve_builtin(spec, "", {.max_iterations = limit});
    EXPECT_LE(answer.result.iterations, limit);
    EXPECT_TRUE(!answer.result.succeeded() || answer.metric("error") < 1e-6) << limit;
  }
}

using PhaseRetrievalFileTest = test::TemporaryDirectoryTest;

TEST_F(PhaseRetrievalFileTest, SolvesValidMagnitudesAndRejectsInvalidMagnitudes) {
  Spec spec("phase-retrieval");
  spec.set("file", write_file("a.csv", "1,0\n0,1\n1,1\n1,-2\n"));
  const auto solve_with_magnitudes = [&](const char* magnitudes) {
    return test::solve_builtin(Spec(spec).set("magnitudes", write_file("y.csv", magnitudes)), "",
                               {.start = Eigen::Vector2d(1, 1)});
  };
  EXPECT_TRUE(solve_with_magnitudes("3\n1\n4\n1\n").output.matrix().cwiseAbs().isApprox(Eigen::Vector2d(3, 1), 1e-8));
  EXPECT_THAT([&] { solve_with_magnitudes("3\n1\n4\n"); },
              test::throws_input_error("expected 4 magnitudes, one per measurement, got 3"));
  EXPECT_THAT([&] { solve_with_magnitudes("3\n-1\n4\n1\n"); },
              test::throws_input_error("magnitude 2 must be finite and >= 0, got -1"));
  EXPECT_THAT([&] { test::solve_builtin(spec); }, test::throws_input_error("magnitudes=FILE"));
}

}  // namespace
}  // namespace ridable
