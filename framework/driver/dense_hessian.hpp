#pragma once

#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/linalg/eigen/symmetric_eigen.hpp>

namespace ridable {

/// The Riemannian Hessian H at a run's current point, in an orthonormal basis of the tangent space.
class RIDABLE_API DenseHessian {
 public:
  enum class Symmetries { keep, remove };
  /// `scaled_vectors` decomposes D^-1 H D^-1 instead of H, for a diagonal D <= 1 that equilibrates it. This preserves
  /// the signs of the eigenvalues, and resolves them for variables of any magnitude.
  enum class Output { values, vectors, scaled_vectors };

  explicit DenseHessian(RunState& run) : run_(run) {}

  /// Takes one Hessian product per dimension. The matrix is NaN if the run must stop.
  void evaluate(Symmetries symmetries = Symmetries::remove, Precision precision = Precision::full);
  /// Repeats the products along the eigenvectors, which resolves small eigenvalues that large ones had swamped.
  void evaluate_in_eigenbasis();
  /// Each entry of D is at least `memory` times its previous value, and the reciprocal of its entry in `max_scales`.
  void decompose(Output output, double memory = 0, ConstSpan max_scales = {});

  /// Faster than decompose(). Returns infinity for a tangent space of dimension 0.
  double compute_min_eigenvalue();

  /// In ascending order; NaN if the Hessian is not finite.
  ConstSpan eigenvalues() const { return eigensolver_ ? eigensolver_->values() : ConstSpan(); }
  /// The tangent d with |D d| = 1 and <d, H d> = eigenvalues()[k].
  ConstSpan eigenvector(Index k) const { return as_span(vectors_).subspan(k * vectors_.rows(), vectors_.rows()); }
  /// The error of the eigenvalues from the eigensolver, and from the products as far as their asymmetry shows it.
  double eigenvalue_error() const { return eigenvalue_error_; }

 private:
  void compute_matrix(Precision precision);
  const Eigen::MatrixXd& symmetrize(const Eigen::VectorXd& scales);
  Eigen::VectorXd equilibrate(double memory);

  RunState& run_;
  Eigen::MatrixXd basis_;
  std::vector<Index> pivots_;  // the tangent coordinate from which each basis vector derives
  Eigen::MatrixXd matrix_;
  Eigen::MatrixXd symmetric_matrix_;
  Eigen::MatrixXd vectors_;
  Eigen::VectorXd previous_weights_;
  std::optional<linalg::SymmetricEigen> eigensolver_;
  double eigenvalue_error_ = 0;
};

}  // namespace ridable
