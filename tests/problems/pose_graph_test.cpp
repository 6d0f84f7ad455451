#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/rigid_motion.hpp>
#include <ridable/problems/pose_graph/pose_graph.hpp>
#include <ridable/solvers/levenberg_marquardt.hpp>

#include "support/errors.hpp"
#include "support/problems.hpp"
#include "support/public_data.hpp"
#include "support/temporary_directory.hpp"

#include <fmt/format.h>

#include <numbers>

namespace ridable {
namespace {

using io::Isometry;
using io::load_pose;
using test::throws_input_error;
using LossKind = PoseGraphOptimization::LossKind;

// The cost of the documentation, in world coordinates.
double sum_pose_residuals(const io::PoseGraph& graph, const Array& poses) {
  const auto compute_term = [](const Isometry& a, const Isometry& b, double kappa, double tau) {
    return kappa * (a.linear() - b.linear()).squaredNorm() + tau * (a.translation() - b.translation()).squaredNorm();
  };
  double cost = 0;
  for (Index edge = 0; edge < graph.edge_count(); ++edge) {
    cost += compute_term(load_pose(poses, graph.edge_endpoints[2 * edge]) * io::load_measurement(graph, edge),
                         load_pose(poses, graph.edge_endpoints[2 * edge + 1]), graph.get_weight(edge),
                         graph.get_translation_weight(edge));
  }
  for (const io::PosePrior& prior : graph.priors) {
    cost += compute_term(load_pose(poses, prior.pose) * load_pose(prior.offset), load_pose(prior.measurement),
                         prior.weight, prior.translation_weight);
  }
  return cost;
}

Array make_pose_array(const Isometry& motion, Index dimension) {
  Array pose({dimension, dimension + 1});
  io::store_pose(io::normalize_rotation(motion), pose);
  return pose;
}

Answer optimize_poses(const io::PoseGraph& graph, const PoseGraphOptimization::Options& job_options = {},
                      const RunOptions& options = {}) {
  return PoseGraphOptimization(graph, job_options).run(LevenbergMarquardt(), options);
}

void expect_proved_optimum(const Answer& answer, double optimum, double tolerance = 1e-8) {
  EXPECT_EQ(answer.result.status, Status::solved);
  EXPECT_EQ(answer.metric("proved"), 1);
  EXPECT_NEAR(answer.result.cost, optimum, tolerance * optimum);
  EXPECT_LE(answer.result.cost - answer.metric("gap"), optimum);
  EXPECT_LT(answer.metric("gap"), 1e-4 * optimum);
}

class PoseGraphFiles : public test::TemporaryDirectoryTest {
 protected:
  io::PoseGraph parse_graph(const std::string& text) const { return io::read_g2o(write_file("graph.g2o", text)); }

  // Returns a generated graph whose `poses` are its solution.
  io::PoseGraph generate_solved_graph(const std::string& keys) const {
    const Instance instance = test::get_registry().make_instance("pose-graph:" + keys);
    write_output(get_path("solved.g2o"), *instance.job, instance.solve(LevenbergMarquardt()));
    return io::read_g2o(get_path("solved.g2o"));
  }

  // Fixes three poses, and adds a prior with a sensor offset and one on a position. All of them conflict with the
  // edges.
  io::PoseGraph generate_constrained_graph(Index d) const {
    io::PoseGraph graph = generate_solved_graph(fmt::format("n=80,dimension={}", d));
    const Isometry error = Eigen::Translation3d(0.2, -0.1, 0) * Eigen::AngleAxisd(0.05, Eigen::Vector3d::UnitZ());
    const Isometry offset = Eigen::Translation3d(1, 2, 0) * Eigen::AngleAxisd(1, Eigen::Vector3d::UnitZ());
    graph.fixed_poses = {30, 31, 60};
    io::store_pose(io::normalize_rotation(load_pose(graph.poses, 31) * error), graph.poses, 31);
    graph.priors = {
        {5, make_pose_array(load_pose(graph.poses, 5) * offset * error, d), make_pose_array(offset, d), 50, 70},
        {79, make_pose_array(load_pose(graph.poses, 79) * error, d), {}, 0, 200}};
    return graph;
  }
};

TEST(PoseGraph, AllSolversProveTheSameOptimum) {
  for (const int d : {2, 3}) {
    const std::string spec = fmt::format("pose-graph:n=40,dimension={}", d);
    const double optimum = test::solve_builtin(spec).result.cost;
    for (const char* solver : {"levenberg-marquardt", "trust-region", "lbfgs", "cg"}) {
      SCOPED_TRACE(solver);
      expect_proved_optimum(test::solve_builtin(spec, solver), optimum, 1e-7);
    }
  }
}

TEST(PoseGraph, RecoversPosesWithoutNoise) {
  for (const std::string keys : {"dimension=2", "dimension=3", "initialization=random", "n=2"}) {
    const Answer answer = test::solve_builtin("pose-graph:noise=0,translation_noise=0," + keys);
    EXPECT_EQ(answer.metric("proved"), 1) << keys;
    EXPECT_LT(answer.metric("error"), 1e-7) << keys;
  }
}

TEST(PoseGraph, ProvesOptimaAtLowNoise) {
  for (const double noise : {1e-3, 1e-4, 1e-5, 1e-6, 1e-9}) {
    const Answer answer = test::solve_builtin(fmt::format("pose-graph:n=100,noise={0},translation_noise={0}", noise));
    EXPECT_EQ(answer.metric("proved"), 1) << noise;
  }
}

TEST(PoseGraph, AllInitializationsReachTheSameOptimum) {
  for (const std::string keys : {"n=300,dimension=2,noise=0.15", "n=300,noise=0.08"}) {
    const double optimum = test::solve_builtin("pose-graph:" + keys).result.cost;
    for (const char* initialization : {"auto", "file", "random"}) {
      SCOPED_TRACE(keys + initialization);
      expect_proved_optimum(test::solve_builtin(Spec("pose-graph:" + keys).set("initialization", initialization)),
                            optimum, 1e-7);
    }
  }
}

TEST(PoseGraph, ReportsGapAndNoProofAtHighNoise) {
  const Answer answer = test::solve_builtin("pose-graph:n=60,noise=1,closure_probability=1");
  EXPECT_EQ(answer.result.status, Status::minimum);
  EXPECT_EQ(answer.metric("proved"), 0);
  EXPECT_GT(answer.metric("gap"), 1e-3 * answer.result.cost);
  EXPECT_LT(answer.metric("gap"), 0.8 * answer.result.cost);
}

TEST(PoseGraph, ClaimsNoProofAtLimitOrTarget) {
  for (const RunOptions& options : {RunOptions{.max_iterations = 0}, {.max_seconds = 0}, {.target = 1e9}}) {
    const Answer answer = test::solve_builtin("pose-graph", "", options);
    EXPECT_EQ(answer.result.status, options.target > 0 ? Status::solved : Status::limit);
    EXPECT_EQ(answer.metric("proved"), 0);
    EXPECT_TRUE(load_pose(answer.output, 499).linear().isUnitary(1e-12));
  }
}

TEST(PoseGraph, RobustLossSurvivesFalseLoopClosures) {
  for (const int d : {2, 3}) {
    const std::string spec = fmt::format("pose-graph:n=600,dimension={}", d);
    const double clean_error = test::solve_builtin(spec).metric("error");
    EXPECT_GT(test::solve_builtin(spec + ",outlier_fraction=0.1", "", {.verify = false}).metric("error"), 0.3);
    for (const std::string loss : {"cauchy", "tukey"}) {
      const Answer answer = test::solve_builtin(Spec(spec + ",outlier_fraction=0.1").set("loss", loss));
      EXPECT_EQ(answer.result.status, Status::minimum) << loss << d;
      EXPECT_EQ(answer.metric("proved"), 0);
      EXPECT_LT(answer.metric("error"), 2 * clean_error) << loss << d;
    }
  }
}

// Poses 0 and 2 are fixed, so their loop closure has the constant squared residual 4 * 3^2.
TEST_F(PoseGraphFiles, LossAppliesOnlyToLoopClosures) {
  const io::PoseGraph graph = parse_graph(
      "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 2 12 0 0\nFIX 0 2\nEDGE_SE2 0 1 1 0 0\nEDGE_SE2 1 2 1 0 0\n"
      "EDGE_SE2 0 2 9 0 0 4 0 0 4 0 1\n");
  expect_proved_optimum(optimize_poses(graph), 50 + 36);
  for (const auto& [loss, closure_cost] : {std::pair(LossKind::huber, 2.0 * 2 * 6 - 4),
                                           {LossKind::cauchy, 4 * std::numbers::ln10},
                                           {LossKind::tukey, 4.0 / 3}}) {
    EXPECT_NEAR(optimize_poses(graph, {.loss = loss, .loss_scale = 2}).result.cost, 50 + closure_cost, 1e-9);
  }
}

// The optimum distributes the cycle's angle error of 0.6 equally over its edges.
TEST_F(PoseGraphFiles, EscapesLocalMinimumWithWindingNumberOne) {
  constexpr Index n = 12;
  std::string text;
  for (Index i = 0; i < n; ++i) {
    text += fmt::format("VERTEX_SE2 {} 0 0 {}\nEDGE_SE2 {} {} 0 0 {}\n", i, 2 * std::numbers::pi * i / n, i,
                        (i + 1) % n, i == 0 ? 0.6 : 0);
  }
  const io::PoseGraph graph = parse_graph(text);
  const PoseGraphOptimization::Options options{.initialization = PoseGraphOptimization::Initialization::file};
  const double optimum = n * 4 * (1 - std::cos(0.6 / n));
  EXPECT_GT(optimize_poses(graph, options, {.verify = false}).result.cost, 10 * optimum);
  expect_proved_optimum(optimize_poses(graph, options), optimum);
}

TEST_F(PoseGraphFiles, HonorsPriorsAndFixedPoses) {
  for (const Index d : {2, 3}) {
    const io::PoseGraph graph = generate_constrained_graph(d);
    EXPECT_TRUE(check_derivatives(PoseGraphOptimization(graph).problem(), {}).passed());
    const Answer answer = optimize_poses(graph);
    const double cost = sum_pose_residuals(graph, answer.output);
    expect_proved_optimum(answer, cost, 1e-12);
    for (const Index pose : graph.fixed_poses)
      EXPECT_EQ(load_pose(answer.output, pose).matrix(), load_pose(graph.poses, pose).matrix());
    for (const Array& start : {answer.output, answer.point}) {
      EXPECT_NEAR(optimize_poses(graph, {}, {.start = start, .max_iterations = 0}).result.cost, cost, 1e-12 * cost);
    }
  }
}

TEST_F(PoseGraphFiles, EarthCenteredCoordinatesGiveTheSameOptimum) {
  io::PoseGraph graph = generate_constrained_graph(3);
  const Answer local_answer = optimize_poses(graph);
  const Isometry earth_frame = Eigen::Translation3d(4e6, 3e6, 4e6) * Eigen::AngleAxisd(2, Eigen::Vector3d(0.6, 0, 0.8));
  for (Index pose = 0; pose < graph.pose_count; ++pose)
    io::store_pose(earth_frame * load_pose(graph.poses, pose), graph.poses, pose);
  for (io::PosePrior& prior : graph.priors)
    prior.measurement = make_pose_array(earth_frame * load_pose(prior.measurement), 3);
  const Answer answer = optimize_poses(graph);
  expect_proved_optimum(answer, local_answer.result.cost, 1e-7);
  EXPECT_LT(
      ((earth_frame * load_pose(local_answer.output, 70)).matrix() - load_pose(answer.output, 70).matrix()).norm(),
      1e-4);
}

TEST_F(PoseGraphFiles, PositionPriorsDetermineTheOrientation) {
  for (const Index d : {2, 3}) {
    io::PoseGraph graph = generate_solved_graph(fmt::format("n=80,dimension={}", d));
    const double optimum = sum_pose_residuals(graph, graph.poses);
    const Isometry map_frame = Eigen::Translation3d(5e5, 4e6, 0) * Eigen::AngleAxisd(3, Eigen::Vector3d::UnitZ());
    for (Index pose = 0; pose < graph.pose_count; pose += 10) {
      graph.priors.push_back(
          {pose,
           make_pose_array(Isometry(Eigen::Translation3d(map_frame * load_pose(graph.poses, pose).translation())), d),
           {},
           0,
           1});
    }
    const Answer answer = optimize_poses(graph);
    expect_proved_optimum(answer, optimum, 1e-7);
    EXPECT_TRUE(
        load_pose(answer.output, 33).linear().isApprox((map_frame * load_pose(graph.poses, 33)).linear(), 1e-4));
  }
}

TEST_F(PoseGraphFiles, HeavySolePriorOnlyMovesTheSolution) {
  io::PoseGraph graph = generate_solved_graph("n=80");
  const Isometry motion = Eigen::Translation3d(5e5, 4e6, 0) * Eigen::AngleAxisd(3, Eigen::Vector3d::UnitX());
  graph.priors = {{9, make_pose_array(motion * load_pose(graph.poses, 10), 3),
                   make_pose_array(load_pose(graph.poses, 9).inverse() * load_pose(graph.poses, 10), 3), 1e14, 1e14}};
  const Answer answer = optimize_poses(graph);
  expect_proved_optimum(answer, sum_pose_residuals(generate_solved_graph("n=80"), graph.poses), 1e-7);
  EXPECT_LT(((motion * load_pose(graph.poses, 70)).matrix() - load_pose(answer.output, 70).matrix()).norm(), 1e-3);
}

TEST_F(PoseGraphFiles, SolvesEachComponent) {
  const Answer answer = optimize_poses(
      parse_graph("VERTEX_SE2 3 7 8 0\nVERTEX_SE2 99 5 5 0\nEDGE_SE2 3 10 1 0 0\nEDGE_SE2 3 10 2 0 0\n"
                  "EDGE_SE2 40 50 0 1 0\nEDGE_PRIOR_SE2 50 1e6 0 0\nEDGE_SE2 50 60 1 1 0 0 0 0 0 0 1\n"));
  expect_proved_optimum(answer, 0.5);
  EXPECT_THAT(answer.names, testing::ElementsAre("3", "10", "40", "50", "60", "99"));
  for (const auto& [pose, x, y] : {std::tuple(0, 7.0, 8), {1, 8.5, 8}, {2, 1e6, -1}, {3, 1e6, 0}, {5, 5, 5}}) {
    EXPECT_LT((load_pose(answer.output, pose).translation() - Eigen::Vector3d(x, y, 0)).norm(), 1e-6) << pose;
  }
}

TEST_F(PoseGraphFiles, WritesItsOwnFormats) {
  const Instance instance = test::get_registry().make_instance("pose-graph:n=50");
  const Answer answer = instance.solve(LevenbergMarquardt());
  for (const char* name : {"poses.G2O", "poses.html", "poses.npy"}) write_output(get_path(name), *instance.job, answer);
  const io::PoseGraph graph = io::read_g2o(get_path("poses.G2O"));
  EXPECT_NEAR(sum_pose_residuals(graph, graph.poses), answer.result.cost, 1e-10 * answer.result.cost);
  EXPECT_THAT(read_file("poses.html"), testing::HasSubstr(R"("caption":"After")"));
  EXPECT_EQ(io::read_array(get_path("poses.npy")).shape(), (Shape{50, 3, 4}));
  EXPECT_THAT([&] { require_output_writable(get_path("poses.toro"), *instance.job); }, throws_input_error("or .g2o"));
}

TEST_F(PoseGraphFiles, RejectsInvalidInput) {
  const std::string edge = "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 0 0 0\nEDGE_SE2 0 1 1 0 0\n";
  EXPECT_THAT([&] { optimize_poses(parse_graph(edge + "EDGE_SE2_XY 0 5 1 1 1 0 1\n")); }, throws_input_error("line 4"));
  EXPECT_THAT([&] { optimize_poses(parse_graph(edge + "FIX 0 1\n")); }, throws_input_error("must not be fixed"));
  io::PoseGraph graph = parse_graph(edge);
  EXPECT_THAT([&] { optimize_poses(graph, {.loss_scale = 1}); }, throws_input_error("loss_scale requires"));
  EXPECT_THAT([&] { optimize_poses(graph, {.require_proof = true, .loss = LossKind::huber}); },
              throws_input_error("require_proof requires"));
  graph.translation_weights = {-1};
  EXPECT_THAT([&] { optimize_poses(graph); }, throws_input_error("weights of measurement 0"));
  graph.translations = {};
  EXPECT_THAT([&] { optimize_poses(graph); }, throws_input_error("no translations"));
}

using PoseGraphData = test::PublicDataTest;

TEST_F(PoseGraphData, ProvesPublishedOptima) {
  for (const auto& [name, optimum] : {std::pair("tinyGrid3D", 18.5193664213),
                                      {"smallGrid3D", 1025.39805563},
                                      {"intel", 52.3482272865},
                                      {"CSAIL", 31.7037158836},
                                      {"parking-garage", 1.26252442777},
                                      {"sphere2500", 1687.00581428},
                                      {"cubicle", 717.125990742},
                                      {"city10000", 638.624619349}}) {
    SCOPED_TRACE(name);
    const io::PoseGraph graph = io::read_g2o(get_data_path(fmt::format("poses/{}.g2o", name)));
    const Answer answer = optimize_poses(graph);
    expect_proved_optimum(answer, optimum);
    EXPECT_NEAR(sum_pose_residuals(graph, answer.output), optimum, 1e-8 * optimum);
  }
}

}  // namespace
}  // namespace ridable
