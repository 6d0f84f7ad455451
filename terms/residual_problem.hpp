// A least-squares problem that is given as one function for all residuals, on any manifold.
#pragma once

#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>
#include <ridable/framework/problem.hpp>
#include <ridable/terms/variable_layout.hpp>

#include <functional>

namespace ridable {

struct ResidualFunctions {
  /// Each row of the result is one term. Its shape must not change.
  std::function<Array(ConstSpan x)> residuals;
  /// Optional: the Euclidean derivatives of the flattened residuals.
  std::function<AnyMatrix(ConstSpan x)> jacobian{};
  /// Optional, in place of `jacobian`: its products with consecutive directions in the layout of a point, as rows.
  std::function<Array(ConstSpan x, ConstSpan directions)> jacobian_products{};
  /// Optional, without `jacobian`: a matrix that stores every entry of the Jacobian that may be nonzero.
  std::optional<SparseMatrix> sparsity{};
  /// The coordinate to which each column of `jacobian` and `sparsity` belongs.
  std::vector<Index> column_coordinates;
  /// Optional: replaces each term's squared norm s by rho(s), and writes rho'(s) to `slopes`.
  std::function<void(Span squared_norms, Span slopes)> loss{};
};

class RIDABLE_API ResidualProblem : public Problem {
 public:
  ResidualProblem(std::shared_ptr<const Manifold> manifold, ResidualFunctions functions);

  const Manifold& manifold() const override { return *manifold_; }
  std::unique_ptr<Evaluator> make_evaluator() const override;
  std::unique_ptr<Workspace> make_workspace() const override;
  std::unique_ptr<Preconditioner> make_preconditioner() const override;
  std::string preferred_solver() const override { return "levenberg-marquardt"; }

  /// Returns the block of the inverse of J'J at `x` for the tangent `coefficients`. Throws InputError if it is
  /// singular.
  Array compute_covariance(ConstSpan x, std::span<const Index> coefficients) const;
  /// Returns the derivative of the point's coordinates along each of those tangent coefficients, as rows.
  Array compute_basis(ConstSpan x, std::span<const Index> coefficients) const;

 private:
  void validate_coefficients(std::span<const Index> coefficients) const;

  std::shared_ptr<const Manifold> manifold_;
  ResidualFunctions functions_;
  VariableLayout layout_;
};

}  // namespace ridable
