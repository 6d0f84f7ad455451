// Lanczos iteration without reorthogonalization: beta_k q_(k+1) = A q_k - alpha_k q_k - beta_(k-1) q_(k-1). The basis
// is not stored, so each iteration costs one product and O(n) work. Lanczos, J. Res. Natl. Bur. Stand., 1950.
#pragma once

#include <ridable/framework/base/api.hpp>
#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/linalg/types.hpp>

namespace ridable::linalg {

/// `value` is an upper bound on the smallest eigenvalue, and is within `residual` of some eigenvalue.
struct RitzPair {
  double value = infinity;
  double residual = infinity;
};

/// Iterates from `vector` until `is_converged` returns true or `max_product_count` is reached. If the Ritz value is
/// below `eigenvector_threshold`, a second pass overwrites `vector` with the unit Ritz vector. A cancellation can
/// end either pass early, and leaves an unconverged result.
RIDABLE_API RitzPair compute_smallest_ritz_pair(FunctionRef<void(ConstSpan, Span)> apply, Span vector,
                                                FunctionRef<bool(const RitzPair&)> is_converged,
                                                Index max_product_count, double eigenvector_threshold);

}  // namespace ridable::linalg
