#pragma once

#include <ridable/framework/base/stopwatch.hpp>
#include <ridable/framework/driver/cost_watchdog.hpp>
#include <ridable/framework/driver/diagonal_scaling.hpp>
#include <ridable/framework/driver/factor_scaling.hpp>
#include <ridable/framework/driver/finite_differences.hpp>
#include <ridable/framework/driver/noise.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/run.hpp>

#include <array>
#include <vector>

namespace ridable {

/// The implementation of Run, with the parts that only the library uses. The problem and the options must outlive it.
class RIDABLE_API RunState final : public Run {
 public:
  /// What is measured at the start. A solver that makes few full passes omits the products that scale the variables.
  enum class InitialMeasurement { variable_scales, hessian_norm, none };

  /// Validates `options` and starts at options.start, or at Problem::start() for options.seed if that is empty.
  RunState(const Problem& problem, const RunOptions& options,
           InitialMeasurement measurement = InitialMeasurement::variable_scales);
  static RunState& from(Run& run) { return static_cast<RunState&>(run); }

  Span allocate(Index size) override;
  double try_step(ConstSpan v, double t) override;
  ConstSpan precondition(ConstSpan v, Span out) override;
  std::optional<Status> poll_stop_request() const override { return options_.poll_stop_request(stopwatch_); }

  const Manifold& manifold() const { return problem_.manifold(); }
  const RunOptions& options() const { return options_; }
  double elapsed_seconds() const { return stopwatch_.elapsed_seconds(); }
  EvaluationCounts& evaluations() { return evaluations_; }
  Index count_calls() const { return evaluations_.cost + evaluations_.gradient + evaluations_.hessian; }
  std::unique_ptr<Evaluator> make_evaluator();

  /// A scratch iterate, which finite-difference Hessian products overwrite.
  Iterate& probe() { return *(probe_ != nullptr ? probe_ : probe_ = &third_iterate_.emplace(*this)); }
  void exchange_trial_and_probe() { std::swap(trial_, probe_); }
  /// Manifold::label_factors(), as the tangent coordinates of each factor. Empty if there is one factor.
  const std::vector<std::vector<Index>>& get_factor_coordinates();
  Span scratch_point() { return scratch_point_; }

  FiniteDifferences& differences() { return differences_; }
  NoiseModel& noise() { return noise_; }
  CostWatchdog& watchdog() { return watchdog_; }
  /// Replaces any estimated or incrementally updated values of the current point. Returns whether there were some.
  bool refresh() { return watchdog_.confirm() || current().refresh(); }
  DiagonalScaling& scaling() { return scaling_; }
  const DiagonalScaling& scaling() const { return scaling_; }

  /// Creates the preconditioner on the first call. Returns whether the operator changed.
  bool adapt_preconditioner();
  bool uses_preconditioner() const { return preconditioner_ != nullptr; }
  bool is_preconditioned() const { return uses_preconditioner() && preconditioner_->ready(); }

  /// Updates scales() from earlier measurements, without evaluating the problem.
  void update_scales();
  /// Calibrates a finite-difference gradient, and calls probe_hessian() unless the problem defines its scale.
  void measure_scales();
  /// The extent in the norm of scaling(), in which the stiffest variable keeps its units.
  double scaled_extent() const { return scaled_extent_; }
  /// Whether tangent vectors have the coordinates of points, so that the latter show the sizes of the variables.
  bool has_ambient_tangents() const { return has_ambient_tangents_; }
  /// The size of each tangent coordinate: its magnitude, at least `min_size`, or the extent if that is unknown.
  Eigen::ArrayXd compute_variable_sizes(double min_size);
  bool has_problem_defined_scale() const { return has_problem_defined_scale_; }

  /// A forward difference of the gradient along a random unit tangent. probe() is left at the end of the step.
  struct HessianProbe {
    Span direction;
    Span product;
    double step = 0;
  };
  void probe_hessian();
  /// Estimates the Hessian norm from its product with hessian_probe().direction.
  void adopt_hessian_norm(ConstSpan product);
  double hessian_norm() const { return hessian_norm_; }
  const HessianProbe& hessian_probe() const { return hessian_probe_; }

  /// The precision that solvers request for Hessian products. It becomes full when their error may impede progress.
  Precision precision = Precision::single;

 private:
  Stopwatch stopwatch_;
  const RunOptions& options_;
  linalg::ThreadLimit thread_limit_{options_.threads};
  EvaluationCounts evaluations_;

  // Inline storage avoids heap allocations, which would dominate the solve time of a small problem.
  alignas(64) std::array<double, 1024> inline_storage_;
  Span free_storage_ = inline_storage_;
  std::vector<Vector> heap_storage_;
  Span scratch_point_ = allocate(manifold().point_size());

  std::unique_ptr<Workspace> workspace_ = problem_.make_workspace();
  Iterate first_iterate_{*this};
  Iterate second_iterate_{*this};
  std::optional<Iterate> third_iterate_;
  Iterate* probe_ = nullptr;
  FiniteDifferences differences_{*this};
  NoiseModel noise_{*this};
  CostWatchdog watchdog_{*this};
  DiagonalScaling scaling_{*this};
  FactorScaling factor_scaling_{*this};
  std::unique_ptr<Preconditioner> problem_preconditioner_;
  Preconditioner* preconditioner_ = nullptr;

  std::optional<std::vector<std::vector<Index>>> factor_coordinates_;
  HessianProbe hessian_probe_{allocate_tangent(), allocate_tangent()};
  double hessian_norm_ = 0;
  double gradient_term_magnitude_ = 0;
  double scaled_extent_ = 0;
  bool defers_scaling_;
  bool has_ambient_tangents_ = false;
  bool has_problem_defined_scale_ = false;
};

}  // namespace ridable
