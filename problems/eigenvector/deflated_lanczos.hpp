// Finds the smallest eigenpairs of a Pencil by passes of BlockLanczos, each from a random block that is orthogonal to
// the eigenvectors locked so far. A Ritz vector is locked only if its true residual is within the tolerance or the
// componentwise rounding error. One pass usually suffices. Another follows in these cases:
//
// - Dominant eigenvalues of the transform would hide the others in their rounding errors, so they are locked first.
// - A block of w vectors finds at most w copies of an eigenvalue, so w copies suggest that there are more.
// - The TransformSelector has changed the transform.
//
// Grimes, Lewis and Simon, "A Shifted Block Lanczos Algorithm for Solving Sparse Symmetric Generalized Eigenproblems",
// 1994.
#pragma once

#include <ridable/framework/linalg/eigen/eigen_iteration.hpp>
#include <ridable/problems/eigenvector/pencil.hpp>

#include <memory>

namespace ridable::spectral {

/// `pencil` must outlive the result, whose points have `column_count` columns.
std::unique_ptr<EigenIteration> make_deflated_lanczos(const Pencil& pencil, Index column_count, double tolerance,
                                                      Random random);

}  // namespace ridable::spectral
