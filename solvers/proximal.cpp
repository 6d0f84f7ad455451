#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/proximal.hpp>
#include <ridable/solvers/proximal/accelerated_sequence.hpp>
#include <ridable/solvers/proximal/support_model.hpp>

namespace ridable {
namespace {

// Bounds the final steps whose decrease the cost's noise hides.
constexpr int max_hidden_step_count = 20;
// The steps of an iteration. Its end costs about as much as five of them.
constexpr Index initial_sequence_length = 8;
constexpr Index max_sequence_length = 32;

class ProximalStepper : public Stepper {
 public:
  explicit ProximalStepper(RunState& run) : run_(run) {
    if (!run.current().is_finite()) return;
    // Only variables in flat space have arbitrary units. The driver repeats this call between iterations.
    if (run.current().space().extent()) run.adapt_preconditioner();
    prox_.update_scaling();
    initial_step_size_ = step_size_ = choose_step_size();
  }

  void restart() override { sequence_.clear(); }

  void on_preconditioner_change() override {
    prox_.update_scaling();
    is_prepared_ = false;
    restart();
  }

  std::optional<double> measure_stationarity() override {
    prepare();
    return measure_;
  }

  bool step() override {
    prepare();
    if (!is_measure_significant()) return false;
    const bool has_newton_step = was_clipped_ ? try_final_step() : is_newton_step_due() && try_newton_step();
    if (!has_newton_step && !try_accelerated_steps() && !try_proximal_step()) return false;
    run_.accept();
    has_filled_zeros_ = prox_.has_filled_zeros();
    is_refined_ = false;
    return true;
  }

  std::optional<ConvergenceDecision> classify_point() override {
    if (run_.uses_preconditioner() && run_.adapt_preconditioner()) on_preconditioner_change();
    prepare();
    if (!(std::exchange(is_refined_, false) && is_support_settled()) && try_final_step())
      return Resume::after_short_step;
    if (const char* const diagnosis = diagnose_stall()) return Termination{Status::stalled, diagnosis};
    if (has_filled_zeros_) stationary_reason_ = "the manifold's equations leave small entries in place of zeros";
    if (stationary_reason_ != nullptr) return Termination{Status::stationary, stationary_reason_};
    if (!run_.options().verify) return Termination{Status::stationary, "little decrease is left; curvature not tested"};
    return test_curvature();
  }

 private:
  // The cost's curvature may be zero, or only rounding error. On a curved manifold, a penalty has its slope times the
  // manifold's curvature.
  double choose_step_size() {
    const RunScales& scales = run_.scales();
    double step_size = run_.hessian_norm() > 0 ? 1 / run_.hessian_norm() : scales.length / scales.gradient.typical;
    if (!std::isnormal(step_size)) step_size = scales.length / scales.gradient.magnitude;
    if (!std::isnormal(step_size)) step_size = 1;
    if (prox_.normal_space().size() == 0) return step_size;
    const double penalty_slope = std::abs(penalty_.value(run_.current().point())) / scales.extent;
    if (penalty_slope < infinity) step_size = std::min(step_size, scales.long_step / penalty_slope);
    return step_size;
  }

  // Computes the proximal gradient step at the current point, unless prox_ has it already.
  void prepare() {
    if (std::exchange(is_prepared_, true)) return;
    Iterate& current = run_.current();
    prox_.solve(current, step_size_, 1e-3);
    const double penalty_value = penalty_.value(current.point());
    cost_ = current.cost() + penalty_value;
    if (!(initial_cost_ < infinity)) initial_cost_ = cost_;
    cost_noise_ = run_.scales().cost_noise + (cost_ < infinity ? 64 * epsilon * std::abs(penalty_value) : 0);
    // A step size below the inverse of the curvature gains at least this much.
    expected_decrease_ = prox_.dot(prox_.step(), prox_.step()) / (2 * step_size_);
    // Without the rounding error, a step size that is too small to change the point would show convergence.
    measure_error_ = epsilon * convert_to_gradient_norm(prox_.input());
    measure_ = std::max(convert_to_gradient_norm(prox_.step()), measure_error_);
  }

  bool is_measure_significant() const { return measure_ > 2 * measure_error_; }
  bool is_sufficient(double decrease) const { return decrease + cost_noise_ >= expected_decrease_ / 2; }

  double convert_to_gradient_norm(ConstSpan step) {
    linalg::copy(step, scratch_);
    prox_.scale(scratch_, -1);
    return std::sqrt(prox_.dot(scratch_, scratch_)) / step_size_;
  }

  // Moves the trial point to the proximal map of `input`, and returns the decrease of the cost.
  double try_input(ConstSpan input) {
    is_prepared_ = false;
    const double penalty_value = prox_.move_to_output(input, run_.trial());
    if (!std::isfinite(penalty_value)) return -infinity;
    if (!std::isfinite(run_.trial().cost())) {
      sequence_.checks_cost = true;
      return -infinity;
    }
    const double decrease = cost_ - (run_.trial().cost() + penalty_value);
    return decrease < -cost_noise_ || run_.trial().is_finite() ? decrease : -infinity;
  }

  bool try_proximal_step() {
    restart();
    for (prepare(); is_measure_significant() && !run_.poll_stop_request(); prepare()) {
      const double decrease = try_input(prox_.input());
      if (is_sufficient(decrease)) {
        if (decrease - cost_noise_ > 1.5 * expected_decrease_ && prox_.allows_longer_step()) step_size_ *= 2;
        sequence_length_ = sequence_length_ == 0 ? initial_sequence_length : std::max<Index>(sequence_length_, 2);
        return true;
      }
      step_size_ /= 2;
    }
    return false;
  }

  bool try_accelerated_steps() {
    if (sequence_length_ < 2) return false;
    if (sequence_.empty()) {
      prepare();
      sequence_.start();
    }
    is_prepared_ = false;
    // If the measure is small already, the convergence check has asked for more.
    const double tolerance = std::max(run_.scales().gradient_tolerance, 2 * measure_error_);
    const double min_length = std::sqrt(2 * step_size_ * expected_decrease_) * tolerance / (2 * measure_);
    const std::optional<double> step_size =
        sequence_.advance(step_size_, sequence_length_, measure_ > tolerance ? min_length : 0);
    if (!step_size || !is_sufficient(try_input(prox_.input()))) {
      step_size_ /= 2;
      sequence_length_ /= 2;
      return false;
    }
    step_size_ = *step_size;
    sequence_length_ = std::min(2 * sequence_length_, max_sequence_length);
    const ConstSpan step = compute_trial_step();
    radius_ = std::max({radius_, 4 * std::sqrt(prox_.dot(step, step)), 4 * sequence_.estimate_path_length()});
    return true;
  }

  ConstSpan compute_trial_step() {
    linalg::axpby(1, run_.trial().point(), -1, run_.current().point(), scratch_);
    return scratch_;
  }

  bool is_support_settled() { return has_same_zeros(prox_.output(), run_.current().point()); }

  bool is_newton_step_due() {
    return is_newton_phase_ || (radius_ > 0 && run_.count_calls() >= next_newton_call_count_ && is_support_settled());
  }

  // The model holds only while each penalized entry keeps its sign, so one that would change it becomes zero.
  bool clip_to_orthant(Span input) {
    bool is_clipped = false;
    for (auto i = 0uz; i < input.size(); ++i) {
      const double threshold = base_input_[i] - base_output_[i];
      if (base_output_[i] == 0 || (input[i] - threshold) * threshold >= 0) continue;
      is_clipped = true;
      if (input[i] * threshold < 0) input[i] = 0;
    }
    return is_clipped;
  }

  struct SearchResult {
    double fraction = 0;  // 0 if the search failed
    double decrease = 0;
  };

  // Backtracks until the decrease is a tenth of the prediction.
  SearchResult search_input(const NewtonStep& step, int max_trial_count, bool clips) {
    linalg::copy(prox_.input(), base_input_);
    linalg::copy(prox_.output(), base_output_);
    double fraction = 1;
    for (int k = 0; k < max_trial_count && !run_.poll_stop_request(); ++k, fraction /= 4) {
      linalg::axpby(1, base_input_, fraction, step.tangent, scratch_);
      was_clipped_ = clips && prox_.has_mask_derivative() && clip_to_orthant(scratch_);
      const double decrease = try_input(scratch_);
      if (decrease + cost_noise_ >= 0.1 * fraction * step.decrease && is_sufficient(decrease))
        return {fraction, decrease};
    }
    return {};
  }

  bool try_newton_step() {
    const Index initial_call_count = run_.count_calls();
    const RunScales& scales = run_.scales();
    const double accuracy =
        std::max(std::pow(measure_ / scales.gradient.magnitude, 0.25), scales.gradient_tolerance / (2 * measure_));
    const NewtonStep step = get_model().compute_newton_step(step_size_, radius_, std::min(accuracy, 0.1));
    const auto [fraction, decrease] = search_input(step, 3, false);
    const bool is_contracting = measure_ < std::exchange(newton_measure_, measure_) / 2;
    is_newton_phase_ = fraction == 1 && (step.decrease <= cost_noise_ ? is_contracting : decrease > step.decrease / 2);
    if (is_newton_phase_) {
      radius_ = std::max(radius_, 4 * step.length);
    } else {
      radius_ = std::max(fraction, 1.0 / 16) * step.length;
      // Limits the failures to a third of the work, and makes them rarer as the run gets longer.
      next_newton_call_count_ = run_.count_calls() * 11 / 10 + 2 * (run_.count_calls() - initial_call_count);
    }
    if (fraction == 0) return false;
    // After a partial step, the momentum still points along the directions that converge slowly.
    is_newton_phase_&& step.outcome == NewtonStep::complete ? restart() : sequence_.translate(compute_trial_step());
    return true;
  }

  // A small measure may hide a large decrease, so the Newton step decides, as in the driver's test. It also makes the
  // result an output of the proximal map. Returns whether the run continues at the trial point.
  bool try_final_step() {
    const RunScales& scales = run_.scales();
    const double tolerance = run_.options().tolerance;
    stationary_reason_ = nullptr;
    if (run_.has_problem_defined_scale() && measure_ <= scales.gradient_tolerance && is_support_settled()) return false;
    // The other entries must adapt to the new zeros first, or else those enter again.
    if (std::exchange(was_clipped_, false)) prox_.restrict_to_support();
    const NewtonStep step = get_model().compute_newton_step(step_size_, scales.long_step, 1e-4);
    const bool is_small =
        step.decrease <= std::max(tolerance * std::min(std::abs(cost_), initial_cost_ - cost_), cost_noise_);
    const bool is_short = linalg::norm(step.tangent) <= std::sqrt(tolerance) * scales.length;
    const auto [fraction, decrease] = search_input(step, 24, true);
    const bool is_confirmed = decrease > cost_noise_;
    hidden_step_count_ = is_confirmed ? 0 : hidden_step_count_ + 1;
    is_refined_ = is_small && (is_short || !is_confirmed) && fraction == 1 && !was_clipped_;
    if (!is_small) stationary_reason_ = "the derivatives predict a decrease on the support that no step attains";
    if (step.outcome == NewtonStep::failed) {
      stationary_reason_ = "the Hessian is too ill-conditioned to bound the remaining decrease";
    }
    const bool continues = fraction > 0 && hidden_step_count_ <= max_hidden_step_count;
    was_clipped_ &= continues;
    if (continues) has_filled_zeros_ = prox_.has_filled_zeros();
    return continues;
  }

  // Returns why the point is not stationary, or null.
  const char* diagnose_stall() {
    prepare();
    if (!prox_.has_exact_derivative()) {
      const char* const diagnosis = diagnose_penalty(penalty_, prox_.input(), initial_step_size_, run_.random());
      if (diagnosis != nullptr) return diagnosis;
    }
    if (!std::isfinite(cost_))
      return "found no point of the manifold at which the penalty is finite; try another start";
    // The scale of the gradient omits the penalty, and is zero if the rest of the cost is linear.
    linalg::axpby(1, prox_.input(), -1, prox_.output(), scratch_);
    const double penalty_tolerance = run_.options().tolerance * convert_to_gradient_norm(scratch_);
    if (measure_ <= 16 * std::max(run_.scales().gradient_tolerance, penalty_tolerance)) return nullptr;
    return "no proximal step decreases the cost; the cost without the penalty may not be differentiable here";
  }

  // The model on the support omits the entries at the edge of the proximal map's threshold, which a short step frees.
  bool try_leaving_support() {
    Vector signs(scratch_.size());
    for (double& sign : signs) sign = std::copysign(1.0, run_.random().normal());
    return std::ranges::any_of(std::array{1.0, -1.0}, [&](double orientation) {
      prepare();
      linalg::scale(orientation, signs, scratch_);
      if (!prox_.has_mask_derivative()) prox_.differentiate(scratch_);  // a mask suppresses only the zeros
      // Reverses the part of the signs that the map suppresses.
      auto direction = as_vector(scratch_).array();
      direction =
          (as_vector(prox_.output()).array() == 0).select(0, direction) - orientation * as_vector(signs).array();
      const double length = 1e-3 * run_.manifold().length_scale() / std::max(linalg::norm(scratch_), 1.0);
      linalg::axpby(1, prox_.input(), length, scratch_, scratch_);
      return try_input(scratch_) > cost_noise_ + 4 * expected_decrease_ + run_.options().tolerance * std::abs(cost_);
    });
  }

  ConvergenceDecision test_curvature() {
    if (try_leaving_support()) return Resume::after_long_step;
    prepare();
    is_prepared_ = false;
    prox_.restrict_to_support();
    const CurvatureEstimate curvature = get_model().estimate_min_curvature(step_size_);
    if (std::isnan(curvature.value)) return Termination{Status::stationary, "the curvature test did not converge"};
    // For other penalties, the model has only the signs of the eigenvalues.
    const auto value = prox_.has_mask_derivative() ? std::optional(curvature.value) : std::nullopt;
    if (curvature.direction.empty()) {
      return Termination{Status::minimum, "little decrease is left, and there is no negative curvature on the support",
                         value};
    }
    linalg::copy(prox_.input(), base_input_);
    for (double length = run_.scales().long_step;
         -curvature.value * length * length > cost_noise_ && !run_.poll_stop_request(); length /= -2) {
      linalg::axpby(1, base_input_, length, curvature.direction, scratch_);
      if (try_input(scratch_) > cost_noise_) return Resume::after_long_step;
    }
    if (run_.differences().replaces_hessian || !prox_.has_exact_derivative()) {
      return Termination{Status::stationary, "noise hides the curvature"};
    }
    return Termination{Status::saddle, "negative curvature, but no step along it decreases the cost", value};
  }

  SupportModel& get_model() { return model_ ? *model_ : model_.emplace(run_, prox_); }

  RunState& run_;
  const Penalty& penalty_ = *run_.problem().penalty();
  TangentProx prox_{run_};
  AcceleratedSequence sequence_{run_, prox_};
  std::optional<SupportModel> model_;
  Span scratch_ = run_.allocate_tangent();
  Span base_input_ = run_.allocate_tangent();
  Span base_output_ = run_.allocate_tangent();
  double step_size_ = 0;
  double initial_step_size_ = 0;
  double initial_cost_ = infinity;
  Index sequence_length_ = 0;

  // The results of prepare().
  bool is_prepared_ = false;
  double cost_ = 0;
  double cost_noise_ = 0;
  double expected_decrease_ = 0;
  double measure_ = 0;
  double measure_error_ = 0;

  double radius_ = 0;
  double newton_measure_ = infinity;  // at the last Newton step
  Index next_newton_call_count_ = 0;
  bool is_newton_phase_ = false;

  bool is_refined_ = false;  // the last step was a Newton step within the tolerances
  bool was_clipped_ = false;
  bool has_filled_zeros_ = false;
  int hidden_step_count_ = 0;
  const char* stationary_reason_ = nullptr;  // why the point cannot be a `minimum`
};

}  // namespace

std::unique_ptr<Stepper> Proximal::start(Run& run) const {
  if (run.problem().penalty() == nullptr) {
    throw Unsupported(fmt::format("proximal needs a problem with a penalty; use {}", run.problem().preferred_solver()));
  }
  return std::make_unique<ProximalStepper>(RunState::from(run));
}

[[gnu::cold]] void register_proximal(Registry& registry) {
  registry.add_solver<Proximal>("Accelerated proximal gradient and Newton steps, for a penalty; escapes saddles");
}

}  // namespace ridable
