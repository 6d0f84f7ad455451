// Denoises a square image of unit vectors x: minimizes sum |x_i - x_j|^2 / 2 over neighbors, minus sum <b_i, x_i>. The
// matrix argument is b. METHOD is `loop` for a hand-written Barzilai-Borwein iteration, `default` for ridable's default
// call, or `gd` for the same method as the loop. TOLERANCE bounds the root mean square of the loop's gradient. Also
// prints the share of the time that is spent in the cost and its gradient.
#include <ridable/ridable.hpp>

#include "user_cost.hpp"

namespace {

using Eigen::Index;

// Since the vectors have unit norm, the gradient is -(b_i + the sum of the neighbors). The edges wrap around in one
// line.
void compute_gradient(const double* x, const double* b, Index pixel_count, double* out) {
  const Index size = 3 * pixel_count;
  const Index row_size = 3 * std::lround(std::sqrt(pixel_count));
  const auto write_range = [=](Index begin, Index end, auto wrap) {
    for (Index i = begin; i < end; ++i) {
      out[i] = -(b[i] + x[wrap(i - 3)] + x[wrap(i + 3)] + x[wrap(i - row_size)] + x[wrap(i + row_size)]);
    }
  };
  const auto wrap = [=](Index i) { return (i + size) % size; };
  write_range(0, row_size, wrap);
  write_range(row_size, size - row_size, std::identity());
  write_range(size - row_size, size, wrap);
}

double compute_cost(const Eigen::Ref<const Eigen::VectorXd>& x, const Eigen::Ref<const Eigen::VectorXd>& b) {
  const Index row_size = 3 * std::lround(std::sqrt(x.size() / 3));
  const auto correlate = [&](Index shift) {
    return x.head(x.size() - shift).dot(x.tail(x.size() - shift)) + x.head(shift).dot(x.tail(shift));
  };
  return -(b.dot(x) + correlate(3) + correlate(row_size));
}

// Alternates the long and the short step, with no line search, so it never evaluates the cost.
SolveResult run_loop(const SolveRequest& request) {
  const Index n = request.a.cols();
  SolveResult result{request.start};
  auto x = Eigen::Matrix3Xd::Map(result.x.data(), 3, n);
  Eigen::Matrix3Xd euclidean_gradient(3, n);
  Eigen::Matrix3Xd gradient = Eigen::Matrix3Xd::Zero(3, n);
  for (double step = 0.1, previous_gg = 0; result.evaluation_count < 10000; ++result.evaluation_count) {
    compute_gradient(x.data(), request.a.data(), n, euclidean_gradient.data());
    double gg = 0;
    double cross = 0;
    for (Index i = 0; i < n; ++i) {
      const Eigen::Vector3d g = euclidean_gradient.col(i) - x.col(i).dot(euclidean_gradient.col(i)) * x.col(i);
      gg += g.squaredNorm();
      cross += g.dot(gradient.col(i));
      gradient.col(i) = g;
    }
    if (gg <= request.tolerance * request.tolerance * static_cast<double>(n)) break;
    if (const double sy = previous_gg - cross; previous_gg > 0) {
      step *= std::abs(result.evaluation_count % 2 == 0 ? previous_gg / sy : sy / (gg - 2 * cross + previous_gg));
    }
    previous_gg = gg;
    for (Index i = 0; i < n; ++i) x.col(i) = (x.col(i) - step * gradient.col(i)).normalized();
  }
  return result;
}

SolveResult run_ridable(const SolveRequest& request) {
  double user_seconds = 0;
  const auto cost = [&](auto x) {
    const ridable::Stopwatch stopwatch;
    const double value =
        compute_cost(Eigen::VectorXd::Map(x.data(), x.size()), Eigen::VectorXd::Map(request.a.data(), x.size()));
    user_seconds += stopwatch.elapsed_seconds();
    return value;
  };
  const auto gradient = [&](auto x, auto out) {
    const ridable::Stopwatch stopwatch;
    compute_gradient(x.data(), request.a.data(), x.cols(), out.data());
    user_seconds += stopwatch.elapsed_seconds();
  };
  const ridable::Stopwatch stopwatch;
  const auto problem = ridable::make_problem(ridable::Oblique(3, request.a.cols()), {cost, gradient});
  const ridable::RunOptions options{.start = request.start, .threads = 1};
  const auto result =
      request.method == "gd" ? ridable::GradientDescent().solve(problem, options) : ridable::minimize(problem, options);
  std::cerr << "stencil, " << result << "; the user's share of the time: " << user_seconds / stopwatch.elapsed_seconds()
            << '\n';
  return {ridable::as_vector(result.coordinates), (result.evaluations + result.verify_evaluations).gradient,
          result.seconds.verify};
}

SolveResult solve(const SolveRequest& request) {
  return request.method == "loop" ? run_loop(request) : run_ridable(request);
}

}  // namespace

int main(int argc, char** argv) { return run_benchmark(argc, argv, solve, 3); }
