#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/common/truncated_cg.hpp>
#include <ridable/solvers/cubic_regularization.hpp>

#include <algorithm>

namespace ridable {
namespace {

// Returns the t >= 0 that minimizes the cubic model along `line`, by Newton's method safeguarded with bisection.
double minimize_cubic_model(const ModelLine& line, double sigma) {
  const auto [slope, curvature, ss, sd, dd] = line;
  double lower_bound = 0;
  double upper_bound = infinity;
  double t = 0;
  for (int i = 0; i < 200 && upper_bound > 0; ++i) {
    const double length = std::sqrt(line.compute_squared_length(t));
    const double radial_derivative = sd + t * dd;
    const double first_derivative = slope + t * curvature + sigma * length * radial_derivative;
    const double second_derivative =
        curvature + sigma * (length * dd + (length > 0 ? radial_derivative * radial_derivative / length : 0));
    (first_derivative < 0 ? lower_bound : upper_bound) = t;
    double next_t = t - first_derivative / second_derivative;
    if (std::abs(next_t - t) <= 1e-10 * t && second_derivative > 0) return next_t;
    // With near-zero curvature the Newton step is too long, so bound it using the cubic term.
    const double max_t = 2 * t + std::sqrt(std::abs(first_derivative) / (sigma * dd * std::sqrt(dd)));
    if (upper_bound == infinity) {
      next_t = next_t > lower_bound ? std::min(next_t, max_t) : max_t;
    } else if (!(next_t > lower_bound && next_t < upper_bound)) {
      next_t = (lower_bound + upper_bound) / 2;
    }
    t = next_t;
  }
  return t;
}

class CubicRegularizationStepper : public Stepper {
 public:
  explicit CubicRegularizationStepper(Run& run) : run_(run), subproblem_solver_(RunState::from(run)) {}

  bool step() override {
    if (sigma_ == 0) sigma_ = compute_initial_sigma();
    // CG runs on the quadratic model, and is truncated when the cubic term shortens a step by half or more.
    const ModelStep step = subproblem_solver_.minimize([&](const ModelLine& line) {
      const double t = minimize_cubic_model(line, sigma_);
      return t > line.compute_optimal_step() / 2 ? std::nullopt : std::optional(t);
    });
    if (!(step.predicted_decrease > 0)) return false;
    const double rho = run_.try_step(step.direction, step.t) / step.predicted_decrease;

    if (rho >= 0.1) {
      run_.accept();
      if (rho > 0.75) sigma_ /= 5;
    } else {
      // Increase sigma at least until the cubic term exceeds the predicted decrease of the rejected step.
      sigma_ = 4 * std::max(sigma_, step.predicted_decrease / std::pow(step.length, 3));
    }
    return sigma_ < infinity;
  }

  void restart() override { sigma_ = 0; }
  void on_preconditioner_change() override {}

 private:
  // sigma estimates the Lipschitz constant of the Hessian, initially as its norm divided by long_step.
  double compute_initial_sigma() {
    const double long_step = run_.scales().long_step;
    return std::max(run_.scales().gradient.typical / run_.scales().length, run_.current().gradient_norm() / long_step) /
           long_step;
  }

  Run& run_;
  TruncatedCg subproblem_solver_;
  double sigma_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> CubicRegularization::start(Run& run) const {
  return std::make_unique<CubicRegularizationStepper>(run);
}

[[gnu::cold]] void register_cubic_regularization(Registry& registry) {
  registry.add_solver<CubicRegularization>(
      "Adaptive cubic regularization; converges quadratically and escapes saddles");
}

}  // namespace ridable
