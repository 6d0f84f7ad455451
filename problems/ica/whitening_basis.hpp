// Principal component analysis of a recording, with its rank measured against the rounding errors of its channels.
#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/linalg/views.hpp>

#include <optional>

namespace ridable {

/// Centered channels x. Multiplying channel j by units[j] gives the recording's.
struct CenteredChannels {
  Eigen::MatrixXd covariance;
  Eigen::ArrayXd units;
  Eigen::ArrayXd rounding_deviations;
  /// Returns the covariance of x `basis` from the samples, which is accurate even where `covariance` is not.
  FunctionRef<Eigen::MatrixXd(const Eigen::MatrixXd& basis)> measure_covariance;
};

/// Both are channels x components. x `whitening` has identity covariance, and its product with `mixing`' restores x.
struct WhiteningBasis {
  Eigen::MatrixXd whitening;
  Eigen::MatrixXd mixing;
};

/// Keeps `component_count` components, or else all that exceed the rounding errors.
WhiteningBasis compute_whitening_basis(const CenteredChannels& channels, std::optional<Index> component_count);

}  // namespace ridable
