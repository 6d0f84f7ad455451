// The row update of colored_gauss_seidel.hpp for C = factor A + u u' and rows of at most max_row_length doubles. Rows
// are updated sequentially, so A may be complex and u may be nonzero.
//
// Several threads perform the same updates with a lookahead, as in dense factorizations. While one thread updates block
// k of the rows, the others multiply the rows of block k + 1 by the point from before that update. An update then only
// has to add the steps of its window, which consists of the preceding block and the preceding rows of its own block.
#pragma once

#include <ridable/framework/linalg/dense/dense_operator.hpp>
#include <ridable/problems/unit_diagonal/kernels/colored_gauss_seidel.hpp>

namespace ridable::linalg {

class RowGaussSeidel {
 public:
  static constexpr Index max_row_length = 6;

  /// `row_length` counts doubles; 2 is the fastest. `dense` is the operator of `a`, or null if `a` is sparse. `u` may
  /// be empty. `a`, `dense` and `u` must outlive this object.
  RowGaussSeidel(const HermitianMatrix& a, const DenseOperator* dense, double factor, ConstSpan u, Index row_length);

  void load_point(ConstSpan x, ConstSpan cx);
  void store_point(Span x) const;
  BlockMinimization::Sweep run_sweep(double relaxation_factor);

 private:
  template <int Length>
  class RowUpdater;

  template <Field ScalarField>
  BlockMinimization::Sweep dispatch_sweep(double relaxation_factor);
  template <Field ScalarField, int Length>
  BlockMinimization::Sweep sweep_rows(double relaxation_factor);
  template <Field ScalarField, int Length>
  BlockMinimization::Sweep sweep_rows_with_lookahead(double relaxation_factor);
  template <Field ScalarField, class T>
  BlockMinimization::Sweep sweep_triangle(double relaxation_factor);
  template <Field ScalarField, class T>
  void relax_dense_rows(Range rows, RowUpdater<2>& updater);
  void reset_incremental_products();
  void plan_dense_lookahead();
  void plan_sparse_lookahead();

  const HermitianMatrix& a_;
  const DenseOperator* dense_;
  double factor_;
  ConstSpan u_;
  Index row_length_;
  Index stride_;  // 2 or max_row_length; rows are zero-padded
  Vector x_;

  int task_count_ = 1;                // above 1 with a lookahead
  Index block_size_ = 0;              // in rows for a dense A, and in chunks for a sparse one
  std::vector<Index> chunk_offsets_;  // first row of each chunk, which is the unit of scheduling, followed by n
  SparseMatrix windows_;              // the entries of a sparse A in the window of their row or on the diagonal

  // For a sparse A with a lookahead, these two are workspaces. For row_length == 2 and a dense A: (A - diag(A)) X,
  // updated incrementally from the last step of each row. The updates may use single precision, because their error is
  // proportional to the step norm.
  Vector off_diagonal_products_;
  Vector steps_;
  double accumulated_step_norm_ = 0;  // since reset_incremental_products()
  int sweep_count_ = 0;               // since reset_incremental_products()
  Scratch scratch_;
};

}  // namespace ridable::linalg
