#pragma once

#include <ridable/framework/distributed/rank_group.hpp>

#include <memory>

namespace ridable::cli {

/// Returns a communicator for the processes launched by mpirun or srun, or null for a single process. Throws InputError
/// if the MPI module cannot be loaded or reports a different process count.
std::unique_ptr<Communicator> create_mpi_communicator();

/// Runs `command` on the launched processes, and returns its result on rank 0 and true on the others. An error on any
/// rank is thrown on rank 0 alone, so that it is printed once.
bool run_on_all_ranks(FunctionRef<bool(const RankGroup&)> command);

/// Throws InputError if several processes were launched, each of which would repeat the command `command_name`.
void require_single_process(std::string_view command_name);

}  // namespace ridable::cli
