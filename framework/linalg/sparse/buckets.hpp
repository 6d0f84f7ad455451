#pragma once

#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/types.hpp>

#include <numeric>

namespace ridable::linalg {

/// Items grouped by an integer key, by a stable counting sort.
template <class Item>
class Buckets {
 public:
  Buckets() = default;

  /// for_each(add) must call add(key, item) for each item, with 0 <= key < `key_count`. It is called twice.
  Buckets(Index key_count, const auto& for_each) : offsets_(key_count + 2, 0) {
    for_each([&](Index key, const Item& /*item*/) { ++offsets_[key + 2]; });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    items_.resize(offsets_.back());
    for_each([&](Index key, const Item& item) { items_[offsets_[key + 1]++] = item; });
  }

  bool empty() const { return items_.empty(); }
  Index item_count() const { return std::ssize(items_); }

  /// Returns the items whose keys are in [begin_key, end_key).
  auto get_range(this auto& self, Index begin_key, Index end_key) {
    return std::span(self.items_.data() + self.offsets_[begin_key], self.items_.data() + self.offsets_[end_key]);
  }
  auto operator[](this auto& self, Index key) { return self.get_range(key, key + 1); }

 private:
  Buffer<Index> offsets_;
  Buffer<Item> items_;
};

}  // namespace ridable::linalg
