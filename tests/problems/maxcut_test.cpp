#include <ridable/problems/unit_diagonal/maxcut.hpp>
#include <ridable/ridable.hpp>

#include "support/errors.hpp"
#include "support/matrices.hpp"
#include "support/problems.hpp"
#include "support/public_data.hpp"
#include "support/temporary_directory.hpp"

#include <numbers>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

MatrixXd make_cycle_graph(Index n) {
  MatrixXd w = MatrixXd::Zero(n, n);
  for (Index i = 0; i < n; ++i) w(i, (i + 1) % n) = w((i + 1) % n, i) = 1;
  return w;
}

double compute_cut_weight(const MatrixXd& w, const VectorXd& s) { return (w.sum() - s.dot(w * s)) / 4; }

void expect_gap_closed(const Answer& answer, double optimum, double reference_tolerance = 1e-12) {
  EXPECT_EQ(answer.result.status, Status::solved) << answer.result.message;
  EXPECT_NEAR(answer.metric("relaxation"), optimum, 1e-6 * optimum);
  EXPECT_GE(answer.metric("upper_bound"), optimum * (1 - reference_tolerance));
  EXPECT_LE(answer.metric("gap"), 1e-6);
  EXPECT_EQ(answer.metric("proved"), 1);
}

TEST(MaxCut, AllSolversReachOddCycleOptimumFromRankOne) {
  constexpr Index n = 11;
  const double optimum = n * (1 + std::cos(std::numbers::pi / n)) / 2;
  for (const char* solver : {"block-descent", "trust-region", "gd", "cg", "lbfgs"}) {
    for (const double weight_scale : {1e-12, 1.0, 1e12}) {
      const MaxCut job(test::to_sparse_matrix(weight_scale * make_cycle_graph(n)), {.rank = 1});
      SCOPED_TRACE(solver);
      const Answer answer = job.run(*test::get_registry().make_solver(solver), {});
      expect_gap_closed(answer, weight_scale * optimum);
      EXPECT_DOUBLE_EQ(answer.metric("cut"), weight_scale * (n - 1));
    }
  }
}

TEST(MaxCut, UpperBoundIsValidForConvergedAndTruncatedRuns) {
  Random random(1);
  for (int trial = 0; trial < 100; ++trial) {
    // Weights of both signs, with self-loops and isolated vertices.
    const Index n = 1 + random.uniform_index(10);
    MatrixXd w = test::make_gaussian_matrix(n, n, random).unaryExpr([](double x) { return std::abs(x) > 1.2 ? x : 0; });
    w += w.transpose().eval();
    double max_cut_weight = 0;
    for (Index bit_mask = 0; bit_mask < Index{1} << n; ++bit_mask) {
      const auto get_sign = [=](Index i) { return (bit_mask >> i & 1) == 1 ? 1.0 : -1.0; };
      max_cut_weight = std::max(max_cut_weight, compute_cut_weight(w, VectorXd::NullaryExpr(n, get_sign)));
    }
    const MaxCut job(trial % 2 == 0 ? HermitianMatrix(w) : test::to_sparse_matrix(w));
    const Answer converged_answer = job.run(BlockDescent(), {});
    const Answer truncated_answer = job.run(BlockDescent(), {.max_iterations = trial % 3});
    EXPECT_EQ(converged_answer.result.status, Status::solved) << trial;
    EXPECT_GE(truncated_answer.metric("upper_bound"), converged_answer.metric("relaxation") - 1e-12) << trial;
    EXPECT_GE(converged_answer.metric("upper_bound"), max_cut_weight - 1e-13) << trial;
    EXPECT_NEAR(converged_answer.metric("cut"), compute_cut_weight(w, converged_answer.output.matrix()), 1e-12);
  }
}

TEST(MaxCut, DerivativesAndSweepCostsAreCorrectAtEveryRank) {
  for (const Index rank : {2, 3, 8, 13, 24, 37, 70}) {
    const Spec spec("maxcut:n=150,rank=" + std::to_string(rank));
    const Instance instance = test::get_registry().make_instance(spec);
    EXPECT_TRUE(check_derivatives(instance.problem()).passed()) << rank;
    // The trace records the cost accumulated from sweep decreases; result.cost is reevaluated at the final point.
    const Result result = BlockDescent().solve(instance.problem(), {.max_iterations = 10, .trace = true});
    EXPECT_NEAR(result.trace.back().cost / result.cost, 1, 1e-6) << rank;
    EXPECT_TRUE(std::ranges::is_sorted(result.trace, std::greater(), &Progress::cost));
  }
}

TEST(MaxCut, ResumesFromPointOfDifferentRank) {
  const Answer initial_answer = test::solve_builtin("maxcut:rank=2");
  EXPECT_GT(initial_answer.metric("rank"), 2);
  const Answer resumed_answer = test::solve_builtin("maxcut:rank=2", "", {.start = initial_answer.point});
  expect_gap_closed(resumed_answer, initial_answer.metric("relaxation"));
  EXPECT_LT(resumed_answer.result.iterations, 20);
}

TEST(MaxCut, ReportsUnprovedBoundAboveFactorizationLimit) {
  const Answer answer = test::solve_builtin("maxcut:n=40000,degree=8,gap=1e-2");
  EXPECT_EQ(answer.result.status, Status::solved);
  EXPECT_EQ(answer.metric("proved"), 0);
  const Answer tighter_gap_answer = test::solve_builtin("maxcut:n=40000,degree=8,gap=1e-4", "", {.verify = false});
  EXPECT_GE(answer.metric("upper_bound"), tighter_gap_answer.metric("relaxation"));
}

TEST(MaxCut, RequireProofOverridesFactorizationBudget) {
  const Answer budgeted_answer = test::solve_builtin("maxcut:n=3500,degree=30,gap=1e-2,annealing_sweeps=0");
  const Answer proved_answer =
      test::solve_builtin("maxcut:n=3500,degree=30,gap=1e-2,annealing_sweeps=0,require_proof=true");
  EXPECT_EQ(budgeted_answer.result.status, Status::solved);
  EXPECT_EQ(budgeted_answer.metric("proved"), 0);
  EXPECT_EQ(proved_answer.result.status, Status::solved);
  EXPECT_EQ(proved_answer.metric("proved"), 1);
}

TEST(MaxCut, FindsMaximumCutOfSmallGraphsWithUnevenWeights) {
  constexpr Index n = 14;
  Random random(2);
  for (int trial = 0; trial < 20; ++trial) {
    MatrixXd w = test::make_gaussian_matrix(n, n, random);
    if (trial % 2 == 0) w = (2 * w).array().exp();
    w += w.transpose().eval();
    double max_cut_weight = 0;
    for (Index bit_mask = 0; bit_mask < Index{1} << (n - 1); ++bit_mask) {
      const auto get_sign = [=](Index i) { return (bit_mask >> i & 1) == 1 ? 1.0 : -1.0; };
      max_cut_weight = std::max(max_cut_weight, compute_cut_weight(w, VectorXd::NullaryExpr(n, get_sign)));
    }
    EXPECT_NEAR(MaxCut(test::to_sparse_matrix(w)).run(BlockDescent(), {}).metric("cut"), max_cut_weight, 1e-9) << trial;
  }
}

TEST(MaxCut, AnnealingImprovesRoundedCut) {
  for (const std::string keys : {"degree=6", "degree_spread=1.5", "weight_spread=1"}) {
    const std::string spec = "maxcut:n=1000,gap=1e-3," + keys;
    EXPECT_GT(test::solve_builtin(spec).metric("cut"), test::solve_builtin(spec + ",annealing_sweeps=0").metric("cut"))
        << keys;
  }
}

TEST(MaxCut, RejectsRankAboveVertexCount) {
  EXPECT_THAT([] { test::solve_builtin("maxcut:rank=1e6"); },
              test::throws_input_error("rank must be in [1, 200], got 1000000"));
}

TEST(BlockDescent, ThrowsOnProblemWithoutBlockMinimization) {
  EXPECT_THAT([] { test::solve_builtin("relu", "block-descent"); },
              test::throws_input_error("requires exact block minimization"));
}

using MaxCutFiles = test::TemporaryDirectoryTest;

TEST_F(MaxCutFiles, PreservesVertexNamesAndCountsEachEdgeOnce) {
  const Answer answer = test::solve_builtin(
      Spec("maxcut").set("file", write_file("g.csv", "ash,oak\noak,ash\noak,oak\nelm,fir\nfir,yew\n")));
  expect_gap_closed(answer, 3);
  EXPECT_THAT(answer.names, testing::ElementsAre("ash", "oak", "elm", "fir", "yew"));
  EXPECT_EQ(answer.metric("cut"), 3);
}

using MaxCutData = test::PublicDataTest;

TEST_F(MaxCutData, MatchesGsetReferenceValuesWithProvedBounds) {
  struct Reference {
    std::string name;
    double relaxation;
    double min_cut_weight;
  };
  // Each minimum is the cut of the BURER2002 heuristic after one second, or 98.5% of the best known cut.
  for (const auto& [name, relaxation, min_cut_weight] : {Reference{"G1", 12083.1976545, 11592},
                                                         {"G6", 2656.1595539, 0.985 * 2178},
                                                         {"G11", 629.1647830, 0.985 * 564},
                                                         {"G14", 3191.5668036, 3051},
                                                         {"G22", 14135.9457275, 13320},
                                                         {"G32", 1567.6396446, 1382},
                                                         {"G48", 6000, 6000},
                                                         {"G55", 11039.4603981, 10226},
                                                         {"G67", 7744.4364861, 0.985 * 6950},
                                                         {"G70", 9861.5238828, 0.985 * 9595}}) {
    SCOPED_TRACE(name);
    const Answer answer = test::solve_builtin(Spec("maxcut").set("file", get_data_path("gset/" + name + ".txt")));
    expect_gap_closed(answer, relaxation, 1e-10);
    EXPECT_GE(answer.metric("cut"), min_cut_weight);
  }
}

TEST_F(MaxCutData, MatchesSdplibOptimaAndRejectsOtherConstraints) {
  const auto solve_sdplib_instance = [](const std::string& name) {
    return test::solve_builtin(Spec("maxcut").set("file", get_data_path("sdplib/" + name + ".dat-s")));
  };
  for (const auto& [name, expected_optimum] :
       {std::pair{"mcp100", 226.1574}, {"mcp250-1", 317.2643}, {"mcp500-1", 598.1485}, {"maxG11", 629.1648}}) {
    expect_gap_closed(solve_sdplib_instance(name), expected_optimum, 3e-7);  // optima have 7 significant digits
  }
  for (const char* name : {"gpp100", "theta1"}) {
    EXPECT_THAT([&] { solve_sdplib_instance(name); }, test::throws_input_error(name));
  }
}

TEST_F(MaxCutData, EscapesSpuriousLowRankMinima) {
  const Answer answer =
      test::solve_builtin(Spec("maxcut:form=cost,rank=2").set("file", get_data_path("matrices/waldspurger_C1.mtx")));
  EXPECT_EQ(answer.result.status, Status::solved) << answer.result.message;
  EXPECT_NEAR(answer.result.cost, 0, 1e-7);
  EXPECT_LE(answer.metric("lower_bound"), 0);
}

}  // namespace
}  // namespace ridable
