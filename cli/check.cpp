#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/framework/study/json.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "inputs.hpp"
#include "launcher.hpp"
#include "text.hpp"

#include <fmt/format.h>

namespace ridable::cli {
namespace {

TextTable::Row to_row(const char* derivative_name, const std::optional<Finding>& check_result) {
  if (!check_result) return {derivative_name, "absent", "-", "-", "solvers use finite differences of the gradient"};
  return {derivative_name, check_result->passed ? "passed" : "FAILED", fmt::format("{:.1e}", check_result->error),
          check_result->slope ? fmt::format("{:.2f}", *check_result->slope) : "-", check_result->message};
}

std::string to_text(const DerivativeCheck& derivative_check) {
  if (derivative_check.is_cost_only) return derivative_check.gradient.message + '\n';
  TextTable table("<<>><", {"derivative", "result", "error", "slope"});
  table.add_row(to_row("gradient", derivative_check.gradient));
  table.add_row(to_row("Hessian", derivative_check.hessian));
  return table.to_string();
}

}  // namespace

bool run_command(const CheckCommand& command, const Registry& registry) {
  return run_on_all_ranks([&](const RankGroup& ranks) {
    const RunOptions options = to_options(command.flags);
    const linalg::ThreadLimit thread_limit(options.threads > 0 ? options.threads : ranks.get_thread_count());
    const Instance instance = registry.make_instance(to_spec(command.problem, ranks), options.seed, ranks);
    const DerivativeCheck derivative_check = check_derivatives(instance.problem(), options);
    if (ranks.is_root()) print(command.json ? to_json(derivative_check) : to_text(derivative_check));
    return derivative_check.passed();
  });
}

}  // namespace ridable::cli
