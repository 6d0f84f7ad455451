#include <ridable/framework/autodiff/partition_tapes.hpp>
#include <ridable/framework/linalg/threads.hpp>

namespace ridable::autodiff {

PartitionTapes::PartitionTapes(std::span<const std::byte> closure, Indices all_terms, Cost cost)
    : closure_(closure), all_terms_(all_terms), cost_(std::move(cost)), recordings_(linalg::max_threads) {}

void PartitionTapes::move_to(ConstSpan x) {
  x_ = x;
  for (const auto& recording : recordings_) {
    if (recording) recording->shared_indices = {};
  }
}

PartitionTapes::Recording& PartitionTapes::record(int partition, ConstSpan x, Indices indices) {
  if (!recordings_[partition]) recordings_[partition] = std::make_unique<Recording>(Tape(closure_));
  Recording& recording = *recordings_[partition];
  // The evaluator's point and `all_terms` are constant, so their addresses identify their values.
  const bool is_shared = x.data() == x_.data() && !std::less()(indices.data(), all_terms_.data()) &&
                         std::less()(indices.data(), all_terms_.data() + all_terms_.size());
  Indices& recorded = recording.shared_indices;
  if (is_shared && recorded.data() == indices.data() && recorded.size() == indices.size()) return recording;
  recorded = {};
  recording.cost = recording.tape.record(x, [&](std::span<const Traced> point) { return cost_(point, indices); });
  if (is_shared) recorded = indices;
  return recording;
}

}  // namespace ridable::autodiff
