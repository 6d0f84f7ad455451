#pragma once

#include <ridable/framework/linalg/hermitian_operator.hpp>
#include <ridable/problems/unit_diagonal/kernels/colored_matrix.hpp>
#include <ridable/problems/unit_diagonal/kernels/row_gauss_seidel.hpp>

#include <mutex>
#include <optional>

namespace ridable {

/// Represents the cost <X, C X> + constant, where C = factor A + u u'. A keeps its dense or sparse storage.
class RIDABLE_API CostMatrix {
 public:
  /// `u` is either empty or a real vector of length a.size().
  CostMatrix(HermitianMatrix a, double factor, double constant = 0, Vector u = {});

  Index size() const { return a_.size(); }
  Field field() const { return a_.field(); }
  const HermitianMatrix& a() const { return a_; }
  double factor() const { return factor_; }
  double constant() const { return constant_; }
  ConstSpan u() const { return u_; }

  /// Estimate of the largest row norm of factor A, which is a lower bound on its spectral norm.
  double magnitude() const { return magnitude_; }

  double mean_diagonal() const { return mean_diagonal_; }

  /// Returns entry (`i`, `i`) of factor A.
  double get_diagonal_entry(Index i) const;

  struct Workspace {
    Vector column;
    Vector product;
    Scratch scratch;
  };

  /// Computes out = C X, where X is row-major with `rank` columns.
  void multiply(ConstSpan x, Index rank, Span out, Workspace& workspace, Precision precision = Precision::full) const;

  /// Returns factor A reordered by color, built on the first call. A must be real.
  const linalg::ColoredMatrix& get_colored_matrix() const;

  /// Returns a kernel for rows of X that have `row_length` doubles. This matrix must outlive the kernel.
  linalg::RowGaussSeidel make_row_gauss_seidel(Index row_length) const;

 private:
  void multiply_by_columns(ConstSpan x, Index rank, Span out, Workspace& workspace, Precision precision) const;
  void add_rank_one_product(ConstSpan x, Span out) const;

  HermitianMatrix a_;
  double factor_;
  double constant_;
  Vector u_;
  linalg::SharedOperator operator_;
  double magnitude_;
  double mean_diagonal_;
  mutable std::once_flag colored_matrix_once_flag_;
  mutable std::optional<linalg::ColoredMatrix> colored_matrix_;
};

/// Sets out = diag(`factors`) x for a row-major `x`, which `out` may alias.
void scale_rows(ConstSpan factors, ConstSpan x, Span out);

}  // namespace ridable
