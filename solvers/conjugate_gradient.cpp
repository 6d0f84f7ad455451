#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/common/line_search.hpp>
#include <ridable/solvers/conjugate_gradient.hpp>

namespace ridable {
namespace {

class ConjugateGradientStepper : public Stepper {
 public:
  explicit ConjugateGradientStepper(Run& run) : run_(run) {}

  bool step() override {
    const ConstSpan g = run_.current().gradient();
    const ConstSpan z = run_.precondition(g, preconditioned_gradient_);
    const bool is_restart = previous_slope_ == 0;
    const auto [z_dot_g, z_dot_previous_g] = linalg::multi_dot(z, g, is_restart ? g : previous_gradient_);

    const double beta = is_restart ? 0 : (z_dot_g - z_dot_previous_g) / previous_z_dot_g_;
    const double slope = beta > 0 ? linalg::axpby_dot(-1, z, beta, direction_, direction_, g) : 0;
    previous_z_dot_g_ = z_dot_g;
    if (slope < 0 && take_step(slope)) return true;
    linalg::scale(-1, z, direction_);
    return take_step(-z_dot_g);
  }

  void restart() override { previous_slope_ = squared_step_length_sum_ = step_count_ = 0; }

 private:
  bool take_step(double slope) {
    run_.current().space().project(direction_);
    // The initial step assumes the same first-order decrease as in the previous iteration.
    const double t =
        line_search_.take_step(direction_, slope, line_search_.estimated_optimal_step() * previous_slope_ / slope);
    if (t == 0) return false;
    previous_slope_ = slope;
    previous_gradient_ = run_.trial().gradient();
    if (needs_restart(t)) restart();
    return true;
  }

  // Directions that are conjugate for the Hessian at a distant point slow convergence by a factor of 2 or more. So
  // restart once the accumulated step length is significant and the latest step is short relative to the mean.
  bool needs_restart(double t) {
    const double squared_step_length = t * t * linalg::dot(direction_, direction_);
    squared_step_length_sum_ += squared_step_length;
    ++step_count_;
    return squared_step_length_sum_ > 1e-3 * run_.scales().extent * run_.scales().extent &&
           squared_step_length * step_count_ < 0.3 * squared_step_length_sum_;
  }

  Run& run_;
  LineSearch line_search_{run_, {.wolfe_curvature_constant = 0.1, .use_strong_wolfe = true, .use_exact_step = true}};
  Span direction_ = run_.allocate_tangent();
  Span preconditioned_gradient_ = run_.allocate_tangent();
  ConstSpan previous_gradient_;
  double previous_z_dot_g_ = 0;
  double previous_slope_ = 0;
  double squared_step_length_sum_ = 0;
  double step_count_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> ConjugateGradient::start(Run& run) const {
  return std::make_unique<ConjugateGradientStepper>(run);
}

[[gnu::cold]] void register_conjugate_gradient(Registry& registry) {
  registry.add_solver<ConjugateGradient>("Nonlinear conjugate gradients; lowest cost per iteration");
}

}  // namespace ridable
