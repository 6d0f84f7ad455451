// The sum of the Rayleigh quotients of a Pencil on its Grassmann manifold. With the whitened C = L^-1 B L'^-1 and Y =
// L'X,
//
//   S = Y'CY      f = tr S      grad = 2 (C Y - Y S)      Hess[V] = 2 project(C V - V S)
//
// Absil, Mahony and Sepulchre, "Optimization Algorithms on Matrix Manifolds", 2008.
#pragma once

#include <ridable/framework/evaluator.hpp>
#include <ridable/problems/eigenvector/pencil.hpp>

#include <memory>

namespace ridable::spectral {

/// `pencil` must outlive the results.
std::unique_ptr<Evaluator> make_trace_evaluator(const Pencil& pencil, Index column_count);
std::unique_ptr<Preconditioner> make_trace_preconditioner(const Pencil& pencil, Index column_count);

/// Returns GradientScale::magnitude at `x` for a pencil without a mass matrix. `norm_bound` is that magnitude for any
/// point, which is returned if it is not far above `eigenvalue`.
double refine_term_magnitude(const Pencil& pencil, ConstSpan x, double eigenvalue, double norm_bound);

}  // namespace ridable::spectral
