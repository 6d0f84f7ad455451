#include "launcher.hpp"

#include <ridable/framework/base/require.hpp>
#include <ridable/framework/registry/parameter.hpp>

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace ridable::cli {
namespace {

// `srun --pty` makes task 0 a session leader with a terminal, usually a shell. Its commands inherit the step's
// variables, but are not tasks of the step. The tasks of a nested srun or of MPICH inherit SLURM_PTY_PORT, but not the
// terminal.
bool is_interactive_slurm_command() {
  return std::getenv("SLURM_PTY_PORT") != nullptr && getsid(0) != getpid() && std::ifstream("/dev/tty").is_open();
}

// Returns the variable in which Open MPI, MPICH and its derivatives, or Slurm's srun set the process count, or null.
const char* find_process_count_variable() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) return "OMPI_COMM_WORLD_SIZE";
  if (is_interactive_slurm_command()) return nullptr;
  for (const char* variable_name : {"PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (std::getenv(variable_name) != nullptr) return variable_name;
  }
  return nullptr;
}

std::unique_ptr<Communicator> load_mpi_communicator(Index process_count) {
  if (process_count <= 1) return nullptr;
  // RTLD_GLOBAL is required because MPI's dynamically loaded components link against its symbols.
  void* const module = dlopen("libridable_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  void* const entry_point = module != nullptr ? dlsym(module, "ridable_create_communicator") : nullptr;
  if (entry_point == nullptr) {
    throw_input_error("launched with {} processes, but cannot load the MPI module: {}", process_count, dlerror());
  }
  std::unique_ptr<Communicator> communicator(reinterpret_cast<Communicator* (*)()>(entry_point)());
  require(communicator->size() == process_count,
          "launched with {} processes, but MPI_COMM_WORLD has size {}; use the launcher of the MPI implementation that "
          "ridable was built with",
          process_count, communicator->size());
  return communicator;
}

// Returns action(process_count), and adds the launcher's variable to its errors.
auto apply_to_process_count(const auto& action) {
  const char* const variable_name = find_process_count_variable();
  if (variable_name == nullptr) return action(1);
  try {
    return action(ValueCodec<Index>::parse(std::getenv(variable_name)));
  } catch (const InputError& error) {
    throw_input_error("{0}: {1} (to run a single process, set {0}=1)", variable_name, error.what());
  }
}

}  // namespace

std::unique_ptr<Communicator> create_mpi_communicator() { return apply_to_process_count(load_mpi_communicator); }

bool run_on_all_ranks(FunctionRef<bool(const RankGroup&)> command) {
  const RankGroup ranks(create_mpi_communicator());
  bool succeeded = true;
  try {
    ranks.run([&] { succeeded = command(ranks); });
  } catch (const std::exception&) {
    if (ranks.is_root()) throw;
  }
  return succeeded || !ranks.is_root();
}

void require_single_process(std::string_view command_name) {
  apply_to_process_count([&](Index process_count) {
    require(process_count <= 1, "{} cannot be split between {} processes; only solve, check and compare can",
            command_name, process_count);
  });
}

}  // namespace ridable::cli
