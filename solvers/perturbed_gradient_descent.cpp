#include <ridable/framework/base/require.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/perturbed_gradient_descent.hpp>

namespace ridable {
namespace {

class PerturbedStepper : public Stepper {
 public:
  PerturbedStepper(Run& run, std::unique_ptr<Stepper> descent_stepper, double radius)
      : run_(run),
        descent_stepper_(std::move(descent_stepper)),
        radius_(radius * run.problem().manifold().length_scale()) {}

  bool step() override { return descent_stepper_->step(); }
  void restart() override { descent_stepper_->restart(); }

  bool on_small_gradient() override {
    const double cost = run_.current().cost();
    const bool has_escaped =
        cost < cost_before_perturbation_ - run_.scales().cost_noise - run_.scales().gradient_tolerance * radius_;
    if (!has_escaped) return true;

    cost_before_perturbation_ = cost;
    run_.current().space().random_direction(run_.random(), perturbation_);
    run_.trial().move_from(run_.current(), perturbation_, radius_);
    if (!run_.trial().is_finite()) return true;
    run_.accept();
    return false;
  }

 private:
  Run& run_;
  std::unique_ptr<Stepper> descent_stepper_;
  double radius_;
  Span perturbation_ = run_.allocate_tangent();
  double cost_before_perturbation_ = infinity;
};

}  // namespace

PerturbedGradientDescent::PerturbedGradientDescent(const Options& options)
    : radius_(options.radius), gradient_descent_({.step = options.step}) {
  require(radius_ > 0 && radius_ <= 1, "perturbed-gd: radius must be in (0, 1], got {}", radius_);
}

std::unique_ptr<Stepper> PerturbedGradientDescent::start(Run& run) const {
  return std::make_unique<PerturbedStepper>(run, gradient_descent_.start(run), radius_);
}

[[gnu::cold]] void register_perturbed_gradient_descent(Registry& registry) {
  using Options = PerturbedGradientDescent::Options;
  registry.add_solver<PerturbedGradientDescent>(
      "Gradient descent with random perturbations; escapes saddles without the Hessian",
      {{"radius", &Options::radius, "the perturbation norm, relative to the manifold's length scale"},
       {"step", &Options::step, "a fixed step size; line search by default"}});
}

}  // namespace ridable
