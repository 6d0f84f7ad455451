#pragma once

#include <ridable/framework/autodiff/tape.hpp>

#include <functional>

namespace ridable::autodiff {

/// One tape for each partition of a sum of terms. The cost, gradient and Hessian products over all terms at the
/// evaluator's point share one recording.
class RIDABLE_API PartitionTapes {
 public:
  using Indices = std::span<const Index>;
  using Cost = std::function<Traced(std::span<const Traced>, Indices)>;

  struct alignas(128) Recording {  // no two threads write to one cache line
    Tape tape;
    double cost = 0;
    Indices shared_indices{};  // a subspan of `all_terms`, or empty if the recording must not be reused
  };

  /// `closure` is as for Tape. It and `all_terms` must outlive this object.
  PartitionTapes(std::span<const std::byte> closure, Indices all_terms, Cost cost);

  void move_to(ConstSpan x);

  /// May be called concurrently for different partitions.
  Recording& record(int partition, ConstSpan x, Indices indices);

 private:
  std::span<const std::byte> closure_;
  Indices all_terms_;
  Cost cost_;
  ConstSpan x_;
  std::vector<std::unique_ptr<Recording>> recordings_;
};

}  // namespace ridable::autodiff
