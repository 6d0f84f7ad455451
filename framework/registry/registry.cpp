#include <ridable/framework/base/require.hpp>
#include <ridable/framework/registry/registry.hpp>

#include <algorithm>

namespace ridable {
namespace {

template <class Entry>
std::size_t find_index_by_name(const std::vector<Entry>& entries, const std::string& name, std::string_view kind) {
  return &find_by_name(entries, name, kind) - entries.data();
}

void insert_entry(std::vector<RegistryEntry>& entries, const RegistryEntry& entry, std::string_view kind) {
  require(!entry.name.empty() && entry.name.find_first_of(":,= ") == std::string::npos,
          "invalid {} name '{}': expected a non-empty name without spaces, ':', ',' or '='", kind, entry.name);
  require(!std::ranges::contains(entries, entry.name, &RegistryEntry::name), "a {} named '{}' already exists", kind,
          entry.name);
  entries.push_back(entry);
}

}  // namespace

void Registry::insert_problem(const RegistryEntry& entry, ProblemFactory factory) {
  insert_entry(problems_, entry, "problem");
  problem_factories_.push_back(std::move(factory));
}

void Registry::insert_solver(const RegistryEntry& entry, SolverFactory factory) {
  insert_entry(solvers_, entry, "solver");
  solver_factories_.push_back(std::move(factory));
}

void Registry::add_problem(std::string name, std::string summary, Instance instance) {
  insert_problem({std::move(name), std::move(summary)},
                 [instance = std::move(instance)](const Spec& spec, Source& /*source*/) {
                   require_no_settings(spec);
                   return instance;
                 });
}

void Registry::add_manifold(std::string name, std::string summary) {
  insert_entry(manifolds_, {std::move(name), std::move(summary)}, "manifold");
}

std::vector<std::filesystem::path> Registry::list_input_files(const Spec& spec) const {
  const RegistryEntry& entry = problems_[find_index_by_name(problems_, spec.name, "problem")];
  std::vector<std::filesystem::path> files;
  for_each_setting(entry, spec, [&](std::size_t key_index, const std::string& text) {
    const Parameter& parameter = entry.parameters[key_index];
    if (parameter.type == "file" && !text.empty() && !spec.in_memory_inputs.contains(parameter.name)) {
      files.emplace_back(text);
    }
  });
  return files;
}

Instance Registry::make_instance(const Spec& spec, std::uint64_t seed) const { return make_instance(spec, seed, {}); }

Instance Registry::make_instance(const Spec& spec, std::uint64_t seed, const RankGroup& ranks) const {
  const ProblemFactory& factory = problem_factories_[find_index_by_name(problems_, spec.name, "problem")];
  Source source(seed, ranks);
  Instance instance = factory(spec, source);
  if (ranks.is_distributed() && !source.are_ranks_claimed()) {
    throw Unsupported(fmt::format(
        "{} cannot be split between {} ranks; of the built-in problems, only ica and phase-retrieval can, with a file",
        spec.to_string(), ranks.get_rank_count()));
  }
  instance.preparation_timings = source.get_timings();
  instance.depends_on_seed = source.random().next_uint64() != Random(seed).next_uint64();
  return instance;
}

std::unique_ptr<Solver> Registry::make_solver(const Spec& spec) const {
  return solver_factories_[find_index_by_name(solvers_, spec.name, "solver")](spec, *this);
}

void Registry::require_no_settings(const Spec& spec) {
  if (!spec.settings.empty()) throw_unknown_name(spec.name + " key", spec.settings.front().first, {});
}

void Registry::for_each_setting(const RegistryEntry& entry, const Spec& spec,
                                FunctionRef<void(std::size_t, const std::string&)> assign) {
  for (const auto& [name, text] : spec.settings) {
    const std::size_t key_index = find_index_by_name(entry.parameters, name, entry.name + " key");
    require(!(entry.parameters[key_index].is_generator_only && spec.has_key("file")),
            "{}: '{}' applies only to generated instances and cannot be combined with 'file'", spec.name, name);
    try {
      assign(key_index, text);
    } catch (const InputError& error) {
      throw_input_error("{}: {}: {}", spec.name, name, error.what());
    }
  }
}

}  // namespace ridable
