#include <ridable/framework/result.hpp>

#include <fmt/format.h>

#include <array>
#include <ostream>

namespace ridable {

std::string_view to_string(Status status) {
  constexpr std::array names{"solved", "minimum", "stationary", "saddle",     "unsolved",
                             "limit",  "stalled", "non-finite", "interrupted"};
  return names.at(std::to_underlying(status));
}

std::ostream& operator<<(std::ostream& stream, Status status) { return stream << to_string(status); }

std::string to_string(const Result& result) {
  const EvaluationCounts counts = result.evaluations + result.verify_evaluations;
  return fmt::format("{}: cost {:.10g}, gradient norm {:.2g} after {} iterations of {} and {} calls; {}",
                     to_string(result.status), result.cost, result.gradient_norm, result.iterations, result.solver,
                     counts.cost + counts.gradient + counts.hessian, result.message);
}

std::ostream& operator<<(std::ostream& stream, const Result& result) { return stream << to_string(result); }

}  // namespace ridable
