#include <ridable/framework/checks/axioms.hpp>
#include <ridable/framework/io/g2o.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/problems/rotation_sync/measurements.hpp>
#include <ridable/problems/rotation_sync/rotation_sync.hpp>
#include <ridable/problems/rotation_sync/stiefel_blocks.hpp>
#include <ridable/solvers/trust_region.hpp>

#include "support/errors.hpp"
#include "support/problems.hpp"
#include "support/public_data.hpp"
#include "support/temporary_directory.hpp"

#include <Eigen/LU>
#include <fmt/format.h>

#include <numbers>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using test::throws_input_error;

MatrixXd get_rotation(const Answer& answer, Index pose) {
  const Index d = answer.output.shape().back();
  return as_row_matrix(answer.output.values().subspan(pose * d * d), d, d);
}

MatrixXd make_planar_rotation(double angle) {
  return MatrixXd{{std::cos(angle), -std::sin(angle)}, {std::sin(angle), std::cos(angle)}};
}

void expect_proper_rotations(const Answer& answer) {
  for (Index pose = 0; pose < answer.output.rows(); ++pose) {
    EXPECT_TRUE(get_rotation(answer, pose).isUnitary(1e-12));
    EXPECT_GT(get_rotation(answer, pose).determinant(), 0);
  }
}

TEST(StiefelBlocks, SatisfiesManifoldAxioms) {
  for (const auto& [row_count, column_count] : {std::pair(2, 2), {4, 2}, {3, 3}, {5, 3}}) {
    EXPECT_THAT(check_axioms(StiefelBlocks(3, row_count, column_count)), testing::IsEmpty()) << row_count;
  }
}

TEST(RotationSync, AllSolversRecoverRotationsWithoutNoise) {
  for (const char* solver : {"trust-region", "gd", "perturbed-gd", "cg", "lbfgs"}) {
    for (const int d : {2, 3}) {
      const Answer answer =
          test::solve_builtin(fmt::format("rotation-sync:n=30,noise=0,initialization=random,dimension={}", d), solver);
      EXPECT_EQ(answer.result.status, Status::solved) << solver;
      EXPECT_LT(answer.metric("error"), 1e-8) << solver;
    }
  }
}

TEST(RotationSync, EstimatedAndRandomStartsReachSameOptimum) {
  for (const std::string keys : {"dimension=2,noise=0.2", "noise=0.2", "noise=0.35", "noise_spread=2,noise=0.01"}) {
    const Answer default_answer = test::solve_builtin("rotation-sync:" + keys);
    const Answer random_answer = test::solve_builtin("rotation-sync:initialization=random," + keys);
    EXPECT_EQ(default_answer.metric("proved"), 1) << keys;
    EXPECT_NEAR(default_answer.result.cost / random_answer.result.cost, 1, 1e-7) << keys;
    EXPECT_LT(default_answer.result.iterations, random_answer.result.iterations) << keys;
  }
}

TEST(RotationSync, WeightsReduceErrorWithUnevenNoise) {
  const std::string spec = "rotation-sync:noise=0.02,noise_spread=1.5";
  EXPECT_LT(test::solve_builtin(spec).metric("error"), test::solve_builtin(spec + ",weights=unit").metric("error") / 4);
}

// Returns a cycle of planar poses with `closure_count` random loop closures, which fill in the Cholesky factor.
io::PoseGraph make_cycle_with_closures(Index pose_count, Index closure_count) {
  io::PoseGraph graph{.pose_count = pose_count};
  Random random(1);
  for (Index k = 0; k < pose_count + closure_count; ++k) {
    const Index i = k % pose_count;
    const Index offset = k < pose_count ? 1 : 1 + random.uniform_index(pose_count - 1);
    graph.edge_endpoints.insert(graph.edge_endpoints.end(), {i, (i + offset) % pose_count});
  }
  graph.rotations = Array({graph.edge_count(), 2, 2});
  for (Index edge = 0; edge < graph.edge_count(); ++edge) {
    as_row_matrix(graph.rotations.values().subspan(4 * edge), 2, 2) = make_planar_rotation(0.1 * random.normal());
  }
  return graph;
}

TEST(RotationMeasurements, ProductAndCostMatchSumOverEdges) {
  const RotationMeasurements measurements(make_cycle_with_closures(5000, 5000));
  const io::PoseGraph& graph = measurements.graph();
  for (const auto& [rank, thread_count] : {std::pair(1, 1), {2, 2}, {3, 3}, {9, 16}}) {
    const linalg::ThreadLimit limit(thread_count);
    RowMajorMatrix<double> x(measurements.row_count(), rank);
    Random(rank).fill_normal(as_span(x));
    RowMajorMatrix<double> expected = RowMajorMatrix<double>::Zero(x.rows(), rank);
    for (Index edge = 0; edge < graph.edge_count(); ++edge) {
      const Index i = 2 * graph.edge_endpoints[2 * edge];
      const Index j = 2 * graph.edge_endpoints[2 * edge + 1];
      const MatrixXd rotation = graph.get_rotation(edge);
      const MatrixXd residual = x.middleRows(j, 2) - rotation.transpose().lazyProduct(x.middleRows(i, 2));
      expected.middleRows(i, 2) -= rotation.lazyProduct(residual);
      expected.middleRows(j, 2) += residual;
    }
    RowMajorMatrix<double> product(x.rows(), rank);
    measurements.multiply(1, as_span(x), rank, as_span(product));
    EXPECT_TRUE(product.isApprox(expected, 1e-13)) << rank;
    EXPECT_NEAR(measurements.compute_cost(as_span(x), rank) / x.cwiseProduct(expected).sum(), 1, 1e-12) << rank;
  }
}

TEST(RotationSync, ReportsFirstInvalidEdgeOnAnyThreadCount) {
  io::PoseGraph graph = make_cycle_with_closures(5000, 0);
  for (const Index edge : {2400, 2600, 4999}) graph.rotations.values()[4 * edge] = 2;
  const linalg::ThreadLimit limit(16);
  EXPECT_THAT([&] { RotationSync{graph}; }, throws_input_error("rotations[2400]"));
}

// The serial solve has a proof of optimality.
TEST(PoseProblems, ParallelSolvesReachProvedOptimumAndAreRepeatable) {
  for (const char* spec : {"rotation-sync:n=5000", "rotation-sync:n=8000,dimension=2", "pose-graph:n=4000",
                           "pose-graph:n=6000,dimension=2", "pose-graph:n=1000,initialization=random"}) {
    const Answer serial_answer = test::solve_builtin(spec, "", {.threads = 1});
    ASSERT_EQ(serial_answer.metric("proved"), 1) << spec;
    for (const int thread_count : {2, 3, 16}) {
      SCOPED_TRACE(fmt::format("{}, thread_count={}", spec, thread_count));
      const Answer answer = test::solve_builtin(spec, "", {.threads = thread_count});
      EXPECT_EQ(answer.metric("proved"), 1);
      EXPECT_NEAR(answer.result.cost / serial_answer.result.cost, 1, 1e-7);
      if (thread_count != 3) continue;
      EXPECT_TRUE(test::solve_builtin(spec, "", {.threads = 3}).result.coordinates == answer.result.coordinates);
    }
  }
}

TEST(RotationSync, ProofOfExpanderGraphRequiresKey) {
  for (const bool require_proof : {false, true}) {
    const Answer answer =
        RotationSync(make_cycle_with_closures(2200, 11000), {.require_proof = require_proof}).run(TrustRegion(), {});
    EXPECT_EQ(answer.result.status, Status::solved);
    EXPECT_EQ(answer.metric("proved") == 1, require_proof);
  }
}

// The expander is over the factorization budget, and the attached cycle starts at a local minimum with winding
// number 1.
TEST(RotationSync, UnprovedCertificateRejectsLocalMinimum) {
  constexpr Index expander_size = 2200;
  constexpr Index cycle_size = 20;
  io::PoseGraph graph = make_cycle_with_closures(expander_size, 11000);
  const double optimum = RotationSync(graph).run(TrustRegion(), {}).result.cost;
  Array start({expander_size + cycle_size, 2, 2});
  for (Index i = 0; i < start.rows(); ++i) {
    const auto turn_fraction = static_cast<double>(std::max<Index>(i - expander_size, 0)) / cycle_size;
    as_row_matrix(start.values().subspan(4 * i), 2, 2) = make_planar_rotation(2 * std::numbers::pi * turn_fraction);
  }
  Array rotations({graph.edge_count() + cycle_size, 2, 2});
  rotations.matrix() << graph.rotations.matrix(), Eigen::RowVector4d(1, 0, 0, 1).replicate(cycle_size, 1);
  for (Index k = 0; k < cycle_size; ++k) {
    graph.edge_endpoints.insert(graph.edge_endpoints.end(), {expander_size + k, expander_size + (k + 1) % cycle_size});
  }
  graph.pose_count += cycle_size;
  graph.rotations = rotations;
  const Answer answer = RotationSync(graph).run(TrustRegion(), {.start = start});
  EXPECT_EQ(answer.result.status, Status::solved);
  EXPECT_NEAR(answer.result.cost, optimum, 1e-6 * optimum);
}

TEST(RotationSync, ReportsPositiveGapAndNoProofAtHighNoise) {
  const Answer answer = test::solve_builtin("rotation-sync:n=100,noise=2");
  EXPECT_EQ(answer.result.status, Status::minimum);
  EXPECT_EQ(answer.metric("proved"), 0);
  EXPECT_GT(answer.metric("gap"), 1e-3 * answer.result.cost);
  EXPECT_LT(answer.metric("gap"), 0.5 * answer.result.cost);
  expect_proper_rotations(answer);
}

TEST(RotationSync, ReturnsProperRotationsAtIterationLimit) {
  const Answer answer = test::solve_builtin("rotation-sync", "", {.max_iterations = 1});
  EXPECT_EQ(answer.result.status, Status::limit);
  EXPECT_EQ(answer.metric("proved"), 0);
  expect_proper_rotations(answer);
}

class RotationSyncFiles : public test::TemporaryDirectoryTest {
 protected:
  Answer solve_g2o_text(const std::string& text, const RunOptions& options = {}) const {
    return test::solve_builtin("rotation-sync:file=" + write_file("graph.g2o", text).string(), "", options);
  }
  auto make_read_callback(const std::string& text) const {
    return [=, this] { io::read_g2o(write_file("graph.g2o", text)); };
  }
};

// The optimum distributes the cycle's total angle error of 0.6 equally over its n edges.
TEST_F(RotationSyncFiles, EscapesLocalMinimumWithWindingNumberOne) {
  constexpr Index n = 12;
  std::string text;
  Array winding_start({n, 2, 2});
  for (Index i = 0; i < n; ++i) {
    text += fmt::format("EDGE_SE2 {} {} 0 0 {}\n", i, (i + 1) % n, i == 0 ? 0.6 : 0);
    as_row_matrix(winding_start.values().subspan(4 * i), 2, 2) = make_planar_rotation(2 * std::numbers::pi * i / n);
  }
  const double optimal_cost = n * 4 * (1 - std::cos(0.6 / n));
  const Answer answer = solve_g2o_text(text, {.start = winding_start});
  EXPECT_EQ(answer.result.status, Status::solved);
  EXPECT_NEAR(answer.result.cost, optimal_cost, 1e-12);
  EXPECT_LE(answer.result.cost - answer.metric("gap"), optimal_cost);
  EXPECT_EQ(solve_g2o_text(text, {.start = answer.point}).result.iterations, 0);
}

TEST_F(RotationSyncFiles, AcceptsNoncontiguousIdsMultipleComponentsAndDuplicateEdges) {
  const Answer answer = solve_g2o_text(
      "VERTEX_SE2 99 0 0 0\nFIX 3\nEDGE_SE2 3 10 1 0 0.2 1 0 0 1 0 1\nEDGE_SE2 10 3 1 0 -0.4\n"
      "VERTEX_XY 7 1 1\nEDGE_SE2 50 40 0 0 1\n");
  EXPECT_EQ(answer.metric("proved"), 1);
  EXPECT_THAT(answer.names, testing::ElementsAre("3", "10", "40", "50", "99"));
  EXPECT_NEAR(answer.result.cost, 8 * (1 - std::cos(0.1)), 1e-12);
  for (Index pose = 0; const double angle : {0.0, 0.3, 0.0, -1.0, 0.0}) {
    EXPECT_TRUE(get_rotation(answer, pose++).isApprox(make_planar_rotation(angle), 1e-7)) << pose;
  }
}

// For two poses, the optimal angle is the weighted circular mean of the measurements.
TEST_F(RotationSyncFiles, WeightsEdgesByRotationalInformation) {
  const std::string file =
      write_file("graph.g2o", "EDGE_SE2 0 1 0 0 0.1 1 0 0 1 0 900\nEDGE_SE2 0 1 0 0 0.5 7 0 0 7 0 100\n").string();
  const double weighted_angle = std::arg(std::polar(900.0, 0.1) + std::polar(100.0, 0.5));
  for (const auto& [spec, angle] : {std::pair("rotation-sync", weighted_angle), {"rotation-sync:weights=unit", 0.3}}) {
    const Answer answer = test::solve_builtin(Spec(spec).set("file", file));
    EXPECT_TRUE(get_rotation(answer, 1).isApprox(make_planar_rotation(angle), 1e-7)) << spec;
  }
}

TEST_F(RotationSyncFiles, ReadsIsotropicPrecisionOfRotationBlock) {
  const auto read_weights = [&](const std::vector<std::string>& rotation_blocks, io::PoseWeights weights) {
    std::string text;
    for (const std::string& block : rotation_blocks) {
      text += "EDGE_SE3:QUAT 0 1 0 0 0 0 0 0 1  5 0 0 0 0 0 5 0 0 0 0 5 0 0 0 " + block + "\n";
    }
    return io::read_g2o(write_file("graph.g2o", text), weights).weights;
  };
  using enum io::PoseWeights;
  using testing::DoubleNear;
  const double expected_weight = 1.5 / Eigen::Matrix3d{{9, 1, 2}, {1, 8, 3}, {2, 3, 7}}.inverse().trace();
  EXPECT_THAT(read_weights({"9 1 2 8 3 7", "4e12 0 0 4e12 0 4e12", "1 0 0 1 0 0"}, information),
              testing::ElementsAre(DoubleNear(expected_weight, 1e-12), DoubleNear(2e12, 1), 0));
  EXPECT_THAT(read_weights({"0 0 0 0 0 0", "1 1 1 1 1 1"}, information), testing::IsEmpty());
  EXPECT_THAT([&] { read_weights({"1 0 0 1 0 1", "1 2 0 1 0 1"}, information); }, throws_input_error("line 2"));
  EXPECT_THAT(read_weights({"1 2 0 1 0 nan"}, unit), testing::IsEmpty());
}

TEST_F(RotationSyncFiles, EdgeWithoutInformationDoesNotConnectPoses) {
  const Answer answer = solve_g2o_text("EDGE_SE2 0 1 0 0 0.2 1 0 0 1 0 5\nEDGE_SE2 1 2 0 0 1 1 0 0 1 0 0\n");
  EXPECT_EQ(answer.metric("proved"), 1);
  EXPECT_TRUE(get_rotation(answer, 2).isIdentity(1e-9));
}

TEST_F(RotationSyncFiles, NormalizesQuaternions) {
  const Answer answer = solve_g2o_text("EDGE_SE3:QUAT 0 1 9 9 9 0 0 3 3\n");
  EXPECT_TRUE(get_rotation(answer, 1).isApprox(MatrixXd{{0, -1, 0}, {1, 0, 0}, {0, 0, 1}}, 1e-9));
}

TEST_F(RotationSyncFiles, ReportsMalformedInput) {
  EXPECT_THAT(make_read_callback("VERTEX_SE2 0 0 0 0\n"), throws_input_error("has no EDGE_SE2"));
  EXPECT_THAT(make_read_callback("EQUIV 0 1\n"), throws_input_error("unknown record type 'EQUIV'"));
  EXPECT_THAT(make_read_callback("EDGE_SE2 4 4 0 0 1\n"), throws_input_error("joins pose 4 to itself"));
  EXPECT_THAT(make_read_callback("EDGE_SE2 0 1 0 0 1 1 0\n"), throws_input_error("line 1"));
  EXPECT_THAT(make_read_callback("EDGE_SE3:QUAT 0 1 0 0 0 0 0 0 0\n"), throws_input_error("quaternion is zero"));
  EXPECT_THAT(make_read_callback("EDGE_SE2 0 1 0 0 1\nEDGE_SE3:QUAT 1 2 0 0 0 0 0 0 1\n"),
              throws_input_error("line 2: this record is 3-D"));
}

using RotationSyncData = test::PublicDataTest;

TEST_F(RotationSyncData, ReachesCertifiedOptimaOfBenchmarkPoseGraphs) {
  for (const auto& [name, optimum] : {std::pair("tinyGrid3D", 0.8095648784),
                                      {"smallGrid3D", 38.79808581},
                                      {"intel", 0.02407153909},
                                      {"CSAIL", 0.005250678595},
                                      {"parking-garage", 0.002583677948},
                                      {"sphere2500", 8.865715229}}) {
    const Answer answer = test::solve_builtin(
        fmt::format("rotation-sync:weights=unit,file={}/{}.g2o", get_data_path("poses").string(), name));
    EXPECT_NEAR(answer.result.cost, optimum, 1e-8 * optimum) << name;
    EXPECT_EQ(answer.metric("proved"), 1) << name;
    EXPECT_LT(answer.metric("gap"), 1e-6 * optimum + 1e-5) << name;
    expect_proper_rotations(answer);
  }
}

TEST_F(RotationSyncData, ProvesOptimaWithInformationWeights) {
  for (const std::string name : {"intel", "CSAIL", "parking-garage", "sphere2500", "cubicle", "city10000"}) {
    const Answer answer =
        test::solve_builtin(Spec("rotation-sync").set("file", get_data_path("poses/" + name + ".g2o")));
    EXPECT_EQ(answer.metric("proved"), 1) << name;
  }
}

}  // namespace
}  // namespace ridable
