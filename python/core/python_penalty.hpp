#pragma once

#include <ridable/framework/penalty.hpp>

#include <nanobind/nanobind.h>

namespace ridable::python {

struct PenaltyHandle {
  std::shared_ptr<const Penalty> penalty;
};

void bind_penalties(nanobind::module_& module);

}  // namespace ridable::python
