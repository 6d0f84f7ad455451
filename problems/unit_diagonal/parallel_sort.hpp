#pragma once

#include <ridable/framework/linalg/threads.hpp>

#include <algorithm>
#include <functional>
#include <vector>

namespace ridable {

/// A merge sort, whose result is that of std::ranges::stable_sort.
template <class T, class Compare = std::less<>, class Projection = std::identity>
void stable_sort_in_parallel(std::vector<T>& items, Compare compare = {}, Projection projection = {}) {
  const int partition_count = linalg::choose_partition_count(16 * std::ssize(items));
  const auto get_begin = [&](int k) {
    return items.begin() + std::ssize(items) * std::min(k, partition_count) / partition_count;
  };
  linalg::run_tasks(partition_count,
                    [&](int k) { std::ranges::stable_sort(get_begin(k), get_begin(k + 1), compare, projection); });
  for (int width = 1; width < partition_count; width *= 2) {
    linalg::run_tasks((partition_count + 2 * width - 1) / (2 * width), [&](int pair_index) {
      const int k = 2 * width * pair_index;
      std::ranges::inplace_merge(get_begin(k), get_begin(k + width), get_begin(k + 2 * width), compare, projection);
    });
  }
}

}  // namespace ridable
