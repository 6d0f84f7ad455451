#pragma once

#include "support/temporary_directory.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>
#include <vector>

namespace ridable::test {

using Json = nlohmann::json;
using Arguments = std::vector<std::string>;

struct ProcessResult {
  int exit_code;  ///< -1 if the process was terminated by a signal
  std::string standard_output;
  std::string standard_error;

  Json parse_json() const { return Json::parse(standard_output); }
};

#ifdef RIDABLE_MPIEXEC
inline Arguments make_mpi_launcher(int rank_count) {
  return {"env", std::string("MPIEXEC=") + RIDABLE_MPIEXEC, RIDABLE_MPI_LAUNCH_SCRIPT, std::to_string(rank_count)};
}
#endif

/// A fixture that runs the ridable executable in a temporary directory.
class CommandTest : public TemporaryDirectoryTest {
 protected:
  ProcessResult run_ridable(const Arguments& arguments, const char* stdout_path = "stdout") const {
    return wait_for_exit(spawn_process(arguments, stdout_path, "stderr"));
  }

  /// Attaches standard error to a pseudoterminal, and sends SIGINT after the first output on it.
  ProcessResult run_and_interrupt(const Arguments& arguments) const {
    const int terminal_fd = posix_openpt(O_RDWR | O_NOCTTY);
    EXPECT_TRUE(grantpt(terminal_fd) == 0 && unlockpt(terminal_fd) == 0);
    const pid_t child_pid = spawn_process(arguments, "stdout", ptsname(terminal_fd));
    std::string terminal_output;
    std::array<char, 256> buffer{};
    for (ssize_t byte_count = 0; (byte_count = ::read(terminal_fd, buffer.data(), buffer.size())) > 0;) {
      if (terminal_output.empty()) kill(child_pid, SIGINT);
      terminal_output.append(buffer.data(), byte_count);
    }
    ProcessResult result = wait_for_exit(child_pid);
    close(terminal_fd);
    result.standard_error = terminal_output;
    return result;
  }

  /// Expects exit code 2, no standard output, and one line of standard error that contains `expected_substring`.
  void expect_input_error(const Arguments& arguments, const std::string& expected_substring) const {
    SCOPED_TRACE(testing::PrintToString(arguments));
    const ProcessResult result = run_ridable(arguments);
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_EQ(result.standard_output, "");
    EXPECT_THAT(result.standard_error, testing::HasSubstr(expected_substring));
    EXPECT_EQ(std::ranges::count(result.standard_error, '\n'), 1);
  }

  /// `launcher` is prepended to the command line, for example {"mpiexec", "-n", "3"}.
  pid_t spawn_process(Arguments arguments, const char* stdout_path, const char* stderr_path,
                      const Arguments& launcher = {}) const {
    arguments.insert(arguments.begin(), RIDABLE_COMMAND);
    arguments.insert(arguments.begin(), launcher.begin(), launcher.end());
    std::vector<char*> argv;
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);

    constexpr int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, directory().c_str());
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, stdout_path, flags, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, stderr_path, flags, 0600);
    pid_t child_pid = 0;
    const int error = posix_spawnp(&child_pid, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), RIDABLE_COMMAND);
    return child_pid;
  }

  ProcessResult wait_for_exit(pid_t child_pid) const {
    int status = 0;
    waitpid(child_pid, &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file("stdout"), read_file("stderr")};
  }
};

}  // namespace ridable::test
