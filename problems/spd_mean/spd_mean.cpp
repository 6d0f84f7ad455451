#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/orthonormal_frames.hpp>
#include <ridable/framework/linalg/dense/square_matrix.hpp>
#include <ridable/framework/linalg/eigen/gram_spectrum.hpp>
#include <ridable/framework/linalg/entry_precision.hpp>
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/registry/job.hpp>
#include <ridable/problems/spd_mean/spd_mean.hpp>

#include <deque>
#include <optional>
#include <tuple>

namespace ridable {
namespace {

using linalg::GemmMode;

void multiply_square(Index n, GemmMode mode, ConstSpan a, ConstSpan b, Span out, double beta = 0) {
  linalg::gemm(Field::real, n, mode, a, b, out, 1, beta);
}

Index get_matrix_order(const Array& matrices) {
  const Shape& shape = matrices.shape();
  require(shape.size() == 3 && shape[1] == shape[2] && !matrices.empty(),
          "spd-mean: matrices must have shape count x n x n, got {}", format_shape(shape));
  require(matrices.field() == Field::real, "spd-mean: matrices must be real, got complex");
  return shape[1];
}

// Each partition has whole matrices, on which it does work of order n^3.
int choose_matrix_partition_count(Index matrix_count, Index n) {
  return static_cast<int>(std::min<Index>(linalg::choose_partition_count(matrix_count * n * n * n), matrix_count));
}

void require_finite_symmetric(ConstSpan entries, Index n, Index matrix_number) {
  for (const double entry : entries) {
    require(std::isfinite(entry), "spd-mean: entries of matrix {} must be finite, got {}", matrix_number, entry);
  }
  const auto a = as_row_matrix(entries, n, n);
  std::optional<linalg::EntryPrecision> precision;
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) {
      const double diagonal_scale = std::sqrt(std::abs(a(i, i))) * std::sqrt(std::abs(a(j, j)));
      if (std::abs(a(i, j) - a(j, i)) <= 1e-10 * diagonal_scale) continue;
      if (!precision) precision.emplace(entries);
      require(precision->explains_difference(a(i, j), a(j, i), diagonal_scale),
              "spd-mean: matrix {0} is not symmetric: entry ({1}, {2}) is {3}, but entry ({2}, {1}) is {4}",
              matrix_number, i + 1, j + 1, a(i, j), a(j, i));
    }
  }
}

}  // namespace

class SpdMean::KarcherEvaluator : public Evaluator {
 public:
  explicit KarcherEvaluator(const SpdMean& problem)
      : Evaluator(Derivatives::riemannian),
        problem_(problem),
        n_(problem.n_),
        cholesky_factor_(n_ * n_),
        inverse_factor_(n_ * n_),
        gradient_(n_ * n_),
        eigenvectors_and_weights_(2 * problem.factors_.size()),
        log_eigenvalues_(problem.matrix_count_ * n_) {
    const int partition_count = choose_matrix_partition_count(problem.matrix_count_, n_);
    while (std::ssize(workspaces_) < partition_count) workspaces_.emplace_back(n_);
  }

  void move_to(ConstSpan x) override {
    x_ = x;
    has_weights_ = false;
    linalg::copy(x, cholesky_factor_);
    linalg::factor_cholesky(Field::real, n_, cholesky_factor_);
    linalg::invert_lower_triangular(Field::real, n_, cholesky_factor_, inverse_factor_);
    compute_mean(-1, gradient_, [&](PartitionWorkspace& workspace, Index i, Span sum) {
      multiply_square(n_, GemmMode::no_adjoint, inverse_factor_, problem_.get_factor(i), workspace.partial_product);
      workspace.spectrum.decompose(workspace.partial_product, get_eigenvectors(i), get_log_eigenvalues(i));
      as_vector(get_log_eigenvalues(i)).array() += problem_.log_scales_[i];
      workspace.spectrum.reconstruct_matrix(get_eigenvectors(i), get_log_eigenvalues(i), sum, 1);
    });
  }

  double cost() override { return linalg::dot(log_eigenvalues_, log_eigenvalues_) / (2 * matrix_count()); }
  void gradient(Span out) override { linalg::copy(gradient_, out); }

  void hessian(ConstSpan v, Span out) override { apply_hessian<double>(v, out); }
  void rough_hessian(ConstSpan v, Span out) override { apply_hessian<float>(v, out); }

  // The gradient norm bounds the distance to the mean, which is a relative error, so the typical scale is 1. Rounding
  // X perturbs the gradient by epsilon times the condition number of X scaled to a unit diagonal.
  std::optional<GradientScale> scale() override {
    constexpr double max_condition_term = 1e12;
    double condition_estimate = 0;
    for (Index j = 0; j < n_; ++j) {
      condition_estimate += (std::sqrt(x_[j * (n_ + 1)]) * as_matrix(inverse_factor_, n_, n_).col(j)).squaredNorm();
    }
    return {{.typical = 1, .magnitude = std::sqrt(cost()) + std::min(condition_estimate / 8, max_condition_term)}};
  }

  bool certifies(double tolerance) override { return linalg::norm(gradient_) <= tolerance; }

 private:
  template <class T>
  struct ProductWorkspace {
    explicit ProductWorkspace(Index n) : u(n, n), partial_product(n, n), full_product(n, n) {}

    DynamicMatrix<T> u;
    DynamicMatrix<T> partial_product;
    DynamicMatrix<T> full_product;
  };

  struct PartitionWorkspace {
    explicit PartitionWorkspace(Index n) : spectrum(n), partial_product(n * n), product_workspaces(n, n) {}

    linalg::GramSpectrum spectrum;
    Vector partial_product;
    std::tuple<ProductWorkspace<float>, ProductWorkspace<double>> product_workspaces;
  };

  // `v` is normalized to avoid overflow and underflow when T is float.
  template <class T>
  void apply_hessian(ConstSpan v, Span out) {
    const double v_norm = std::max(linalg::norm(v), std::numeric_limits<double>::min());
    auto& w = std::get<DynamicMatrix<T>>(directions_);
    w = (as_matrix(v, n_, n_) / v_norm).cast<T>();
    compute_mean(v_norm, out, [&](PartitionWorkspace& workspace, Index i, Span sum) {
      if (!has_weights_) compute_weights(get_log_eigenvalues(i), workspace.partial_product, get_weights(i));
      auto& [u, partial_product, full_product] = std::get<ProductWorkspace<T>>(workspace.product_workspaces);
      u = as_matrix(get_eigenvectors(i), n_, n_).cast<T>();
      linalg::multiply(w, u, partial_product);
      linalg::multiply(partial_product.transpose(), u, full_product);
      full_product.array() *= as_matrix(get_weights(i), n_, n_).array().cast<T>();
      linalg::multiply(u, full_product, partial_product);
      linalg::multiply(partial_product, u.transpose(), full_product);
      as_matrix(sum, n_, n_) += full_product.template cast<double>();
    });
    has_weights_ = true;
  }

  // out = scale_factor * the mean of the terms, where add_term(workspace, i, sum) adds term i to `sum`.
  void compute_mean(double scale_factor, Span out, FunctionRef<void(PartitionWorkspace&, Index, Span)> add_term) {
    const auto partition_count = static_cast<int>(workspaces_.size());
    linalg::sum_partitions(partition_count, out, partial_sums_, [&](int partition_index, Span sum) {
      const linalg::Range matrices = linalg::partition(problem_.matrix_count_, partition_index, partition_count, 1);
      for (Index i = matrices.begin; i < matrices.end; ++i) add_term(workspaces_[partition_index], i, sum);
    });
    linalg::scale(scale_factor / matrix_count(), out, out);
    linalg::make_hermitian(Field::real, n_, out);
  }

  // Writes C to `out`. c coth c = c (e_a + e_b) / |e_a - e_b| for eigenvalues e; small c uses the Taylor series.
  void compute_weights(ConstSpan log_eigenvalues, Span eigenvalues, Span out) const {
    const double max_log_eigenvalue = as_vector(log_eigenvalues).maxCoeff();
    for (Index a = 0; a < n_; ++a) {
      eigenvalues[a] = std::exp(log_eigenvalues[a] - max_log_eigenvalue);
      for (Index b = 0; b <= a; ++b) {
        const double c = std::abs(log_eigenvalues[a] - log_eigenvalues[b]) / 2;
        const double difference = std::abs(eigenvalues[a] - eigenvalues[b]);
        out[a * n_ + b] = out[b * n_ + a] = c < 1e-3 || difference == 0
                                                ? std::max(c, 1 + std::min(c * c, 1e-6) / 3)
                                                : c * (eigenvalues[a] + eigenvalues[b]) / difference;
      }
    }
  }

  double matrix_count() const { return static_cast<double>(problem_.matrix_count_); }
  Span get_eigenvectors(Index i) { return Span(eigenvectors_and_weights_).subspan(2 * i * n_ * n_, n_ * n_); }
  Span get_weights(Index i) { return Span(eigenvectors_and_weights_).subspan((2 * i + 1) * n_ * n_, n_ * n_); }
  Span get_log_eigenvalues(Index i) { return Span(log_eigenvalues_).subspan(i * n_, n_); }

  const SpdMean& problem_;
  Index n_;
  ConstSpan x_;
  Vector cholesky_factor_;
  Vector inverse_factor_;
  Vector gradient_;
  Vector eigenvectors_and_weights_;  // U_0, C_0, U_1, C_1, ...
  Vector log_eigenvalues_;
  Vector partial_sums_;
  std::tuple<Eigen::MatrixXf, Eigen::MatrixXd> directions_;
  bool has_weights_ = false;
  std::deque<PartitionWorkspace> workspaces_;
};

SpdMean::SpdMean(const Array& matrices)
    : ProblemOn(SymmetricPositiveDefinite(get_matrix_order(matrices))),
      n_(matrices.shape()[1]),
      matrix_count_(matrices.rows()) {
  require_memory(7.0 * sizeof(double) * static_cast<double>(matrices.size()), "the spd-mean workspace");
  factors_.resize(matrices.size());
  log_scales_.resize(matrix_count_);
  const auto factor_matrix = [&](Index i) {
    const Span a = Span(factors_).subspan(i * n_ * n_, n_ * n_);
    linalg::copy(matrices.values().subspan(i * n_ * n_, n_ * n_), a);
    require_finite_symmetric(a, n_, i + 1);
    linalg::make_hermitian(Field::real, n_, a);
    require(linalg::factor_cholesky(Field::real, n_, a), "spd-mean: matrix {} of {} is not positive definite", i + 1,
            matrix_count_);
    const double mean_log_diagonal = as_matrix(a, n_, n_).diagonal().array().log().mean();
    linalg::scale(std::exp(-mean_log_diagonal), a, a);
    log_scales_[i] = 2 * mean_log_diagonal;
  };
  // Only this thread sees a cancellation, so it polls between batches of some milliseconds.
  const Index batch_size = linalg::get_thread_count() * (1 + (Index{1} << 26) / ((n_ + 16) * n_ * n_));
  for (Index first = 0; first < matrix_count_; first += batch_size) {
    poll_cancellation();  // may throw
    const auto factor_in_batch = [&](Index i) { factor_matrix(first + i); };
    linalg::parallel_for_each(std::min(batch_size, matrix_count_ - first), n_ * n_ * n_, factor_in_batch, 1);
  }
}

std::unique_ptr<Evaluator> SpdMean::make_evaluator() const { return std::make_unique<KarcherEvaluator>(*this); }

// The initial point is P (P'Q Q'P)^(-1/2) P', the geodesic midpoint of the arithmetic mean P P' and the harmonic
// mean (Q Q')^-1, scaled to the determinant of the Karcher mean. It is exact for two matrices.
void SpdMean::start(Random& /*random*/, Span out) const {
  Vector sums(2 * out.size());
  Vector workspace;
  const int partition_count = choose_matrix_partition_count(matrix_count_, n_);
  linalg::sum_partitions(partition_count, sums, workspace, [&](int partition_index, Span sum) {
    Vector inverse(out.size());
    const linalg::Range matrices = linalg::partition(matrix_count_, partition_index, partition_count, 1);
    for (Index i = matrices.begin; i < matrices.end; ++i) {
      multiply_square(n_, GemmMode::adjoint_second, get_factor(i), get_factor(i), sum.first(out.size()), 1);
      linalg::invert_lower_triangular(Field::real, n_, get_factor(i), inverse);
      multiply_square(n_, GemmMode::adjoint_first, inverse, inverse, sum.last(out.size()), 1);
    }
  });
  const Span p = Span(sums).first(out.size());
  const Span q = Span(sums).last(out.size());
  workspace.resize(out.size());
  // Increase the diagonals so that rounding cannot make either sum indefinite.
  for (const Span sum : {p, q}) {
    as_matrix(sum, n_, n_).diagonal() *= 1 + 4 * static_cast<double>(n_) * epsilon;
    linalg::factor_cholesky(Field::real, n_, sum);
  }

  linalg::GramSpectrum spectrum(n_);
  Vector eigenvalues(n_);
  multiply_square(n_, GemmMode::adjoint_first, p, q, workspace);
  spectrum.decompose(workspace, q, eigenvalues);
  const double mean_log_diagonal = as_matrix(p, n_, n_).diagonal().array().log().mean();
  auto log_eigenvalues = as_vector(eigenvalues).array();
  log_eigenvalues = ((log_eigenvalues.mean() - log_eigenvalues) / 2 - 2 * mean_log_diagonal).exp().eval();
  multiply_square(n_, GemmMode::no_adjoint, p, q, workspace);
  spectrum.reconstruct_matrix(workspace, eigenvalues, out);
  linalg::scale(std::exp(as_vector(log_scales_).mean()), out, out);
  linalg::make_hermitian(Field::real, n_, out);
}

void SpdMean::describe(Answer& answer) const { answer.output = answer.point.reshape({n_, n_}); }

}  // namespace ridable
