// Near a minimum over SO(d)^n, turning each pose by a small angular velocity omega_i in world coordinates changes the
// cost by 2 sum w_ij |omega_i - omega_j|^2. So the Hessian is close to the graph's scalar Laplacian, whose Cholesky
// factor has d^2 times fewer entries than that of the connection Laplacian.
// Chatterjee and Govindu, "Efficient and robust large-scale rotation averaging", 2013.
#pragma once

#include <ridable/framework/abilities.hpp>
#include <ridable/problems/rotation_sync/laplacian_factor.hpp>
#include <ridable/problems/rotation_sync/measurements.hpp>

#include <memory>

namespace ridable {

/// For points of rank d. `scalar_factor` must outlive the result.
std::unique_ptr<Preconditioner> make_angular_preconditioner(const RotationMeasurements& measurements,
                                                            LaplacianFactor& scalar_factor);

}  // namespace ridable
