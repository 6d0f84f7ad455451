// A least-squares problem whose residuals are a Python function.
#pragma once

#include <ridable/terms/residual_problem.hpp>

#include "python_problem.hpp"

namespace ridable::python {

class PythonResiduals : public PythonProblem {
 public:
  /// `functions` is a _ResidualFunctions of the Python package.
  PythonResiduals(const Geometry& geometry, nb::object functions);

  std::unique_ptr<Evaluator> make_evaluator() const override { return problem_.make_evaluator(); }
  std::unique_ptr<Workspace> make_workspace() const override { return problem_.make_workspace(); }
  std::unique_ptr<Preconditioner> make_preconditioner() const override { return problem_.make_preconditioner(); }
  std::string preferred_solver() const override { return problem_.preferred_solver(); }

  nb::object compute_covariance(nb::handle point, const std::vector<Index>& coefficients) const;
  nb::list compute_basis(nb::handle point, const std::vector<Index>& coefficients) const;

 private:
  ResidualFunctions bind_functions() const;
  nb::list read_points(ConstSpan points) const;

  nb::object functions_;
  ResidualProblem problem_;
};

}  // namespace ridable::python
