// Removes the smoothing bias from a direction q. The exact sparse direction is orthogonal to most samples, so it is the
// normal of a hyperplane, which iteratively reweighted least squares fits. This replaces the linear-programming
// rounding of Sun, Qu and Wright (2015); the weights and their schedule are specific to this library.
//
// Discrete coefficients, such as 0 and 1, often cancel exactly, so the sum or difference of two sparse directions can
// itself be sparse. Greedy pairwise elimination separates such mixtures. The method is specific to this library.
#pragma once

#include <ridable/framework/linalg/array.hpp>

namespace ridable {

class DirectionRounding {
 public:
  /// Maximum residual of a sparse direction without noise. Samples with six significant digits satisfy it.
  static constexpr double exact_tolerance = 1e-4;

  explicit DirectionRounding(const Array& isotropic_samples);

  /// Refines the unit vector `q` in place and returns its residual: the lower quartile of |Y q| relative to a typical
  /// coefficient. Returns infinity if the samples do not determine `q`, as for a mixture of two sparse directions.
  /// `is_noisy` skips the attempt to find exact zeros in a subsample.
  double round_direction(Span q, bool is_noisy);

  /// Returns the largest residual that no direction reaches by chance.
  double compute_noise_tolerance() const;

 private:
  Array isotropic_samples_;
  std::vector<Index> nonzero_rows_;
  Array samples_;    // the nonzero samples, scaled to unit norm; empty until they are needed
  Array subsample_;  // subset of them that is tried first; empty if they are few
};

/// Subtracts multiples of the unit columns of `directions` from each other while that increases the sparsity of the
/// codes. Returns false, and leaves `directions` unchanged, if another combination has comparable sparsity.
/// Coefficients within the largest rounding `residual` count as zero. The first `dense_count` columns are left out.
bool unmix_directions(const Array& isotropic_samples, Eigen::MatrixXd& directions, double residual, Index dense_count);

}  // namespace ridable
