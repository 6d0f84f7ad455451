// A Jacobian from its products with a few directions. Columns that have no row in common share a direction (Curtis,
// Powell and Reid, "On the estimation of sparse Jacobian matrices", 1974).
#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/linalg/array.hpp>

#include <Eigen/SparseCore>

#include <vector>

namespace ridable {

using SparseColumns = Eigen::SparseMatrix<double>;

class CompressedJacobian {
 public:
  /// A dense Jacobian.
  CompressedJacobian(Index row_count, Index column_count);
  explicit CompressedJacobian(const SparseColumns& pattern);

  /// The columns of each direction.
  const std::vector<std::vector<Index>>& colors() const { return colors_; }

  /// Row c of `products` is the sum of the columns of color c. `values` are the Jacobian's stored entries, by columns.
  void decompress(const Array& products, Span values) const;

  /// Returns the residuals after a step with the given coefficients.
  using Evaluate = FunctionRef<Array(ConstSpan step)>;
  /// Writes central differences to `values`. `sizes` are those of GaussNewtonModel::measure_variables().
  void compute_differences(Evaluate evaluate, ConstSpan residuals, ConstSpan sizes, Span values);

 private:
  struct Trial {
    double step = 0;
    double second_difference = 0;
  };

  void for_each_entry(Index column, const auto& visit) const;
  Eigen::ArrayXd compute_magnitudes(ConstSpan residuals, ConstSpan sizes, ConstSpan values) const;
  bool adapt_step(Index column, ConstSpan values, ConstSpan magnitudes, double size);

  Index row_count_;
  std::vector<Index> column_offsets_;
  std::vector<int> row_indices_;  // empty if it is dense
  std::vector<std::vector<Index>> colors_;
  std::vector<double> steps_;
  std::vector<double> second_differences_;  // the norm for each column
  std::vector<Trial> longer_trials_;        // before a step was shortened
  double relative_noise_ = epsilon;
};

}  // namespace ridable
