// Entrywise operations on vectors, such as Eigen expressions, on all threads.
#pragma once

#include <ridable/framework/linalg/random.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/views.hpp>

namespace ridable::linalg {

/// The work of one entry of a typical expression, which reads several vectors without the dispatched SIMD kernels.
constexpr Index work_per_expression_entry = 2;

/// out = expression. Entry i of `expression` may read entry i of `out`.
void assign_entries(Span out, const auto& expression) {
  parallel_for(std::ssize(out), work_per_expression_entry, [&](Range range) {
    as_vector(range.slice(out)) = expression.segment(range.begin, range.size()).matrix();
  });
}

auto sum_entries(const auto& expression) {
  return parallel_reduce(expression.size(), work_per_expression_entry, [&](Range range) {
    return std::array{expression.segment(range.begin, range.size()).sum()};
  })[0];
}

/// Fills `out` by sample(generator, block), with a generator for each block of a long vector. The result does not
/// depend on the thread count.
void sample_entries(Random& random, Span out, const auto& sample) {
  constexpr Index block_size = 4096;
  const Index size = std::ssize(out);
  if (size <= block_size) return sample(random, out);
  const std::uint64_t seed = random.next_uint64();
  const auto sample_blocks = [&](Range blocks) {
    for (Index k = blocks.begin; k < blocks.end; ++k) {
      Random generator(seed + k);
      sample(generator, Range{k * block_size, std::min((k + 1) * block_size, size)}.slice(out));
    }
  };
  parallel_for((size + block_size - 1) / block_size, 16 * block_size, sample_blocks, 1);
}

inline void sample_normal_entries(Random& random, Span out) {
  sample_entries(random, out, [](Random& generator, Span block) { generator.fill_normal(block); });
}

inline double compute_distance(ConstSpan x, ConstSpan y) {
  return std::sqrt(sum_entries((as_vector(x) - as_vector(y)).cwiseAbs2()));
}

}  // namespace ridable::linalg
