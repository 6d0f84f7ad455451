// The only file that includes toml++. It is compiled in, since loading it would slow every start.
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/input_file.hpp>
#include <ridable/framework/study/study.hpp>
#include <ridable/framework/study/sweep.hpp>

#include <toml++/toml.h>

#include <algorithm>

namespace ridable {
namespace {

/// What is wrong at a line of the file.
struct Mistake {
  toml::source_index line;
  std::string message;
};

void at_line_of(const toml::node& node, FunctionRef<void()> read) {
  try {
    read();
  } catch (const InputError& error) {
    throw Mistake{node.source().begin.line, error.what()};
  }
}

// Values become the text that a spec would hold, so that both are read alike.
std::string text_of(const toml::node& node) {
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return fmt::format("{}", node.as_integer()->get());
  if (node.is_floating_point()) return fmt::format("{}", node.as_floating_point()->get());
  require(node.is_boolean(), "expected a number, a text in quotes, true or false");
  return fmt::format("{}", node.as_boolean()->get());
}

/// The items of a list, or a lone value as the only one.
void for_each_item(const toml::node& node, FunctionRef<void(const toml::node&)> read) {
  if (!node.is_array()) return read(node);
  for (const toml::node& item : *node.as_array()) at_line_of(item, [&] { read(item); });
}

/// In the order of the file, where a table has that of the alphabet.
void for_each_key(const toml::table& table,
                  FunctionRef<void(const std::string&, const toml::node&)> read) {
  std::vector<std::pair<std::string, const toml::node*>> entries;
  for (const auto& [key, value] : table) entries.emplace_back(key.str(), &value);
  std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
    return a.second->source().begin < b.second->source().begin;
  });
  for (const auto& entry : entries) {
    at_line_of(*entry.second, [&] { read(entry.first, *entry.second); });
  }
}

template <class Named>
const Named& find_named(const std::vector<Named>& all, const std::string& name,
                        const std::string& kind) {
  std::vector<std::string> names;
  for (const Named& item : all) {
    if (item.name == name) return item;
    names.push_back(item.name);
  }
  refuse_unknown(kind, name, names);
}

/// A spec's text, or a table of its `name` and keys.
std::vector<Spec> read_entry(const toml::node& entry, const std::vector<Listing>& listings,
                             const std::string& kind) {
  const toml::table* const table = entry.as_table();
  const toml::node* const name = table != nullptr ? table->get("name") : &entry;
  if (name == nullptr) refuse("this {} needs a name", kind);
  const Spec spec(text_of(*name));
  const Listing* listing = nullptr;
  const auto require_key = [&](const std::string& key) {
    find_named(listing->parameters, key, spec.name + " key");
  };
  at_line_of(*name, [&] {
    listing = &find_named(listings, spec.name, kind);
    for (const auto& setting : spec.settings) require_key(setting.first);
  });
  if (table == nullptr) return {spec};

  std::vector<Sweep> sweeps;
  for_each_key(*table, [&](const std::string& key, const toml::node& values) {
    if (&values == name) return;
    require_key(key);
    sweeps.push_back({key, {}});
    for_each_item(values, [&](const auto& one) { sweeps.back().values.push_back(text_of(one)); });
  });
  return expand(spec, sweeps);
}

struct Setting {
  std::string name;
  std::function<void(const toml::node&)> read;
};

template <class T>
Setting number_or_flag(const char* name, T& value) {
  return {name, [&value](const toml::node& node) { value = ValueText<T>::parse(text_of(node)); }};
}

Setting entries(const std::string& kind, const std::vector<Listing>& listings,
                std::vector<Spec>& specs) {
  return {kind + 's', [kind, &listings, &specs](const toml::node& node) {
            for_each_item(node, [&](const toml::node& entry) {
              const std::vector<Spec> more = read_entry(entry, listings, kind);
              require(specs.size() + more.size() <= most_specs,
                      "the study passes its limit of {} {}s", most_specs, kind);
              specs.insert(specs.end(), more.begin(), more.end());
            });
          }};
}

Study to_study(const Registry& registry, const toml::table& table) {
  Study study;
  RunOptions& options = study.options;
  const std::vector<Setting> settings{entries("problem", registry.problems(), study.problems),
                                      entries("solver", registry.solvers(), study.solvers),
                                      number_or_flag("seeds", study.seeds),
                                      number_or_flag("tolerance", options.tolerance),
                                      number_or_flag("max_iterations", options.max_iterations),
                                      number_or_flag("max_seconds", options.max_seconds),
                                      number_or_flag("verify", options.verify)};
  for_each_key(table, [&](const std::string& key, const toml::node& value) {
    find_named(settings, key, "key").read(value);
    options.validate();
    require(study.seeds >= 1, "the number of seeds cannot be {}", study.seeds);
  });
  return study;
}

}  // namespace

Study read_study(const Registry& registry, const std::filesystem::path& file) {
  io::InputFile input(file);
  // toml++ limits the depth of values but not that of dotted keys, which would overflow the stack.
  constexpr Index most_dots = 10'000;
  require(std::ranges::count(input.text(), '.') <= most_dots,
          "{} has more than the {} full stops that a study file may have", input.name(), most_dots);
  try {
    return to_study(registry, toml::parse(input.text()));
  } catch (const toml::parse_error& error) {
    refuse("{}:{}: {}", input.name(), error.source().begin.line, error.description());
  } catch (const Mistake& mistake) {
    refuse("{}:{}: {}", input.name(), mistake.line, mistake.message);
  }
}

}  // namespace ridable
