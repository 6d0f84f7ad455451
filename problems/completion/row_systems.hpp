#pragma once

#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>

namespace ridable::linalg {

/// The normal matrices of alternating least squares, one for each row i of a sparse matrix M:
///   H_i = diag(weights_i) + sum_j y_j y_j', over the stored entries (i, j)
/// Their Cholesky factors C_i are computed in single precision and slightly damped, so they are preconditioners.
/// All arguments are row-major with `rank` columns.
class RIDABLE_API RowSystems {
 public:
  /// `m` must outlive this object. `unit` is the typical magnitude of its entries, which keeps floats in range.
  RowSystems(const SparseMatrix& m, Index rank, double unit);

  /// Computes each C_i. Writes the diagonal of sum_j y_j y_j' to row i of `gram_diagonals`.
  void factor_matrices(ConstSpan y, ConstSpan weights, Span gram_diagonals);

  /// Replaces row i of `x` by C_i^-1 x_i, or by C_i'^-1 x_i.
  void solve_lower(Span x) const { solve_triangular(false, x); }
  void solve_upper(Span x) const { solve_triangular(true, x); }

  /// Writes the sum of the rows j of `values`, over the stored entries (i, j), to row i of `out`, in single precision.
  void sum_neighbors(ConstSpan values, Span out) { sum_rows(false, values, unit_, out); }

  /// The same sum, with each term multiplied by the sign of m_ij. `values` must have magnitudes near 1.
  void sum_signed_neighbors(ConstSpan values, Span out) { sum_rows(true, values, 1, out); }

  /// The factors of this many consecutive rows are interleaved, so that each SIMD lane works on one row.
  static constexpr Index group_size = 8;

  /// Kernel arguments. The rows of `operand` are zero-padded to `stride` elements.
  struct View {
    const SparseMatrix& m;
    Index rank;
    Index stride;
    double unit;
    const float* operand;

    Index get_triangle_size() const { return rank * (rank + 1) / 2; }
  };

 private:
  void solve_triangular(bool is_transposed, Span x) const;
  void sum_rows(bool is_signed, ConstSpan values, double unit, Span out);
  void set_operand(ConstSpan values, double scale);
  View make_view() const { return {m_, rank_, stride_, unit_, operand_.data()}; }

  const SparseMatrix& m_;
  Index rank_;
  Index stride_;
  double unit_;
  Buffer<float> operand_;
  Buffer<float> factors_;  // the lower triangles of C_i / sqrt(unit) by rows, with reciprocal diagonals
};

}  // namespace ridable::linalg
