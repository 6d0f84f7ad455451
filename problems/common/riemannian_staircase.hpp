// The Riemannian staircase solves a semidefinite program min <C, Y> with block-diagonal constraints through Y = X X':
//
//   1. Minimize <X, C X> over the manifold of feasible X with p columns.
//   2. If the dual matrix S(X) is positive semidefinite, X X' is a global minimum: stop.
//   3. Otherwise a vector u with u'S u < 0 is a descent direction at [X 0]: increase p, move along u, and repeat.
//
// Boumal, "A Riemannian low-rank method for optimization over semidefinite matrices with block-diagonal constraints",
// 2015.
#pragma once

#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/driver/solve_sequence.hpp>

namespace ridable {

class RiemannianStaircase {
 public:
  virtual ~RiemannianStaircase() = default;

  /// Without RunOptions::verify, runs only step 1.
  void run() {
    for (RunOptions stage_options = options_;;) {
      stage_options.verify = false;  // the certificate subsumes the curvature test
      minimize(std::move(stage_options));
      if (!options_.verify || !is_critical_point() || try_certify()) return;
      const PhaseScope phase("rank lifting");
      Array start = poll_cancellation() ? Array() : find_escape_point();
      if (poll_cancellation()) return;
      if (start.empty()) break;
      stage_options = sequence_.make_stage_options(std::move(start));
    }
    conclude_without_certificate();
  }

  /// Returns the final result, with the statistics of all solves.
  Result take_result() { return sequence_.merge_statistics(std::move(result_)); }

 protected:
  RiemannianStaircase(const Solver& solver, const RunOptions& options)
      : options_(options), sequence_(solver, options) {}

  /// Step 1: solves from stage_options.start, which determines the rank, and updates result_.
  virtual void minimize(RunOptions stage_options) = 0;
  virtual bool is_critical_point() const {
    return result_.status == Status::stationary || result_.status == Status::stalled;
  }

  /// Step 2: returns true if the duality gap at result_ is within tolerance.
  virtual bool check_duality_gap() = 0;

  /// Step 3: returns the next initial point, or an empty array if there is none.
  virtual Array find_escape_point() = 0;

  /// Sets the final status of a critical point that has neither a certificate nor an escape point.
  virtual void conclude_without_certificate() = 0;

  bool try_certify() {
    const PhaseScope phase("certificate");
    const bool is_gap_closed = check_duality_gap();
    if (is_gap_closed) set_status(Status::solved, "the duality gap is closed");
    return is_gap_closed;
  }

  void set_status(Status status, std::string message) {
    result_.status = status;
    result_.message = std::move(message);
  }

  static bool was_stopped(const Result& result) {
    return result.status == Status::limit || result.status == Status::interrupted;
  }

  const RunOptions& options_;
  SolveSequence sequence_;
  Result result_{.cost = infinity};
};

}  // namespace ridable
