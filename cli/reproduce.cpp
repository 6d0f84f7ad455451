#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/report/statistics.hpp>
#include <ridable/framework/study/json.hpp>
#include <ridable/framework/study/output_check.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "experiments.hpp"
#include "launcher.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ridable::cli {
namespace {

using Kind = CriticalPoint::Kind;

struct ExperimentResult {
  Experiment experiment;
  std::vector<Summary> summaries{};
  std::vector<Landscape> landscapes{};
};

std::vector<Experiment> select_experiments(const ReproduceCommand& command) {
  std::vector<Experiment> experiments = make_experiments(command.quick);
  if (!command.name) return experiments;
  return {find_by_name(experiments, *command.name, "experiment")};
}

// Sets and checks the output directory of each study and landscape.
void assign_output_directories(std::vector<Experiment>& experiments, const std::filesystem::path& output_directory) {
  check_output_directory(output_directory, OutputKind::report);
  for (Experiment& experiment : experiments) {
    const auto check_subdirectory = [&](const std::string& name, OutputKind kind) {
      std::filesystem::path subdirectory = output_directory / experiment.name / name;
      check_output_directory(subdirectory, kind);
      return subdirectory;
    };
    if (experiment.study) experiment.study->folder = check_subdirectory("study", OutputKind::study);
    for (int landscape_count = 0; auto& [problem, options, solver] : experiment.landscapes) {
      options.output_directory =
          check_subdirectory(fmt::format("landscape-{}", ++landscape_count), OutputKind::landscape);
    }
  }
}

ExperimentResult run_experiment(Experiment experiment, const Registry& registry) {
  ExperimentResult result{experiment};
  ProgressLine progress_line;
  const auto show_progress = [&](const char* unit, Index completed_count, Index total_count) {
    if (!ProgressLine::is_stderr_terminal()) return;
    progress_line.update(
        [&] { return fmt::format("{}: {}/{} {}", experiment.name, completed_count, total_count, unit); });
  };
  if (experiment.study) {
    experiment.study->on_progress = std::bind_front(show_progress, "runs");
    result.summaries = compare(registry, *experiment.study).summaries;
  }
  for (auto& [problem, options, solver] : experiment.landscapes) {
    options.on_progress = std::bind_front(show_progress, "starts");
    result.landscapes.push_back(explore(registry, problem, options, solver));
  }
  return result;
}

Index count_spurious_descents(const Landscape& landscape) {
  Index descent_count = 0;
  for (const CriticalPoint& point : landscape.points) {
    if (point.kind == Kind::spurious) descent_count += point.descents;
  }
  return descent_count;
}

std::vector<std::string> to_row(const Landscape& landscape) {
  const auto format_point_count = [&](Kind kind) {
    return landscape.sought_saddles ? std::to_string(landscape.count(kind)) : "-";
  };
  const auto lowest_spurious_minimum = std::ranges::find(landscape.points, Kind::spurious, &CriticalPoint::kind);
  return {landscape.problem,
          std::to_string(landscape.count(Kind::global) + landscape.count(Kind::spurious)),
          format_point_count(Kind::saddle),
          format_point_count(Kind::maximum),
          format_point_count(Kind::degenerate),
          fmt::format("{}/{}", count_spurious_descents(landscape), landscape.starts),
          lowest_spurious_minimum == landscape.points.end()
              ? "-"
              : fmt::format("{:.8g}", lowest_spurious_minimum->cost - landscape.points.front().cost)};
}

std::vector<report::Table> to_tables(const ExperimentResult& result) {
  report::Table study_table{.header = {"problem", "solver", "successes"}};
  for (const Summary& summary : result.summaries) {
    study_table.rows.push_back(
        {summary.problem, summary.solver, fmt::format("{}/{}", summary.successes, summary.runs)});
  }
  report::Table landscape_table{
      .header = {"problem", "minima", "saddles", "maxima", "degenerate", "spurious descents", "min spurious gap"}};
  for (const Landscape& landscape : result.landscapes) landscape_table.rows.push_back(to_row(landscape));
  std::vector tables{study_table, landscape_table};
  std::erase_if(tables, [](const report::Table& table) { return table.rows.empty(); });
  return tables;
}

std::string to_text(const ExperimentResult& result) {
  const Experiment& experiment = result.experiment;
  std::string text = fmt::format("{}: {}\n{}\n\nPublished: {}\n\nMeasured:\n", experiment.name, experiment.summary,
                                 experiment.paper, experiment.claim);
  for (const auto& [header, rows] : to_tables(result)) {
    std::string alignment;
    for (const std::string& name : header) alignment += name == "problem" || name == "solver" ? '<' : '>';
    text += TextTable(alignment, header, rows).to_string() + '\n';
  }
  return text;
}

// The JSON is composed from fragments, which saves compiling a JSON library for this one command.
std::string format_json_members(const Experiment& experiment) {
  return fmt::format(R"("name":{},"summary":{},"paper":{},"claim":{})", to_json_string(experiment.name),
                     to_json_string(experiment.summary), to_json_string(experiment.paper),
                     to_json_string(experiment.claim));
}

std::string format_json_members(const ExperimentResult& result) {
  std::vector<std::string> summaries;
  summaries.reserve(result.summaries.size());
  for (const Summary& summary : result.summaries) {
    summaries.push_back(fmt::format(R"({{"problem":{},"solver":{},"runs":{},"successes":{}}})",
                                    to_json_string(summary.problem), to_json_string(summary.solver), summary.runs,
                                    summary.successes));
  }
  std::vector<std::string> landscapes;
  landscapes.reserve(result.landscapes.size());
  for (const Landscape& landscape : result.landscapes) landscapes.emplace_back(io::trim(to_json(landscape), "\n"));
  return fmt::format(R"({},"landscapes":[{}],"summaries":[{}])", format_json_members(result.experiment),
                     fmt::join(landscapes, ","), fmt::join(summaries, ","));
}

void add_section(report::Page& page, const ExperimentResult& result) {
  const Experiment& experiment = result.experiment;
  page.add_heading(experiment.summary);
  page.add_paragraph(fmt::format("{}: {}", experiment.paper, experiment.claim));
  for (const report::Table& table : to_tables(result)) page.add_table(table);
  if (result.landscapes.size() > 1) {
    report::Intervals spurious_rates{.x = {.label = "fraction of descents", .range = report::Range{0, 1}}};
    for (const Landscape& landscape : result.landscapes) {
      spurious_rates.estimates.push_back(
          report::estimate_success_rate(count_spurious_descents(landscape), landscape.starts));
      spurious_rates.estimates.back().name = landscape.problem;
    }
    page.figure("Descents that end in a spurious minimum, with 95% intervals.", spurious_rates);
  }
  page.add_paragraph(fmt::format("Each subdirectory of {}/ contains a detailed report.", experiment.name));
}

void print_json(const std::vector<std::string>& experiments) {
  print(fmt::format("{{\"experiments\":[{}]}}\n", fmt::join(experiments, ",")));
}

void print_experiment_list(const std::vector<Experiment>& experiments, bool as_json) {
  TextTable table("<<");
  std::vector<std::string> json;
  for (const Experiment& experiment : experiments) {
    table.add_row({experiment.name, experiment.summary});
    json.push_back('{' + format_json_members(experiment) + '}');
  }
  as_json ? print_json(json) : print(table.to_string());
}

}  // namespace

bool run_command(const ReproduceCommand& command, const Registry& registry) {
  require_single_process("reproduce");
  std::vector<Experiment> selected_experiments = select_experiments(command);
  if (!command.name && !command.quick && !command.output_directory) {
    print_experiment_list(selected_experiments, command.json);
    return true;
  }
  if (command.output_directory) assign_output_directories(selected_experiments, *command.output_directory);
  const Registry extended_registry = add_experiment_problems(registry);
  report::Page page("The papers' experiments");
  std::vector<std::string> json;
  for (const Experiment& experiment : selected_experiments) {
    const ExperimentResult result = run_experiment(experiment, extended_registry);
    if (!command.json) print(to_text(result));
    json.push_back('{' + format_json_members(result) + '}');
    add_section(page, result);
  }
  if (command.output_directory) page.write(*command.output_directory / "report.html");
  if (command.json) print_json(json);
  return true;
}

}  // namespace ridable::cli
