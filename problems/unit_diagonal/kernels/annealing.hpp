// Simulated annealing on s'Cs over sign vectors s. Flipping s_i changes the cost by -4 s_i h_i, where
// h = (C - diag(C)) s, and the Metropolis rule accepts the flip if s_i h_i > T log(u) for a uniform u in (0, 1).
// Kirkpatrick, Gelatt and Vecchi, "Optimization by simulated annealing", Science, 1983.
#pragma once

#include <ridable/framework/linalg/random.hpp>
#include <ridable/problems/unit_diagonal/kernels/colored_matrix.hpp>

namespace ridable::linalg {

/// The number of independent chains, which share each pass over the matrix as the lanes of a SIMD vector.
constexpr Index annealing_chain_count = 8;

/// Anneals each column of the row-major n x annealing_chain_count matrix `signs`. A cancellation ends it early. The
/// result does not depend on the thread count.
void anneal_signs(const ColoredMatrix& c, Span signs, Index sweep_count, Random& random);

}  // namespace ridable::linalg
