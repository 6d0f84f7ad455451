#include <ridable/framework/autodiff/dual.hpp>
#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/manifolds/lie_groups.hpp>

#include "support/errors.hpp"

#include <numbers>

namespace ridable {
namespace {

template <class Group>
class LieGroups : public testing::Test {
 protected:
  static constexpr int n = Group::space_dimension;
  static constexpr int angle_count = n * (n - 1) / 2;
  static constexpr bool has_translation = Group::dimension > angle_count;
  using Tangent = Eigen::Vector<double, Group::dimension>;
  using Homogeneous = Eigen::Matrix<double, n + 1, n + 1>;

  Tangent sample_tangent(double angle) {
    Tangent v;
    random_.fill_normal(as_span(v));
    v.tail(angle_count) *= angle / v.tail(angle_count).norm();
    return v;
  }

  // The power series of the matrix exponential.
  static Homogeneous compute_matrix_exponential(const Tangent& v) {
    Homogeneous generator = Homogeneous::Zero();
    const auto w = v.tail(angle_count);
    for (int k = 0; k < angle_count; ++k) {
      const int axis = n == 2 ? 2 : k;
      generator((axis + 1) % 3, (axis + 2) % 3) = -(generator((axis + 2) % 3, (axis + 1) % 3) = w[k]);
    }
    if constexpr (has_translation) generator.col(n).head(n) = v.head(n);
    Homogeneous sum = Homogeneous::Identity();
    for (int k = 40; k > 0; --k) sum = (Homogeneous::Identity() + generator * sum / k).eval();
    return sum;
  }

  static Homogeneous to_matrix(const Group& x) {
    using Point = Eigen::Vector<double, n>;
    Homogeneous matrix = Homogeneous::Identity();
    matrix.col(n).head(n) = x * Point::Zero();
    for (int k = 0; k < n; ++k) matrix.col(k).head(n) = x * Point::Unit(k) - x * Point::Zero();
    return matrix;
  }

  static constexpr std::array angles{0.0, 1e-200, 1e-9, 1e-4, 0.0999, 0.1001, 1.0, 3.0, std::numbers::pi - 1e-9};

 private:
  Random random_{1};
};

using GroupTypes = testing::Types<SO2, SO3, SE2, SE3>;
TYPED_TEST_SUITE(LieGroups, GroupTypes, );

TYPED_TEST(LieGroups, AgreeWithMatrices) {
  for (const double angle : this->angles) {
    const auto u = this->sample_tangent(angle);
    const auto v = this->sample_tangent(2);
    const TypeParam x = TypeParam::exp(u);
    EXPECT_LT((this->to_matrix(x) - this->compute_matrix_exponential(u)).norm(), 1e-14) << angle;
    const auto expected = (this->compute_matrix_exponential(-u) * this->compute_matrix_exponential(v)).eval();
    EXPECT_LT((this->to_matrix(x.inverse() * TypeParam::exp(v)) - expected).norm(), 2e-14) << angle;
    EXPECT_LT((log(x) - u).norm(), 1e-14) << angle;
    EXPECT_LE((log(x) - u).tail(this->angle_count).stableNorm(), 4 * epsilon * angle) << angle;
  }
}

TYPED_TEST(LieGroups, LogarithmOfExponentialHasIdentityAsDerivative) {
  using Scalar = autodiff::Dual<TypeParam::dimension>;
  for (const double angle : this->angles) {
    const auto u = this->sample_tangent(angle);
    Eigen::Vector<Scalar, TypeParam::dimension> v;
    for (int k = 0; k < v.size(); ++k) v[k] = Scalar::make_variable(u[k], k);
    const auto result = log(TypeParam::template Rebind<Scalar>::exp(v));
    for (int i = 0; i < v.size(); ++i) {
      for (int k = 0; k < v.size(); ++k) EXPECT_NEAR(result[i].get_derivative(k), i == k ? 1 : 0, 1e-12) << angle;
    }
  }
}

// The cost is the sum of the cubes of the coordinates.
TYPED_TEST(LieGroups, ManifoldConvertsEuclideanDerivatives) {
  struct CubicEvaluator : Evaluator {
    void move_to(ConstSpan point) override { x = as_vector(point); }
    double cost() override { return x.cube().sum(); }
    void gradient(Span out) override { as_vector(out) = 3 * x.square(); }
    void hessian(ConstSpan v, Span out) override { as_vector(out) = 6 * x * as_vector(v).array(); }
    Eigen::ArrayXd x;
  };
  struct CubicProblem : Problem {
    const Manifold& manifold() const override { return *group; }
    std::unique_ptr<Evaluator> make_evaluator() const override { return std::make_unique<CubicEvaluator>(); }
    std::shared_ptr<const Manifold> group;
  } problem;
  problem.group = make_group_manifold(this->n, this->has_translation, 3);
  const DerivativeCheck check = check_derivatives(problem);
  EXPECT_TRUE(check.gradient.passed) << check.gradient.message;
  EXPECT_TRUE(check.hessian.value().passed) << check.hessian->message;
}

TEST(Rotations, LogarithmIgnoresQuaternionSignAndConstructorRejectsReflection) {
  for (const double angle : {1e-3, 1.0, 3.0}) {
    const Eigen::Vector3d v = angle * Eigen::Vector3d(0.6, 0, -0.8);
    EXPECT_LT((log(SO3::from_coordinates(-SO3::exp(v).coordinates())) - v).norm(), 1e-15);
  }
  EXPECT_THAT([] { return SO3(Eigen::Matrix3d(-Eigen::Matrix3d::Identity())); },
              test::throws_input_error("determinant -1"));
}

TEST(Dual, MatchesDifferencesToSecondOrder) {
  const auto function = [](const auto& x, const auto& y) {
    return pow(x, y) + atan2(x, 2 - y) * hypot(x, y) / (1 + exp(x * y)) - 3 / sqrt(x) + abs(log(y)) * pow(2.0, x) +
           pow(y, 3);
  };
  using Scalar = autodiff::Dual<2, 2>;
  const auto differentiate = [&](double x, double y) {
    return function(Scalar::make_variable(x, 0), Scalar::make_variable(y, 1));
  };
  const Scalar result = differentiate(1.3, 0.7);
  EXPECT_DOUBLE_EQ(result.value, function(1.3, 0.7));
  for (int i = 0; i < 2; ++i) {
    const Eigen::Vector2d h = 1e-6 * Eigen::Vector2d::Unit(i);
    const Scalar difference = (differentiate(1.3 + h[0], 0.7 + h[1]) - differentiate(1.3 - h[0], 0.7 - h[1])) / 2e-6;
    EXPECT_NEAR(result.get_derivative(i), difference.value, 1e-8);
    for (int j = 0; j < 2; ++j) EXPECT_NEAR(result.get_derivative(i, j), difference.get_derivative(j), 1e-8);
  }
  EXPECT_EQ(pow(0.0, Scalar::make_variable(2, 0)).get_derivative(0), 0);
}

}  // namespace
}  // namespace ridable
