#pragma once

#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>

#include <array>

namespace ridable::linalg {

/// Selects L or R.
enum class Factor { left, right };

constexpr std::array both_factors{Factor::left, Factor::right};

constexpr Factor get_other_factor(Factor factor) { return factor == Factor::left ? Factor::right : Factor::left; }

/// f = |S|^2 / 2 and its derivatives, where S = L R' - M on the stored entries of a real matrix M. Factors and
/// directions are stacked as [L; R] in row-major order. Recomputing S in each kernel is faster than storing it.
class RIDABLE_API SampledResidual {
 public:
  /// `m` and `m_transpose` must outlive this object.
  SampledResidual(const SparseMatrix& m, const SparseMatrix& m_transpose, Index rank);

  /// Sets the current point and returns f.
  double move_to(ConstSpan factors);

  /// out = (S R, S'L)
  void compute_gradient(Span out);
  void apply_hessian(ConstSpan direction, Span out);

  /// Writes only S R or S'L at `factors` to `out`, and returns |S|^2. Call move_to() before the other methods.
  double compute_partial_gradient(ConstSpan factors, Factor factor, Span out);

  /// Writes `scale` S to `out`, in the order of the entries of M.
  void write_residuals(double scale, std::span<float> out);

  /// Returns the coefficients of the cubic d/dt f(factors + t direction), in order of increasing degree.
  std::array<double, 4> compute_slope_coefficients(ConstSpan direction);

  /// Kernel arguments for the factor indexed by the rows of `m`. Rows are zero-padded to `stride` elements.
  struct FactorView {
    const SparseMatrix& m;
    Index stride;
    const double* row_factor;
    const double* column_factor;
    const double* row_direction;
    const double* column_direction;
    double* out;

    Index estimate_work_per_row() const { return (1 + m.nonzero_count() / m.rows()) * (1 + stride / 4); }
  };

 private:
  FactorView make_left_view(Vector& out);
  FactorView make_right_view(Vector& out);
  void pad_rows(ConstSpan source, Vector& destination) const;
  void unpad_rows(const Vector& source, Span destination) const;

  const SparseMatrix& m_;
  const SparseMatrix& m_transpose_;
  Index rank_;
  Index stride_;
  Index row_count_;
  Vector factors_;
  Vector direction_;
  Vector gradient_;
  Vector product_;
};

}  // namespace ridable::linalg
