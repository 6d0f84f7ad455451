// Lets a line search accept a step by the gradient alone, with the decrease that the trapezoidal rule gives (the
// approximate Wolfe conditions of Hager and Zhang, "A new conjugate gradient method with guaranteed descent and an
// efficient line search", 2005). As in Grippo, Lampariello and Lucidi, "A class of nonmonotone stabilization methods in
// unconstrained optimization", 1991, only short steps qualify, the cost is evaluated every few steps, and the run
// returns to the last evaluated point if the cost has not decreased.
#pragma once

#include <ridable/framework/iterate.hpp>

namespace ridable {

class RIDABLE_API CostWatchdog {
 public:
  explicit CostWatchdog(RunState& run) : run_(run) {}

  /// Whether the rule has been accurate for a step of this length.
  bool allows_step(double length) const { return length <= max_length_ && !is_disabled_; }
  /// Accepts the run's trial point with an estimated cost.
  void accept_estimate(double decrease, double length);
  /// Compares an evaluated decrease with the rule's estimate.
  void record_accuracy(double decrease, double estimate, double length);

  /// Call where the cost is not finite. The gradient must not be called there, and only the cost shows where that is.
  void disable() { is_disabled_ = true; }

  bool is_cost_estimated() const { return estimate_count_ > 0; }
  /// Replaces an estimated cost by the true one, and returns whether there was one. May move the run's current point.
  bool confirm();

  bool has_reverted = false;  ///< set when confirm() moves the point, so that the driver restarts the solver

 private:
  RunState& run_;
  Span checkpoint_;
  double checkpoint_cost_ = 0;
  double max_length_ = 0;
  double max_estimated_length_ = 0;
  int estimate_count_ = 0;  // since the checkpoint
  int interval_ = 2;
  bool is_disabled_ = false;
};

}  // namespace ridable
