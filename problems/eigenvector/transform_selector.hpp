// Chooses the SpectralTransform with the least predicted time. The predictions use the spectral density, which is the
// Gauss quadrature rule of a few Lanczos steps (Lin, Saad and Yang, "Approximating Spectral Densities of Large
// Matrices", 2016). A prediction may be too low, so a run is also assumed to need as much more time as it has taken.
// This policy is our own heuristic. Times are modeled from operation counts, which keeps runs repeatable.
#pragma once

#include <ridable/framework/linalg/random.hpp>
#include <ridable/problems/eigenvector/spectral_transform.hpp>

#include <memory>
#include <optional>

namespace ridable::spectral {

/// What a Krylov subspace shows of the pencil's spectrum.
struct SpectrumSample {
  Eigen::ArrayXd values;     ///< the Ritz values, ascending
  Eigen::ArrayXd weights{};  ///< the number of eigenvalues that each represents; empty if unknown
  Index width = 1;           ///< the number of start vectors
  double residual = 0;       ///< of the first Ritz vector
  double noise = 0;          ///< the rounding error of the first value
  double progress = 0;       ///< the fraction of the required digits that the last sought pair has
  double min_locked_value = infinity;
};

class TransformSelector {
 public:
  /// `count` eigenvalues are sought, with blocks of `width` vectors.
  TransformSelector(const Pencil& pencil, Index count, Index width, Random& random);

  SpectralTransform& transform() { return *transform_; }
  /// The number of basis vectors at which to restart.
  Index choose_basis_capacity() const;
  /// An estimate of the largest eigenvalue minus the smallest.
  double spectrum_width() const { return spectrum_width_; }
  Index probe_product_count() const { return probe_product_count_; }

  /// Accounts for one Lanczos step with `basis_size` vectors, and returns its modeled time in nanoseconds.
  double record_step(Index basis_size);

  /// Adopts the bounds and the density that `sample` shows.
  void observe(const SpectrumSample& sample);

  /// These return true if they have changed transform(). The first does so if that saves time, the second because the
  /// present one is too inaccurate, and the third because its filter passes too few eigenvalues.
  bool update(const SpectrumSample& sample);
  bool improve_accuracy(const SpectrumSample& sample);
  bool widen_filter();

 private:
  SpectrumSample probe_spectrum(Random& random);
  void choose_filter(const SpectrumSample& sample);
  void install_filter();
  void predict_time(const SpectrumSample& sample);
  bool update_shift(const SpectrumSample& sample, double min_improvement);
  bool factor(const SpectrumSample& sample);

  double estimate_orthogonalization_time(Index basis_size) const;
  Index get_min_step_count() const { return 10 + 3 * count_ / width_; }
  double estimate_min_basis_time() const;
  double estimate_solve_time() const;
  double estimate_factorization_time() const;

  const Pencil& pencil_;
  Index count_;
  Index width_;
  double product_time_;
  double ordering_time_;
  std::optional<ShiftedFactor> factor_;
  std::unique_ptr<SpectralTransform> transform_;
  Index probe_product_count_ = 0;
  double spectrum_width_ = 0;
  double lower_estimate_ = 0;
  double last_passed_value_ = 0;  // the Ritz value before the filter's cutoff
  double cutoff_ = 0;
  double upper_bound_ = -infinity;
  double elapsed_time_ = 0;  // since the last factorization
  double predicted_time_ = 0;
};

}  // namespace ridable::spectral
