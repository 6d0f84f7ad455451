#pragma once

#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/types.hpp>

namespace ridable {

/// Projects `x`, a sequence of column-major `rank` x `d` blocks, onto SO(d)^n. The first rotation is the identity.
Vector round_to_rotations(ConstSpan x, Index rank, Index d);

}  // namespace ridable
