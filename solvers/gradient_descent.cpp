#include <ridable/framework/base/require.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/common/line_search.hpp>
#include <ridable/solvers/gradient_descent.hpp>

#include <algorithm>
#include <array>

namespace ridable {
namespace {

// The initial step is the long Barzilai-Borwein step <s, s> / <s, y>, or the minimum of the recent short steps <s, y> /
// <y, y> if the ratio short / long is below a threshold. Short steps damp the high-curvature components of the
// gradient, so that the line search accepts the next long step.
class BarzilaiBorweinStepper : public Stepper {
 public:
  explicit BarzilaiBorweinStepper(Run& run) : run_(run) {}

  bool step() override {
    const double gradient_norm = run_.current().gradient_norm();
    const double t = line_search_.take_gradient_step(initial_step_);
    initial_step_ = t > 0 ? compute_next_initial_step(t, gradient_norm * gradient_norm) : 0;
    return t > 0;
  }

  void restart() override { initial_step_ = 0; }

 private:
  // The line search has already computed the inner products of the two gradients, so this reads no vector.
  double compute_next_initial_step(double t, double previous_squared_norm) {
    const double y_dot_previous_gradient = -line_search_.final_slope() - previous_squared_norm;
    const double y_squared_norm =
        std::pow(run_.current().gradient_norm(), 2) + line_search_.final_slope() - y_dot_previous_gradient;
    if (!(y_dot_previous_gradient < 0 && y_squared_norm > 0)) return 16 * t;
    const double long_step = t * previous_squared_norm / -y_dot_previous_gradient;
    std::ranges::shift_right(short_steps_, 1);
    short_steps_[0] = t * -y_dot_previous_gradient / y_squared_norm;
    const bool should_use_short_step = short_steps_[0] < switching_threshold_ * long_step;
    switching_threshold_ *= should_use_short_step ? 0.9 : 1.1;  // keeps both step types in use
    return should_use_short_step ? std::ranges::min(short_steps_) : long_step;
  }

  Run& run_;
  LineSearch line_search_{run_, {.wolfe_curvature_constant = 1}};
  double initial_step_ = 0;
  double switching_threshold_ = 0.5;
  std::array<double, 4> short_steps_{infinity, infinity, infinity, infinity};  // newest first
};

class SubgradientStepper : public Stepper {
 public:
  explicit SubgradientStepper(Run& run) : run_(run), line_search_(run, {}) {}

  bool step() override {
    const double gradient_norm = run_.current().gradient_norm();
    const double t = line_search_.take_gradient_step(initial_step_);
    initial_step_ = line_search_.estimated_optimal_step();
    recent_step_length_ = std::max(t * gradient_norm, 0.9 * recent_step_length_);
    return t * gradient_norm < recent_step_length_ / 100 ? take_subgradient_step() : t > 0;
  }

  void restart() override { initial_step_ = 0; }

 private:
  // Line searches stall at a nondifferentiable point. A subgradient step moves past it, but may increase the cost.
  bool take_subgradient_step() {
    const double gradient_norm = run_.current().gradient_norm();
    initial_step_ = gradient_norm > 0 ? recent_step_length_ / gradient_norm : 0;
    run_.trial().move_from(run_.current(), run_.current().gradient(), -initial_step_);
    run_.accept();
    return true;
  }

  Run& run_;
  LineSearch line_search_;
  double initial_step_ = 0;
  double recent_step_length_ = 0;
};

class FixedStepSizeStepper : public Stepper {
 public:
  FixedStepSizeStepper(Run& run, double step_size) : run_(run), step_size_(step_size) {}

  bool step() override {
    // The step is halved only if the cost or gradient at the trial point is not finite.
    double t = step_size_;
    for (int halving_count = 0; halving_count < 60; ++halving_count, t /= 2) {
      run_.trial().move_from(run_.current(), run_.current().gradient(), -t);
      if (run_.trial().is_finite()) {
        run_.accept();
        return true;
      }
    }
    return false;
  }

 private:
  Run& run_;
  double step_size_;
};

}  // namespace

GradientDescent::GradientDescent(const Options& options) : options_(options) {
  const double step = options.step.value_or(1);
  require(step > 0 && step < infinity, "step must be positive and finite, got {}", step);
}

Solver::Traits GradientDescent::traits() const {
  return {.name = "gd", .requires_smooth_cost = false, .escapes_saddles = false, .is_monotone = !options_.step};
}

std::unique_ptr<Stepper> GradientDescent::start(Run& run) const {
  if (options_.step) return std::make_unique<FixedStepSizeStepper>(run, *options_.step);
  if (run.problem().is_smooth()) return std::make_unique<BarzilaiBorweinStepper>(run);
  return std::make_unique<SubgradientStepper>(run);
}

[[gnu::cold]] void register_gradient_descent(Registry& registry) {
  registry.add_solver<GradientDescent>(
      "Gradient descent; stops if it converges to a saddle",
      {{"step", &GradientDescent::Options::step, "a fixed step size; line search by default"}});
}

}  // namespace ridable
