#pragma once

#include <ridable/framework/abilities.hpp>
#include <ridable/framework/manifold.hpp>

namespace ridable {

/// Gives solvers other than `levenberg-marquardt` a factor of the evaluator's GaussNewtonModel. Returns null in few
/// dimensions, where they take exact steps.
std::unique_ptr<Preconditioner> make_gauss_newton_preconditioner(const Manifold& manifold);

}  // namespace ridable
