// Searches along directions that the model offers, in which the cost decides. Each leaves its result in run.trial().
#pragma once

#include <ridable/framework/driver/quadratic_model.hpp>

namespace ridable {

/// Backtracks from `t` until the decrease is a tenth of -t slope - t^2 curvature / 2, and extrapolates if `t` itself is
/// accepted. Returns whether it found such a step.
bool search_descent(RunState& run, ConstSpan v, double t, double curvature);

bool search_negative_curvature(RunState& run, const CurvatureEstimate& curvature);

enum class FlatDirection { decreasing, plateau, symmetry };

/// Scans both rays of a direction on which the model predicts nothing, from the distance `min_length`.
/// `significance` is the least change that counts.
/// A symmetry leaves the cost constant on both rays, or increases it on both if its orbit is curved.
FlatDirection search_flat_direction(RunState& run, ConstSpan v, double min_length, double significance);

/// Near a boundary that is infinitely far away, the Riemannian gradient vanishes even if the cost decreases inwards.
/// Returns whether a straight step inwards gains more than the gradient predicts across the whole manifold.
bool search_inward_direction(RunState& run);

}  // namespace ridable
