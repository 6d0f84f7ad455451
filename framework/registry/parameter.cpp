#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/registry/parameter.hpp>
#include <ridable/framework/registry/spec.hpp>

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace ridable {
namespace {

std::optional<double> parse_finite_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [parsed_end, error] = fast_float::from_chars(text.data(), end, value);
  if (error != std::errc() || parsed_end != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace

// Parses as a double, to accept notation such as 1e6.
Index ValueCodec<Index>::parse(const std::string& text) {
  const double value = parse_finite_number(text).value_or(0.5);
  require(value == std::floor(value), "'{}' is not an integer", text);
  require(std::abs(value) <= 0x1p53, "{} is too large: expected a magnitude <= 2^53", text);
  return static_cast<Index>(value);
}

double ValueCodec<double>::parse(const std::string& text) {
  const std::optional<double> value = parse_finite_number(text);
  if (!value) throw_input_error("'{}' is not a finite number", text);
  return *value;
}

bool ValueCodec<bool>::parse(const std::string& text) { return parse_choice(text, {"false", "true"}) == 1; }

std::string ValueCodec<std::string>::parse(const std::string& text) { return text; }

std::filesystem::path ValueCodec<std::filesystem::path>::parse(const std::string& text) {
  require(!text.empty(), "expected a file name, got an empty string");
  return text;
}

std::string ValueCodec<Index>::format_value(const Index& value) { return fmt::format("{}", value); }
std::string ValueCodec<double>::format_value(const double& value) { return fmt::format("{}", value); }
std::string ValueCodec<bool>::format_value(const bool& value) { return fmt::format("{}", value); }
std::string ValueCodec<std::string>::format_value(const std::string& value) { return value; }
std::string ValueCodec<std::filesystem::path>::format_value(const std::filesystem::path& value) {
  return value.string();
}

std::vector<Parameter> list_table_parameters() {
  return {{"has_header",
           "whether the first full row of a table is its header",
           "choice",
           "auto",
           {"true", "false", "auto"}},
          {"column_roles", "the role of each column of a table, in order, such as ignore,source,target", "text", ""}};
}

void set_table_option(io::TableOptions& options, const std::string& key, const std::string& text) {
  if (key == "has_header") {
    if (text != "auto") options.has_header = ValueCodec<bool>::parse(text);
    return;
  }
  for (const auto role : std::views::split(text, ','))
    options.column_roles.push_back(io::to_lower(io::trim(std::string_view(role))));
}

std::size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  const auto match = std::ranges::find(choices, text);
  if (match == choices.end()) throw_unknown_name("value", text, choices);
  return match - choices.begin();
}

}  // namespace ridable
