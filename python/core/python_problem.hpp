// A problem whose cost and derivatives are Python functions.
#pragma once

#include <ridable/framework/bounds.hpp>
#include <ridable/framework/problem.hpp>

#include "geometry.hpp"

namespace ridable::python {

class PythonProblem : public Problem {
 public:
  explicit PythonProblem(Geometry geometry) : geometry_(std::move(geometry)) {}

  const Geometry& geometry() const { return geometry_; }
  const Manifold& manifold() const final { return *geometry_.manifold; }

 private:
  Geometry geometry_;
};

class PythonCost : public PythonProblem, Constraints {
 public:
  /// All equality or all inequality constraints. `gradient(x, weights)` is the gradient of their weighted sum.
  struct ConstraintBlock {
    Index count;
    nb::object values;
    nb::object gradient;
  };

  /// Every callable except `cost` may be None.
  struct Functions {
    nb::object cost;
    nb::object gradient;
    nb::object cost_and_gradient;  ///< if not None, replaces `cost` and `gradient`
    nb::object hessian;
    nb::object preconditioner;
    nb::object prepare;  ///< its result is the last argument of the functions above
    nb::object symmetries;
    nb::object batch_gradient;
    Index term_count;
    ConstraintBlock equalities;
    ConstraintBlock inequalities;
    std::optional<Bounds> bounds;
    std::shared_ptr<const Penalty> penalty;
  };

  PythonCost(Geometry geometry, Functions functions)
      : PythonProblem(std::move(geometry)), functions_(std::move(functions)) {}

  std::unique_ptr<Evaluator> make_evaluator() const override;
  std::string preferred_solver() const override;
  const Constraints* constraints() const override;
  const Penalty* penalty() const override { return functions_.penalty.get(); }

 private:
  Index equalities() const override { return functions_.equalities.count; }
  Index inequalities() const override { return functions_.inequalities.count; }
  const Bounds* bounds() const override { return functions_.bounds ? &*functions_.bounds : nullptr; }
  void values(ConstSpan x, Span out) const override;
  void gradient(ConstSpan x, ConstSpan weights, Span out) const override;

  /// Calls visit(block, layout, name) for each non-empty block. `layout` locates it in the constraint vector.
  void for_each_constraint_block(const auto& visit) const;

  Functions functions_;
};

}  // namespace ridable::python
