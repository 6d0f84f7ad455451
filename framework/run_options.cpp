#include <ridable/framework/base/require.hpp>
#include <ridable/framework/run_options.hpp>

#include <cmath>

namespace ridable {

void RunOptions::validate() const {
  require(start_count >= 1, "start_count must be >= 1, got {}", start_count);
  require(tolerance >= 0 && tolerance < 1, "tolerance is relative and must be in [0, 1), got {}", tolerance);
  require(max_iterations >= 0, "max_iterations must be >= 0, got {}", max_iterations);
  require(max_seconds >= 0, "max_seconds must be >= 0, got {}", max_seconds);
  require(!std::isnan(target), "target must be a number, got NaN");
}

std::optional<Status> RunOptions::poll_stop_request(const Stopwatch& stopwatch) const {
  if (is_interrupted()) return Status::interrupted;
  if (max_seconds < infinity && stopwatch.elapsed_seconds() >= max_seconds) return Status::limit;
  return std::nullopt;
}

}  // namespace ridable
