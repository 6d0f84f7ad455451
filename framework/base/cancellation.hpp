// Per-thread state for long computations that have no access to the RunOptions: the stop request and the phase name.
#pragma once

#include <ridable/framework/base/api.hpp>

#include <atomic>
#include <functional>

namespace ridable {

/// Makes `should_stop` the predicate of poll_cancellation() on this thread. Once true, it must remain true. It may
/// throw instead, which also aborts computations that have no partial result, such as a problem's set-up.
class RIDABLE_API CancellationScope {
 public:
  explicit CancellationScope(std::function<bool()> should_stop);
  ~CancellationScope();
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;

 private:
  std::function<bool()> should_stop_;
  const std::function<bool()>* previous_predicate_;
};

/// Calls the predicate of the innermost CancellationScope, or returns false without one. After it has returned true,
/// Job::run reports `limit` or `interrupted`, so the caller only has to leave a valid partial result.
RIDABLE_API bool poll_cancellation();

/// Scoped name of this thread's current phase, for a progress display. `name` must be a string literal.
class RIDABLE_API PhaseScope {
 public:
  explicit PhaseScope(const char* name);
  ~PhaseScope();
  PhaseScope(const PhaseScope&) = delete;
  PhaseScope& operator=(const PhaseScope&) = delete;

  /// Returns the calling thread's phase name, which other threads may read. It is "solve" outside any scope.
  static const std::atomic<const char*>& get_current_name();

 private:
  const char* previous_name_;
};

}  // namespace ridable
