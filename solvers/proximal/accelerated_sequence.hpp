// Proximal gradient steps z_k from the points nearest to 2 z_(k-1) - z_(k-2), with a restart when the step opposes the
// momentum (the greedy FISTA of Liang, Luo and Schoenlieb, "Improving FISTA: faster, smarter and greedier", 2022). A
// step takes one gradient and no cost, and the z_k are only near the manifold, so the caller must test the result.
#pragma once

#include <ridable/solvers/proximal/tangent_prox.hpp>

namespace ridable {

class AcceleratedSequence {
 public:
  AcceleratedSequence(RunState& run, TangentProx& prox) : run_(run), prox_(prox) {}

  bool empty() const { return momentum_step_count_ == 0; }
  void clear() { momentum_step_count_ = 0; }
  /// Starts with the last step of the TangentProx, which must be at the run's current point.
  void start();

  /// Takes `step_count` steps, or stops at one that is shorter than `min_length`. The TangentProx then has the last.
  /// Returns the adapted step size, or nullopt at a point that is not finite. Overwrites the run's trial point.
  std::optional<double> advance(double step_size, Index step_count, double min_length);

  /// Moves the last point, and keeps the momentum.
  void translate(ConstSpan displacement);
  /// The distance since the last restart.
  double estimate_path_length() const;

  bool checks_cost = false;  ///< set once a cost was not finite, since the gradient may be undefined there

 private:
  void record_step(ConstSpan previous_point);
  double adapt_step_size(double step_size, double ratio);

  RunState& run_;
  TangentProx& prox_;
  Span point_ = run_.allocate_tangent();
  Span momentum_ = run_.allocate_tangent();
  Span step_ = run_.allocate_tangent();
  double squared_step_length_ = 0;
  double previous_ratio_ = 0;
  Index momentum_step_count_ = 0;  // since the last restart
  double total_step_count_ = 0;
};

}  // namespace ridable
