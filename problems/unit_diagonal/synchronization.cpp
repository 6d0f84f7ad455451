#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/sparse/parallel_rows.hpp>
#include <ridable/problems/unit_diagonal/block_model.hpp>
#include <ridable/problems/unit_diagonal/community_detection.hpp>
#include <ridable/problems/unit_diagonal/synchronization.hpp>
#include <ridable/problems/unit_diagonal/synchronization_relaxation.hpp>
#include <ridable/problems/unit_diagonal/synchronization_staircase.hpp>

#include <algorithm>
#include <utility>

namespace ridable {
namespace {

HermitianMatrix to_complex_matrix(const HermitianMatrix& c) {
  if (c.field() == Field::complex) return c;
  if (c.dense() != nullptr) return c.dense()->convert_to_field(Field::complex);
  const auto visit_row = [&](Index i, const auto& add) { c.for_each_in_row(i, add); };
  return AnyMatrix(linalg::build_by_rows(c.size(), Field::complex, 1, visit_row));
}

// On large graphs, over-relaxed sweeps are two to three times as fast as the trust-region method.
struct CommunityRelaxation : Relaxation {
  using Relaxation::Relaxation;

  std::string preferred_solver() const override { return "sweeps-first:then=block-descent"; }
};

std::shared_ptr<const Problem> make_synchronization_relaxation(const std::shared_ptr<const CostMatrix>& c) {
  return std::make_shared<SynchronizationRelaxation>(c, c->field() == Field::complex ? 1 : 2);
}

bool has_negative_weight(const HermitianMatrix& weights) {
  const auto find_negative_weight = [values = weights.values()](linalg::Range range) {
    return std::array{static_cast<int>(range.size() > 0 && as_vector(range.slice(values)).minCoeff() < 0)};
  };
  return linalg::parallel_reduce(weights.entry_count(), 1, find_negative_weight)[0] > 0;
}

// Returns 1 for each vertex that has an edge, and 0 for the others.
Vector mark_nonisolated_vertices(const HermitianMatrix& weights) {
  Vector marks(weights.size(), 0);
  weights.for_each([&](Index i, Index /*j*/, Complex weight) {
    if (weight != 0.0) marks[i] = 1;
  });
  return marks;
}

}  // namespace

Synchronization::Synchronization(std::shared_ptr<const Problem> relaxation, const SynchronizationOptions& options)
    : Job(std::move(relaxation)), options_(options) {}

Synchronization Synchronization::phases(const HermitianMatrix& c, const SynchronizationOptions& options) {
  return {make_synchronization_relaxation(std::make_shared<CostMatrix>(to_complex_matrix(c), -1)), options};
}

Synchronization Synchronization::signs(const HermitianMatrix& c, const SynchronizationOptions& options) {
  require(c.field() == Field::real, "z2-sync: expected a real matrix, got a complex one; use phase-sync");
  return {make_synchronization_relaxation(std::make_shared<CostMatrix>(c, -1)), options};
}

Synchronization Synchronization::communities(const HermitianMatrix& weights, Centering centering,
                                             std::vector<std::string> names, const SynchronizationOptions& options) {
  require(weights.field() == Field::real, "community: weights must be real, got a complex matrix");
  Vector propensities = compute_weighted_degrees(weights);
  const double total_weight = as_vector(propensities).sum();
  require(total_weight > 0, "community: the total edge weight must be > 0, got {}", total_weight / 2);

  std::shared_ptr<const CommunityDetection> detection;
  if (centering == Centering::uniform) {
    std::ranges::fill(propensities, 1);
  } else if (centering == Centering::automatic && has_negative_weight(weights)) {
    propensities = mark_nonisolated_vertices(weights);  // the block model has no negative weights
  } else if (centering == Centering::automatic) {
    detection = std::make_shared<CommunityDetection>(weights);
  }
  Synchronization job(
      detection ? std::make_shared<CommunityRelaxation>(detection->make_padded_cost(), 2)
                : make_synchronization_relaxation(make_centered_cost(weights, total_weight, std::move(propensities))),
      options);
  job.community_detection_ = std::move(detection);
  job.names_ = std::move(names);
  return job;
}

Answer Synchronization::compute_answer(const Solver& solver, const RunOptions& options) const {
  const auto& relaxation = static_cast<const Relaxation&>(problem());
  SynchronizationSolution solution;
  if (community_detection_) {
    solution = community_detection_->find_communities(relaxation, solver, options, options_.require_proof);
  } else {
    SynchronizationStaircase staircase(relaxation, solver, options, options_.require_proof);
    staircase.run();
    solution.output = staircase.compute_output();
    solution.is_proved = staircase.is_output_proved();
    solution.result = staircase.take_result();
  }
  Answer answer = make_answer(relaxation, std::move(solution.result));
  answer.output = std::move(solution.output);
  answer.names = names_;
  answer.metrics = {{"proved", solution.is_proved}};
  return answer;
}

}  // namespace ridable
