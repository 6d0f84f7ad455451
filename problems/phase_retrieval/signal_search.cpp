// Outliers are found by reweighted least squares: a robust fit, here with the Cauchy loss at a decreasing scale, and
// then a least-squares fit without the rows that it leaves far off (Rousseeuw and Leroy, "Robust Regression and Outlier
// Detection", 1987). Every stage is a PhaseRetrieval problem with other inlier weights.
#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/driver/solve_sequence.hpp>
#include <ridable/problems/phase_retrieval/phase_retrieval.hpp>
#include <ridable/problems/phase_retrieval/residual_model.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ridable {
namespace {

constexpr double same_cost_tolerance = 1e-3;  // relative; above the error of a coarse stage

struct SignalFit {
  std::shared_ptr<const PhaseRetrieval> problem;
  Result result;
  bool is_final = false;  // the solve had the run's tolerance, target and curvature test

  // Unlike the cost, this is comparable between inlier weights. It is near 1 for a fit that keeps only the dark rows.
  double compute_relative_cost() const { return result.cost / problem->compute_cost_at_zero(); }
  bool is_close() const { return compute_relative_cost() < 0.01; }
  bool is_solved() const { return is_final && result.status == Status::solved; }
  bool is_stopped() const { return !result.succeeded() && result.status != Status::stalled; }
  Array get_point() const { return problem->manifold().layout().to_array(result.coordinates); }
};

bool have_same_outliers(ConstSpan weights, ConstSpan other_weights) {
  const auto is_outlier = [](double weight) { return weight == 0; };
  return std::ranges::equal(weights, other_weights, {}, is_outlier, is_outlier);
}

// The solves of one run. With several ranks, each runs this with the same results and sums, so all decide alike.
class SignalFitter {
 public:
  SignalFitter(std::shared_ptr<const PhaseRetrieval> problem, const Solver& solver, const RunOptions& options)
      : problem_(std::move(problem)), options_(options), sequence_(solver, options) {}

  bool is_robust() const { return problem_->get_loss() == PhaseRetrieval::Loss::robust; }

  SignalFit fit_first_start() {
    SignalFit fit{problem_, sequence_.solve(*problem_, options_), true};
    if (!is_robust() || fit.is_solved() || fit.is_stopped()) return fit;
    // A poor fit can mask its outliers.
    const auto is_one = [](double weight) { return weight == 1; };
    if (fit.is_close() &&
        is_true_on_all_ranks(std::ranges::all_of(make_residual_model(fit).compute_inlier_weights(), is_one)))
      return fit;
    SignalFit refit = reject_outliers(fit, fit.compute_relative_cost());
    // The margin keeps the verified fit if the stages return to it.
    const bool is_better = refit.compute_relative_cost() < (1 - same_cost_tolerance) * fit.compute_relative_cost();
    return is_better || refit.is_stopped() ? refit : fit;
  }

  // An empty `start` selects a random one.
  SignalFit fit_next_start(const Array& start) {
    if (!is_robust()) return solve_final_stage(problem_, start);
    // Gross outliers can dominate the unweighted cost, and with it the scale of the start.
    const auto problem = problem_->make_reweighted(compute_median_truncation_weights(problem_->get_measurements()));
    return reject_outliers(solve_coarse_stage(problem, start, max_coarse_tolerance), infinity);
  }

  SignalFit finish_fit(SignalFit fit) {
    if (!fit.is_final) fit = solve_final_stage(fit.problem, fit.get_point());
    fit.result = sequence_.merge_statistics(std::move(fit.result));
    return fit;
  }

 private:
  static constexpr double max_coarse_tolerance = 0.02;

  bool is_true_on_all_ranks(bool condition) const {
    return problem_->get_partition().ranks.sum_value(condition ? 0 : 1) == 0;
  }

  SignalFit solve_final_stage(const std::shared_ptr<const PhaseRetrieval>& problem, const Array& start) {
    return {problem, sequence_.solve(*problem, sequence_.make_stage_options(start)), true};
  }

  SignalFit solve_coarse_stage(const std::shared_ptr<const PhaseRetrieval>& problem, const Array& start,
                               double tolerance) {
    RunOptions options = sequence_.make_stage_options(start);
    options.tolerance = std::max(options.tolerance, std::min(tolerance, max_coarse_tolerance));
    options.target = -infinity;
    options.verify = false;
    return {problem, sequence_.solve(*problem, options)};
  }

  MagnitudeResidualModel make_residual_model(const SignalFit& fit) const {
    const double accuracy = std::max(options_.tolerance, 100 * epsilon) * fit.problem->manifold().length_scale();
    return {problem_->get_measurements(), fit.result.coordinates, accuracy};
  }

  // Continues `fit` with `inlier_weights`, until its error is below `accuracy`. Weights that leave no signal are
  // ignored.
  SignalFit refit_signal(const SignalFit& fit, Vector inlier_weights, double accuracy) {
    auto problem = problem_->make_reweighted(std::move(inlier_weights));
    if (problem == nullptr) problem = problem_;
    return solve_coarse_stage(problem, fit.get_point(), accuracy / problem->manifold().length_scale());
  }

  // Returns a fit whose weights are 0 at the outliers, or `initial_fit` if a stage exceeds
  // `max_relative_cost`: the large residuals are then those of the rows that carry the signal.
  SignalFit reject_outliers(const SignalFit& initial_fit, double max_relative_cost) {
    constexpr int max_stage_count = 50;
    if (initial_fit.is_stopped()) return initial_fit;
    SignalFit fit = initial_fit;
    MagnitudeResidualModel model = make_residual_model(fit);
    double previous_scale = infinity;
    for (int k = 0; k < max_stage_count && model.get_scale() < 0.98 * previous_scale; ++k) {
      previous_scale = model.get_scale();
      fit = refit_signal(fit, model.compute_cauchy_weights(), model.get_scale() / 10);
      if (fit.is_stopped()) return fit;
      if (fit.compute_relative_cost() > max_relative_cost) return initial_fit;
      model = make_residual_model(fit);
    }

    // The Cauchy fit underestimates the scale, so the first classification may reject too many rows.
    constexpr int max_classification_count = 5;
    for (int k = 0; k < max_classification_count; ++k) {
      Vector inlier_weights = model.compute_inlier_weights();
      if (k > 0 && is_true_on_all_ranks(have_same_outliers(inlier_weights, fit.problem->get_inlier_weights()))) break;
      fit = refit_signal(fit, std::move(inlier_weights), model.get_scale() / 100);
      if (fit.is_stopped()) break;
      model = make_residual_model(fit);
    }
    return fit;
  }

  std::shared_ptr<const PhaseRetrieval> problem_;
  const RunOptions& options_;
  SolveSequence sequence_;
};

}  // namespace

SignalSearch::SignalSearch(const std::shared_ptr<const PhaseRetrieval>& problem, Index max_start_count)
    : Job(problem), phase_retrieval_(problem), max_start_count_(max_start_count) {
  require(max_start_count >= 1, "phase-retrieval: starts must be >= 1, got {}", max_start_count);
}

Answer SignalSearch::compute_answer(const Solver& solver, const RunOptions& options) const {
  const RowPartition& partition = phase_retrieval_->get_measurements().partition;
  SignalFitter fitter(phase_retrieval_, solver, options);
  SignalFit best_fit = fitter.fit_first_start();
  const bool has_given_start = !options.start.shape().empty();
  const bool may_restart = !has_given_start && max_start_count_ > 1;
  // The later fits also truncate gross outliers, so without restarts one of them runs from a known point.
  const Index max_fit_count = may_restart ? max_start_count_ : 1 + static_cast<Index>(fitter.is_robust());
  const Array& given_start = options.start;
  const Array known_point = has_given_start ? given_start : best_fit.get_point();
  for (Index fit_count = 1; fit_count < max_fit_count; ++fit_count) {
    if (best_fit.is_solved() || best_fit.is_close() || best_fit.is_stopped()) break;
    SignalFit next_fit = fitter.fit_next_start(may_restart ? Array() : known_point);
    const double cost_ratio = next_fit.compute_relative_cost() / best_fit.compute_relative_cost();
    // If two starts reach the same cost, the residual is attributed to measurement noise.
    const bool has_same_cost = std::abs(cost_ratio - 1) < same_cost_tolerance;
    const bool should_stop =
        has_same_cost || partition.ranks.broadcast_flag(poll_cancellation()) || next_fit.is_stopped();
    if (cost_ratio < 1 && !has_same_cost) best_fit = std::move(next_fit);
    if (should_stop) break;
  }

  SignalFit fit = fitter.finish_fit(std::move(best_fit));
  Answer answer = make_answer(*fit.problem, std::move(fit.result));
  if (!fitter.is_robust()) return answer;
  const auto local_outlier_count = static_cast<double>(std::ranges::count(fit.problem->get_inlier_weights(), 0.0));
  const auto outlier_count = static_cast<Index>(partition.ranks.sum_value(local_outlier_count));
  answer.metrics.push_back({"outliers", outlier_count});
  if (outlier_count > 0) {
    answer.result.message +=
        fmt::format("; {} of {} magnitudes are rejected as outliers", outlier_count, partition.total_row_count);
  }
  return answer;
}

}  // namespace ridable
