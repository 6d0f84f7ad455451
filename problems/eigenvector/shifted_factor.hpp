#pragma once

#include <ridable/framework/linalg/sparse/cholesky.hpp>
#include <ridable/problems/eigenvector/pencil.hpp>

#include <optional>
#include <vector>

namespace ridable::spectral {

/// The Cholesky factor of B - shift M, for a shift slightly below the smallest eigenvalue.
class ShiftedFactor {
 public:
  /// Runs only the ordering and the symbolic analysis.
  explicit ShiftedFactor(const Pencil& pencil);

  double flop_count() const { return flop_count_; }
  double entry_count() const { return entry_count_; }
  /// Whether the factor takes at most 1 GB, or twice the storage of the matrix.
  bool fits_memory_budget() const;

  bool is_factored() const { return is_factored_; }
  double shift() const { return shift_; }
  double min_failed_shift() const { return min_failed_shift_; }

  /// Returns the candidate shifts in descending order, for a smallest eigenvalue that is at most `quotient` and
  /// probably within `error` of it.
  std::vector<double> list_shifts(double quotient, double error) const;

  /// Factors at the first positive definite shift of list_shifts(). Returns false if the factor is unchanged.
  bool factor_below(double quotient, double error);

  /// As Cholesky::solve().
  void solve(Span b, Index column_count = 1) { cholesky_->solve(b, column_count); }

 private:
  void analyze(double shift);

  const Pencil& pencil_;
  std::optional<linalg::Cholesky> cholesky_;
  double flop_count_;
  double entry_count_;
  bool is_factored_ = false;
  double shift_ = -infinity;
  double min_failed_shift_ = infinity;
};

}  // namespace ridable::spectral
