// The fourth cumulant of whitened samples x, with d the Kronecker delta, is
//
//   T_abcd = mean(x_a x_b x_c x_d) - d_ab d_cd - d_ac d_bd - d_ad d_bc.
//
// Its components are the unmixing directions, and its weights are the excess kurtoses of the sources.
// Comon, "Independent Component Analysis, a New Concept?", Signal Processing, 1994.
#pragma once

#include <ridable/framework/distributed/rank_group.hpp>
#include <ridable/problems/tensor/symmetric_tensor.hpp>

namespace ridable {

/// `whitened_samples` is samples x n. Throws InputError if n > 100, because the contrast takes O(n^6) operations.
/// Collective, for the samples of all `ranks`.
RIDABLE_API SymmetricTensor compute_fourth_cumulant(const Array& whitened_samples, const RankGroup& ranks = {});

/// Returns a tensor with the components of `cumulant` and positive weights, regularized against sampling error.
RIDABLE_API SymmetricTensor make_cumulant_contrast(const SymmetricTensor& cumulant);

}  // namespace ridable
