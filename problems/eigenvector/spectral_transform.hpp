// An operator T = f(M^-1 B) whose largest eigenvalues f(lambda) belong to the smallest eigenvalues lambda of a Pencil.
// It is self-adjoint in the inner product x'My.
#pragma once

#include <ridable/problems/eigenvector/shifted_factor.hpp>

#include <memory>

namespace ridable::spectral {

class SpectralTransform {
 public:
  virtual ~SpectralTransform() = default;

  /// out = T x, for at most block_width columns.
  virtual void apply(ConstSpan x, Span out) = 0;

  /// Returns the eigenvalue lambda with f(lambda) = `value`.
  virtual double compute_eigenvalue(double value) const = 0;
  /// Bounds the ratio of a Ritz vector's residual in the pencil to that in T. Infinite if `value` is in a range where f
  /// is not invertible.
  virtual double compute_residual_gain(double value) const = 0;

  /// If true, vectors must be in the range of T, which damps the rows where B is large.
  virtual bool is_inverse() const { return false; }
  /// The number of matrix products or solves in apply().
  virtual Index degree() const { return 1; }
};

/// f(lambda) = -lambda
std::unique_ptr<SpectralTransform> make_negation(const Pencil& pencil);

/// The Chebyshev polynomial that is at most 1 in magnitude from `cutoff` to `upper_bound`. An odd `degree` makes it
/// negative above a bound that is too low (Bekas, Kokiopoulou and Saad, "Computation of Large Invariant Subspaces Using
/// Polynomial Filtered Lanczos Iterations with Applications in Density Functional Theory", 2008).
std::unique_ptr<SpectralTransform> make_chebyshev_filter(const Pencil& pencil, Index degree, double cutoff,
                                                         double upper_bound);

/// f(lambda) = 1 / (lambda - shift) (Ericsson and Ruhe, "The Spectral Transformation Lanczos Method for the Numerical
/// Solution of Large Sparse Generalized Symmetric Eigenvalue Problems", 1980).
std::unique_ptr<SpectralTransform> make_shifted_inverse(const Pencil& pencil, ShiftedFactor& factor);

}  // namespace ridable::spectral
