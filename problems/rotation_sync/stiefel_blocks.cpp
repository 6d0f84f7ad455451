#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/common/small_frames.hpp>
#include <ridable/problems/rotation_sync/stiefel_blocks.hpp>
#include <ridable/terms/term_group.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

// Calls visit(frames, block_index, get_block) for each block, where get_block(x) is that block's part of x.
void for_each_stiefel_block(const Layout& layout, const auto& visit) {
  const Index size = layout.rows * layout.columns;
  dispatch_on_block_shape(layout.rows, layout.columns, [&]<int Columns, int Rows> {
    const SmallFrames<Rows, Columns> frames(layout.rows, Columns, Field::real);
    linalg::parallel_for(layout.copies, 4 * size, [&](linalg::Range blocks) {
      call_vectorized([&] {
        for (Index i = blocks.begin; i < blocks.end; ++i)
          visit(frames, i, [=](auto x) { return x.subspan(i * size, size); });
      });
    });
  });
}

// The formulas of stiefel.hpp, with one pass over the blocks for each operation.
class StiefelBlocksTangentSpace : public TangentSpace {
 public:
  explicit StiefelBlocksTangentSpace(const Layout& layout) : layout_(layout) {}

  bool is_valid() override { return linalg::all_finite(point()); }

  void project(Span v) override { gradient(v, v); }

  void gradient(ConstSpan g, Span out) override {
    for_each_stiefel_block(layout_, [&](const auto& frames, Index /*block_index*/, auto get_block) {
      const ConstSpan x = get_block(point());
      frames.subtract_product(get_block(g), x, frames.hermitian_adjoint_product(x, get_block(g)), get_block(out));
    });
  }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    for_each_stiefel_block(layout_, [&](const auto& frames, Index /*block_index*/, auto get_block) {
      const ConstSpan x = get_block(point());
      const Span product = get_block(out);
      frames.subtract_product(get_block(h), get_block(v), frames.hermitian_adjoint_product(x, get_block(g)), product);
      frames.subtract_product(product, x, frames.hermitian_adjoint_product(x, product), product);
    });
  }

  void retract(ConstSpan v, double t, Span out) override {
    linalg::axpby(1, point(), t, v, out);
    for_each_stiefel_block(layout_, [&](const auto& frames, Index /*block_index*/, auto get_block) {
      frames.orthonormalize(get_block(out));
    });
  }

 private:
  Layout layout_;
};

}  // namespace

Vector compute_block_multipliers(ConstSpan x, ConstSpan g, Index row_count, Index column_count) {
  const Layout layout{.rows = row_count, .columns = column_count, .copies = std::ssize(x) / (row_count * column_count)};
  Vector multipliers(layout.copies * column_count * column_count);
  for_each_stiefel_block(layout, [&]<class Frames>(const Frames& frames, Index block_index, auto get_block) {
    Frames::SquareMatrix::Map(&multipliers[block_index * column_count * column_count]) =
        frames.hermitian_adjoint_product(get_block(x), get_block(g));
  });
  return multipliers;
}

StiefelBlocks::StiefelBlocks(Index block_count, Index row_count, Index column_count)
    : Manifold({.layout = {.rows = row_count, .columns = column_count, .copies = block_count},
                .dimension = block_count * (row_count * column_count - column_count * (column_count + 1) / 2),
                .length_scale = std::sqrt(static_cast<double>(block_count * column_count))}) {
  require((column_count == 2 || column_count == 3) && row_count >= column_count,
          "StiefelBlocks: column_count must be 2 or 3 and <= row_count, got row_count={}, column_count={}", row_count,
          column_count);
}

std::string StiefelBlocks::name() const { return fmt::format("StiefelBlocks({})", format_shape(layout().shape())); }

std::unique_ptr<TangentSpace> StiefelBlocks::make_tangent_space() const {
  return std::make_unique<StiefelBlocksTangentSpace>(layout());
}

void StiefelBlocks::random_point(Random& random, Span out) const {
  for (bool is_finite = false; !is_finite; is_finite = linalg::all_finite(out)) {
    random.fill_normal(out, 1 / std::sqrt(layout().rows));
    normalize(out);
  }
}

void StiefelBlocks::normalize(Span x) const {
  for_each_stiefel_block(layout(), [&](const auto& frames, Index /*block_index*/, auto get_block) {
    frames.orthonormalize(get_block(x));
  });
}

double StiefelBlocks::constraint_error(ConstSpan x) const {
  Vector squared_errors(layout().copies);
  for_each_stiefel_block(layout(), [&](const auto& frames, Index block_index, auto get_block) {
    squared_errors[block_index] = frames.compute_orthonormality_residual(get_block(x)).squaredNorm();
  });
  return std::sqrt(as_vector(squared_errors).sum());
}

}  // namespace ridable
