#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/eigen/symmetric_eigen.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/linalg/views.hpp>

#include <Eigen/Eigenvalues>

namespace ridable::linalg {

struct SymmetricEigen::Solver : Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> {
  using SelfAdjointEigenSolver::SelfAdjointEigenSolver;

  Vector nan_matrix;  // the result if the last matrix was not finite, and otherwise empty
};

SymmetricEigen::SymmetricEigen(Index size) : size_(size) {
  require_memory(8.0 * static_cast<double>(size) * static_cast<double>(size), "the dense eigendecomposition");
  solver_ = std::make_unique<Solver>(size);
}

SymmetricEigen::~SymmetricEigen() = default;

void SymmetricEigen::compute(ConstSpan matrix, bool compute_eigenvectors) {
  solver_->nan_matrix.assign(all_finite(matrix) ? 0 : matrix.size(), not_a_number);
  if (!solver_->nan_matrix.empty()) return;
  solver_->compute(as_matrix(matrix, size_, size_),
                   compute_eigenvectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
}

ConstSpan SymmetricEigen::values() const {
  return solver_->nan_matrix.empty() ? as_span(solver_->eigenvalues()) : vectors().first(size_);
}

ConstSpan SymmetricEigen::vectors() const {
  return solver_->nan_matrix.empty() ? as_span(solver_->eigenvectors()) : ConstSpan(solver_->nan_matrix);
}

void compute_inverse_sqrt(Index n, Span matrix, double min_eigenvalue) {
  SymmetricEigen eigen(n);
  eigen.compute(matrix);
  const auto eigenvectors = as_matrix(eigen.vectors(), n, n);
  const Eigen::MatrixXd scaled_eigenvectors =
      eigenvectors * as_vector(eigen.values()).array().max(min_eigenvalue).rsqrt().matrix().asDiagonal();
  multiply(scaled_eigenvectors, eigenvectors.transpose(), as_matrix(matrix, n, n));
}

double compute_smallest_eigenvalue(Index n, ConstSpan matrix) {
  if (!all_finite(matrix)) return not_a_number;
  const double scale = std::max(as_vector(matrix).lpNorm<Eigen::Infinity>(), std::numeric_limits<double>::min());
  const Eigen::Tridiagonalization<Eigen::MatrixXd> tridiagonal(as_matrix(matrix, n, n) / scale);
  const Eigen::VectorXd diagonal = tridiagonal.diagonal();
  const Eigen::VectorXd squared_off_diagonal = tridiagonal.subDiagonal().cwiseAbs2();
  return scale * compute_smallest_tridiagonal_eigenvalue(as_span(diagonal), as_span(squared_off_diagonal));
}

// Bisection on x: T - x I is positive definite if and only if all pivots of its LDL' factorization are positive.
double compute_smallest_tridiagonal_eigenvalue(ConstSpan diagonal, ConstSpan squared_off_diagonal) {
  const auto is_below_spectrum = [&](double x) {
    double pivot = diagonal[0] - x;
    for (std::size_t i = 1; i < diagonal.size() && pivot > 0; ++i) {
      pivot = diagonal[i] - x - squared_off_diagonal[i - 1] / pivot;
    }
    return pivot > 0;
  };
  double high = as_vector(diagonal).minCoeff();
  if (diagonal.size() == 1) return high;
  double low = is_below_spectrum(0) ? 0 : high - 2 * std::sqrt(as_vector(squared_off_diagonal).maxCoeff());
  for (int i = 0; i < 100 && high - low > 1e-7 * std::abs(high); ++i) {
    const double middle = (low + high) / 2;
    (is_below_spectrum(middle) ? low : high) = middle;
  }
  return high;
}

}  // namespace ridable::linalg
