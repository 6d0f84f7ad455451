// Two initial estimates of the rotations.
//
// The sequential one visits the poses in the order of Dijkstra's algorithm for the edge lengths 1 / w, which are
// variances. Each pose is the weighted mean of the estimates from its earlier neighbors, so that the errors of adjacent
// branches stay close. Without loops this is the spanning tree start of Kuemmerle et al., "g2o", 2011.
//
// The chordal one minimizes <X, L X> over unconstrained blocks, with one pose anchored. It tolerates more noise, but
// needs a factor of L. Martinec and Pajdla, "Robust rotation and translation estimation in multiview reconstruction",
// 2007.
#pragma once

#include <ridable/problems/rotation_sync/laplacian_factor.hpp>
#include <ridable/problems/rotation_sync/measurements.hpp>

namespace ridable {

/// Returns the sequential estimate instead if `connection_factor` is not exact.
Vector estimate_chordal_rotations(const io::PoseGraph& graph, LaplacianFactor& connection_factor);

/// Returns the sequential estimate, or the chordal one if that misses a measurement by more than a right angle, which
/// can be a local minimum with a winding number.
Vector estimate_initial_rotations(const RotationMeasurements& measurements, LaplacianFactorCache& factors);

}  // namespace ridable
