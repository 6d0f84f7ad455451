// Inlier weights from the residuals e = sqrt(k) | |A z| - y | of the scaled rows.
//
// Noise may enter before a row's gain g or after it, so the deviation of e is modeled as proportional to g^-b, with b
// in [0, 1] from a regression of log e on log g (Harvey, "Estimating Regression Models with Multiplicative
// Heteroscedasticity", 1976). The scale is the median of the standardized residuals without the smallest ones, one for
// each unknown, which any fit can make zero (Maronna, Martin and Yohai, "Robust Statistics", 2006).
#pragma once

#include <ridable/problems/phase_retrieval/measurements.hpp>

namespace ridable {

/// The constructor is collective, and the weights are those of this rank's rows.
class MagnitudeResidualModel {
 public:
  /// `min_scale` > 0 is the accuracy of the solver, below which residuals say nothing about the data.
  MagnitudeResidualModel(const PhaseMeasurements& measurements, ConstSpan z, double min_scale);

  /// Returns the scale, which is infinite if there are too few measurements to detect an outlier.
  double get_scale() const { return scale_; }

  /// Returns the weights of one step of iteratively reweighted least squares for the Cauchy loss.
  Vector compute_cauchy_weights() const;

  /// Returns 0 for each residual that Gaussian noise is unlikely to reach in any row, and otherwise its precision.
  Vector compute_inlier_weights() const;

 private:
  Eigen::ArrayXd residuals_;   // standardized
  Eigen::ArrayXd precisions_;  // inverse variances, at most 1
  double scale_ = infinity;
  Index total_row_count_;
};

/// Returns weights that need no fit: small for an intensity far above the median, and 0 for a zero one. They follow
/// Zhang, Chi and Liang, "Provable Non-convex Phase Retrieval with Outliers: Median Truncated Wirtinger Flow", 2016.
Vector compute_median_truncation_weights(const PhaseMeasurements& measurements);

}  // namespace ridable
