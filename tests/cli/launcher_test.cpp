#include "command.hpp"

namespace ridable::test {
namespace {

class LauncherTest : public CommandTest {
 protected:
  /// Runs `script` in a new session with the environment `variables`. "$@" is a compare command.
  ProcessResult run_compare_script(const std::string& variables, const std::string& script = R"("$@")") const {
    write_file("libridable_mpi.so", "");  // shadows the MPI module, so that any attempt to use MPI fails
    const Arguments launcher{"setsid", "--wait", "sh", "-c", "export LD_LIBRARY_PATH=$PWD " + variables + "; " + script,
                             "sh"};
    return wait_for_exit(spawn_process({"compare", "--problem", "eigenvector", "--solver", "cg", "--seeds", "1"},
                                       "stdout", "stderr", launcher));
  }
};

TEST_F(LauncherTest, RunsOneProcessInInteractiveSlurmShell) {
  const int terminal_fd = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_TRUE(grantpt(terminal_fd) == 0 && unlockpt(terminal_fd) == 0);
  const std::string attach_terminal = "exec <" + std::string(ptsname(terminal_fd)) + "; ";
  const std::string variables = "SLURM_PTY_PORT=1 SLURM_STEP_NUM_TASKS=4 PMI_SIZE=4";
  const std::string run_as_child = R"("$@"; exit)";
  EXPECT_EQ(run_compare_script(variables, attach_terminal + run_as_child).exit_code, 0);
  // A rank of mpirun in that shell, a task of a nested srun, and task 0 of `srun --pty ridable` all require MPI.
  EXPECT_EQ(run_compare_script(variables + " OMPI_COMM_WORLD_SIZE=2", attach_terminal + run_as_child).exit_code, 2);
  EXPECT_EQ(run_compare_script(variables, run_as_child).exit_code, 2);
  EXPECT_EQ(run_compare_script(variables, attach_terminal + R"(exec "$@")").exit_code, 2);
  close(terminal_fd);
}

TEST_F(LauncherTest, NamesProcessCountVariableInErrors) {
  for (const std::string name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    for (const char* assignment : {"=4", "=four"}) {
      EXPECT_THAT(run_compare_script(name + assignment).standard_error, testing::HasSubstr("set " + name + "=1"));
    }
    EXPECT_EQ(run_compare_script(name + "=1").exit_code, 0);
  }
}

}  // namespace
}  // namespace ridable::test
