#pragma once

#include <ridable/framework/registry/job.hpp>

#include <filesystem>

namespace ridable::cli {

/// Periodically writes the best iterate to `file`, as a valid initial point for `job`.
class Checkpoint {
 public:
  /// A job that `is_distributed` cannot be evaluated during its solve, so the latest iterate is written.
  Checkpoint(const Job& job, std::filesystem::path file, double interval_seconds, bool is_distributed)
      : job_(job), file_(std::move(file)), interval_seconds_(interval_seconds), is_distributed_(is_distributed) {}

  /// Call once per iteration. Has no effect until `interval_seconds` have elapsed since the last attempt.
  void save_if_due(LazyPoint point);

 private:
  void save_if_better(ConstSpan point);

  const Job& job_;
  std::filesystem::path file_;
  double interval_seconds_;
  bool is_distributed_;
  Stopwatch save_timer_;
  double saved_cost_ = infinity;
  bool has_reported_error_ = false;
};

}  // namespace ridable::cli
