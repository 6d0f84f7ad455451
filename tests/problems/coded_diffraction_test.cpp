#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/image.hpp>
#include <ridable/problems/common/phase_distance.hpp>
#include <ridable/problems/phase_retrieval/coded_diffraction.hpp>
#include <ridable/problems/phase_retrieval/diffraction_map.hpp>
#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/problems.hpp"
#include "support/public_data.hpp"
#include "support/temporary_directory.hpp"

#include <numbers>

namespace ridable {
namespace {

using Eigen::MatrixXcd;
using Eigen::VectorXcd;
using Image = RowMajorMatrix<Complex>;

Array make_gaussian_array(const Shape& shape, Random& random, double stddev = 1) {
  Array array(shape, Field::complex);
  random.fill_normal(array.values(), stddev);
  return array;
}

MatrixXcd make_fourier_matrix(Index n) {
  return MatrixXcd::NullaryExpr(n, n, [n](Index j, Index k) {
    return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(j * k % n) / n);
  });
}

TEST(DiffractionMap, MatchesDirectDftAcrossShapes) {
  Random random(1);
  for (const auto& [h, w] :
       {std::pair<Index, Index>{1, 1}, {1, 211}, {37, 1}, {1, 6}, {1, 256}, {1, 391}, {1, 662}, {16, 32}, {101, 26}}) {
    const Array masks = make_gaussian_array({3, h, w}, random, 1e30);
    const Array v = make_gaussian_array({h, w}, random, 1e-80);
    const Array weights = make_gaussian_array({3 * h, w}, random, 1e60);
    Image expected_product(3 * h, w);
    Image expected_adjoint = Image::Zero(h, w);
    for (Index k = 0; k < 3; ++k) {
      const Image d = masks.reshape({3 * h, w}).matrix<Complex>().middleRows(k * h, h);
      expected_product.middleRows(k * h, h) =
          make_fourier_matrix(h) * d.cwiseProduct(v.matrix<Complex>()) * make_fourier_matrix(w);
      const Image conjugate_weights = weights.matrix<Complex>().middleRows(k * h, h).conjugate();
      expected_adjoint +=
          d.cwiseProduct(make_fourier_matrix(h) * conjugate_weights * make_fourier_matrix(w)).conjugate();
    }

    const linalg::ThreadLimit thread_limit(2);
    for (const Precision precision : {Precision::single, Precision::full}) {
      Image actual_product(3 * h, w);
      Image actual_adjoint(h, w);
      Scratch scratch;
      const auto apply_weights = [&](linalg::Range rows, Span entries) {
        as_vector(rows.slice(as_span(actual_product), 2)) = as_vector(entries);
        as_vector(entries) = as_vector(rows.slice(weights.values(), 2));
      };
      linalg::make_diffraction_map(masks)->sweep(v.values(), apply_weights, as_span(actual_adjoint), precision,
                                                 scratch);
      const double tolerance = precision == Precision::full ? 1e-13 : 1e-5;
      EXPECT_TRUE(actual_product.isApprox(expected_product, tolerance)) << h << " x " << w;
      EXPECT_TRUE(actual_adjoint.isApprox(expected_adjoint, tolerance)) << h << " x " << w;
    }
  }
}

TEST(CodedDiffraction, EverySolverRecoversTheSignal) {
  for (const char* spec : {"phase-retrieval:model=cdp", "phase-retrieval:masks=9,field=real,n=307"}) {
    EXPECT_TRUE(check_derivatives(test::get_registry().make_instance(spec).problem()).passed());
    for (const char* solver : {"trust-region", "gd", "perturbed-gd", "cg", "lbfgs"}) {
      for (std::uint64_t seed = 1; seed <= 3; ++seed) {
        const Answer answer = test::solve_builtin(spec, solver, {.seed = seed});
        EXPECT_EQ(answer.result.status, Status::solved) << spec << ", " << solver;
        EXPECT_LT(answer.metric("error"), 1e-7) << spec << ", " << solver;
      }
    }
  }
}

TEST(CodedDiffraction, RecoversLongSignalsOfCompositeAndPrimeLength) {
  for (const char* spec : {"phase-retrieval:model=cdp,n=5000", "phase-retrieval:model=cdp,n=4099"}) {
    const Answer answer = test::solve_builtin(spec, "", {.threads = 2});
    EXPECT_EQ(answer.result.status, Status::solved) << spec;
    EXPECT_LT(answer.metric("error"), 1e-7) << spec;
  }
}

TEST(CodedDiffraction, RecoversSignalDespiteApertureGainsAndOutliers) {
  for (const char* solver : {"cg", "lbfgs", "trust-region"}) {
    for (const char* keys : {"aperture=0.5", "aperture=0.5,loss=intensity", "gain_spread=3", "outliers=0.05"}) {
      const Answer answer = test::solve_builtin(std::string("phase-retrieval:model=cdp,n=300,") + keys, solver);
      EXPECT_EQ(answer.result.status, Status::solved) << solver << ", " << keys;
      EXPECT_LT(answer.metric("error"), 1e-7) << solver << ", " << keys;
    }
  }
}

Answer solve_patterns(const Array& masks, const Array& magnitudes) {
  const auto problem =
      std::make_shared<CodedDiffraction>(masks, magnitudes, Field::complex, PhaseRetrieval::Loss::robust);
  return SignalSearch(problem).run(ConjugateGradient(), {});
}

TEST(CodedDiffraction, OutputIsAccurateInsideAGaussianBeamAndBoundedOutside) {
  constexpr Index side = 24;
  const Eigen::ArrayXd illumination = Eigen::ArrayXd::NullaryExpr(side * side, [](Index k) {
    const auto [row, column] = std::div(k, Index{side});
    return std::exp(-std::norm(Complex(static_cast<double>(column - 12), static_cast<double>(row - 12))) / 6);
  });
  for (const double noise : {0.0, 1e-3}) {
    Random random(4);
    Array masks = make_gaussian_array({12, side, side}, random);
    masks.matrix<Complex>() *= illumination.matrix().asDiagonal();
    const Array x = make_gaussian_array({side, side}, random);
    Array y = CodedDiffraction::compute_magnitudes(masks, x);
    for (double& magnitude : y.values()) magnitude *= 1 + noise * random.normal();
    const Answer answer = solve_patterns(masks, y);
    EXPECT_EQ(answer.result.status, noise == 0 ? Status::solved : Status::minimum);
    EXPECT_GT(answer.metric("dark_pixels"), 0);
    const auto output = as_vector<Complex>(answer.output.values());
    const VectorXcd lit_output = (illumination > 0.1).select(output, Complex(0));
    const VectorXcd lit_signal = (illumination > 0.1).select(as_vector<Complex>(x.values()), Complex(0));
    EXPECT_LT(compute_distance_up_to_phase(Field::complex, as_span(lit_output), as_span(lit_signal)),
              (1e-7 + 2 * noise) * lit_signal.norm());
    EXPECT_LT(output.cwiseAbs().maxCoeff(), 10);
  }
}

TEST(CodedDiffraction, IgnoresAZeroMaskAndAPixelThatNoMaskLights) {
  Random random(5);
  Array masks = make_gaussian_array({13, 9, 14}, random);
  masks.matrix<Complex>().row(2).setZero();
  masks.matrix<Complex>().col(4).setZero();
  Array x = make_gaussian_array({9, 14}, random);
  const Answer answer = solve_patterns(masks, CodedDiffraction::compute_magnitudes(masks, x));
  EXPECT_EQ(answer.result.status, Status::solved);
  EXPECT_EQ(answer.metric("dark_pixels"), 1);
  as_vector<Complex>(x.values())[4] = 0;
  EXPECT_LT(compute_distance_up_to_phase(Field::complex, answer.output.values(), x.values()), 1e-6);
}

using CodedDiffractionFileTest = test::TemporaryDirectoryTest;

TEST_F(CodedDiffractionFileTest, RecoversPngImageExactly) {
  Random random(2);
  io::write_array(get_path("in.png"), test::make_gaussian_matrix(23, 41, random));
  Spec spec("phase-retrieval:model=cdp");
  io::write_array(get_path("out.png"), test::solve_builtin(spec.set("image", get_path("in.png"))).output);
  EXPECT_EQ(read_file("out.png"), read_file("in.png"));
  EXPECT_THAT([&] { test::solve_builtin(spec.set("n", "5")); },
              test::throws_input_error("'image' and n=5 are mutually exclusive"));
}

TEST_F(CodedDiffractionFileTest, SolvesValidMeasurementsAndRejectsInvalidMeasurements) {
  Random random(3);
  Array masks = make_gaussian_array({12, 9, 14}, random, 1e-9);
  const Array x = make_gaussian_array({9, 14}, random);
  const Array y = CodedDiffraction::compute_magnitudes(masks, x);
  const auto solve_from_files = [&](const Array& magnitudes) {
    io::write_array(get_path("d.npy"), masks);
    io::write_array(get_path("y.npy"), magnitudes);
    return test::solve_builtin(
        Spec("phase-retrieval:model=cdp").set("file", get_path("d.npy")).set("magnitudes", get_path("y.npy")));
  };
  const Array output = solve_from_files(y).output;
  EXPECT_EQ(output.shape(), x.shape());
  EXPECT_LT(compute_distance_up_to_phase(Field::complex, output.values(), x.values()), 1e-6);
  EXPECT_THAT([&] { solve_from_files(y.reshape({9, 14, 12})); }, test::throws_input_error("got 9 x 14 x 12"));
  masks.matrix<Complex>().setZero();
  EXPECT_THAT([&] { solve_from_files(y); }, test::throws_input_error("all zeros"));
}

using CodedDiffractionDatasetTest = test::PublicDataTest;

TEST_F(CodedDiffractionDatasetTest, RecoversTheCameraImage) {
  const auto image_path = get_data_path("images/camera.png");
  const Answer answer = test::solve_builtin(Spec("phase-retrieval:model=cdp").set("image", image_path));
  EXPECT_EQ(answer.result.status, Status::solved);
  EXPECT_TRUE(answer.output.matrix().isApprox(io::read_image(image_path).matrix(), 1e-7));
}

}  // namespace
}  // namespace ridable
