#include <ridable/framework/landscape/landscape.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "inputs.hpp"
#include "launcher.hpp"
#include "text.hpp"

#include <fmt/format.h>

namespace ridable::cli {
namespace {

std::string to_text(const Landscape& landscape) {
  const auto [header, rows] = landscape.to_table();
  return TextTable("<>>>>>", header, rows).to_string() + '\n' + landscape.format_verdict() + '\n' +
         (landscape.ridability ? to_string(*landscape.ridability) + '\n' : "");
}

}  // namespace

bool run_command(const LandscapeCommand& command, const Registry& registry) {
  require_single_process("landscape");
  const RunOptions options = to_options(command.flags);
  const linalg::ThreadLimit thread_limit(options.threads);
  LandscapeOptions landscape_options{.seed = options.seed, .output_directory = command.output_directory};
  landscape_options.starts = command.start_count.value_or(landscape_options.starts);
  // The handlers are installed at the first start, so that a signal during the set-up ends the process.
  landscape_options.interrupt = [] {
    static const std::function<bool()> has_received_signal = install_interrupt_handlers();
    return has_received_signal();
  };
  ProgressLine progress_line;
  if (ProgressLine::is_stderr_terminal()) {
    landscape_options.on_progress = [&](Index completed_count, Index total_count) {
      progress_line.update([&] { return fmt::format("{}/{} starts", completed_count, total_count); });
    };
  }
  const Landscape landscape = explore(registry, to_spec(command.problem), landscape_options, command.solver);
  progress_line.clear();
  print(command.json ? to_json(landscape) : to_text(landscape));
  return !landscape.points.empty() && !landscape.interrupted;
}

}  // namespace ridable::cli
