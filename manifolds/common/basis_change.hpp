#pragma once

#include <ridable/framework/linalg/memory.hpp>
#include <ridable/manifolds/groups.hpp>

namespace ridable {

/// Returns a random column-major n x n unitary matrix, other than I with probability 1. A real one has determinant -1,
/// because those matrices generate O(n), whereas rotations do not.
inline Vector sample_basis_change(Random& random, Field field, Index n) {
  const UnitaryGroup group(Layout{n, n, field});
  Vector q(group.point_size());
  group.random_point(random, q);
  if (field == Field::real) as_vector(q).head(n) *= -1;
  return q;
}

}  // namespace ridable
