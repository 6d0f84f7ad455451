// The main header: manifolds, solvers, problem construction and checks. The built-in problems have separate headers
// under <ridable/problems/>, and are available by name through <ridable/builtins.hpp>.
#pragma once

#include <ridable/framework/checks/axioms.hpp>
#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/framework/constrain.hpp>
#include <ridable/framework/forwarding_evaluator.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/make_problem.hpp>
#include <ridable/framework/registry/plugin.hpp>
#include <ridable/manifolds/euclidean.hpp>
#include <ridable/manifolds/fixed_rank.hpp>
#include <ridable/manifolds/generalized.hpp>
#include <ridable/manifolds/grassmann.hpp>
#include <ridable/manifolds/groups.hpp>
#include <ridable/manifolds/hyperbolic.hpp>
#include <ridable/manifolds/oblique.hpp>
#include <ridable/manifolds/positive.hpp>
#include <ridable/manifolds/power.hpp>
#include <ridable/manifolds/product.hpp>
#include <ridable/manifolds/spd.hpp>
#include <ridable/manifolds/sphere.hpp>
#include <ridable/manifolds/stiefel.hpp>
#include <ridable/manifolds/unit_modulus.hpp>
#include <ridable/solvers/augmented_lagrangian.hpp>
#include <ridable/solvers/block_descent.hpp>
#include <ridable/solvers/conjugate_gradient.hpp>
#include <ridable/solvers/cubic_regularization.hpp>
#include <ridable/solvers/gradient_descent.hpp>
#include <ridable/solvers/lanczos.hpp>
#include <ridable/solvers/lbfgs.hpp>
#include <ridable/solvers/minimize.hpp>
#include <ridable/solvers/perturbed_gradient_descent.hpp>
#include <ridable/solvers/stochastic_gradient.hpp>
#include <ridable/solvers/sweeps_first.hpp>
#include <ridable/solvers/trust_region.hpp>
