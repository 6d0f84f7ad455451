// Product of Stiefel manifolds with 2 or 3 columns. Blocks are column-major, so the coordinates also form one row-major
// matrix that stacks the transposed blocks.
#pragma once

#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/views.hpp>
#include <ridable/framework/manifold.hpp>

namespace ridable {

/// At rank d + 2 the Stiefel manifold is simply connected, so a cycle of poses has no winding-number obstruction.
constexpr Index initial_extra_rank = 2;
/// A tight relaxation has a solution of rank d, so much higher ranks are unlikely to give a certificate.
constexpr Index max_extra_rank = 7;

/// Returns visit<Columns, Rows>(), where `Rows` is Eigen::Dynamic unless the blocks are square.
auto dispatch_on_block_shape(Index row_count, Index column_count, const auto& visit) {
  if (column_count == 2)
    return row_count == 2 ? visit.template operator()<2, 2>() : visit.template operator()<2, Eigen::Dynamic>();
  return row_count == 3 ? visit.template operator()<3, 3>() : visit.template operator()<3, Eigen::Dynamic>();
}

/// Returns sym(X_i' G_i) for each block: the Lagrange multipliers at `x` for the Euclidean gradient `g`.
Vector compute_block_multipliers(ConstSpan x, ConstSpan g, Index row_count, Index column_count);

class RIDABLE_API StiefelBlocks : public Manifold {
 public:
  /// Throws InputError unless `column_count` is 2 or 3 and `row_count` >= `column_count`.
  StiefelBlocks(Index block_count, Index row_count, Index column_count);

  std::string name() const override;
  std::unique_ptr<TangentSpace> make_tangent_space() const override;
  void random_point(Random& random, Span out) const override;
  void normalize(Span x) const override;
  double constraint_error(ConstSpan x) const override;
};

}  // namespace ridable
