#pragma once

#include <nanobind/nanobind.h>

namespace ridable::python {

/// Binds RankGroup over an mpi4py communicator, and distribute().
void bind_ranks(nanobind::module_& module);

}  // namespace ridable::python
