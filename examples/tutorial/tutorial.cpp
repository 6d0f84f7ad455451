// The ground state of a Bose-Einstein condensate in a trap, from its cost alone and then with each way to speed it up.
#include <ridable/framework/autodiff.hpp>
#include <ridable/ridable.hpp>

#include <print>

int main() {
  using namespace ridable;
  const Index n = 200;
  const Eigen::ArrayXd grid = Eigen::ArrayXd::LinSpaced(n, -10, 10);
  Eigen::MatrixXcd A = (200 + grid.square()).matrix().cast<Complex>().asDiagonal();
  A.diagonal(1).fill(-100);
  A.diagonal(-1).fill(-100);
  double beta = 50;

  const ComplexSphere sphere(n);
  const auto energy = [&](auto x) { return x.dot(A * x).real() + beta / 2 * x.cwiseAbs2().squaredNorm(); };
  const auto plain = minimize(make_autodiff_problem(sphere, energy));
  std::println("{}", plain);

  const auto factor = A.llt();
  const auto precondition = [&](auto, auto g, auto out) { out = factor.solve(g); };
  const auto preconditioned = minimize(make_autodiff_problem(sphere, energy, {.preconditioner = precondition}));
  std::println("{}", preconditioned);

  const auto rotate_phase = [](auto x, Index, auto out) { out = Complex(0, 1) * x; };
  const auto problem =
      make_autodiff_problem(sphere, energy, {.preconditioner = precondition, .symmetries = {1, rotate_phase}});
  const auto symmetric = minimize(problem, {.verbose = true});

  const auto written = make_problem(
      sphere, [&](auto x) { return A * x; },
      {.cost = [&](auto x, auto& ax) { return x.dot(ax).real() + beta / 2 * x.cwiseAbs2().squaredNorm(); },
       .gradient = [&](auto x, auto& ax, auto out) { out = 2 * (ax + beta * x.cwiseAbs2().cwiseProduct(x)); },
       .preconditioner = [&](auto, auto g, auto&, auto out) { out = factor.solve(g); },
       .symmetries = {1, rotate_phase}});
  if (!check_derivatives(written).passed()) return 1;
  const auto best = minimize(written, {.start_count = 3});
  std::println("{}", best);

  auto warm = symmetric;
  for (int step = 0; step < 5; ++step) {
    beta += 0.01;
    warm = minimize(problem, {.start = warm.point(), .verify = false});
  }
  std::println("{}", warm);

  const auto matches = [&](const Result& result) {
    return result.status == Status::minimum && std::abs(result.cost - plain.cost) < 1e-9;
  };
  const bool is_faster = preconditioned.iterations < plain.iterations && warm.iterations < symmetric.iterations;
  return matches(preconditioned) && matches(symmetric) && matches(best) && warm.succeeded() && is_faster ? 0 : 1;
}
