#include "derivatives.hpp"

#include <Eigen/SparseCore>

#include <thread>

namespace ridable {
namespace {

template <class T>
T apply_random_function(const T& a, const T& b, Random& random) {
  using std::abs, std::pow;
  const T s = sin(a) / 2;  // in the domain of every function below
  const T t = 2 + cos(b);
  // clang-format off
  switch (random.uniform_index(12)) {
    case 0: return a - b + 0.5;
    case 1: return -s * t + a;
    case 2: return (s - 1) / t;
    case 3: return sqrt(t) * cbrt(1 + s);
    case 4: return exp(s) - exp2(-t) + expm1(s * s);
    case 5: return log(t) + log2(1 - s) * log10(t) + log1p(s);
    case 6: return tan(s) + asin(s) * acos(t / 4) + atan(b);
    case 7: return sinh(s) + cosh(s / 8) * tanh(s / 8) - cosh(t) * tanh(b) / 8;
    case 8: return asinh(a) * acosh(t + 1) + atanh(s);
    case 9: return erf(a) * erfc(s);
    case 10: return pow(t, s) + pow(s, 3) + pow(t, -1.5) + pow(2.0, s) + pow(s, 2);
    default: return hypot(s, t) - atan2(s, t) * abs(s - 1);
  }
  // clang-format on
}

void expect_random_scalar_expression(std::uint64_t seed) {
  Random point_random(seed);
  expect_value_and_derivatives(make_normal_matrix(3, 1, point_random), [seed](auto x) {
    Random random(seed);
    std::vector<typename decltype(x)::Scalar> values(x.data(), x.data() + x.size());
    values.emplace_back(0.3);
    for (int step = 0; step < 12; ++step) {
      const auto a = values[random.uniform_index(std::ssize(values))];
      const auto b = values[random.uniform_index(std::ssize(values))];
      values.push_back(apply_random_function(a, b, random));
    }
    return values.back() + values[values.size() - 2] * values[values.size() - 3];
  });
}

// Returns a random n x n expression in the point `x`, in `a` and `b`, which depend on it, and in the data.
template <class Matrix, class Data>
Matrix apply_random_operation(const auto& x, const Matrix& a, const Matrix& b, const Data& data,
                              const Eigen::SparseMatrix<typename Data::Scalar>& sparse, Random& random) {
  const Index n = a.rows();
  Matrix result = a;
  // clang-format off
  switch (random.uniform_index(14)) {
    case 0: return a * b.adjoint();
    case 1: return x.adjoint() * data * a.conjugate();
    case 2: return data.adjoint() * (a - b).transpose();
    case 3: return a + data.template cast<typename Matrix::Scalar>() * b;
    case 4: return x.rightCols(2) * x.topRows(2) - b;
    case 5: return a.col(1) * (x.row(1) * b);
    case 6: return (a * x).array().sin() * data.array();
    case 7: return a * (x.row(0).dot(b.row(1)) + a.reshaped().dot(b.reshaped()) / static_cast<double>(n));
    case 8: return b * ((a * b).trace() + (a * x).cwiseProduct(b).sum() + a.sum()) / static_cast<double>(n);
    case 9: return a.template triangularView<Eigen::UnitUpper>() * b;
    case 10: return sparse * a + b * sparse;
    case 11: return (a.array() / 4 + 2).sqrt().pow(1.5).matrix() * x;
    case 12: result.noalias() -= 0.5 * (b * b); return result;
    default: result.col(0).noalias() += data * b.row(0).transpose(); return result;
  }
  // clang-format on
}

template <class Scalar>
void expect_random_matrix_expression(std::uint64_t seed) {
  Random data_random(seed);
  const Index n = 2 + data_random.uniform_index(17);
  const DynamicMatrix<Scalar> data = make_normal_matrix<Scalar>(n, n, data_random, 0.5 / std::sqrt(n));
  const Eigen::SparseMatrix<Scalar> sparse = data.sparseView(1, 0.5 / std::sqrt(n));
  expect_value_and_derivatives(make_normal_matrix<Scalar>(n, n, data_random, 0.5 / std::sqrt(n)), [&](auto x) {
    using Matrix = DynamicMatrix<typename decltype(x)::Scalar>;
    Random random(seed);
    Matrix a = x;
    Matrix b = x.transpose() + data;
    for (int step = 0; step < 4; ++step) {
      const Matrix next = apply_random_operation(x, a, b, data, sparse, random);
      b = std::exchange(a, next / sqrt(1 + next.squaredNorm() / static_cast<double>(n)));
    }
    return (a - data).squaredNorm() + b.real().sum();
  });
}

TEST(AutodiffExpressions, MatchDifferencesOnConcurrentThreads) {
  constexpr std::uint64_t thread_count = 4;
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (std::uint64_t first_seed = 0; first_seed < thread_count; ++first_seed) {
    threads.emplace_back([first_seed] {
      for (std::uint64_t seed = first_seed; seed < 48; seed += thread_count) {
        SCOPED_TRACE(seed);
        expect_random_scalar_expression(seed);
        expect_random_matrix_expression<double>(seed);
        expect_random_matrix_expression<Complex>(seed);
      }
    });
  }
}

}  // namespace
}  // namespace ridable
