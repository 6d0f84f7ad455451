#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/problems/relu/relu.hpp>

#include "problems/saddle_assertions.hpp"
#include "support/errors.hpp"
#include "support/temporary_directory.hpp"

#include <numbers>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using std::numbers::pi;
using std::numbers::sqrt2;
using test::are_near;
using test::evaluate_at_point;

MatrixXd make_planar_weights(double first_angle, double second_angle, Index dimension = 2) {
  MatrixXd w = MatrixXd::Zero(dimension, 2);
  w.topRows(2) << std::cos(first_angle), std::cos(second_angle), std::sin(first_angle), std::sin(second_angle);
  return w;
}

Relu make_orthonormal_problem(Index dimension, Index unit_count) {
  return Relu(MatrixXd::Identity(dimension, unit_count));
}

TEST(Relu, MatchesAutomaticDifferentiation) {
  const auto evaluation = evaluate_at_point(make_orthonormal_problem(3, 2),
                                            MatrixXd{{1. / 3, 2. / 7}, {2. / 3, -3. / 7}, {2. / 3, 6. / 7}});
  EXPECT_NEAR(evaluation.cost, 0.507117111270, 1e-12);
  EXPECT_THAT(test::to_std_vector(evaluation.gradient), are_near({-0.139379059477, -0.223837220235, -0.348926345154,
                                                                  0.076309751370, 0.418615874893, 0.112767282430},
                                                                 1e-12));
  EXPECT_THAT(evaluation.eigenvalues,
              are_near({-0.444453064001, -0.116960264794, 0.222552725226, 0.298689074767}, 1e-12));
}

TEST(Relu, KernelMatchesReferenceValues) {
  const Relu single_unit_problem(Eigen::Vector2d(1, 0));
  const auto evaluate_kernel = [&](double t) {
    return 0.5 - evaluate_at_point(single_unit_problem, make_planar_weights(t, 0).col(0)).cost;
  };
  EXPECT_NEAR(evaluate_kernel(0), 0.5, 1e-15);
  EXPECT_NEAR(evaluate_kernel(pi / 3), 0.304498890522, 1e-12);
  EXPECT_NEAR(evaluate_kernel(pi / 2), 0.5 / pi, 1e-15);
  EXPECT_NEAR(evaluate_kernel(pi), 0, 1e-15);

  Random random(1);
  double mean = 0;
  for (int sample = 0; sample < 500000; ++sample) {
    const double x = random.normal();
    mean += std::max(0.0, x) * std::max(0.0, (x + std::numbers::sqrt3 * random.normal()) / 2) / 500000;
  }
  EXPECT_NEAR(evaluate_kernel(pi / 3), mean, 0.004);
}

TEST(Relu, CostIsHalfMeanSquaredErrorForNonUnitTeachers) {
  const MatrixXd v{{2, 0, 0.3}, {1, 0, -0.4}};
  const MatrixXd w{{1, 0.6, 0}, {0, 0.8, -1}};
  Random random(1);
  double mean = 0;
  for (int sample = 0; sample < 200000; ++sample) {
    const Eigen::RowVector2d x(random.normal(), random.normal());
    mean += std::pow((x * w).cwiseMax(0).sum() - (x * v).cwiseMax(0).sum(), 2) / 400000;
  }
  EXPECT_NEAR(evaluate_at_point(Relu(v), w).cost, mean, 0.02 * mean);
  EXPECT_TRUE(check_derivatives(Relu(v)).passed());
}

TEST(Relu, MatchesReferencePlanarCriticalPoints) {
  const double a = 3 * sqrt2 / 8;
  const double b = -sqrt2 / 8;
  const double c = sqrt2 / (2 * pi);
  struct ExpectedCriticalPoint {
    double first_angle, second_angle, cost;
    std::vector<double> in_plane_eigenvalues, out_of_plane_eigenvalues;
  };
  const std::vector<ExpectedCriticalPoint> points{
      {0, pi / 2, 0, {0.5 - 0.5 / pi, 0.5 + 0.5 / pi}, {0.25, 0.75}},
      {pi / 4, pi / 4, 0.148336613233521, {a - c - 1, a - c}, {a - 1, a}},
      {pi / 4, 5 * pi / 4, 0.355443394420068, {b - c, a - c}, {b, a}},
      {5 * pi / 4, 5 * pi / 4, 1.562550175606616, {b - c - 1, b - c}, {b - 1, b}}};
  for (const auto& point : points) {
    std::vector<double> expected = point.in_plane_eigenvalues;
    for (Index d = 2; d <= 4; ++d) {
      const MatrixXd w = make_planar_weights(point.first_angle, point.second_angle, d);
      const auto evaluation = evaluate_at_point(make_orthonormal_problem(d, 2), w);
      std::ranges::sort(expected);
      EXPECT_NEAR(evaluation.cost, point.cost, 1e-14);
      EXPECT_LT(evaluation.gradient.matrix().norm(), 1e-14);
      EXPECT_THAT(evaluation.eigenvalues, are_near(expected, 1e-13));
      if (point.cost > 0) test::expect_saddle_escape("relu:dimension=" + std::to_string(d), w, 0);
      expected.append_range(point.out_of_plane_eigenvalues);
    }
  }
}

TEST(Relu, MatchesReferenceOutOfPlaneSaddle) {
  const double r = 0.574921583088;
  const double s = 0.582177246721;
  const MatrixXd w{{r, r}, {r, r}, {s, -s}, {0, 0}};
  const auto evaluation = evaluate_at_point(make_orthonormal_problem(3, 2), w.topRows(3));
  EXPECT_NEAR(evaluation.cost, 0.087185220638, 1e-11);
  EXPECT_THAT(evaluation.eigenvalues, are_near({-0.194516361, 0.333624288, 0.409885586, 0.440264175}, 1e-9));
  EXPECT_THAT(evaluate_at_point(make_orthonormal_problem(4, 2), w).eigenvalues,
              testing::Contains(testing::DoubleNear(0, 1e-10)).Times(1));
  test::expect_saddle_escape("relu:dimension=3", w.topRows(3), 0);
}

TEST(Relu, MatchesReferenceCriticalPointsAtSixtyDegrees) {
  const double h = pi / 6;
  const Instance instance = test::get_registry().make_instance("relu:angle=60deg");
  for (const auto& [first_angle, second_angle, cost, min_eigenvalue] :
       {std::array{h, h, 0.042813331364, -0.437467107}, std::array{h, h + pi, 0.408838735149, -0.303492510},
        std::array{h + pi, h + pi, 1.774864138933, -1.303492510}}) {
    const auto evaluation = evaluate_at_point(instance.problem(), make_planar_weights(first_angle, second_angle));
    EXPECT_NEAR(evaluation.cost, cost, 1e-12);
    EXPECT_NEAR(evaluation.eigenvalues.front(), min_eigenvalue, 1e-9);
    test::expect_saddle_escape("relu:angle=60deg", make_planar_weights(first_angle, second_angle), 0);
  }
  const Array gradient = evaluate_at_point(instance.problem(), make_planar_weights(pi, pi + 2 * h)).gradient;
  EXPECT_NEAR(gradient.matrix().col(0).norm(), std::sin(2 * h) / 2, 1e-14);
}

TEST(Relu, HessianSpectrumAtTeachersMatchesFormula) {
  for (const Index k : {3, 5, 8}) {
    const auto evaluation = evaluate_at_point(make_orthonormal_problem(k, k), MatrixXd::Identity(k, k));
    EXPECT_NEAR(evaluation.eigenvalues.front(), 0.25 - 0.5 / pi, 1e-13);
    EXPECT_NEAR(evaluation.eigenvalues.back(), static_cast<double>(k) / 4 + 0.5 / pi, 1e-13);
  }
}

void expect_spurious_minimum(const MatrixXd& start, double cost, double min_eigenvalue) {
  const std::string problem = "relu:units=" + std::to_string(start.cols());
  const Answer answer = test::solve_builtin(problem, "trust-region:radius=1e-3", {.start = start});
  EXPECT_EQ(answer.result.status, Status::minimum) << problem;
  EXPECT_NEAR(answer.result.cost, cost, 1e-11) << problem;
  EXPECT_NEAR(evaluate_at_point(make_orthonormal_problem(start.cols(), start.cols()), answer.point).eigenvalues.front(),
              min_eigenvalue, 1e-6);
  EXPECT_EQ(answer.recovered, false);
}

TEST(Relu, DoesNotCertifyTypeOneSpuriousMinima) {
  for (const auto& [k, cost, min_eigenvalue] : {std::tuple{7, 0.025785369210, 0.00578923},
                                                {8, 0.024057977164, 0.01251121},
                                                {9, 0.022449361818, 0.01809567},
                                                {10, 0.020988283560, 0.02281953},
                                                {11, 0.019673891857, 0.02687452}}) {
    const double size_ratio = 7.0 / k;
    MatrixXd w = MatrixXd::Constant(k, k, -0.043807738123 * size_ratio * size_ratio);
    w.diagonal().setConstant(0.954835337178);
    w.row(k - 1).setConstant(0.280524311388 * size_ratio);
    w.col(k - 1).setConstant(0.273032414979 * size_ratio);
    w(k - 1, k - 1) = -0.743451277640;
    expect_spurious_minimum(w, cost, min_eigenvalue);
  }
}

TEST(Relu, DoesNotCertifyTypeTwoSpuriousMinima) {
  for (const auto& [k, cost, min_eigenvalue] : {std::tuple{6, 0.055809287961, 0.00161640},
                                                {7, 0.062319260148, 0.00690731},
                                                {8, 0.067815876346, 0.01108788},
                                                {9, 0.072549686286, 0.01454561},
                                                {10, 0.076689765826, 0.01749227},
                                                {11, 0.080355585169, 0.02005675}}) {
    MatrixXd w = MatrixXd::Constant(k, k, 2.0 / k);
    w.diagonal().array() -= 1;
    expect_spurious_minimum(w, cost, min_eigenvalue);
  }
}

TEST(Relu, IsSolvedFromRandomStarts) {
  test::expect_solved_from_random_starts("relu", 100);
  for (const char* problem : {"relu:dimension=10", "relu:units=4", "relu:angle=10deg", "relu:angle=2.6,dimension=3",
                              "relu:units=3,angle=70deg"}) {
    test::expect_solved_from_random_starts(problem, 10);
  }
}

TEST(Relu, PassesDerivativeCheck) {
  for (const char* problem : {"relu", "relu:units=5,dimension=3", "relu:units=60"}) {
    const DerivativeCheck check = check_derivatives(test::get_registry().make_instance(problem).problem());
    EXPECT_TRUE(check.passed() && check.hessian) << problem;
  }
}

TEST(Relu, SinglePrecisionHessianIsAccurateNearTeachers) {
  const Relu problem = make_orthonormal_problem(40, 40);
  const auto evaluator = problem.make_evaluator();
  Random random(1);
  MatrixXd z(40, 40);
  MatrixXd double_precision_product(40, 40);
  MatrixXd single_precision_product(40, 40);
  const auto project_to_tangent_space = [](const MatrixXd& w, const MatrixXd& v) -> MatrixXd {
    return v - w * w.cwiseProduct(v).colwise().sum().asDiagonal();
  };
  for (const double offset : {1.0, 1e-4, 1e-8, 1e-12}) {
    random.fill_normal(as_span(z));
    const MatrixXd w = (MatrixXd::Identity(40, 40) + offset * z).colwise().normalized();
    random.fill_normal(as_span(z));
    z = project_to_tangent_space(w, z);
    evaluator->move_to(as_span(w));
    evaluator->hessian(as_span(z), as_span(double_precision_product));
    evaluator->rough_hessian(as_span(z), as_span(single_precision_product));
    EXPECT_TRUE(project_to_tangent_space(w, single_precision_product)
                    .isApprox(project_to_tangent_space(w, double_precision_product), 1e-6))
        << offset;
  }
}

TEST(Relu, GeneratesEquiangularTeachers) {
  const MatrixXd w = test::solve_builtin("relu:units=4,dimension=5,angle=1").output.matrix();
  MatrixXd expected = MatrixXd::Constant(4, 4, std::cos(1));
  expected.diagonal().setOnes();
  EXPECT_TRUE((w.transpose() * w).isApprox(expected, 1e-6));
  for (const char* edge_case_spec : {"relu:angle=0", "relu:angle=180deg", "relu:units=3,angle=120deg"}) {
    const Result result = test::solve_builtin(edge_case_spec).result;
    EXPECT_TRUE(result.succeeded()) << edge_case_spec << ": " << result.message;
    EXPECT_LT(result.cost, 1e-9) << edge_case_spec;
  }
}

TEST(Relu, DistanceIsInvariantToPermutationButNotSign) {
  const MatrixXd w = make_planar_weights(0, 1);
  const MatrixXd swapped_weights = make_planar_weights(1, 0);
  const MatrixXd negated_weights = -w;
  EXPECT_EQ(make_orthonormal_problem(2, 2).distance(as_span(w), as_span(swapped_weights)), 0);
  EXPECT_GT(make_orthonormal_problem(2, 2).distance(as_span(w), as_span(negated_weights)), 1);
}

TEST(Relu, ReadsTeachersFromAFile) {
  const test::TemporaryDirectory temporary_directory;
  const auto solve_teacher_csv = [&](const char* text) {
    return test::solve_builtin(Spec("relu").set("file", temporary_directory.write_file("v.csv", text)));
  };
  test::expect_recovery(solve_teacher_csv("0.6,0\n0.8,0\n0,1\n"));
  const Answer non_unit_answer = solve_teacher_csv("3,0\n0,3\n");
  EXPECT_EQ(non_unit_answer.result.status, Status::minimum);
  EXPECT_FALSE(non_unit_answer.recovered.has_value());
}

TEST(Relu, EveryExactFitCountsAsRecovered) {
  for (const char* spec :
       {"relu:units=3,angle=120deg", "relu:units=2,angle=180deg", "relu:units=3,angle=0", "relu:units=4,angle=0.001"}) {
    for (std::uint64_t seed = 1; seed <= 10; ++seed) {
      const Answer answer = test::solve_builtin(spec, "", {.seed = seed});
      EXPECT_TRUE(answer.result.status != Status::solved || *answer.recovered) << spec << ", seed " << seed;
    }
  }
  EXPECT_FALSE(*test::solve_builtin("relu:units=3", "", {.target = 0.01}).recovered);
}

TEST(Relu, RejectsInvalidParameters) {
  for (const auto& [spec, expected_substring] :
       {std::pair{"relu:angle=60", "write 60deg"},
        {"relu:angle=-1", "in [0, 180deg], got -1"},
        {"relu:angle=wide", "'wide'"},
        {"relu:units=3,angle=150deg", "<= 120deg for units=3, got 150deg"},
        {"relu:units=3,dimension=2,angle=1", "dimension >= units, got dimension=2, units=3"},
        {"relu:units=0", "units must be >= 1, got 0"},
        {"relu:units=1e6,dimension=1", "1000000 units"}}) {
    EXPECT_THAT([problem = spec] { test::solve_builtin(problem); }, test::throws_input_error(expected_substring));
  }
}

}  // namespace
}  // namespace ridable
