#include "python_penalty.hpp"

#include <ridable/framework/penalty.hpp>
#include <ridable/manifolds/euclidean.hpp>

#include "geometry.hpp"
#include "gil.hpp"

namespace ridable::python {
namespace {

class PythonPenalty : public Penalty {
 public:
  PythonPenalty(PointStructure structure, nb::object value, nb::object prox)
      : structure_(std::move(structure)), value_(std::move(value)), prox_(std::move(prox)) {}

  double value(ConstSpan x) const override {
    return call_with_gil([&] { return to_double(value_(structure_.read(x)), "the penalty's value"); });
  }

  void prox(ConstSpan y, double step, Span out) const override {
    call_with_gil([&] { structure_.write(prox_(structure_.read(y), step), out, "prox(y, step)"); });
  }

 private:
  PointStructure structure_;
  nb::object value_;
  nb::object prox_;
};

// The weights and labels are converted to coordinates, which have no further structure.
PenaltyHandle bind_to_coordinates(const NormPenalty& penalty, const Geometry& geometry) {
  return {penalty.bind(Euclidean(geometry.manifold->point_size()))};
}

}  // namespace

void bind_penalties(nb::module_& module) {
  const nb::class_<PenaltyHandle> handle_class(module, "Penalty");
  module
      .def("make_function_penalty",
           [](const Geometry& geometry, nb::object value, nb::object prox) {
             return PenaltyHandle{
                 std::make_shared<PythonPenalty>(geometry.structure, std::move(value), std::move(prox))};
           })
      .def("make_l1_penalty",
           [](const Geometry& geometry, nb::handle weights) {
             return bind_to_coordinates(L1Penalty(geometry.to_coordinates(weights, "weight")), geometry);
           })
      .def("make_group_penalty", [](const Geometry& geometry, nb::handle weights, nb::handle labels) {
        return bind_to_coordinates(
            GroupL1Penalty(to_array(weights, "GroupL1Penalty: weight"), geometry.to_coordinates(labels, "groups")),
            geometry);
      });
}

}  // namespace ridable::python
