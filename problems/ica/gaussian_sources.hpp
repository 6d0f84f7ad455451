// Any rotation of two or more Gaussian sources has the same distribution, so no method separates them (Comon 1994).
#pragma once

#include <ridable/framework/distributed/rank_group.hpp>
#include <ridable/framework/linalg/array.hpp>

namespace ridable {

/// Returns the number of columns of the whitened `sources` whose log cosh contrast is within what sampling error gives
/// to that many Gaussian sources, or 0 if there are fewer than two. Collective.
Index count_inseparable_sources(const Array& sources, const RowPartition& partition);

}  // namespace ridable
