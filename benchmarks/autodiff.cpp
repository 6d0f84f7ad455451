// Automatic derivatives beside written ones, on one thread. A gradient includes the cost at a new point. The written
// versions use Eigen, and share work between the cost, the gradient and Hessian products. autodiff_jax.py times JAX.
#include <ridable/framework/autodiff.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/manifolds/euclidean.hpp>

#include <Eigen/SparseCore>
#include <benchmark/benchmark.h>

namespace ridable {
namespace {

using benchmark::State;
using Eigen::MatrixXd;
using Eigen::VectorXd;

template <class Scalar = double>
DynamicMatrix<Scalar> make_normal_matrix(Index row_count, Index column_count, std::uint64_t seed,
                                         double deviation = 1) {
  DynamicMatrix<Scalar> matrix(row_count, column_count);
  Random(seed).fill_normal(as_span(matrix), deviation);
  return matrix;
}

// tr(X' A X N) for a symmetric n x n matrix A and an n x k point.
struct Brockett {
  MatrixXd x, a, product;
  VectorXd weights;

  Brockett(Index n, Index k)
      : x(make_normal_matrix(n, k, 1)),
        a(make_normal_matrix(n, n, 2).selfadjointView<Eigen::Lower>()),
        weights(VectorXd::LinSpaced(k, 1, static_cast<double>(k))) {}

  auto make_cost() const {
    return [&a = a, &weights = weights](auto x) { return (x.transpose() * a * x * weights.asDiagonal()).trace(); };
  }
  double compute_gradient(MatrixXd& out) {
    product.noalias() = a * x;
    out = 2 * product * weights.asDiagonal();
    return x.cwiseProduct(out).sum() / 2;
  }
  void multiply_hessian(const MatrixXd& v, MatrixXd& out) {
    product.noalias() = a * v;
    out = 2 * product * weights.asDiagonal();
  }
};

// |A X - B|^2 for a 2n x n matrix A and an n x k point.
struct LeastSquares {
  MatrixXd x, a, b, residual;

  LeastSquares(Index n, Index k)
      : x(make_normal_matrix(n, k, 1)), a(make_normal_matrix(2 * n, n, 2)), b(make_normal_matrix(2 * n, k, 3)) {}

  auto make_cost() const {
    return [&a = a, &b = b](auto x) { return (a * x - b).squaredNorm(); };
  }
  double compute_gradient(MatrixXd& out) {
    residual.noalias() = a * x - b;
    out.noalias() = 2 * a.transpose() * residual;
    return residual.squaredNorm();
  }
  void multiply_hessian(const MatrixXd& v, MatrixXd& out) {
    residual.noalias() = a * v;
    out.noalias() = 2 * a.transpose() * residual;
  }
};

// The sum of log cosh(W' Y) for n x m data Y and an n x n point.
struct LogCosh {
  MatrixXd x, y, product, slope;

  LogCosh(Index n, Index m) : x(make_normal_matrix(n, n, 1, 1 / std::sqrt(n))), y(make_normal_matrix(n, m, 2)) {}

  auto make_cost() const {
    return [&y = y](auto w) { return (w.transpose() * y).array().cosh().log().sum(); };
  }
  double compute_gradient(MatrixXd& out) {
    product.noalias() = x.transpose() * y;
    slope = product.array().tanh();
    out.noalias() = y * slope.transpose();
    return product.array().cosh().log().sum();
  }
  void multiply_hessian(const MatrixXd& v, MatrixXd& out) {
    product.noalias() = v.transpose() * y;
    product.array() *= 1 - slope.array().square();
    out.noalias() = y * product.transpose();
  }
};

// The sum of log(1 + exp(-A x)) for m x n data A, whose rows are multiplied by their labels.
struct Logistic {
  MatrixXd x, a;
  VectorXd product, slope;

  Logistic(Index n, Index m) : x(make_normal_matrix(n, 1, 1, 1 / std::sqrt(n))), a(make_normal_matrix(m, n, 2)) {}

  auto make_cost() const {
    return [&a = a](auto x) { return (1 + (-(a * x).array()).exp()).log().sum(); };
  }
  double compute_gradient(MatrixXd& out) {
    product.noalias() = a * x;
    product = 1 + (-product.array()).exp();
    slope = product.array().inverse() - 1;
    out.noalias() = a.transpose() * slope;
    return product.array().log().sum();
  }
  void multiply_hessian(const MatrixXd& v, MatrixXd& out) {
    product.noalias() = a * v;
    product.array() *= -slope.array() * (1 + slope.array());
    out.noalias() = a.transpose() * product;
  }
};

// The sum of 1 / |x_i - x_j| over the pairs of n points in three dimensions.
struct Thomson {
  MatrixXd x;

  Thomson(Index n, Index /*unused*/) : x(make_normal_matrix(3, n, 1)) {}

  static auto make_cost() {
    return [](auto x) {
      typename decltype(x)::Scalar energy = 0;
      for (Index i = 0; i < x.cols(); ++i) {
        for (Index j = 0; j < i; ++j) energy += 1 / (x.col(i) - x.col(j)).norm();
      }
      return energy;
    };
  }
  double compute_gradient(MatrixXd& out) const {
    double energy = 0;
    sum_pair_forces(out, [&](Index /*i*/, Index /*j*/, const Eigen::Vector3d& d, double inverse) -> Eigen::Vector3d {
      energy += inverse;
      return -inverse * inverse * inverse * d;
    });
    return energy;
  }
  void multiply_hessian(const MatrixXd& v, MatrixXd& out) const {
    sum_pair_forces(out, [&](Index i, Index j, const Eigen::Vector3d& d, double inverse) -> Eigen::Vector3d {
      const Eigen::Vector3d change = v.col(i).head<3>() - v.col(j).head<3>();
      return inverse * inverse * inverse * (3 * inverse * inverse * d.dot(change) * d - change);
    });
  }
  void sum_pair_forces(MatrixXd& out, const auto& compute_force) const {
    out.setZero();
    for (Index i = 0; i < x.cols(); ++i) {
      Eigen::Vector3d sum = Eigen::Vector3d::Zero();
      for (Index j = 0; j < i; ++j) {
        const Eigen::Vector3d d = x.col(i).head<3>() - x.col(j).head<3>();
        const Eigen::Vector3d force = compute_force(i, j, d, 1 / d.norm());
        sum += force;
        out.col(j).head<3>() -= force;
      }
      out.col(i).head<3>() += sum;
    }
  }
};

// ||A z|^2 - 1|^2 for complex m x n data A.
struct PhaseRetrieval {
  Eigen::MatrixXcd x, a;
  Eigen::ArrayXcd field, change;

  PhaseRetrieval(Index n, Index m) : x(make_normal_matrix<Complex>(n, 1, 1)), a(make_normal_matrix<Complex>(m, n, 2)) {}

  auto make_cost() const {
    return [&a = a](auto z) { return ((a * z).array().abs2() - 1).square().sum(); };
  }
  double compute_gradient(Eigen::MatrixXcd& out) {
    field = a * x;
    change = 4 * (field.abs2() - 1) * field;
    out.noalias() = a.adjoint() * change.matrix();
    return (field.abs2() - 1).square().sum();
  }
  void multiply_hessian(const Eigen::MatrixXcd& v, Eigen::MatrixXcd& out) {
    change = a * v;
    change = 4 * (field.abs2() - 1) * change + 8 * (field.conjugate() * change).real() * field;
    out.noalias() = a.adjoint() * change.matrix();
  }
};

// tr(X' L X) for the sparse Laplacian L of an n x n grid and a point with k columns.
struct GridEnergy {
  MatrixXd x;
  Eigen::SparseMatrix<double> laplacian;

  GridEnergy(Index n, Index k) : x(make_normal_matrix(n * n, k, 1)), laplacian(n * n, n * n) {
    std::vector<Eigen::Triplet<double>> entries;
    for (Index i = 0; i < n * n; ++i) {
      for (const Index j : {i - n, i - 1, i, i + 1, i + n}) {
        if (j >= 0 && j < n * n) entries.emplace_back(i, j, i == j ? 4 : -1);
      }
    }
    laplacian.setFromTriplets(entries.begin(), entries.end());
  }

  auto make_cost() const {
    return [&laplacian = laplacian](auto x) { return (x.transpose() * (laplacian * x)).trace(); };
  }
  double compute_gradient(MatrixXd& out) const {
    multiply_hessian(x, out);
    return x.cwiseProduct(out).sum() / 2;
  }
  void multiply_hessian(const MatrixXd& v, MatrixXd& out) const {
    out.noalias() = laplacian * v;
    out *= 2;
  }
};

// log det X + tr(X^-1 S) for n x n covariance matrices X and S, from m samples each.
struct GaussianLikelihood {
  MatrixXd x, s, inverse, whitened;

  GaussianLikelihood(Index n, Index m) : x(make_normal_matrix(n, m, 1)), s(make_normal_matrix(n, m, 2)) {
    x = x * x.transpose();
    s = s * s.transpose();
  }

  auto make_cost() const {
    return [&s = s](auto x) {
      const auto cholesky = ((x + x.transpose()) / 2).llt();
      return 2 * cholesky.matrixLLT().diagonal().array().log().sum() +
             cholesky.solve(s.cast<typename decltype(x)::Scalar>()).trace();
    };
  }
  double compute_gradient(MatrixXd& out) {
    const Eigen::LLT<MatrixXd> cholesky(x);
    inverse = cholesky.solve(MatrixXd::Identity(x.rows(), x.cols()));
    whitened.noalias() = inverse * s * inverse;
    out = inverse - whitened;
    return 2 * cholesky.matrixLLT().diagonal().array().log().sum() + inverse.cwiseProduct(s).sum();
  }
  void multiply_hessian(const MatrixXd& v, MatrixXd& out) const {
    const MatrixXd half = inverse * ((v + v.transpose()) / 2) * (whitened - inverse / 2);
    out = half + half.transpose();
  }
};

// |W o (U V' - M)|^2 for n x n data W and M. The point holds the k columns of U, then those of V.
struct WeightedLowRank {
  MatrixXd x, weights, data, residual, change;

  WeightedLowRank(Index n, Index k)
      : x(make_normal_matrix(n, 2 * k, 1)), weights(make_normal_matrix(n, n, 2)), data(make_normal_matrix(n, n, 3)) {}

  static auto get_u(auto& x) { return x.leftCols(x.cols() / 2); }
  static auto get_v(auto& x) { return x.rightCols(x.cols() / 2); }

  auto make_cost() const {
    return [this](auto x) { return weights.cwiseProduct(get_u(x) * get_v(x).transpose() - data).squaredNorm(); };
  }
  double compute_gradient(MatrixXd& out) {
    change.noalias() = get_u(x) * get_v(x).transpose();
    residual = 2 * weights.array().square() * (change - data).array();
    get_u(out).noalias() = residual * get_v(x);
    get_v(out).noalias() = residual.transpose() * get_u(x);
    return residual.cwiseProduct(change - data).sum() / 2;
  }
  void multiply_hessian(const MatrixXd& v, MatrixXd& out) {
    change.noalias() = get_u(v) * get_v(x).transpose() + get_u(x) * get_v(v).transpose();
    change.array() *= 2 * weights.array().square();
    get_u(out).noalias() = change * get_v(x) + residual * get_v(v);
    get_v(out).noalias() = change.transpose() * get_u(x) + residual.transpose() * get_u(v);
  }
};

// The arguments are two sizes, whether to time a Hessian product, and whether to time the automatic version.
template <class Case>
void time_derivative(State& state) {
  const linalg::ThreadLimit thread_limit(1);
  Case instance(state.range(0), state.range(1));
  const bool is_hessian = state.range(2) != 0;
  using Scalar = decltype(instance.x)::Scalar;
  const auto v = make_normal_matrix<Scalar>(instance.x.rows(), instance.x.cols(), 4);
  const auto problem = make_autodiff_problem(BasicEuclideanMatrices<Scalar>(v.rows(), v.cols()), instance.make_cost());
  const auto evaluator = problem.make_evaluator();
  auto written = v;
  auto automatic = v;

  const auto evaluate = [&](bool is_automatic, bool is_product) {
    if (is_product) {
      return is_automatic ? evaluator->hessian(as_span(v), as_span(automatic)) : instance.multiply_hessian(v, written);
    }
    if (!is_automatic) return benchmark::DoNotOptimize(instance.compute_gradient(written));
    evaluator->move_to(as_span(instance.x));
    benchmark::DoNotOptimize(evaluator->cost());
    evaluator->gradient(as_span(automatic));
  };
  // An evaluator's first recordings also allocate its memory and examine the data.
  for (const bool is_product : {false, false, false, is_hessian}) {
    evaluate(false, is_product);
    evaluate(true, is_product);
  }
  if (!automatic.isApprox(written, 1e-10)) return state.SkipWithError("the two derivatives differ");
  for ([[maybe_unused]] auto iteration : state) evaluate(state.range(3) != 0, is_hessian);
}

template <Index... Sizes>
void add_sizes(benchmark::internal::Benchmark* family) {
  const std::array sizes{Sizes...};
  family->ArgNames({"", "", "hessian", "automatic"})->Unit(benchmark::kMicrosecond);
  for (std::size_t k = 0; k < sizes.size(); k += 2) family->ArgsProduct({{sizes[k]}, {sizes[k + 1]}, {0, 1}, {0, 1}});
}

BENCHMARK(time_derivative<Brockett>)->Apply(add_sizes<200, 10, 1000, 50, 1000, 3, 1000, 1>);
BENCHMARK(time_derivative<LeastSquares>)->Apply(add_sizes<200, 10, 500, 1>);
BENCHMARK(time_derivative<LogCosh>)->Apply(add_sizes<10, 10000, 50, 2000>);
BENCHMARK(time_derivative<Logistic>)->Apply(add_sizes<100, 5000>);
BENCHMARK(time_derivative<Thomson>)->Apply(add_sizes<500, 3>);
BENCHMARK(time_derivative<PhaseRetrieval>)->Apply(add_sizes<128, 1024>);
BENCHMARK(time_derivative<GridEnergy>)->Apply(add_sizes<100, 5>);
BENCHMARK(time_derivative<GaussianLikelihood>)->Apply(add_sizes<60, 200>);
BENCHMARK(time_derivative<WeightedLowRank>)->Apply(add_sizes<300, 8>);

}  // namespace
}  // namespace ridable
