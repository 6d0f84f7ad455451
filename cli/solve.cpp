#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/registry/output_formats.hpp>
#include <ridable/framework/study/output_check.hpp>
#include <ridable/framework/study/record_json.hpp>

#include "checkpoint.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "inputs.hpp"
#include "launcher.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace ridable::cli {
namespace {

namespace fs = std::filesystem;

void require_writable_outputs(const SolveCommand& command, std::vector<fs::path> inputs) {
  if (command.flags.start_path) inputs.push_back(*command.flags.start_path);
  std::vector<fs::path> outputs(std::from_range, command.output_paths);
  for (const OptionalPath& path : {command.point_path, command.trace_path}) {
    if (path) outputs.push_back(*path);
  }
  check_output_files(outputs, std::move(inputs));
  if (command.point_path) io::require_array_writable(*command.point_path);
  if (const OptionalPath& path = command.trace_path) {
    require(!io::is_one_of(io::to_lower(path->extension().string()), {".npy", ".mtx", ".png", ".tsv"}),
            "--trace must be a CSV file, got '{}'", path->string());
  }
  require(!command.point_path || !io::is_image_path(*command.point_path),
          "--point must be a lossless array file, got the image '{}'", command.point_path.value_or("").string());
  if (const std::optional<double> interval_seconds = command.save_interval_seconds) {
    require(*interval_seconds > 0, "--save-every must be > 0, got {}", *interval_seconds);
    require(command.point_path && !fs::is_other(*command.point_path),
            "--save-every requires --point with a regular file, got '{}'", command.point_path.value_or("").string());
  }
}

std::string to_csv(const std::vector<Progress>& trace) {
  std::string text =
      "iteration,seconds,cost,gradient_norm,cost_evaluations,gradient_evaluations,"
      "hessian_evaluations\n";
  for (const auto& [iteration, seconds, cost, gradient_norm, evaluations] : trace) {
    text += fmt::format("{},{},{},{},{},{},{}\n", iteration, seconds, cost, gradient_norm, evaluations.cost,
                        evaluations.gradient, evaluations.hessian);
  }
  return text;
}

// The solution is last, because an image format can reject its shape or values.
void write_outputs(const SolveCommand& command, const Job& job, const Answer& answer, const RankGroup& ranks) {
  if (ranks.is_root() && command.point_path) io::write_array(*command.point_path, answer.point);
  if (ranks.is_root() && command.trace_path) io::write_file(*command.trace_path, to_csv(answer.result.trace));
  for (const std::string& path : command.output_paths) write_output(path, job, answer, ranks);
}

// Displays the phase of the thread that constructs it. It redraws from its own thread, because phases other than the
// solve invoke no callback.
class ProgressDisplay {
 public:
  void set_progress(const Progress& progress) {
    const std::scoped_lock lock(mutex_);
    progress_ = progress;
  }

 private:
  void redraw_until_stopped(const std::stop_token& stop) {
    const Stopwatch stopwatch;
    ProgressLine line;
    std::condition_variable_any stop_condition;
    std::unique_lock lock(mutex_);
    while (
        !stop_condition.wait_for(lock, stop, std::chrono::milliseconds(100), [&] { return stop.stop_requested(); })) {
      line.update([&] {
        const std::string text =
            fmt::format("{}  {}", phase_name_.load(), format_duration(stopwatch.elapsed_seconds()));
        return !progress_ ? text
                          : fmt::format("{}  iteration {}  cost {:.10g}  gradient {:.2e}", text, progress_->iteration,
                                        progress_->cost, progress_->gradient_norm);
      });
    }
  }

  const std::atomic<const char*>& phase_name_ = PhaseScope::get_current_name();
  std::mutex mutex_;
  std::optional<Progress> progress_;
  std::jthread thread_{[this](const std::stop_token& stop) { redraw_until_stopped(stop); }};
};

Answer solve_with_progress(const SolveCommand& command, const Instance& instance, const Solver& solver,
                           RunOptions options, std::unique_ptr<ProgressDisplay> display, const RankGroup& ranks) {
  std::optional<Checkpoint> checkpoint;
  if (command.save_interval_seconds)
    checkpoint.emplace(*instance.job, *command.point_path, *command.save_interval_seconds, ranks.is_distributed());
  if (display || checkpoint) {
    options.callback = [&](const Progress& progress, LazyPoint point) {
      if (display) display->set_progress(progress);
      if (checkpoint) checkpoint->save_if_due(point);
    };
  }
  options.interrupt = install_interrupt_handlers();
  return instance.solve(solver, options);
}

std::string format_counts(const EvaluationCounts& counts) {
  return fmt::format("{} cost, {} gradient, {} Hessian", counts.cost, counts.gradient, counts.hessian);
}

std::string to_text(const Record& record) {
  const Result& result = record.result;
  TextTable table("<<");
  table.add_row({"problem", fmt::format("{} {}", record.problem, record.file)});
  table.add_row({"solver", record.solver});
  table.add_row({"status", fmt::format("{}: {}", record.get_status(), result.message)});
  table.add_row({"cost", fmt::format("{}", result.cost)});
  table.add_row({"gradient norm", fmt::format("{:.3g}", result.gradient_norm)});
  table.add_row({"curvature", result.curvature ? fmt::format("{:.3g}", *result.curvature) : "untested"});
  if (result.violation) table.add_row({"violation", fmt::format("{:.3g}", *result.violation)});
  for (const auto& [name, value] : record.metrics) {
    table.add_row({name, std::visit([](auto number) { return fmt::format("{}", number); }, value)});
  }
  table.add_row({"iterations", fmt::format("{}", result.iterations)});
  table.add_row({"evaluations", format_counts(result.evaluations)});
  table.add_row({"verification", format_counts(result.verify_evaluations)});
  const auto [read_seconds, solve_seconds, verify_seconds] = result.seconds;
  table.add_row({"time", fmt::format("{} read, {} solve, {} verify", format_duration(read_seconds),
                                     format_duration(solve_seconds), format_duration(verify_seconds))});
  return table.to_string();
}

bool run_solve(const SolveCommand& command, const Registry& registry, const RankGroup& ranks) {
  // Validate the arguments before the expensive step of reading the data.
  const Spec problem = to_spec(command.problem, ranks);
  ranks.require_equal("--output", fmt::format("{}", command.output_paths));
  if (ranks.is_root()) require_writable_outputs(command, registry.list_input_files(problem));
  std::unique_ptr<Solver> solver = command.solver ? registry.make_solver(*command.solver) : nullptr;
  RunOptions options = to_options(command.flags);
  options.trace = command.trace_path.has_value();
  if (options.threads == 0) options.threads = ranks.get_thread_count();

  const linalg::ThreadLimit thread_limit(options.threads);
  auto display = ranks.is_root() && ProgressLine::is_stderr_terminal() ? std::make_unique<ProgressDisplay>() : nullptr;
  const Instance instance = [&] {
    const PhaseScope phase("set-up");
    return registry.make_instance(problem, options.seed, ranks);
  }();
  for (const std::string& path : command.output_paths) {
    if (ranks.is_root()) require_output_writable(path, *instance.job);
  }
  Record record{.problem = command.problem.spec,
                .file = command.problem.file.value_or("").string(),
                .solver = command.solver.value_or(instance.problem().preferred_solver()),
                .seed = options.seed};
  record.provenance = get_process_provenance();
  if (!solver) solver = registry.make_solver(record.solver);

  const Answer answer = solve_with_progress(command, instance, *solver, options, std::move(display), ranks);
  write_outputs(command, *instance.job, answer, ranks);
  record.assign_answer(answer);
  if (ranks.is_root()) print(command.json ? to_json(record, options) : to_text(record));
  return answer.result.succeeded();
}

}  // namespace

bool run_command(const SolveCommand& command, const Registry& registry) {
  return run_on_all_ranks([&](const RankGroup& ranks) { return run_solve(command, registry, ranks); });
}

}  // namespace ridable::cli
