// Weights a batch of terms of one group, and adds it to the normal equations.
#pragma once

#include <ridable/terms/term_group.hpp>

namespace ridable {

/// The buffers that TermGroup wrote for `terms`. `rows` has a spare row, into which padding reaches.
struct TermBatch {
  const TermGroup& group;
  linalg::Range terms;
  double* values;
  double* rows;  ///< null if there are no derivatives
};

/// The rows of one term in TermBatch::rows.
inline Index count_buffer_rows(const TermGroup& group) {
  return group.has_second_derivatives ? group.column_count + 1 : group.row_count;
}

/// Calls visit(a, b) for the pairs of arguments that have a block in J'J. The rows are those of the larger variable.
void for_each_argument_pair(const TermGroup& group, const auto& visit) {
  for (Index a = 0; a < group.get_arity(); ++a) {
    for (Index b = a; b < group.get_arity(); ++b)
      group.dimensions[a] >= group.dimensions[b] ? visit(a, b) : visit(b, a);
  }
}

/// Returns the batch's cost. Multiplies each residual and Jacobian by its weight and by sqrt(rho'), which is
/// iteratively reweighted least squares. `scratch` has the size of one term's values and rows.
double apply_term_weights(const TermBatch& batch, double* scratch);

/// Adds J'r to the padded `gradient`. Unless `block_offsets` is null, also adds J'J to the padded blocks of `matrix` at
/// these offsets: for each term, one for each argument pair, which is negative if a variable is constant.
void accumulate_terms(const TermBatch& batch, const VariableLocation* locations, double* gradient,
                      const Index* block_offsets, double* matrix);

}  // namespace ridable
