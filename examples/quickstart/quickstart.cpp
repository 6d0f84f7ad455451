// The leading eigenvector of a symmetric matrix A minimizes -x'Ax on the unit sphere.
#include <ridable/ridable.hpp>

#include <cmath>
#include <iostream>
#include <numbers>

int main() {
  const Eigen::MatrixXd A{{2, 1, 0}, {1, 2, 1}, {0, 1, 2}};

  auto problem = ridable::make_problem(
      ridable::Sphere(A.rows()),
      {.cost = [&](auto x) { return -x.dot(A * x); }, .gradient = [&](auto x, auto out) { out = -2 * A * x; }});
  auto result = ridable::minimize(problem);

  std::cout << result.status << ": eigenvalue " << -result.cost << ", eigenvector " << result.point().transpose()
            << '\n';

  const double exact = 2 + std::numbers::sqrt2;
  return result.succeeded() && std::abs(-result.cost - exact) < 1e-12 ? 0 : 1;
}
