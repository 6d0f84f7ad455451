#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/manifolds/power.hpp>
#include <ridable/manifolds/repeatable.hpp>

#include <ranges>

namespace ridable {
namespace {

constexpr Index min_block_size = 2048;  // in coordinates

std::vector<std::shared_ptr<const Manifold>> replicate_factor(const std::shared_ptr<const Manifold>& factor,
                                                              Index copy_count) {
  require(copy_count >= 1, "Power: count must be >= 1, got {}", copy_count);
  const auto bytes_per_copy = factor->point_size() * sizeof(double) + 2 * sizeof(ProductManifold::Factor);
  require_memory(static_cast<double>(copy_count) * static_cast<double>(bytes_per_copy), "a Power manifold");
  return {static_cast<std::size_t>(copy_count), factor};
}

Layout repeat_layout(Layout layout, Index copy_count) {
  layout.copies *= copy_count;
  return layout;
}

}  // namespace

PowerManifold::PowerManifold(const std::shared_ptr<const Manifold>& factor, Index copy_count)
    : ProductManifold(replicate_factor(factor, copy_count), repeat_layout(factor->layout(), copy_count)) {}

std::string PowerManifold::name() const { return fmt::format("Power({}, {})", factor().name(), copy_count()); }

std::unique_ptr<TangentSpace> PowerManifold::make_tangent_space() const {
  const std::unique_ptr<TangentSpace> factor_space = factor().make_tangent_space();
  if (!try_repeat_tangent_space(*factor_space, 1)) return ProductManifold::make_tangent_space();
  // A product divides its factors among threads. The blocks do not depend on the thread count, so that any two tangent
  // spaces of this manifold have the same structure.
  const Index block_copy_count = 1 + min_block_size / factor().point_size();
  if (copy_count() < 2 * block_copy_count) return try_repeat_tangent_space(*factor_space, copy_count());
  const auto make_block = [&](Index count) {
    return std::make_shared<const PowerManifold>(factors().front().manifold, count);
  };
  std::vector<std::shared_ptr<const Manifold>> blocks(copy_count() / block_copy_count - 1,
                                                      make_block(block_copy_count));
  blocks.push_back(make_block(block_copy_count + copy_count() % block_copy_count));
  return ProductManifold(blocks).make_tangent_space();
}

std::vector<int> PowerManifold::label_factors() const {
  return {std::from_range, std::views::repeat(factor().label_factors(), copy_count()) | std::views::join};
}

}  // namespace ridable
