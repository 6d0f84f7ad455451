#pragma once

#include <ridable/problems/unit_diagonal/relaxation.hpp>

namespace ridable {

/// A Relaxation of nearly consistent measurements, whose Hessian is close to the Laplacian of their graph. Its rows
/// must have an even number of doubles. Without a term u u', the factor of C must be -1.
class SynchronizationRelaxation : public Relaxation {
 public:
  using Relaxation::Relaxation;

  std::unique_ptr<Preconditioner> make_preconditioner() const override;
  std::string preferred_solver() const override { return "sweeps-first:then=" + Relaxation::preferred_solver(); }
};

}  // namespace ridable
