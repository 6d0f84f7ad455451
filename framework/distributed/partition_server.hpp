// The protocol of one evaluation: rank 0 broadcasts a request, every rank evaluates its partition, and the weighted
// results are summed on rank 0.
#pragma once

#include <ridable/framework/distribute.hpp>
#include <ridable/framework/run_options.hpp>

#include <vector>

namespace ridable {

/// Executes requests on this rank's evaluators.
class PartitionServer {
 public:
  /// The methods of Evaluator, LineRestriction, MiniBatches and Problem with these names.
  enum class Method : Index {
    move_to,
    cost,
    gradient,
    hessian,
    rough_hessian,
    scale,
    certifies,
    best_step,
    slide_to,
    terms,
    batch_gradient,
    start,
    finish,  ///< ends serve_requests()
  };

  struct Request {
    Method method = Method::finish;
    Index evaluator_index = 0;
    bool creates_evaluator = false;  ///< replaces any earlier evaluator with that index
    double scalar = 0;               ///< the tolerance, slope or step
    ConstSpan point{};               ///< the evaluator's new point; empty if it has not moved
    ConstSpan vector{};              ///< the direction, or the point of a mini-batch
    std::span<const Index> batch{};  ///< indices into the terms of all ranks
    Index result_size = 0;
  };

  /// The arguments must outlive this object.
  PartitionServer(const Problem& problem, const DistributedCost& cost, const RunOptions& options)
      : problem_(problem), cost_(cost), partition_(cost.get_partition()), options_(options) {}

  const CostPartition& get_partition() const { return partition_; }
  Evaluator& get_evaluator(Index index) { return *slots_[index].evaluator; }
  /// On rank 0. The other ranks create theirs with the first request.
  void create_evaluator(Index index);

  /// On rank 0. Writes the result to `out`, and returns false if some rank does not implement the method.
  bool submit_request(Request request, Span out);
  /// On rank 0. `random` is used by the next request of Method::start.
  void set_random(Random& random) { random_ = &random; }
  /// On rank 0: whether another rank has reported an interrupt.
  bool has_interrupted_rank() const { return has_interrupted_rank_; }

  /// On the other ranks.
  void serve_requests();

 private:
  struct Slot {
    std::unique_ptr<Evaluator> evaluator;
    Vector point;  // unused on rank 0
  };

  void execute_request(const Request& request);
  bool try_evaluate(const Request& request, Span out);
  bool try_evaluate_sum(const Request& request, Evaluator& evaluator, Span out) const;
  bool try_count_terms(Evaluator& evaluator, Span out);
  void evaluate_batch(const Request& request, Evaluator& evaluator, Span out);

  const Problem& problem_;
  const DistributedCost& cost_;
  CostPartition partition_;
  const RunOptions& options_;
  std::vector<Slot> slots_;
  Vector reply_;  // the result, and the counts of ranks that lack the method and that are interrupted
  linalg::Range terms_;
  std::vector<Index> local_batch_;
  Random unused_random_{1};
  Random* random_ = &unused_random_;
  bool has_interrupted_rank_ = false;
};

}  // namespace ridable
