// Formats a Landscape as text, as a table and as JSON.
#include <ridable/framework/landscape/landscape.hpp>
#include <ridable/framework/study/json_value.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace ridable {
namespace {

std::string format_conclusion(const Landscape& landscape) {
  using enum CriticalPoint::Kind;
  if (const Index spurious_count = landscape.count(spurious); spurious_count > 0) {
    return fmt::format("Not benign: {} spurious {}.", spurious_count, spurious_count == 1 ? "minimum" : "minima");
  }
  if (landscape.count(degenerate) > 0) return "Not benign: a degenerate critical point has no negative curvature.";
  if (landscape.count(global) == 0) return "Undecided: no minimum was found.";
  // A basin with this share of the starts is missed by all of them with a probability of 5%.
  const double missed_share = 1 - std::pow(0.05, 1 / static_cast<double>(landscape.starts));
  return fmt::format(
      "Benign as far as {} start{} can show: every minimum found is global{}. A spurious minimum that attracts less "
      "than {:.2g}% of the starts may have been missed.",
      landscape.starts, landscape.starts == 1 ? "" : "s", landscape.sought_saddles ? ", and every saddle ridable" : "",
      100 * missed_share);
}

}  // namespace

std::string_view to_string(CriticalPoint::Kind kind) {
  constexpr std::array names{"global", "spurious", "saddle", "maximum", "degenerate"};
  return names.at(std::to_underlying(kind));
}

std::string to_string(const Ridability& ridability) {
  return fmt::format("Estimated from samples: alpha {:.2g}, beta {:.2g}, gamma {:.2g}, delta {:.2g}.", ridability.alpha,
                     ridability.beta, ridability.gamma, ridability.delta);
}

Index Landscape::count(CriticalPoint::Kind kind) const {
  return std::ranges::count(points, kind, &CriticalPoint::kind);
}

bool Landscape::is_benign() const {
  using enum CriticalPoint::Kind;
  return count(global) > 0 && count(spurious) == 0 && count(degenerate) == 0;
}

std::string Landscape::format_verdict() const {
  std::string text = format_conclusion(*this);
  if (interrupted) text += " The search was interrupted.";
  if (unsettled > 0) text += fmt::format(" {} of {} descents reached no critical point.", unsettled, starts);
  if (!sought_saddles) {
    text += fmt::format(" The search covered only minima. The saddle search supports up to {} coordinates.",
                        LandscapeOptions::max_saddle_search_dimension);
  }
  return text;
}

report::Table Landscape::to_table() const {
  constexpr std::size_t max_row_count = 40;
  report::Table table{.header = {"kind", "cost", "index", "min curvature", "count", "descents"}};
  for (const CriticalPoint& point : std::span(points).first(std::min(points.size(), max_row_count))) {
    table.rows.push_back({std::string(to_string(point.kind)), fmt::format("{:.10g}", point.cost),
                          std::to_string(point.index), point.curvature ? fmt::format("{:.4g}", *point.curvature) : "",
                          std::to_string(point.count), std::to_string(point.descents)});
  }
  if (points.size() > max_row_count) {
    table.rows.push_back({fmt::format("{} more", points.size() - max_row_count), "", "", "", "", ""});
  }
  return table;
}

std::string to_json(const Landscape& landscape) {
  JsonValue points = JsonValue::array();
  for (const CriticalPoint& point : landscape.points) {
    points.push_back({{"cost", point.cost},
                      {"kind", to_string(point.kind)},
                      {"index", point.index},
                      {"curvature", point.curvature.value_or(not_a_number)},
                      {"count", point.count},
                      {"descents", point.descents}});
  }
  JsonValue ridability;
  if (landscape.ridability) {
    const auto [alpha, beta, gamma, delta] = *landscape.ridability;
    ridability = {{"alpha", alpha}, {"beta", beta}, {"gamma", gamma}, {"delta", delta}};
  }
  const JsonValue json{{"problem", landscape.problem},
                       {"seed", landscape.seed},
                       {"starts", landscape.starts},
                       {"sought_saddles", landscape.sought_saddles},
                       {"unsettled", landscape.unsettled},
                       {"benign", landscape.is_benign()},
                       {"verdict", landscape.format_verdict()},
                       {"ridability", std::move(ridability)},
                       {"points", std::move(points)}};
  return dump_json(json) + '\n';
}

}  // namespace ridable
