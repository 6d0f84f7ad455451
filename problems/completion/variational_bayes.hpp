// Chooses the regularization of a low-rank fit from the data, by variational Bayes. The model is
//   m_ij ~ N(l_i'r_j, s),   l_ik ~ N(mu_k, gamma_k),   and r_jk likewise, with its own mu_k and gamma_k
// The posterior is approximated by independent Gaussians with variances v. With R fixed, the means of L minimize
//   |S|^2 / 2 + sum_ik (w_ik l_ik^2 + s (l_ik - mu_k)^2 / gamma_k) / 2,   w_ik = sum_j v(r_jk)
// where S = L R' - M and j ranges over the observed entries. Then v(l_ik) = s / (sum_j r_jk^2 + w_ik + s / gamma_k),
// and s, mu and gamma follow by expectation maximization. The prior of a component that the data does not support
// shrinks to zero, and on exact data so does s. The prior means represent the offsets of ratings. Source: Ilin and
// Raiko, "Practical approaches to principal component analysis in the presence of missing values", 2010. The
// over-relaxation, the rescaling of inactive components and the retry with lower noise are our own.
#pragma once

#include <ridable/problems/completion/observed_entries.hpp>

namespace ridable {

/// The penalty sum_ik weights_ik (x_ik - centers_ik)^2 / 2 on x = [L; R], and a point near the penalized fit.
struct FactorModel {
  Array factors;  ///< L and R are balanced, with orthogonal columns when rows are weighted by their entry counts
  Array weights;
  Array centers;
  double noise_variance = 0;

  /// If true, the penalty is omitted from the cost.
  bool is_exact() const { return noise_variance == 0; }
};

/// Returns a model with 1 to `max_rank` columns: the components that the data supports. It depends on no seed.
FactorModel fit_factor_model(const ObservedEntries& observed_entries, Index max_rank);

/// Returns `model` with `rank` columns. The weights of the new ones keep them at zero.
FactorModel pad_model(const ObservedEntries& observed_entries, const FactorModel& model, Index rank);

}  // namespace ridable
