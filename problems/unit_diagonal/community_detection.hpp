// Finds two communities in a graph with nonnegative weights, any degrees and any group sizes. The relaxations of
// modularity, minimum bisection and the normalized cut on the largest connected component give initial partitions, and
// the block model of block_model.hpp refines them and selects one.
//
// That model reads weights as Poisson counts, under which one very heavy edge would be a community. So each weight w
// first becomes m log2(1 + w / m), where m is the median weight. Equal weights stay unchanged.
#pragma once

#include <ridable/problems/unit_diagonal/synchronization_staircase.hpp>

#include <memory>
#include <vector>

namespace ridable {

/// Returns C = u u' - `weights`, where u is proportional to `propensities` and the entries of C sum to 0. Without the
/// expected weights u u', all vertices would get the same sign. `total_weight` is the sum of the entries of `weights`.
std::shared_ptr<const CostMatrix> make_centered_cost(const HermitianMatrix& weights, double total_weight,
                                                     Vector propensities);

class CommunityDetection {
 public:
  /// `weights` must be real and nonnegative, with a positive entry off the diagonal. Loops are ignored.
  explicit CommunityDetection(const HermitianMatrix& weights);

  /// Returns the modularity cost of the largest component, with a zero row for each other vertex.
  std::shared_ptr<const CostMatrix> make_padded_cost() const;

  /// `problem` is the relaxation of make_padded_cost(). All points in `options` and in the result belong to it.
  SynchronizationSolution find_communities(const Relaxation& problem, const Solver& solver, RunOptions options,
                                           bool require_proof) const;

 private:
  bool is_connected() const { return std::ssize(component_vertices_) == vertex_count_; }
  Vector assign_all_vertices(ConstSpan component_signs, double score) const;

  Index vertex_count_;
  std::vector<Index> component_vertices_;  // of the component with the largest degree sum, ascending
  std::vector<Index> component_indices_;   // the inverse map, or -1
  double component_volume_ = 0;
  double second_component_volume_ = 0;
  std::shared_ptr<const CostMatrix> modularity_cost_;  // of that component alone
};

}  // namespace ridable
