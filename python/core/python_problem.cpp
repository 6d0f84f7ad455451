// Each call receives newly allocated arrays, so a Python function may store or modify its arguments.
#include "python_problem.hpp"

#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include "gil.hpp"

#include <fmt/format.h>

namespace ridable::python {
namespace {

class PythonEvaluator : public Evaluator, MiniBatches, EuclideanPreconditioner {
 public:
  PythonEvaluator(const Geometry& geometry, const PythonCost::Functions& functions)
      : structure_(geometry.structure),
        functions_(functions),
        joint_gradient_(has_joint_function() ? geometry.manifold->point_size() : 0) {}

  ~PythonEvaluator() override {
    if (!shared_.is_valid()) return;
    const GilLock gil;
    shared_.reset();
  }
  PythonEvaluator(const PythonEvaluator&) = delete;
  PythonEvaluator& operator=(const PythonEvaluator&) = delete;

  void move_to(ConstSpan x) override {
    x_ = x;
    joint_cost_.reset();
    is_prepared_ = false;
  }

  double cost() override {
    if (has_joint_function()) return evaluate_jointly();
    return call_with_gil([&] {
      const nb::object value = call_at_point(functions_.cost);
      require(!nb::isinstance<nb::tuple>(value),
              "cost must return a scalar, got a tuple; pass gradient=True if it returns (value, gradient)");
      return to_double(value, "cost");
    });
  }

  void gradient(Span out) override {
    if (has_joint_function()) {
      evaluate_jointly();
      linalg::copy(joint_gradient_, out);
    } else if (!functions_.gradient.is_none()) {
      call_with_gil([&] { structure_.write(call_at_point(functions_.gradient), out, "gradient"); });
    } else {
      mini_batches() != nullptr ? batch_gradient(x_, list_all_terms(), out) : Evaluator::gradient(out);
    }
  }

  void hessian(ConstSpan v, Span out) override {
    if (functions_.hessian.is_none()) return Evaluator::hessian(v, out);
    call_with_gil([&] {
      const nb::object product = call_at_point(functions_.hessian, structure_.read(v));
      // Automatic differentiation returns NotImplemented for a cost without a second derivative.
      if (product.is(nb::handle(Py_NotImplemented))) return Evaluator::hessian(v, out);
      structure_.write(product, out, "hessian(x, v)");
    });
  }

  void list_symmetries(Vector& directions) override {
    if (functions_.symmetries.is_none()) return;
    call_with_gil([&] {
      const nb::object list = functions_.symmetries(structure_.read(x_));
      if (!nb::isinstance<nb::list>(list)) {
        throw_input_error("symmetries(x) must return a list of directions, got {:.60}", nb::repr(list).c_str());
      }
      for (const nb::handle direction : list) {
        directions.resize(directions.size() + x_.size());
        structure_.write(direction, Span(directions).last(x_.size()), "each direction of symmetries(x)");
      }
    });
  }

  bool has_separate_cost() const override { return !has_joint_function() && functions_.prepare.is_none(); }
  MiniBatches* mini_batches() override { return functions_.batch_gradient.is_none() ? nullptr : this; }
  EuclideanPreconditioner* preconditioner() override { return functions_.preconditioner.is_none() ? nullptr : this; }

 private:
  void precondition(ConstSpan g, Span out) override {
    call_with_gil([&] {
      structure_.write(call_at_point(functions_.preconditioner, structure_.read(g)), out, "preconditioner(x, v)");
    });
  }

  Index terms() const override { return functions_.term_count; }

  void batch_gradient(ConstSpan x, std::span<const Index> batch, Span out) override {
    call_with_gil([&] {
      structure_.write(functions_.batch_gradient(structure_.read(x), copy_indices(batch)), out,
                       "the gradient of mini_batches");
    });
  }

  nb::object call_at_point(nb::handle function, const auto&... directions) {
    if (functions_.prepare.is_none()) return function(structure_.read(x_), directions...);
    if (!is_prepared_) shared_ = functions_.prepare(structure_.read(x_));
    is_prepared_ = true;
    return function(structure_.read(x_), directions..., shared_);
  }

  bool has_joint_function() const { return !functions_.cost_and_gradient.is_none(); }

  double evaluate_jointly() {
    if (joint_cost_) return *joint_cost_;
    return joint_cost_.emplace(call_with_gil([&] {
      const nb::object pair = call_at_point(functions_.cost_and_gradient);
      if (!nb::isinstance<nb::tuple>(pair) || nb::len(pair) != 2) {
        throw_input_error("with gradient=True, cost must return a tuple (value, gradient), got {:.60}",
                          nb::repr(pair).c_str());
      }
      structure_.write(pair[1], joint_gradient_, "gradient");
      return to_double(pair[0], "cost");
    }));
  }

  const PointStructure& structure_;
  const PythonCost::Functions& functions_;
  ConstSpan x_;
  std::optional<double> joint_cost_;
  Vector joint_gradient_;
  nb::object shared_;
  bool is_prepared_ = false;
};

}  // namespace

std::unique_ptr<Evaluator> PythonCost::make_evaluator() const {
  return std::make_unique<PythonEvaluator>(geometry(), functions_);
}

std::string PythonCost::preferred_solver() const {
  return choose_solver(*this,
                       {.has_gradient = !functions_.gradient.is_none() || !functions_.cost_and_gradient.is_none(),
                        .has_hessian = !functions_.hessian.is_none(),
                        .has_batch_gradient = !functions_.batch_gradient.is_none()});
}

const Constraints* PythonCost::constraints() const {
  return equalities() + inequalities() > 0 || functions_.bounds ? static_cast<const Constraints*>(this) : nullptr;
}

void PythonCost::for_each_constraint_block(const auto& visit) const {
  const auto visit_block = [&](const ConstraintBlock& block, Index offset, const std::string& name) {
    if (block.count > 0) call_with_gil([&] { visit(block, StridedLayout{offset, {block.count}, {1}}, name); });
  };
  visit_block(functions_.equalities, 0, "equalities");
  visit_block(functions_.inequalities, equalities(), "inequalities");
}

void PythonCost::values(ConstSpan x, Span out) const {
  for_each_constraint_block([&](const ConstraintBlock& block, const StridedLayout& layout, const std::string& name) {
    layout.write(block.values(geometry().structure.read(x)), out, name);
  });
}

void PythonCost::gradient(ConstSpan x, ConstSpan weights, Span out) const {
  linalg::fill(out, 0);
  for_each_constraint_block([&](const ConstraintBlock& block, const StridedLayout& layout, const std::string& name) {
    if (as_vector(weights.subspan(layout.offset, block.count)).isZero(0)) return;
    const nb::object block_gradient = block.gradient(geometry().structure.read(x), layout.read(weights));
    linalg::axpy(1, geometry().to_coordinates(block_gradient, "gradient of " + name).values(), out);
  });
}

}  // namespace ridable::python
