#include <ridable/framework/linalg/simd/sphere_kernels.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/framework/linalg/simd/sphere_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

// One block in each lane, for blocks that are too short to fill a vector. entries[k] holds their entries k.
template <std::size_t Size, class Tag>
struct ShortBlocks {
  using Scalars = hn::Vec<Tag>;
  std::array<Scalars, Size> entries;

  static HWY_INLINE ShortBlocks load(const double* data) {
    ShortBlocks blocks;
    auto& e = blocks.entries;
    if constexpr (Size == 2) hn::LoadInterleaved2(Tag(), data, e[0], e[1]);
    if constexpr (Size == 3) hn::LoadInterleaved3(Tag(), data, e[0], e[1], e[2]);
    if constexpr (Size == 4) hn::LoadInterleaved4(Tag(), data, e[0], e[1], e[2], e[3]);
    return blocks;
  }

  HWY_INLINE void store(double* data) const {
    const auto& e = entries;
    if constexpr (Size == 2) hn::StoreInterleaved2(e[0], e[1], Tag(), data);
    if constexpr (Size == 3) hn::StoreInterleaved3(e[0], e[1], e[2], Tag(), data);
    if constexpr (Size == 4) hn::StoreInterleaved4(e[0], e[1], e[2], e[3], Tag(), data);
  }

  HWY_INLINE Scalars dot(const ShortBlocks& other) const {
    Scalars sum = entries[0] * other.entries[0];
    for (std::size_t k = 1; k < Size; ++k) sum = hn::MulAdd(entries[k], other.entries[k], sum);
    return sum;
  }

  HWY_INLINE ShortBlocks& subtract_scaled(Scalars factor, const ShortBlocks& other) {
    for (std::size_t k = 0; k < Size; ++k) entries[k] = hn::NegMulAdd(factor, other.entries[k], entries[k]);
    return *this;
  }
};

// Calls short_body(type, offset) on groups of blocks of 2 to 4 entries, where `type` is a ShortBlocks, and
// body(offset) on each other block.
template <class ShortBody, class Body>
HWY_INLINE void for_each_block(Range blocks, Index block_size, const ShortBody& short_body, const Body& body) {
  using Tag = hn::CappedTag<double, 4>;
  const auto process_groups = [&](auto type) HWY_ATTR {
    for (; blocks.size() >= lane_count_v<Tag>; blocks.begin += lane_count_v<Tag>)
      short_body(type, block_size * blocks.begin);
  };
  if (block_size == 2) process_groups(std::type_identity<ShortBlocks<2, Tag>>());
  if (block_size == 3) process_groups(std::type_identity<ShortBlocks<3, Tag>>());
  if (block_size == 4) process_groups(std::type_identity<ShortBlocks<4, Tag>>());
  for (Index i = blocks.begin; i < blocks.end; ++i) body(block_size * i);
}

HWY_FLATTEN void project_to_tangent_kernel(Range blocks, Index n, const double* x, const double* v, double* out) {
  for_each_block(
      blocks, n,
      [=]<class Blocks>(std::type_identity<Blocks>, Index offset) HWY_ATTR {
        const auto points = Blocks::load(x + offset);
        auto vectors = Blocks::load(v + offset);
        vectors.subtract_scaled(points.dot(vectors), points).store(out + offset);
      },
      [=](Index offset) HWY_ATTR {
        axpby(n, -compute_inner_products(n, x + offset, v + offset)[0], x + offset, 1, v + offset, out + offset);
      });
}

HWY_FLATTEN void step_and_normalize_kernel(Range blocks, Index n, const double* x, double t, const double* v,
                                           double* out) {
  for_each_block(
      blocks, n,
      [=]<class Blocks>(std::type_identity<Blocks>, Index offset) HWY_ATTR {
        const hn::DFromV<typename Blocks::Scalars> d;
        auto points = Blocks::load(x + offset);
        points.subtract_scaled(hn::Set(d, -t), Blocks::load(v + offset));
        const auto inverse_norms = hn::Set(d, 1) / hn::Sqrt(points.dot(points));
        for (auto& entry : points.entries) entry = entry * inverse_norms;
        points.store(out + offset);
      },
      [=](Index offset) HWY_ATTR {
        const double squared_norm = axpby_dot(n, t, v + offset, 1, x + offset, out + offset, out + offset);
        scale(n, 1 / std::sqrt(squared_norm), out + offset, out + offset);
      });
}

HWY_FLATTEN void weingarten_kernel(Range blocks, Index n, const double* x, const double* g, const double* v,
                                   const double* h, double* out) {
  for_each_block(
      blocks, n,
      [=]<class Blocks>(std::type_identity<Blocks>, Index offset) HWY_ATTR {
        const auto points = Blocks::load(x + offset);
        auto products = Blocks::load(h + offset);
        products.subtract_scaled(points.dot(Blocks::load(g + offset)), Blocks::load(v + offset));
        products.subtract_scaled(points.dot(products), points).store(out + offset);
      },
      [=](Index offset) HWY_ATTR {
        const auto [xg, xh, xv] = compute_inner_products(n, x + offset, g + offset, h + offset, v + offset);
        const double multiplier = xg;
        const double radial_coefficient = xh - xg * xv;
        for_each_lane_group(n, [=](auto d, Index i) HWY_ATTR {
          const auto corrected_hessian =
              hn::NegMulAdd(hn::Set(d, multiplier), hn::LoadU(d, v + offset + i), hn::LoadU(d, h + offset + i));
          hn::StoreU(hn::NegMulAdd(hn::Set(d, radial_coefficient), hn::LoadU(d, x + offset + i), corrected_hessian), d,
                     out + offset + i);
        });
      });
}

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {
namespace {

// Blocks are partitioned among threads, so a single large block uses the multithreaded vector kernels instead.
bool is_single_large_block(Index block_size, ConstSpan x) {
  return block_size == std::ssize(x) && choose_partition_count(block_size) > 1;
}

template <class Kernel, class... Arguments>
void invoke_block_kernel(Kernel kernel, Index block_size, ConstSpan x, Arguments... arguments) {
  // Fast path: on one small sphere, the integer division below would cost nearly as much as the kernel.
  if (block_size == std::ssize(x)) return kernel({0, 1}, block_size, x.data(), arguments...);
  parallel_for(std::ssize(x) / block_size, block_size,
               [=](Range blocks) { kernel(blocks, block_size, x.data(), arguments...); });
}

}  // namespace

void remove_radial_components(Index block_size, ConstSpan x, ConstSpan v, Span out) {
  if (is_single_large_block(block_size, x)) return axpby(-dot(x, v), x, 1, v, out);
  invoke_block_kernel(RIDABLE_DISPATCH(project_to_tangent_kernel), block_size, x, v.data(), out.data());
}

void step_and_normalize(Index block_size, ConstSpan x, double t, ConstSpan v, Span out) {
  if (is_single_large_block(block_size, x)) {
    return scale(1 / std::sqrt(axpby_dot(t, v, 1, x, out, out)), out, out);
  }
  invoke_block_kernel(RIDABLE_DISPATCH(step_and_normalize_kernel), block_size, x, t, v.data(), out.data());
}

void apply_weingarten_map(Index block_size, ConstSpan x, ConstSpan g, ConstSpan v, ConstSpan h, Span out) {
  if (is_single_large_block(block_size, x)) return axpy(-axpby_dot(-dot(x, g), v, 1, h, out, x), x, out);
  invoke_block_kernel(RIDABLE_DISPATCH(weingarten_kernel), block_size, x, g.data(), v.data(), h.data(), out.data());
}

}  // namespace ridable::linalg
#endif
