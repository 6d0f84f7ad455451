// The degree-corrected stochastic block model with two groups. Let k_r be the sum of the degrees in group r, k their
// total, and m_rs the sum of the adjacency matrix's block (r, s). The log-likelihood ratio to a single group is
//
//   L = 1/2 sum over r and s of m_rs log(m_rs k / (k_r k_s))
//
// Unlike modularity, L does not favor groups of equal size.
// Karrer and Newman, "Stochastic blockmodels and community structure in networks", Physical Review E, 2011.
#pragma once

#include <ridable/framework/linalg/hermitian_matrix.hpp>

namespace ridable {

/// Returns L for groups whose degree sums are `volume` and `other_volume`, and whose connecting edges have the total
/// weight `cut_weight`. Returns -L if that weight is above its expected value, so that only communities score above 0.
double compute_partition_score(double volume, double other_volume, double cut_weight);

struct ScoredPartition {
  Vector signs;
  double score = 0;
  /// The score, in mean edge weights, plus the log prior probability of the groups given their sizes. Without that
  /// prior, a balanced partition of a random graph, which scores about n / 2, would outrank a small community.
  double log_posterior = -infinity;
};

Vector compute_weighted_degrees(const HermitianMatrix& weights);

class TwoGroupBlockModel {
 public:
  /// `weights` must be sparse and nonnegative with a zero diagonal, and outlive this object.
  explicit TwoGroupBlockModel(const HermitianMatrix& weights);

  double total_volume() const { return total_volume_; }

  /// Orders the rows of the n x 2 matrix `x` by angle, and returns the signs of the arc with the highest score.
  Vector round_to_best_arc(ConstSpan x) const;

  enum class Objective { score, log_posterior };

  /// Moves single vertices while that increases `objective`. The prior can merge the groups of a sparse graph.
  ScoredPartition refine_partition(Vector signs, Objective objective) const;

  /// Moves each vertex to its more probable group, once, so that the groups cannot merge.
  /// Gao, Ma, Zhang and Zhou, "Community detection in degree-corrected block models", Annals of Statistics, 2018.
  Vector classify_vertices(Vector signs) const;

 private:
  class Partition;

  const SparseMatrix& weights_;
  Vector degrees_;
  double total_volume_;
  double mean_weight_;  // the unit of the score, which counts an edge in proportion to its weight
};

}  // namespace ridable
