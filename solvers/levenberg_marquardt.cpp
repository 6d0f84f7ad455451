#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/common/model_check.hpp>
#include <ridable/solvers/levenberg_marquardt.hpp>

#include <algorithm>

namespace ridable {
namespace {

// Convergence is fast if the predicted decrease shrinks by this factor per step.
constexpr double fast_rate = 0.01;
// Fletcher and Xu's threshold: a step that gains less than this fraction of the cost is near a solution.
constexpr double local_fraction = 0.2;

bool is_accurate(double rho) { return std::abs(rho - 1) < 0.01; }

// Skips an attempt for twice as long after each consecutive failure.
class Backoff {
 public:
  bool is_due() { return --delay_ < 0; }
  void record(bool is_success) { delay_ = interval_ = is_success ? 0 : 2 * interval_ + 1; }

 private:
  Index delay_ = 0;
  Index interval_ = 0;
};

class LevenbergMarquardtStepper : public Stepper {
 public:
  // A large problem starts with More's default, which rarely limits the first step.
  LevenbergMarquardtStepper(RunState& run, double relative_radius)
      : run_(run), relative_radius_(relative_radius * (model_.is_cheap() ? 1 : 100)) {
    if (std::isfinite(run.current().cost())) LevenbergMarquardtStepper::restart();
  }

  void restart() override {
    if (run_.manifold().dimension() == 0) return;
    model_.reset_weights();
    model_.linearize(run_.current());
    radius_ = relative_radius_ * std::max(model_.get_extent(), model_.estimate_residual_norm());
    if (radius_ == 0) radius_ = infinity;
    damping_ = 0;
    last_decrease_ = infinity;
    is_local_ = was_poor_ = false;
    state_ = ModelCheck::State::stalled;
  }

  bool step() override {
    if (state_ != ModelCheck::State::stalled || run_.manifold().dimension() == 0) return false;
    // Near a solution the matrix hardly changes, so an expensive factor serves while the convergence is fast.
    if (is_local_ && !model_.is_cheap() && model_.solver().has_factor() && !model_.solver().is_iterative()) {
      const std::optional<DampedModel::Step> step = model_.solve(get_gradient(), step_);
      if (is_fast(step->decrease) && try_local_step(step->decrease, step_)) return true;
    }
    const std::optional<DampedModel::Step> step = solve_subproblem();
    if (!step || !(step->decrease >= 0)) return false;
    if (!is_constrained_) {
      const bool is_final = is_fast(step->decrease) || !model_.is_cheap();
      if (is_final && step->decrease <= check_.compute_tolerance() && try_local_step(step->decrease, step_))
        return true;
      if (is_local_ && !is_fast(step->decrease) && try_newton_step()) return true;
    } else if (model_.is_cheap() && step->decrease <= check_.compute_tolerance() && try_newton_step()) {
      return true;  // large residuals can make every undamped step too long
    }
    // Singular convergence (Dennis, Gay and Welsch, 1981): no step for which the model holds gains anything.
    const double min_decrease = model_.is_cheap() ? model_.estimate_cost_noise() : check_.compute_tolerance();
    if (step->decrease == 0 || (was_poor_ && step->decrease <= min_decrease)) return false;
    take_trust_region_step(*step);
    return true;
  }

  std::optional<ConvergenceDecision> classify_point() override { return check_.classify_point(state_); }

 private:
  ConstSpan get_gradient() { return get_model(run_.current()).compute_gradient(); }

  bool is_fast(double decrease) {
    return decrease <= std::max(fast_rate * last_decrease_, model_.estimate_cost_noise());
  }

  // Finds damping_ for radius_, and writes step_. If factorizations are expensive, the length may be far from it.
  std::optional<DampedModel::Step> solve_subproblem() {
    const double slack = model_.is_cheap() ? 1.25 : 2;
    double min_damping = 0;
    for (int k = 0; k < 64; ++k) {
      const std::optional<double> damping = model_.factor(damping_);
      if (!damping) break;
      if (*damping > damping_) min_damping = damping_ = *damping;
      const std::optional<DampedModel::Step> step = model_.solve(get_gradient(), step_);
      if (!step) {
        min_damping = damping_ = std::max(16 * damping_, std::sqrt(epsilon));
        continue;
      }
      is_constrained_ = damping_ > min_damping;
      is_indefinite_ = min_damping > std::sqrt(epsilon);
      const bool is_short = is_constrained_ && model_.is_cheap() && k < 8 && step->length < radius_ / slack;
      if (!is_short && !(step->length > slack * radius_)) return step;
      damping_ = std::max(estimate_damping(*step), min_damping);
    }
    return std::nullopt;
  }

  // Newton's method gives a lower bound, which is poor from 0. To save factorizations, it is then averaged with an
  // upper bound.
  double estimate_damping(const DampedModel::Step& step) {
    const double lower_bound = damping_ + model_.estimate_damping_change(step_, radius_);
    if (model_.is_cheap() || damping_ > 0 || step.length <= radius_) return lower_bound;
    return std::max(lower_bound, std::sqrt(lower_bound * step.decrease) / radius_);
  }

  // Moves the trial point by `step`, and returns rho, the actual over the predicted decrease.
  double try_step(ConstSpan step, double predicted_decrease) {
    move_by_coefficients(run_.current(), step, tangent_, run_.trial());
    const double decrease = run_.current().cost() - run_.trial().cost();
    if (!std::isfinite(decrease)) return -infinity;
    return std::abs(decrease - predicted_decrease) <= model_.estimate_cost_noise() ? 1 : decrease / predicted_decrease;
  }

  double compute_next_radius(const DampedModel::Step& step, double rho, double radius) const {
    if (rho < 0.25) return step.length / 4;
    return rho > 0.75 ? std::max(radius, (is_accurate(rho) && !model_.is_cheap() ? 8 : 2) * step.length) : radius;
  }

  void take_trust_region_step(const DampedModel::Step& step) {
    double rho = try_step(step_, step.decrease);
    // Only so large an increase shows a valley that is too narrow to follow by shorter steps.
    const bool corrects = rho < -1e3 && rho > -infinity && correction_backoff_.is_due();
    // The estimate needs the factor, which a correction overwrites.
    const double previous_radius = std::exchange(radius_, compute_next_radius(step, rho, radius_));
    double next_damping = damping_ == 0 && radius_ >= step.length ? 0 : estimate_damping(step);
    if (corrects) {
      rho = correct_trial(step, rho);
      radius_ = compute_next_radius(step, rho, previous_radius);
      if (rho >= 0.25) next_damping = 0;
    } else if (is_indefinite_ ? rho > 0.75 : rho > 4.0 / 3 && !model_.is_cheap()) {
      extend_trial(step);
    }
    // Nielsen's bound (1999) keeps the weakly determined variables of a large problem from diverging early.
    const double min_ratio = model_.is_cheap() || is_accurate(rho) ? 0 : 1.0 / 3;
    damping_ = std::max(next_damping, damping_ * std::clamp(std::pow(step.length / radius_, 2), min_ratio, 1.0));
    was_poor_ = rho < 0.25;
    is_local_ = !is_constrained_ && !was_poor_ && !corrects &&
                step.decrease <= local_fraction * std::abs(run_.current().cost());
    if (rho > 1e-3 && !accept(step.decrease)) {
      radius_ = step.length / 4;
      was_poor_ = true;
    } else if (rho <= 1e-3 && corrects) {
      model_.linearize(run_.current(), true);
    }
    if (model_.is_negligible(damping_)) damping_ = 0;
  }

  // Doubles the step while the cost decreases. The model overestimates the curvature if rho > 4 / 3, as under a robust
  // loss, or if it was damped to be positive definite.
  void extend_trial(const DampedModel::Step& step) {
    for (double t = 2; t * step.length <= radius_; t *= 2) {
      run_.probe().move_from(run_.current(), tangent_, t);
      if (!(run_.probe().cost() < run_.trial().cost() - model_.estimate_cost_noise())) return;
      run_.exchange_trial_and_probe();
    }
  }

  // The corrections are damped enough to keep the position along the valley. They must be short beside the step, as in
  // Transtrum and Sethna's geodesic acceleration (2012), or they may lead to another basin.
  double correct_trial(const DampedModel::Step& step, double rho) {
    double allowance = step.length / 10;
    for (double excess = infinity; rho < 0.75 && 1 - rho < excess / 4;) {
      excess = 1 - rho;
      model_.linearize(run_.trial(), true);
      if (!run_.trial().is_finite() || !model_.factor(std::max(damping_, 1e-7))) break;
      const std::optional<DampedModel::Step> correction =
          model_.solve(get_model(run_.trial()).compute_gradient(), step_);
      if (!correction || !(correction->length <= allowance)) break;
      allowance -= correction->length;
      move_by_coefficients(run_.trial(), step_, tangent_, run_.probe());
      if (!(run_.probe().cost() < run_.trial().cost())) break;
      run_.exchange_trial_and_probe();
      rho = (run_.current().cost() - run_.trial().cost()) / step.decrease;
    }
    correction_backoff_.record(rho >= 0.25);
    return rho;
  }

  // Returns false, and stays at the current point, if the derivatives at the trial point are not finite.
  bool accept(double predicted_decrease) {
    run_.accept();
    if (model_.linearize(run_.current())) {
      last_decrease_ = predicted_decrease;
      return true;
    }
    run_.accept();
    model_.linearize(run_.current(), true);
    return is_local_ = false;
  }

  bool try_newton_step() {
    if (model_.solver().is_iterative() || !newton_backoff_.is_due()) return false;
    const std::optional<double> decrease = newton_.compute_step(is_constrained_);
    const bool is_accepted = decrease && (!newton_.is_truncated() || *decrease > check_.compute_tolerance()) &&
                             try_local_step(*decrease, newton_.solution());
    newton_backoff_.record(is_accepted);
    return is_accepted;
  }

  // Takes a step that the radius does not limit. One within the tolerance is the last, unless its model proves wrong.
  bool try_local_step(double predicted_decrease, ConstSpan step) {
    const double tolerance = check_.compute_tolerance();
    const bool is_skipped =
        predicted_decrease == 0 || (!model_.is_cheap() && predicted_decrease <= fast_rate * tolerance);
    if (!is_skipped && !(try_step(step, predicted_decrease) > 0.25)) return false;
    if (predicted_decrease > tolerance) return accept(predicted_decrease);
    const bool is_long = linalg::norm(step) > run_.scales().long_step / 100;
    state_ = is_long ? ModelCheck::State::on_plateau : ModelCheck::State::converged;
    if (!is_skipped && run_.trial().is_finite()) run_.accept();
    return true;
  }

  RunState& run_;
  DampedModel model_{run_};
  LocalNewton newton_{run_, model_};
  ModelCheck check_{run_, model_, newton_};
  Span step_ = model_.allocate_coefficients();
  Span tangent_ = run_.allocate_tangent();
  ModelCheck::State state_ = ModelCheck::State::stalled;  // if step() returns false
  double relative_radius_;
  double radius_ = 0;
  double damping_ = 0;
  double last_decrease_ = infinity;  // as predicted for the last accepted step
  Backoff correction_backoff_;
  Backoff newton_backoff_;
  bool is_constrained_ = false;  // the radius limited the last step
  bool is_indefinite_ = false;
  bool is_local_ = false;
  bool was_poor_ = false;
};

}  // namespace

LevenbergMarquardt::LevenbergMarquardt(const Options& options) : options_(options) {
  require(options.radius > 0 && options.radius < infinity,
          "levenberg-marquardt: radius must be positive and finite, got {}", options.radius);
}

std::unique_ptr<Stepper> LevenbergMarquardt::start(Run& run) const {
  if (run.current().evaluator().gauss_newton_model() == nullptr) {
    throw Unsupported(fmt::format("levenberg-marquardt needs a sum of terms, such as a LeastSquaresProblem; use {}",
                                  run.problem().preferred_solver()));
  }
  return std::make_unique<LevenbergMarquardtStepper>(RunState::from(run), options_.radius);
}

[[gnu::cold]] void register_levenberg_marquardt(Registry& registry) {
  using Options = LevenbergMarquardt::Options;
  registry.add_solver<LevenbergMarquardt>(
      "Damped Gauss-Newton steps by a sparse factor, for sums of terms; escapes saddles",
      {{"radius", &Options::radius, "a factor on the initial radius"}});
}

}  // namespace ridable
