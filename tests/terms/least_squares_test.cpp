#include <ridable/framework/gauss_newton_model.hpp>
#include <ridable/ridable.hpp>

#include "support/errors.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>

#include <numbers>

namespace ridable {
namespace {

using Eigen::Vector2d;
using Eigen::Vector3d;
using test::throws_input_error;

template <int N>
Eigen::Vector<double, N> sample_vector(Random& random, double deviation = 1) {
  Eigen::Vector<double, N> v;
  random.fill_normal(as_span(v), deviation);
  return v;
}

struct Offset {
  auto operator()(const auto& x) const { return (x - value).eval(); }
  auto operator()(const auto& x, const auto& y) const { return (y - x - value).eval(); }
  Vector2d value;
};

struct Between {
  auto operator()(const auto& a, const auto& b) const { return log(measurement.inverse() * a.inverse() * b); }
  SE2 measurement;
};

struct Alignment {
  auto operator()(const auto& motion) const { return (motion * source - target).eval(); }
  auto operator()(const auto& rotation, const auto& shift) const { return (rotation * source + shift - target).eval(); }
  Vector3d source, target;
};

// A ring of poses with chords, whose measurements have the given noise.
struct Ring {
  Ring(Index count, double noise, const Loss& loss = {}) {
    Random random(count);
    std::vector<SE2> start;
    for (Index i = 0; i < count; ++i) {
      const SO2 rotation(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(count));
      truth.emplace_back(rotation, rotation * Vector2d(10, 0));
      start.push_back(truth.back() * SE2::exp(sample_vector<3>(random, i == 0 ? 0 : 0.1)));
    }
    poses = problem.add_variables(SE2(), start);
    for (Index i = 0; i < count; ++i) {
      for (const Index j : {(i + 1) % count, (i + 3) % count}) {
        const SE2 measurement = truth[i].inverse() * truth[j] * SE2::exp(sample_vector<3>(random, noise));
        problem.add_residual(Between{measurement}, {.loss = loss}, poses[i], poses[j]);
      }
    }
  }

  LeastSquaresProblem problem;
  VariableList<SE2> poses;
  std::vector<SE2> truth;
};

TEST(LeastSquares, LinearProblemMatchesDenseSolutionAndCovariance) {
  for (const Index count : {3, 120}) {
    Random random(count);
    LeastSquaresProblem problem;
    const auto points = problem.add_variables(std::vector<Vector2d>(count, Vector2d::Zero()));
    Eigen::MatrixXd normal_matrix = Eigen::MatrixXd::Zero(2 * count, 2 * count);
    Eigen::VectorXd right_side = Eigen::VectorXd::Zero(2 * count);
    for (Index k = 0; k < 4 * count; ++k) {
      const Index i = k % count;
      const Index j = (i + 1 + (k < count ? 0 : random.uniform_index(count - 1))) % count;
      const Vector2d u = sample_vector<2>(random);
      const Vector2d value = sample_vector<2>(random);
      const std::array<Eigen::Matrix2d, 4> matrices{Eigen::Matrix2d::Identity(), 3 * Eigen::Matrix2d::Identity(),
                                                    u.cwiseAbs().asDiagonal(), u * u.transpose()};
      const std::array<Information, 4> forms{Information(), 3, u.cwiseAbs(), matrices[3]};
      problem.add_residual(Offset{value}, {.information = forms[k / count]}, points[i], points[j]);
      Eigen::MatrixXd jacobian = Eigen::MatrixXd::Zero(2, 2 * count);
      jacobian.middleCols(2 * i, 2).diagonal().setConstant(-1);
      jacobian.middleCols(2 * j, 2).diagonal().setConstant(1);
      normal_matrix += jacobian.transpose() * matrices[k / count] * jacobian;
      right_side += jacobian.transpose() * matrices[k / count] * value;
    }
    EXPECT_THAT([&] { return minimize(problem).compute_covariance(points[1]); },
                throws_input_error("variable 1 is singular"));
    problem.set_constant(points[0]);
    const auto result = minimize(problem);
    const Eigen::MatrixXd covariance = normal_matrix.bottomRightCorner(2 * count - 2, 2 * count - 2).inverse();
    EXPECT_EQ(result.status, Status::minimum);
    EXPECT_EQ(result[points[0]], Vector2d::Zero());
    EXPECT_LT((result.point().tail(2 * count - 2) - covariance * right_side.tail(2 * count - 2)).norm(), 1e-10);
    EXPECT_LT((result.compute_covariance(points[1], points[2]) - covariance.topLeftCorner(4, 4)).norm(), 1e-10);
    EXPECT_TRUE(result.compute_covariance(points[0]).isZero(0));
  }
}

TEST(LeastSquares, RigidFitMatchesClosedFormInAnyCoordinates) {
  Random random(1);
  const SE3 truth = SE3::exp(sample_vector<6>(random, 0.6));
  Eigen::Matrix3Xd sources(3, 40);
  Eigen::Matrix3Xd targets(3, 40);
  for (Index i = 0; i < sources.cols(); ++i) {
    sources.col(i) = sample_vector<3>(random, 8);
    targets.col(i) = truth * sources.col(i) + sample_vector<3>(random, 0.01);
  }
  const Eigen::Isometry3d fit(Eigen::Matrix4d(Eigen::umeyama(sources, targets, false)));
  const double expected_cost = (fit * sources - targets).squaredNorm() / 2;
  for (const Vector3d& origin : {Vector3d(0, 0, 0), Vector3d(4.2e6, 1.7e5, 4.8e6)}) {
    LeastSquaresProblem joint_problem;
    LeastSquaresProblem split_problem;
    const auto motion = joint_problem.add_variable(SE3());
    const auto rotation = split_problem.add_variable(SO3());
    const auto shift = split_problem.add_variable(Vector3d::Zero());
    for (Index i = 0; i < sources.cols(); ++i) {
      const Alignment term{sources.col(i) + origin, targets.col(i) + origin};
      joint_problem.add_residual(term, motion);
      split_problem.add_residual(term, rotation, shift);
    }
    for (const auto& result : {minimize(joint_problem), minimize(split_problem)}) {
      EXPECT_EQ(result.status, Status::minimum) << result;
      EXPECT_NEAR(result.cost / expected_cost, 1, 1e-6);
    }
    EXPECT_LT((minimize(joint_problem)[motion].rotation().matrix() - fit.linear()).norm(), 1e-6);
  }
}

TEST(LeastSquares, FreeGaugeOtherSolversAndThreadsGiveSameCost) {
  for (const auto& [count, loss] :
       {std::pair(8, Loss()), std::pair(40, Loss()), std::pair(700, Loss(CauchyLoss(0.05)))}) {
    Ring ring(count, 0.02, loss);
    EXPECT_TRUE(check_derivatives(ring.problem).gradient.passed);
    const auto free_result = minimize(ring.problem, {.threads = 1});
    ring.problem.set_constant(ring.poses[0]);
    for (const auto& result : {free_result, minimize(ring.problem, {.threads = 3}), TrustRegion().solve(ring.problem),
                               Lbfgs().solve(ring.problem)}) {
      EXPECT_EQ(result.status, Status::minimum) << result;
      EXPECT_NEAR(result.cost / free_result.cost, 1, 1e-6) << result;
    }
  }
}

TEST(LeastSquares, ParallelGradientOfPairEnergiesMatchesClosedForm) {
  constexpr Index count = 200;
  Random random(1);
  LeastSquaresProblem problem;
  Eigen::Matrix3Xd x(3, count);
  Eigen::Matrix3Xd expected = Eigen::Matrix3Xd::Zero(3, count);
  VariableList<UnitVector<3>> points;
  for (Index i = 0; i < count; ++i) {
    x.col(i) = sample_vector<3>(random).normalized();
    points.push_back(problem.add_variable(UnitVector<3>(x.col(i))));
    for (Index j = 0; j < i; ++j) {
      problem.add_energy([](const auto& a, const auto& b) { return 1 / (a - b).norm(); }, points[i], points[j]);
      const Vector3d force = (x.col(i) - x.col(j)) / std::pow((x.col(i) - x.col(j)).norm(), 3);
      expected.col(i) -= force - force.dot(x.col(i)) * x.col(i);
      expected.col(j) += force - force.dot(x.col(j)) * x.col(j);
    }
  }
  for (const int thread_count : {1, 2, 3, 16}) {
    const linalg::ThreadLimit limit(thread_count);
    Eigen::Matrix3Xd gradient(3, count);
    const auto evaluator = problem.make_evaluator();
    evaluator->move_to(as_span(x));
    evaluator->gradient(as_span(gradient));
    EXPECT_TRUE(gradient.isApprox(expected, 1e-10)) << thread_count;
  }
}

TEST(LeastSquares, ParallelSolveRecoversExactFitAndIsRepeatable) {
  Ring ring(3000, 0);
  for (Index i = 0; i < 3000; i += 100) {
    ring.problem.set_value(ring.poses[i], ring.truth[i]);
    ring.problem.set_constant(ring.poses[i]);
  }
  for (const int thread_count : {2, 3, 16}) {
    const auto result = minimize(ring.problem, {.threads = thread_count});
    EXPECT_LT(log(result[ring.poses[1550]].inverse() * ring.truth[1550]).norm(), 1e-8) << thread_count;
    EXPECT_TRUE(minimize(ring.problem, {.threads = thread_count}).coordinates == result.coordinates) << thread_count;
  }
}

TEST(LeastSquares, EliminationOrderMustBePermutation) {
  Ring ring(40, 0);
  ring.problem.set_constant(ring.poses[0]);
  std::vector<std::int32_t> order(40);
  for (int k = 0; k < 40; ++k) order[k] = 7 * k % 40;
  ring.problem.set_elimination_order(order);
  EXPECT_LT(log(minimize(ring.problem)[ring.poses[20]].inverse() * ring.truth[20]).norm(), 1e-9);
  for (const int invalid_index : {-1, 0, 40}) {
    order.back() = invalid_index;
    EXPECT_THAT([&] { ring.problem.set_elimination_order(order); }, throws_input_error("distinct and in [0, 40)"));
  }
  order.pop_back();
  EXPECT_THAT([&] { ring.problem.set_elimination_order(order); }, throws_input_error("0 or 40 entries, got 39"));
}

TEST(LeastSquares, ExactFitIsRecoveredAndTermsCanBeAddedLater) {
  Ring ring(100, 0);
  ring.problem.set_constant(ring.poses[0]);
  const auto first = minimize(ring.problem);
  EXPECT_EQ(first.status, Status::minimum);
  const Eigen::MatrixXd covariance = minimize(ring.problem).compute_covariance(ring.poses[50]);

  ring.problem.set_values(first);
  const auto pose = ring.problem.add_variable(SE2());
  const auto unused = ring.problem.add_variable(7.0);
  const SE2 motion(SO2(1), {2, 3});
  ring.problem.add_residual(Between{motion}, ring.poses[50], pose);
  const auto second = minimize(ring.problem);
  ring.problem = {};
  EXPECT_EQ(second.status, Status::minimum);
  EXPECT_LT(log(second[pose].inverse() * ring.truth[50] * motion).norm(), 1e-9);
  EXPECT_EQ(second[unused], 7);
  EXPECT_EQ(first.compute_covariance(ring.poses[50]), covariance);
  EXPECT_TRUE(second.compute_covariance(ring.poses[50]).isApprox(covariance, 1e-6));
  EXPECT_THAT([&] { return second.compute_covariance(unused); }, throws_input_error("variable 101 is singular"));
  EXPECT_THAT([&] { return first[pose]; }, throws_input_error("not one of the problem"));
}

TEST(LeastSquares, LossesHaveTheirDefinitionsAndResistOutlier) {
  EXPECT_DOUBLE_EQ(HuberLoss(2)(9).value, 8);
  EXPECT_DOUBLE_EQ(CauchyLoss(2)(4).value, 4 * std::numbers::ln2);
  EXPECT_DOUBLE_EQ(TukeyLoss(2)(2).value, 7.0 / 6);
  EXPECT_DOUBLE_EQ(TukeyLoss(2)(2).slope, 0.25);
  EXPECT_THAT([] { return CauchyLoss(0); }, throws_input_error("scale must be"));
  // Three points at the origin pull with 3 x, and the outlier with a constant or not at all.
  const Loss soft_norm([](const auto& s) { return 2 * sqrt(s + 1e-20); });
  for (const auto& [loss, expected] :
       {std::pair<Loss, double>(HuberLoss(1), 1.0 / 3), {TukeyLoss(5), 0}, {soft_norm, 1.0 / 3}}) {
    LeastSquaresProblem problem;
    const auto x = problem.add_variable(Vector2d(1, 1));
    problem.add_residual(Offset{{0, 0}}, {.information = 3}, x);
    problem.add_residual(Offset{{100, 0}}, {.loss = loss}, x);
    EXPECT_LT((minimize(problem)[x] - Vector2d(expected, 0)).norm(), 1e-6);
  }
}

// At 0 the gradient and J'J vanish, and only the residuals' curvature shows the saddle.
TEST(LeastSquares, EscapesExactSaddle) {
  for (const Index count : {2, 40, 300}) {
    LeastSquaresProblem problem;
    const auto x = problem.add_variables(std::vector<double>(count, 0.0));
    for (Index i = 0; i < count; ++i)
      problem.add_residual([](const auto& a, const auto& b) { return a * b - 1; }, x[i], x[(i + 1) % count]);
    for (Index i = 0; i < count; ++i)
      problem.add_residual([](const auto& a, const auto& b) { return a - b; }, {.information = 1e4}, x[i],
                           x[i / 2 == i ? 1 : i / 2]);
    EXPECT_EQ(minimize(problem, {.verify = false}).status, Status::stationary);
    const auto result = minimize(problem);
    EXPECT_EQ(result.status, Status::minimum) << result;
    EXPECT_LT(result.cost, 1e-20) << result;
  }
}

TEST(LeastSquares, WrittenJacobianIsUsedAndWrongOneIsDiagnosed) {
  for (const double factor : {1, 0}) {
    LeastSquaresProblem problem;
    const auto direction = problem.add_variable(UnitVector<3>(Vector3d(1, 1, 1)));
    const auto length = problem.add_variable(1);
    problem.add_residual(
        [factor](const Vector3d& u, double t) {
          Eigen::Matrix<double, 3, 4> jacobian;
          jacobian << t * Eigen::Matrix3d::Identity(), factor * u;
          return std::pair((t * u - Vector3d(0, 3, 4)).eval(), jacobian);
        },
        direction, length);
    const auto result = minimize(problem);
    if (factor == 0) {
      EXPECT_EQ(result.status, Status::stalled);
      EXPECT_THAT(result.message, testing::HasSubstr("check the derivatives"));
      continue;
    }
    const Vector3d expected(0, 0.6, 0.8);
    EXPECT_LT((result[direction] - expected).norm(), 1e-12);
    EXPECT_NEAR(result[length], 5, 1e-12);
    const Eigen::Matrix3d covariance = (Eigen::Matrix3d::Identity() - expected * expected.transpose()) / 25;
    EXPECT_LT((result.compute_covariance(direction) - covariance).norm(), 1e-12);
  }
}

TEST(LeastSquares, EnergiesReachIcosahedronAndHaveExactHessian) {
  Random random(1);
  LeastSquaresProblem problem;
  std::vector<Variable<UnitVector<3>>> points;
  for (int i = 0; i < 12; ++i) {
    points.push_back(problem.add_variable(UnitVector<3>(sample_vector<3>(random))));
    for (int j = 0; j < i; ++j)
      problem.add_energy([](const auto& a, const auto& b) { return 1 / (a - b).norm(); }, points[i], points[j]);
  }
  const auto angle = problem.add_variable(SO2(1));
  problem.add_energy([](const auto& u, const auto& r) { return -(r * Vector2d(1, 0))[1] * u[2]; }, points[0], angle);
  const auto result = LevenbergMarquardt().solve(problem);
  EXPECT_EQ(result.status, Status::minimum) << result;
  EXPECT_NEAR(result.cost, 49.165253058 - 1, 1e-8);  // Thomson's problem, with the first point at a pole

  const Manifold& manifold = problem.manifold();
  Vector x(manifold.point_size());
  problem.start(random, x);
  const auto space = manifold.make_tangent_space();
  space->move_to(x);
  const auto evaluator = problem.make_evaluator();
  evaluator->move_to(x);
  Eigen::VectorXd step = sample_vector<25>(random);
  Eigen::VectorXd product(25);
  Vector workspace;
  evaluator->gauss_newton_model()->compute_matrix()->multiply(as_span(step), as_span(product), workspace);
  Vector tangent(manifold.tangent_size());
  evaluator->gauss_newton_model()->convert_to_tangent(*space, as_span(step), tangent);
  const auto compute_cost = [&](double t) {
    Vector y(x.size());
    space->retract(tangent, t, y);
    evaluator->move_to(y);
    return evaluator->cost();
  };
  EXPECT_NEAR((compute_cost(1e-4) - 2 * compute_cost(0) + compute_cost(-1e-4)) / 1e-8 / step.dot(product), 1, 1e-4);
}

TEST(LeastSquares, AnyManifoldCanBeVariable) {
  Random random(1);
  Eigen::MatrixXd target(5, 2);
  random.fill_normal(as_span(target));
  LeastSquaresProblem problem;
  const auto frame = problem.add_variable(Stiefel(5, 2), Eigen::MatrixXd::Identity(5, 2));
  const auto weights = problem.add_variable(Euclidean(3), Vector3d(1, 1, 1));
  const auto rotation = problem.add_variable(SO2(0.3));
  problem.add_residual([&](const auto& q) { return (q - target).reshaped().eval(); }, frame);
  problem.add_residual([](const auto& w, const auto& r) { return (w - r.angle() * Vector3d(1, 2, 3)).eval(); }, weights,
                       rotation);
  problem.add_residual([](const auto& r) { return r.angle() - 2; }, rotation);
  const Eigen::MatrixXd expected =
      target * Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(target.transpose() * target).operatorInverseSqrt();
  const auto expect_solution = [&](const LeastSquaresResult& result) {
    EXPECT_EQ(result.status, Status::minimum) << result;
    EXPECT_LT((result[frame] - expected).norm(), 1e-5);
    EXPECT_LT((result[weights] - Vector3d(2, 4, 6)).norm(), 1e-4);
  };
  expect_solution(minimize(problem));
  EXPECT_NEAR(minimize(problem).compute_covariance(weights)(2, 2), 10, 1e-9);

  problem.add_energy([&](const auto& q) { return -q.cwiseProduct(target).sum(); }, frame);
  EXPECT_NE(problem.preferred_solver(), "levenberg-marquardt");
  expect_solution(minimize(problem));
  expect_solution(LevenbergMarquardt().solve(problem));
}

TEST(LeastSquares, BadInputNamesTermAndLeavesProblemUsable) {
  LeastSquaresProblem problem;
  EXPECT_THAT([&] { return minimize(problem); }, throws_input_error("at least 1 variable"));
  const auto points = problem.add_variables(std::vector<Vector2d>(2, Vector2d::Zero()));
  const auto foreign_point = LeastSquaresProblem().add_variable(Vector2d(0, 0));
  const Offset term{{1, 2}};
  problem.add_residual(term, points[0]);
  const auto expect_error = [&](const Information& information, Variable<Vector2d> point, const char* message) {
    EXPECT_THAT([&] { problem.add_residual(term, {.information = information}, points[0], point); },
                throws_input_error(message));
  };
  expect_error({}, points[2], "term 1: argument 1 is not a variable");
  expect_error({}, foreign_point, "term 1: argument 1 is not a variable");
  expect_error({}, points[0], "term 1: arguments 0 and 1 are the same");
  expect_error(Eigen::Matrix2d{{1, 2}, {2, 1}}, points[1],
               "term 1: the information matrix is not positive semidefinite");
  expect_error(Eigen::Matrix2d{{0, 1}, {1, 0}}, points[1], "not positive semidefinite");
  expect_error(Eigen::Matrix2d{{1e12, 0}, {0, -1}}, points[1], "not positive semidefinite");
  expect_error(-1, points[1], "not positive semidefinite");
  expect_error(Eigen::Matrix2d{{2, 1}, {0, 2}}, points[1], "not symmetric");
  expect_error(Eigen::Matrix3d::Identity(), points[1], "is 3 x 3, but the residual has 2 entries");
  expect_error(not_a_number, points[1], "NaN or infinite");
  EXPECT_THAT([&] { return problem.add_variable(UnitVector<2>(Vector2d(0, 0))); }, throws_input_error("variable 2"));
  EXPECT_LT((minimize(problem)[points[0]] - term.value).norm(), 1e-14);

  problem.add_residual([](const auto& x) { return sqrt(x[0]); }, points[1]);
  EXPECT_THAT([&] { return minimize(problem); },
              throws_input_error("term 1: the derivative is not finite at the start"));
  problem.set_value(points[1], {-1, 0});
  EXPECT_THAT([&] { return minimize(problem); }, throws_input_error("term 1: the residual is not finite at the start"));
  problem.set_value(points[1], {4, 0});
  for (const auto point : points) problem.set_constant(point);
  EXPECT_DOUBLE_EQ(minimize(problem).cost, 4.5);
}

}  // namespace
}  // namespace ridable
