#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/problems/ica/cumulant.hpp>
#include <ridable/problems/ica/log_cosh_contrast.hpp>

#include "support/errors.hpp"
#include "support/problems.hpp"
#include "support/public_data.hpp"
#include "support/temporary_directory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ridable {
namespace {

using Eigen::MatrixXd;

MatrixXd make_gaussian_matrix(Index row_count, Index column_count) {
  MatrixXd x(row_count, column_count);
  Random(7).fill_normal(as_span(x));
  return x;
}

// The columns are a Rademacher, a heavy-tailed and a Gaussian source.
MatrixXd make_three_sources() {
  MatrixXd s = make_gaussian_matrix(5000, 3);
  s.col(0) = s.col(0).cwiseSign();
  s.col(1).array() *= s.col(1).array().abs();
  return s;
}

Answer separate_sources(const Array& recording, Spec spec = "ica") {
  const test::TemporaryDirectory temporary_directory;
  io::write_array(temporary_directory.get_path("x.npy"), recording);
  return test::solve_builtin(spec.set("file", temporary_directory.get_path("x.npy")));
}

double compute_min_correlation(const Answer& answer, MatrixXd sources) {
  sources.rowwise() -= sources.colwise().mean().eval();
  const MatrixXd estimated_sources = answer.output.matrix().colwise().normalized();
  const MatrixXd correlations = estimated_sources.transpose() * sources.colwise().normalized();
  return correlations.cwiseAbs().colwise().maxCoeff().minCoeff();
}

TEST(Ica, CumulantMatchesDefinition) {
  const Array whitened_samples =
      WhitenedSignals(make_gaussian_matrix(700, 4).cwiseAbs()).mix_signals(MatrixXd::Identity(4, 4));
  const SymmetricTensor t = compute_fourth_cumulant(whitened_samples);
  const auto x = whitened_samples.matrix().array();
  for (Index flat_index = 0; flat_index < 256; ++flat_index) {
    const auto [a, b, c, d] = std::array{flat_index / 64, flat_index / 16 % 4, flat_index / 4 % 4, flat_index % 4};
    const auto delta_sum = std::ranges::count(std::array{a == b && c == d, a == c && b == d, a == d && b == c}, true);
    EXPECT_NEAR(t(a, b, c, d), (x.col(a) * x.col(b) * x.col(c) * x.col(d)).mean() - delta_sum, 1e-13);
  }
}

TEST(Ica, SeparatesSourcesOfEitherKurtosis) {
  for (const char* contrast : {"logcosh", "cumulant"}) {
    for (const char* distribution : {"mixed", "uniform", "laplace"}) {
      const Spec spec = Spec("ica").set("contrast", contrast).set("distribution", distribution);
      for (const char* solver : {"lbfgs", "trust-region", "cg", "gd", "perturbed-gd"}) {
        for (std::uint64_t seed = 1; seed <= 3; ++seed) {
          SCOPED_TRACE(testing::Message() << contrast << distribution << solver << seed);
          const Answer answer = test::solve_builtin(spec, solver, {.seed = seed});
          EXPECT_EQ(answer.result.status, Status::minimum);
          EXPECT_LT(answer.metric("error"), 0.15);
          EXPECT_EQ(answer.recovered, true);
        }
      }
    }
  }
}

TEST(Ica, ResultIsIndependentOfThreadCount) {
  const Answer one_thread_answer = test::solve_builtin("ica:sources=9,samples=40001", "", {.threads = 1});
  const Answer three_thread_answer = test::solve_builtin("ica:sources=9,samples=40001", "", {.threads = 3});
  EXPECT_EQ(three_thread_answer.result.status, Status::minimum);
  EXPECT_EQ(three_thread_answer.recovered, true);
  EXPECT_NEAR(one_thread_answer.result.cost, three_thread_answer.result.cost, 1e-9);
  EXPECT_NEAR(*one_thread_answer.result.curvature, *three_thread_answer.result.curvature, 0.02);
}

TEST(Ica, AppliesRunOptionsAcrossAllStages) {
  const Result limited_result = test::solve_builtin("ica", "", {.max_iterations = 3}).result;
  EXPECT_EQ(limited_result.status, Status::limit);
  EXPECT_EQ(limited_result.iterations, 3);

  int call_count = 0;
  const auto stop_on_third_call = [&](const Progress&, ConstSpan) { return ++call_count != 3; };
  EXPECT_EQ(test::solve_builtin("ica", "", {.callback = stop_on_third_call}).result.status, Status::interrupted);
  EXPECT_EQ(call_count, 3);

  const Answer first_answer = test::solve_builtin("ica");
  EXPECT_EQ(test::solve_builtin("ica", "", {.start = first_answer.point}).result.iterations, 0);
  EXPECT_LT(test::solve_builtin("ica", "", {.tolerance = 1e-13}).result.gradient_norm, 1e-12);
}

TEST(Ica, FullBatchGradientMatchesGradient) {
  const LogCoshContrast problem{WhitenedSignals(make_three_sources())};
  const auto evaluator = problem.make_evaluator();
  MatrixXd u(3, 3);
  MatrixXd full_gradient(3, 3);
  MatrixXd batch_gradient(3, 3);
  Random random(1);
  problem.start(random, as_span(u));
  evaluator->move_to(as_span(u));
  evaluator->gradient(as_span(full_gradient));
  std::vector<Index> sample_indices(evaluator->mini_batches()->terms());
  std::ranges::iota(sample_indices, 0);
  evaluator->mini_batches()->batch_gradient(as_span(u), sample_indices, as_span(batch_gradient));
  EXPECT_TRUE(batch_gradient.isApprox(full_gradient, 1e-12));
}

TEST(Ica, PassesDerivativeCheck) {
  for (const char* spec : {"ica", "ica:sources=13", "ica:contrast=cumulant"}) {
    EXPECT_TRUE(check_derivatives(test::get_registry().make_instance(spec).problem()).passed()) << spec;
  }
}

TEST(Ica, ReturnsWhitenedSourcesAndContrast) {
  const Answer answer = separate_sources(make_three_sources() * make_gaussian_matrix(3, 3));
  const MatrixXd s = answer.output.matrix();
  EXPECT_GT(compute_min_correlation(answer, make_three_sources()), 0.995);
  EXPECT_TRUE((s.transpose() * s / 5000).isIdentity(1e-8));
  EXPECT_LT(s.colwise().mean().norm(), 1e-8);
  EXPECT_NEAR(answer.metric("contrast"), (s.array().cosh().log().colwise().mean() - 0.374567207).abs().sum(), 1e-12);
}

TEST(Ica, ExcludesConstantAndDependentChannelsFromRank) {
  MatrixXd x(5000, 7);
  x.leftCols(3) = make_three_sources() * make_gaussian_matrix(3, 3);
  x.col(3).setConstant(0.1);
  x.col(4) = x.col(1);
  x.col(5).setZero();
  x.col(6) = x.col(0) - 3 * x.col(2);
  for (const Answer& answer : {separate_sources(x), separate_sources(x.cast<float>())}) {
    EXPECT_EQ(answer.metric("rank"), 3);
    EXPECT_EQ(answer.output.shape(), (Shape{5000, 3}));
    EXPECT_GT(compute_min_correlation(answer, make_three_sources()), 0.995);
  }
}

MatrixXd make_heavy_tailed_sources(Index source_count) {
  const MatrixXd s = make_gaussian_matrix(5000, source_count).reverse();
  return s.cwiseProduct(s.cwiseAbs());
}

TEST(Ica, KeepsQuietSourcesAboveTheRoundingErrors) {
  for (const char* keys :
       {"min_gain=1e-6", "min_gain=1e-9", "min_gain=1e-9,channels=9", "min_gain=1e-3,resolution=1e-6"}) {
    const Answer answer = test::solve_builtin(std::string("ica:") + keys);
    EXPECT_EQ(answer.metric("rank"), 6) << keys;
    EXPECT_EQ(answer.recovered, true) << keys;
    const MatrixXd s = answer.output.matrix();
    EXPECT_TRUE((s.transpose() * s / s.rows()).isIdentity(1e-6)) << keys;
  }
  const MatrixXd x =
      make_heavy_tailed_sources(3) * Eigen::Vector3d(1, 1, 1e-4).asDiagonal() * make_gaussian_matrix(3, 3);
  EXPECT_EQ(WhitenedSignals(x.cast<float>()).rank(), 3);
}

TEST(Ica, ExcludesRoundingErrorsOfAnyFormatFromRank) {
  const MatrixXd x = (make_heavy_tailed_sources(5) * make_gaussian_matrix(5, 8)).array() + 300;
  const MatrixXd floats = x.cast<float>().cast<double>();
  const auto print_and_parse = [](const MatrixXd& values, const char* format) -> MatrixXd {
    return values.unaryExpr([&](double value) { return std::stod(fmt::format(fmt::runtime(format), value)); });
  };
  const MatrixXd counts = (100 * x).array().round();
  const std::vector<std::pair<const char*, MatrixXd>> recordings{
      {"floats", floats},
      {"centered floats", floats.rowwise() - floats.colwise().mean()},
      {"floats in other units", 1e-6 * floats},
      {"printed floats", print_and_parse(floats, "{:.10g}")},
      {"counts", counts},
      {"calibrated counts", 0.195 * counts.array() - 17.3},
      {"three decimals", print_and_parse(x, "{:.3f}")},
      {"six digits", print_and_parse(x.array() - 300, "{:.6g}")},
      {"eleven digits", print_and_parse(x, "{:.11g}")},
      {"doubles with a large offset", x.array() + 1e9}};
  for (const auto& [name, recording] : recordings) EXPECT_EQ(WhitenedSignals(recording).rank(), 5) << name;

  Eigen::MatrixXf standardized_floats = (x.array() + 1e4).cast<float>();
  standardized_floats = (standardized_floats.array() - 10300) / 3.7F;
  EXPECT_EQ(WhitenedSignals(standardized_floats).rank(), 5);

  MatrixXd referenced_counts = (100 * make_heavy_tailed_sources(16)).array().round();
  referenced_counts.colwise() -= referenced_counts.rowwise().mean().array().round().matrix().eval();
  EXPECT_EQ(WhitenedSignals(referenced_counts).rank(), 15);
}

TEST(Ica, KeepsWeakSourcesBelowOneDominantSource) {
  const MatrixXd s = make_heavy_tailed_sources(33);
  const MatrixXd counts = ((2 * s.leftCols(32)).colwise() + 1000 * s.col(32)).array().round();
  EXPECT_EQ(WhitenedSignals(counts).rank(), 32);
}

TEST(Ica, TreatsDiscreteChannelsAsExact) {
  MatrixXd x = make_three_sources();
  x.col(2) = (x.col(2).array() > 2.5).cast<double>();
  EXPECT_EQ(WhitenedSignals(x).rank(), 3);
}

TEST(Ica, ComponentsSelectsTheLeadingPrincipalSubspace) {
  for (const char* contrast : {"logcosh", "cumulant"}) {
    const Spec spec = Spec("ica:sources=4,channels=12,noise=0.01").set("contrast", contrast);
    EXPECT_EQ(test::solve_builtin(spec).metric("rank"), 12);
    EXPECT_EQ(test::solve_builtin(Spec(spec).set("components", "4")).recovered, true);
  }
  EXPECT_EQ(test::solve_builtin("ica:sources=2,channels=4,resolution=0.01,components=3").metric("rank"), 3);
  EXPECT_THAT([] { test::solve_builtin("ica:sources=2,channels=4,components=3"); },
              test::throws_input_error("components must be <= 2"));
  EXPECT_THAT([] { test::solve_builtin("ica:components=0"); }, test::throws_input_error("components must be >= 1"));
}

TEST(Ica, MixingAndUnmixingMatricesRelateSourcesToRecording) {
  MatrixXd expected_mixing = make_gaussian_matrix(5, 3);
  expected_mixing.row(4) *= 1e3;
  const MatrixXd centered_sources = make_three_sources().rowwise() - make_three_sources().colwise().mean();
  const MatrixXd x = centered_sources * expected_mixing.transpose();
  const MatrixXd recording = x.array() + 7;
  const MatrixXd sources = separate_sources(recording).output.matrix();
  const MatrixXd mixing = separate_sources(recording, "ica:output=mixing").output.matrix();
  const MatrixXd unmixing = separate_sources(recording, "ica:output=unmixing").output.matrix();
  EXPECT_TRUE((sources * mixing.transpose()).isApprox(x, 1e-6));
  EXPECT_TRUE((x * unmixing.transpose()).isApprox(sources, 1e-6));
  EXPECT_TRUE((unmixing * mixing).isIdentity(1e-9));
  const MatrixXd cosines =
      mixing.topRows(4).colwise().normalized().transpose() * expected_mixing.topRows(4).colwise().normalized();
  EXPECT_GT(cosines.cwiseAbs().colwise().maxCoeff().minCoeff(), 0.99);
  EXPECT_EQ(test::solve_builtin("ica:output=mixing").metric("error"), test::solve_builtin("ica").metric("error"));
}

TEST(Ica, ReportsTwoOrMoreGaussianSources) {
  for (const Index gaussian_count : {0, 1, 2, 3, 6}) {
    for (const double correlation : {0.0, 0.95}) {
      MatrixXd s = make_gaussian_matrix(5000, 6);
      for (Index t = 1; t < s.rows(); ++t) s.row(t) += correlation * s.row(t - 1);
      s.rightCols(6 - gaussian_count) = s.rightCols(6 - gaussian_count).cwiseSign();
      const Answer answer = separate_sources(s * make_gaussian_matrix(6, 6));
      // Autocorrelation leaves a tenth as many independent samples, so one source may appear non-Gaussian.
      EXPECT_NEAR(answer.metric("inseparable"), gaussian_count >= 2 ? gaussian_count : 0, correlation == 0 ? 0 : 1);
      EXPECT_EQ(answer.result.message.contains("cannot be separated"), gaussian_count >= 2) << correlation;
    }
  }
  EXPECT_EQ(test::solve_builtin("ica:distribution=gaussian,sources=3,contrast=cumulant").metric("inseparable"), 3);
}

TEST(Ica, IsInvariantToChannelScaleAndOffset) {
  MatrixXd x = make_three_sources() * make_gaussian_matrix(3, 3) * Eigen::Vector3d(1e-170, 1, 1e170).asDiagonal();
  x.col(1).array() += 1e9;
  EXPECT_GT(compute_min_correlation(separate_sources(x), make_three_sources()), 0.995);
}

TEST(Ica, ReadsOnlySelectedColumns) {
  MatrixXd x = make_gaussian_matrix(5000, 5).reverse();
  x(Eigen::indexing::all, {1, 2, 4}) = make_three_sources() * make_gaussian_matrix(3, 3);
  const Answer answer = separate_sources(x, "ica:contrast=cumulant,columns=5,2-3");
  EXPECT_EQ(answer.metric("rank"), 3);
  EXPECT_GT(compute_min_correlation(answer, make_three_sources()), 0.995);
  EXPECT_EQ(separate_sources(x, "ica:columns=2").output.shape(), (Shape{5000, 1}));
}

TEST(Ica, RejectsInvalidInput) {
  const auto expect_input_error = [](const Array& x, const char* spec, const char* expected_substring) {
    EXPECT_THAT([&] { separate_sources(x, spec); }, test::throws_input_error(expected_substring));
  };
  expect_input_error(make_gaussian_matrix(3, 50), "ica", "transposed");
  expect_input_error(MatrixXd::Ones(50, 3), "ica", "constant");
  expect_input_error(make_gaussian_matrix(8, 4), "ica:columns=2-5", "no column 5");
  expect_input_error(make_gaussian_matrix(8, 4), "ica:columns=0", "from 1 to");
  expect_input_error(make_gaussian_matrix(8, 4), "ica:columns=3-2", "backwards");
  expect_input_error(make_gaussian_matrix(8, 4), "ica:columns=1-3,2", "column 2 is chosen twice");
  expect_input_error(make_gaussian_matrix(8, 4), "ica:columns=2-", "not '2-'");
  expect_input_error(make_gaussian_matrix(200, 101), "ica:contrast=cumulant", "at most 100 sources, got 101");
  EXPECT_THAT([] { test::solve_builtin("ica:columns=2"); }, test::throws_input_error("columns=2 requires 'file'"));
}

using IcaDatasetTest = test::PublicDataTest;

TEST_F(IcaDatasetTest, UnmixesSpeechAndMusic) {
  const MatrixXd audio_sources = io::read_array(get_data_path("ica/sound_sources.npy")).matrix();
  EXPECT_GT(compute_min_correlation(separate_sources(audio_sources * make_gaussian_matrix(3, 3)), audio_sources),
            0.9999);
}

TEST_F(IcaDatasetTest, ReachesFastIcaBaselineContrast) {
  for (auto [spec, file, baseline_contrast] : {std::tuple(Spec("ica:columns=2-9"), "ica/foetal_ecg.dat", 0.5358),
                                               std::tuple(Spec("ica"), "ica/eeg.npy", 1.0575)}) {
    spec.set("file", get_data_path(file));
    std::vector<double> contrasts;
    for (std::uint64_t seed = 1; seed <= 10; ++seed) {
      const Answer answer = test::solve_builtin(spec, "", {.seed = seed});
      EXPECT_EQ(answer.result.status, Status::minimum) << file << seed;
      contrasts.push_back(answer.metric("contrast"));
    }
    std::ranges::sort(contrasts);
    EXPECT_GE((contrasts[4] + contrasts[5]) / 2, 0.999 * baseline_contrast) << file;
  }
}

TEST_F(IcaDatasetTest, CumulantReachesContrastThresholdOnFetalEcg) {
  const Spec spec = Spec("ica:contrast=cumulant,columns=2-9").set("file", get_data_path("ica/foetal_ecg.dat"));
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const Answer answer = test::solve_builtin(spec, "", {.seed = seed});
    EXPECT_EQ(answer.result.status, Status::minimum);
    EXPECT_GT(answer.metric("contrast"), 0.5);
  }
}

}  // namespace
}  // namespace ridable
