// Estimates how coarsely a channel was rounded from its values, because a file or an array of doubles does not say
// whether they were once integers, short decimals or floats.
#pragma once

#include <ridable/framework/distributed/rank_group.hpp>
#include <ridable/framework/linalg/array.hpp>

namespace ridable {

/// Returns the standard deviation of the rounding error in column `channel` of `recording`, which must be finite.
/// `channel_deviation` is that of all its samples; this function reads only a subsample. Collective.
double estimate_rounding_deviation(const Array& recording, const RowPartition& partition, Index channel,
                                   double channel_deviation);

}  // namespace ridable
