// Rounds a point X of the relaxation to a sign vector s. Hyperplane rounding takes s = sign(X g) for a Gaussian g.
// Goemans and Williamson, Journal of the ACM, 1995.
#pragma once

#include <ridable/framework/linalg/random.hpp>
#include <ridable/problems/unit_diagonal/cost_matrix.hpp>

namespace ridable {

struct SignAssignment {
  Vector signs;  ///< +1 or -1 for each row; signs[0] is +1
  double cost = 0;
};

/// Returns 1000, or as few as 100 if that many sweeps over `c` would take over a tenth of a second.
Index choose_annealing_sweep_count(const CostMatrix& c);

/// Rounds by 32 random hyperplanes and anneals 8 of the sign vectors. Returns the best, after one-flip local search.
RIDABLE_API SignAssignment round_by_hyperplanes(const CostMatrix& c, ConstSpan x, Index rank, Index sweep_count,
                                                Random& random);

/// Returns the signs of the leading left singular vector of X.
RIDABLE_API Vector round_by_leading_direction(ConstSpan x, Index row_count, Index rank);

}  // namespace ridable
