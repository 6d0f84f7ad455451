// Compares automatic derivatives with differences of order 6 of the cost's values.
#pragma once

#include <ridable/framework/autodiff.hpp>
#include <ridable/manifolds/euclidean.hpp>

#include <gtest/gtest.h>

namespace ridable {

template <class Scalar = double>
DynamicMatrix<Scalar> make_normal_matrix(Index row_count, Index column_count, Random& random, double deviation = 1) {
  DynamicMatrix<Scalar> matrix(row_count, column_count);
  random.fill_normal(as_span(matrix), deviation);
  return matrix;
}

struct Derivatives {
  double cost;
  Eigen::VectorXd gradient, hessian_product;
};

inline Derivatives evaluate_derivatives(Evaluator& evaluator, ConstSpan x, ConstSpan v) {
  Derivatives result{0, Eigen::VectorXd(x.size()), Eigen::VectorXd(x.size())};
  evaluator.move_to(x);
  result.cost = evaluator.cost();
  evaluator.hessian(x, as_span(result.hessian_product));  // must leave no state behind
  evaluator.hessian(v, as_span(result.hessian_product));
  evaluator.gradient(as_span(result.gradient));
  return result;
}

inline double differentiate_numerically(FunctionRef<double(double)> f) {
  constexpr double h = 4e-3;
  return (45 * (f(h) - f(-h)) - 9 * (f(2 * h) - f(-2 * h)) + (f(3 * h) - f(-3 * h))) / (60 * h);
}

/// Checks f, <gradient, u> and <Hessian v, u> for random unit vectors u and v, in several recordings by one evaluator.
inline void expect_derivatives(const Problem& problem, FunctionRef<double(ConstSpan)> reference, ConstSpan x) {
  Random random(x.size());
  const auto evaluator = problem.make_evaluator();
  for (int recording = 0; recording < 3; ++recording) {
    const Eigen::VectorXd u = make_normal_matrix(std::ssize(x), 1, random).normalized();
    const Eigen::VectorXd v = make_normal_matrix(std::ssize(x), 1, random).normalized();
    const auto compute_slope = [&](double t) {
      return differentiate_numerically([&](double s) {
        const Eigen::VectorXd point = as_vector(x) + s * u + t * v;
        return reference(as_span(point));
      });
    };
    const auto [cost, gradient, product] = evaluate_derivatives(*evaluator, x, as_span(v));
    const double scale = 1 + std::abs(cost);
    EXPECT_NEAR(cost, reference(x), 1e-12 * scale);
    EXPECT_NEAR(gradient.dot(u), compute_slope(0), 1e-9 * scale);
    EXPECT_NEAR(product.dot(u), differentiate_numerically(compute_slope), 1e-7 * scale);
  }
}

/// Takes the reference values from the cost in doubles.
template <class Scalar, class Cost>
void expect_value_and_derivatives(const DynamicMatrix<Scalar>& x, const Cost& cost) {
  const BasicEuclideanMatrices<Scalar> manifold(x.rows(), x.cols());
  expect_derivatives(
      make_autodiff_problem(manifold, cost), [&](ConstSpan point) -> double { return cost(manifold.view(point)); },
      as_span(x));
}

/// Takes the reference values from another evaluator, which saves compiling the cost for doubles.
template <class Scalar, class Cost>
void expect_derivatives(const DynamicMatrix<Scalar>& x, const Cost& cost) {
  const auto problem = make_autodiff_problem(BasicEuclideanMatrices<Scalar>(x.rows(), x.cols()), cost);
  const auto evaluator = problem.make_evaluator();
  const auto compute_cost = [&](ConstSpan point) {
    evaluator->move_to(point);
    return evaluator->cost();
  };
  expect_derivatives(problem, compute_cost, as_span(x));
}

}  // namespace ridable
