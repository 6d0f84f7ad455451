#pragma once

#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>

namespace ridable::linalg {

/// Only a single node of a block matrix is wider. A power-of-two row stride would cause cache conflict misses.
constexpr Index max_panel_width = 120;
/// The rows of a wider panel are padded to 8 doubles, and those of others to 4 or not at all.
constexpr Index max_narrow_panel_width = 15;

/// A supernode: consecutive columns of a Cholesky factor with a common row pattern, stored as a dense row-major matrix.
/// The first `width` rows form the diagonal block, whose strict upper triangle is unspecified. Row r of the factor is
/// row local_row_indices[r] of the panel.
struct Panel {
  SparseIndex first_column = 0;  ///< column index in the factor
  SparseIndex width = 0;
  SparseIndex height = 0;
  SparseIndex stride = 0;
  SparseIndex* row_indices = nullptr;  ///< row indices in the factor, ascending
  double* values = nullptr;

  Index end() const { return first_column + width; }
  Index size() const { return Index{height} * stride; }
  double* row(Index i) const { return values + i * stride; }

  /// Subtracts S T', where S is the rows of `source` from `first_row`, and T is those before `end_row`, whose indices
  /// are columns of this panel.
  void subtract_update(const Panel& source, Index first_row, Index end_row, const SparseIndex* local_row_indices) const;

  /// Factors the panel after all updates are subtracted. Returns whether every pivot is positive and finite.
  bool factor(const SparseIndex* local_row_indices) const;
};

constexpr Index max_rhs_count = 6;

enum class Triangle { lower, upper };

/// Overwrites `x`, a row-major matrix with `rhs_count` <= max_rhs_count columns, with L^-1 x or L'^-1 x.
void solve_triangular(std::span<const Panel> factor, Triangle triangle, Span x, Index rhs_count);

/// Overwrites `x`, as above, with L x or with L' x.
void multiply_by_lower_triangle(std::span<const Panel> factor, Span x, Index rhs_count);
void multiply_by_upper_triangle(std::span<const Panel> factor, Span x, Index rhs_count);

}  // namespace ridable::linalg
