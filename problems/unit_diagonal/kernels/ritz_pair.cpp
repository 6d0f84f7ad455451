#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/eigen/symmetric_eigen.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/unit_diagonal/kernels/ritz_pair.hpp>

#include <utility>
#include <vector>

namespace ridable::linalg {
namespace {

class LanczosRecurrence {
 public:
  LanczosRecurrence(FunctionRef<void(ConstSpan, Span)> apply, ConstSpan start)
      : apply_(apply), previous_(start.size()), current_(start.size()), next_(start.size()) {
    fill(previous_, 0);
    scale(1 / norm(start), start, current_);
  }

  ConstSpan current() const { return current_; }

  /// Returns the next diagonal entry and the next squared off-diagonal entry of the tridiagonal matrix.
  std::pair<double, double> run_iteration() {
    apply_(current_, next_);
    const double alpha = axpby_dot(-beta_, previous_, 1, next_, next_, current_);
    const double squared_beta = axpby_dot(-alpha, current_, 1, next_, next_, next_);
    beta_ = std::sqrt(squared_beta);
    scale(beta_ > 0 ? 1 / beta_ : 0, next_, previous_);
    std::swap(previous_, current_);
    return {alpha, squared_beta};
  }

 private:
  FunctionRef<void(ConstSpan, Span)> apply_;
  Vector previous_;
  Vector current_;
  Vector next_;
  double beta_ = 0;
};

// Inverse iteration with a shift slightly below the smallest eigenvalue `value`, so that all pivots are positive.
std::vector<double> compute_smallest_eigenvector(ConstSpan diagonal, ConstSpan squared_off_diagonal, double value) {
  const std::size_t size = diagonal.size();
  const double shift = value - 1e-6 * std::abs(value) - 1e-14 * std::sqrt(squared_off_diagonal[0]) - 1e-100;
  std::vector<double> pivots(size, diagonal[0] - shift);
  std::vector<double> multipliers(size);
  for (std::size_t i = 1; i < size; ++i) {
    multipliers[i] = std::sqrt(squared_off_diagonal[i - 1]) / pivots[i - 1];
    pivots[i] = diagonal[i] - shift - squared_off_diagonal[i - 1] / pivots[i - 1];
  }
  std::vector<double> s(size, 0);
  s[0] = 1;
  for (int iteration = 0; iteration < 4; ++iteration) {
    for (std::size_t i = 1; i < size; ++i) s[i] -= multipliers[i] * s[i - 1];
    for (std::size_t i = 0; i < size; ++i) s[i] /= pivots[i];
    for (std::size_t i = size - 1; i > 0; --i) s[i - 1] -= multipliers[i] * s[i];
    scale(1 / norm(s), s, s);
  }
  return s;
}

}  // namespace

RitzPair compute_smallest_ritz_pair(FunctionRef<void(ConstSpan, Span)> apply, Span vector,
                                    FunctionRef<bool(const RitzPair&)> is_converged, Index max_product_count,
                                    double eigenvector_threshold) {
  std::vector<double> diagonal;
  std::vector<double> squared_off_diagonal;
  std::vector<double> ritz_coefficients;
  RitzPair pair;
  // A small problem gets enough products for a useful estimate even after a cancellation.
  auto is_cancelled = [size = std::ssize(vector), product_count = Index{0}]() mutable {
    return (size > 5000 || ++product_count * size > 100'000) && poll_cancellation();
  };
  LanczosRecurrence lanczos(apply, vector);
  for (Index k = 1, next_check_iteration = 16;; ++k) {
    const auto [alpha, squared_beta] = lanczos.run_iteration();
    diagonal.push_back(alpha);
    squared_off_diagonal.push_back(squared_beta);
    const bool is_breakdown = !(squared_beta > 1e-26 * (squared_off_diagonal[0] + alpha * alpha));
    const bool is_last_iteration = is_breakdown || k >= max_product_count || is_cancelled();
    if (k < next_check_iteration && !is_last_iteration) continue;
    next_check_iteration += 4 + k / 8;
    pair.value = compute_smallest_tridiagonal_eigenvalue(diagonal, squared_off_diagonal);
    ritz_coefficients = compute_smallest_eigenvector(diagonal, squared_off_diagonal, pair.value);
    pair.residual = std::sqrt(squared_beta) * std::abs(ritz_coefficients.back());
    if (is_last_iteration || is_converged(pair)) break;
  }
  if (!(pair.value < eigenvector_threshold)) return pair;

  lanczos = LanczosRecurrence(apply, vector);
  fill(vector, 0);
  for (const double coefficient : ritz_coefficients) {
    axpy(coefficient, lanczos.current(), vector);
    if (is_cancelled()) break;
    lanczos.run_iteration();
  }
  scale(1 / norm(vector), vector, vector);
  return pair;
}

}  // namespace ridable::linalg
