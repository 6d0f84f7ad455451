#pragma once

#include <ridable/problems/eigenvector/pencil.hpp>

namespace ridable::spectral {

/// Returns true only if compute_ritz_vectors() has nothing to do, in a fraction of its time.
bool has_sorted_ritz_vectors(const Pencil& pencil, ConstSpan x);

/// Rotates the basis `x`, with X'MX = I, to the Ritz vectors of its span, in ascending order.
void compute_ritz_vectors(const Pencil& pencil, ConstSpan x, Span out);

}  // namespace ridable::spectral
