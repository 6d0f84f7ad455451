#pragma once

#include <ridable/framework/linalg/array.hpp>
#include <ridable/framework/linalg/random.hpp>

#include <optional>

namespace ridable {

/// The generator's keys, which `eigenvector` and `subspace` share.
struct PlantedSpectrumOptions {
  Index n = 100;
  double gap = 0.1;
  Field field = Field::real;
  double penalty = 0;     ///< if positive, the diagonal of the last tenth of the rows, whose eigenvector entries are 0
  double mass_ratio = 1;  ///< if above 1, the ratio of the extreme entries of a diagonal mass matrix
};

struct PlantedSpectrum {
  Array matrix;
  Array eigenvectors;  ///< one column per target eigenvalue
  std::optional<Array> mass{};
};

/// Returns a random Hermitian n x n matrix with `target_eigenvalues`. The last target, s, must be 1 or -1 and adjacent
/// to the spectral gap. The other eigenvalues are uniformly distributed between -s and s (1 - gap), apart from those of
/// the penalty, which has the sign of -s.
PlantedSpectrum generate_planted_spectrum(const PlantedSpectrumOptions& options, ConstSpan target_eigenvalues,
                                          Random& random);

}  // namespace ridable
