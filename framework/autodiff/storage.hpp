// The matrices that a recording keeps for its sweeps.
#pragma once

#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/types.hpp>

#include <string_view>
#include <unordered_map>

namespace ridable::autodiff {

class RIDABLE_API Storage {
 public:
  /// Returns a hash of the entries of the matrix object at the given address.
  using HashFunction = std::size_t (*)(const void*);

  /// `closure` is the object representation of the cost.
  explicit Storage(std::span<const std::byte> closure) : closure_(closure) {}

  void begin_recording();
  void end_recording();

  /// Returns uninitialized memory, valid until the next recording, which reuses it.
  double* allocate(Index count);

  /// Returns a copy of `values`. Repeated calls with the same address and values share one.
  const double* copy(ConstSpan values);

  /// Returns whether the sweeps may read `matrix` itself, which saves a copy that takes longer than a matrix-vector
  /// product. It must outlive the call of the cost, so the closure must contain it or its address. It must also not be
  /// the cost's workspace, so its hash must have been constant throughout two recordings.
  bool is_persistent(const void* matrix, HashFunction compute_hash);

 private:
  struct Observation {
    HashFunction compute_hash;
    std::size_t hash;
    int recording_count = 0;
    bool is_constant = true;
  };

  bool is_captured(const void* address) const;

  std::span<const std::byte> closure_;
  std::vector<Vector> buffers_;
  std::size_t used_buffer_count_ = 0;
  std::unordered_map<const double*, ConstSpan> copies_;
  std::unordered_map<const void*, Observation> observations_;
};

template <class T>
std::size_t hash_array(const T* data, Index count) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(data), count * sizeof(T)});
}

}  // namespace ridable::autodiff
