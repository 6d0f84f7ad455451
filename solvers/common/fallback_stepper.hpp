#pragma once

#include <ridable/framework/solver.hpp>

namespace ridable {

/// Runs BlockMinimization sweeps until they converge slowly, and a fallback solver from then on.
class FallbackStepper : public Stepper {
 public:
  /// Throws Unsupported, naming `solver`, unless the run's evaluator implements BlockMinimization.
  /// If `fallback_solver` is null, the fallback is TrustRegion, and its workspace is allocated only at the switch.
  FallbackStepper(Run& run, const Solver& solver, const Solver* fallback_solver = nullptr);

  bool step() final;
  void on_preconditioner_change() final {
    if (fallback_) fallback_->on_preconditioner_change();
  }
  std::optional<double> measure_stationarity() final {
    return is_sweeping_ ? std::nullopt : fallback_->measure_stationarity();
  }
  bool on_small_gradient() final { return !fallback_ || fallback_->on_small_gradient(); }

 protected:
  /// Runs one sweep. Returns false if convergence is slow.
  virtual bool run_sweep(Iterate& current) = 0;

  /// Ends the sweeps, and starts or restarts the fallback at the current point.
  void switch_to_fallback();
  bool is_sweeping() const { return is_sweeping_; }

 private:
  Run& run_;
  std::unique_ptr<Stepper> fallback_;
  bool is_sweeping_ = true;
};

}  // namespace ridable
