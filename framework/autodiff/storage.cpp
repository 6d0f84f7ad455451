#include <ridable/framework/autodiff/storage.hpp>

#include <algorithm>
#include <cstring>
#include <functional>

namespace ridable::autodiff {

constexpr int observed_recording_count = 2;

void Storage::begin_recording() {
  used_buffer_count_ = 0;
  copies_.clear();
}

void Storage::end_recording() {
  for (auto& [matrix, observation] : observations_) {
    if (!observation.is_constant || observation.recording_count == observed_recording_count) continue;
    observation.is_constant = observation.compute_hash(matrix) == observation.hash;
    ++observation.recording_count;
  }
}

double* Storage::allocate(Index count) {
  if (used_buffer_count_ == buffers_.size()) buffers_.emplace_back();
  Vector& buffer = buffers_[used_buffer_count_++];
  // Shrinking keeps the total bounded if the order of the operations changes.
  if (std::ssize(buffer) < count || std::ssize(buffer) > 4 * count) buffer = Vector(count);
  return buffer.data();
}

const double* Storage::copy(ConstSpan values) {
  ConstSpan& last_copy = copies_[values.data()];
  if (!std::ranges::equal(std::as_bytes(last_copy), std::as_bytes(values))) {
    double* const data = allocate(std::ssize(values));
    last_copy = {data, std::ranges::copy(values, data).out};
  }
  return last_copy.data();
}

bool Storage::is_captured(const void* address) const {
  if (!std::less()(address, closure_.data()) && std::less()(address, closure_.data() + closure_.size())) return true;
  for (std::size_t offset = 0; offset + sizeof address <= closure_.size(); offset += sizeof address) {
    if (std::memcmp(&closure_[offset], static_cast<const void*>(&address), sizeof address) == 0) return true;
  }
  return false;
}

bool Storage::is_persistent(const void* matrix, HashFunction compute_hash) {
  if (!is_captured(matrix)) return false;
  const auto [entry, is_new] = observations_.try_emplace(matrix, compute_hash, 0);
  Observation& observation = entry->second;
  if (!observation.is_constant || observation.recording_count == observed_recording_count) {
    return observation.is_constant;
  }
  const std::size_t hash = compute_hash(matrix);
  observation.is_constant = std::exchange(observation.hash, hash) == hash || is_new;
  return false;
}

}  // namespace ridable::autodiff
