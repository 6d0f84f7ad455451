#include <ridable/framework/driver/dense_hessian.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/tangent_basis.hpp>

#include <numeric>

namespace ridable {
namespace {

Span get_column(Eigen::MatrixXd& matrix, Index j) {
  return {matrix.col(j).data(), static_cast<std::size_t>(matrix.rows())};
}

}  // namespace

void DenseHessian::evaluate(Symmetries symmetries, Precision precision) {
  Iterate& current = run_.current();
  const Index size = run_.manifold().tangent_size();
  SubspaceBasis basis = symmetries == Symmetries::keep ? compute_tangent_basis(run_.manifold(), current.space())
                                                       : compute_range_basis(size, [&](Span v) { current.project(v); });
  pivots_ = std::move(basis.pivots);
  basis_ = as_matrix(basis.vectors, size, std::ssize(pivots_));
  compute_matrix(precision);
}

void DenseHessian::evaluate_in_eigenbasis() {
  basis_ = vectors_;
  compute_matrix(Precision::full);
}

void DenseHessian::compute_matrix(Precision precision) {
  Eigen::MatrixXd products = Eigen::MatrixXd::Constant(basis_.rows(), basis_.cols(), not_a_number);
  for (Index k = 0; k < basis_.cols() && !run_.poll_stop_request(); ++k) {
    run_.current().apply_hessian(get_column(basis_, k), get_column(products, k), precision);
  }
  matrix_.resize(basis_.cols(), basis_.cols());
  if (matrix_.size() > 0) linalg::multiply(basis_.transpose(), products, matrix_);
}

const Eigen::MatrixXd& DenseHessian::symmetrize(const Eigen::VectorXd& scales) {
  const auto scaled = scales.asDiagonal() * matrix_ * scales.asDiagonal();
  symmetric_matrix_ = (scaled + scaled.transpose()) / 2;
  eigenvalue_error_ = 2 * (scaled - symmetric_matrix_).norm() + 8 * epsilon * symmetric_matrix_.norm();
  return symmetric_matrix_;
}

double DenseHessian::compute_min_eigenvalue() {
  const Index n = matrix_.rows();
  return n == 0 ? infinity : linalg::compute_smallest_eigenvalue(n, as_span(symmetrize(Eigen::VectorXd::Ones(n))));
}

void DenseHessian::decompose(Output output, double memory, ConstSpan max_scales) {
  const Index n = matrix_.rows();
  if (n == 0) return eigensolver_.reset();
  if (std::ssize(eigenvalues()) != n) eigensolver_.emplace(n);
  Eigen::VectorXd scales = Eigen::VectorXd::Ones(n);
  if (output == Output::scaled_vectors) scales = equilibrate(memory).cwiseInverse();
  for (Index k = 0; k < n && !max_scales.empty(); ++k) scales[k] = std::min(scales[k], max_scales[pivots_[k]]);
  eigensolver_->compute(as_span(symmetrize(scales)), output != Output::values);
  if (output == Output::values) return;
  const Eigen::MatrixXd coefficients = scales.asDiagonal() * as_matrix(eigensolver_->vectors(), n, n);
  vectors_.resize(basis_.rows(), n);
  linalg::multiply(basis_, coefficients, vectors_);
}

// Bunch, "Equilibration of symmetric matrices in the max-norm", 1971, in the order of decreasing diagonal entries.
Eigen::VectorXd DenseHessian::equilibrate(double memory) {
  if (!matrix_.allFinite()) return Eigen::VectorXd::Ones(matrix_.rows());
  if (previous_weights_.size() == 0) previous_weights_.setZero(basis_.rows());
  std::vector<Index> order(pivots_.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, std::greater(), [&](Index k) { return std::abs(matrix_(k, k)); });
  Eigen::VectorXd weights = Eigen::VectorXd::Constant(matrix_.rows(), infinity);
  const double max_weight = std::sqrt(matrix_.cwiseAbs().maxCoeff());
  for (const Index k : order) {
    const double off_diagonal_bound = matrix_.col(k).cwiseAbs().cwiseQuotient(weights).maxCoeff();
    double& weight = previous_weights_[pivots_[k]];
    weight = std::max({std::sqrt(std::abs(matrix_(k, k))), off_diagonal_bound, memory * weight});
    weights[k] = weight > 0 ? std::max(weight, epsilon * epsilon * max_weight) : max_weight > 0 ? max_weight : 1;
  }
  return weights / weights.maxCoeff();
}

}  // namespace ridable
