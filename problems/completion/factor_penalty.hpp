// The quadratic penalty on x = [L; R] of a FactorModel with factors [L0; R0]:
//   sum_ik weights_ik (x_ik - centers_ik)^2 / 2 + sum_blocks |Q'D (R - R0) A|^2 / 2
// The weights refer to the basis of R0, and the second term selects that basis among all (L G, R G'^-1), along which
// the cost would otherwise be nearly flat. In each connected block of entries, D^2 has the entry counts of the columns,
// and Q is an orthonormal basis of D R0. The diagonal A^2 has the mean squares of the columns of L0, so the term's
// curvature is similar to that of the residuals.
#pragma once

#include <ridable/problems/completion/variational_bayes.hpp>

#include <vector>

namespace ridable {

class FactorPenalty {
 public:
  FactorPenalty(const ObservedEntries& observed_entries, FactorModel model);

  /// Writes the gradient at `x` to `out`, and returns the penalty.
  double compute_gradient(ConstSpan x, Span out) const;

  /// Adds the Hessian times `v` to `out`.
  void add_hessian_product(ConstSpan v, Span out) const;

 private:
  struct Block {
    std::vector<Index> rows;  // of R, as indices into [L; R]
    Array basis;              // D Q
  };

  // Adds the gradient of the second term at R0 + `offset` to `out`, and returns the term.
  double add_basis_term(ConstSpan offset, Span out) const;

  FactorModel model_;
  Vector mean_squares_;
  std::vector<Block> blocks_;
};

}  // namespace ridable
