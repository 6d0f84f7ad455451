#include <ridable/framework/base/require.hpp>
#include <ridable/framework/distribute.hpp>

namespace ridable {

void DistributedCost::require_single_rank() const {
  const int rank_count = get_partition().ranks.get_rank_count();
  if (rank_count == 1) return;
  throw Unsupported(
      fmt::format("a problem that is distributed over {} ranks can only be solved and checked, by a call on every rank",
                  rank_count));
}

std::pair<CostPartition, std::string> plan_distribution(const Problem& local_problem, const RankGroup& ranks,
                                                        std::optional<Index> term_count) {
  CostPartition partition{ranks};
  std::string solver;
  ranks.run([&] {
    ranks.require_equal("the call", "distribute");
    require(term_count.value_or(0) >= 0, "distribute: term_count must be >= 0, got {}", term_count.value_or(0));
    const std::unique_ptr<Evaluator> evaluator = local_problem.make_evaluator();
    const MiniBatches* const batches = evaluator->mini_batches();
    if (batches != nullptr && term_count != 0) {
      require(term_count.value_or(batches->terms()) == batches->terms(),
              "distribute: term_count must be 0 or that of the mini-batches, {}, got {}", batches->terms(),
              term_count.value_or(0));
      term_count = batches->terms();
    }
    ranks.require_equal("the cost", term_count ? "a mean with a term_count" : "a sum without a term_count");
    if (term_count) {
      const RowPartition terms(ranks, *term_count);
      require(terms.total_row_count > 0, "distribute: term_count must be > 0 on some rank, got 0 on all");
      partition.weight = terms.get_weight();
    }
    // These models describe one partition, so the solvers that need them do not apply.
    const bool has_local_model =
        evaluator->gauss_newton_model() != nullptr || evaluator->block_minimization() != nullptr;
    solver = ranks.broadcast_bytes(has_local_model && ranks.is_distributed()
                                       ? choose_solver(local_problem, {.has_gradient = true})
                                       : local_problem.preferred_solver());
  });
  return {partition, solver};
}

}  // namespace ridable
