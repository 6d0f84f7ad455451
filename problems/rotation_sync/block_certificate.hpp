// Lower bounds on the cost over SO(d)^n. For the Lagrange multipliers Lambda at a point, which are block-diagonal,
//
//   <X, L X> >= tr Lambda - n d shift      if S = L - Lambda + shift I is positive semidefinite.
//
// Rosen, Carlone, Bandeira and Leonard, "SE-Sync", 2019.
#pragma once

#include <ridable/problems/rotation_sync/laplacian_factor.hpp>
#include <ridable/problems/rotation_sync/measurements.hpp>
#include <ridable/problems/unit_diagonal/certificate.hpp>

namespace ridable {

class BlockCertificate {
 public:
  /// The arguments must outlive this object. `policy` is `always` or `never`.
  BlockCertificate(const RotationMeasurements& measurements, const Result& result, std::uint64_t seed,
                   FactorizationPolicy policy, LaplacianFactor& scalar_factor);

  /// Returns nullopt unless the point is a global minimum of the relaxation.
  std::optional<LowerBound> find_tight_bound();

  double compute_fallback_bound() { return to_residual_bound(get_certificate().compute_bound().value); }

  /// Returns the point with a negative-curvature direction appended as a column, or an empty array if none is found.
  Array append_descent_column();

 private:
  std::optional<double> bound_factorization_error(double shift) const;
  template <int D, int Rank>
  bool is_definite_by_conjugate_gradients(double shift);
  Certificate& get_certificate();

  // <X, L X> differs from the sum of squared residuals by the orthogonality error of the R_ij, and by rounding.
  double to_residual_bound(double bound) const { return std::max(bound - 1e-12 * trace_, 0.0); }

  const RotationMeasurements& measurements_;
  LaplacianFactor& scalar_factor_;
  std::uint64_t seed_;
  FactorizationPolicy policy_;
  ConstSpan x_;
  Index row_count_;
  Index rank_;
  double trace_;
  double gap_tolerance_;
  Vector multipliers_;
  std::optional<CostMatrix> c_;
  std::optional<Certificate> certificate_;
};

}  // namespace ridable
