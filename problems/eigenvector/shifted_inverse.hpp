// Shift-and-invert preconditioner: approximates (B - shift M)^-1 in whitened coordinates, where the shift is slightly
// below the smallest eigenvalue. It is inactive at first, then diagonal, then a Cholesky factorization. Each stage is
// built only after the iterations have cost as much as building it; this schedule is our own heuristic.
#pragma once

#include <ridable/framework/abilities.hpp>
#include <ridable/problems/eigenvector/shifted_factor.hpp>

#include <optional>

namespace ridable::spectral {

/// For `column_count` > 1, the cost must be the sum of the columns' Rayleigh quotients; all columns use the same shift.
class ShiftedInversePreconditioner : public Preconditioner {
 public:
  ShiftedInversePreconditioner(const Pencil& pencil, Index column_count)
      : pencil_(pencil), column_count_(static_cast<double>(column_count)) {}

  bool adapt(Iterate& iterate, Index product_count) override;
  bool ready() const override { return is_factored() || !inverse_diagonal_.empty(); }
  void apply(ConstSpan x, ConstSpan v, Span out) override;

 private:
  bool is_factored() const { return factor_ && factor_->is_factored(); }
  bool try_diagonal_preconditioner(double quotient, double residual);
  bool should_order(Index product_count, double residual, double target_residual);
  bool should_factor(Index product_count) const;
  void solve_column(ConstSpan v, Span out);

  const Pencil& pencil_;
  double column_count_;
  Vector inverse_diagonal_;
  std::optional<ShiftedFactor> factor_;
  Pencil::Workspace workspace_;
  Index checkpoint_product_count_ = 0;
  double checkpoint_residual_ = infinity;
  Index product_count_at_last_update_ = 0;
  Index diagonal_update_product_count_ = 0;
};

}  // namespace ridable::spectral
