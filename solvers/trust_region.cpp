#include <ridable/framework/base/require.hpp>
#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/common/subproblem.hpp>
#include <ridable/solvers/trust_region.hpp>

#include <algorithm>

namespace ridable {
namespace {

class TrustRegionStepper : public Stepper {
 public:
  TrustRegionStepper(Run& run, std::unique_ptr<Subproblem> subproblem, double radius)
      : run_(run), subproblem_(std::move(subproblem)), initial_radius_(radius * run.scales().long_step) {}

  bool step() override {
    const ModelStep step = is_step_rejected_ ? subproblem_->shrink_step(radius_) : subproblem_->solve(radius_);
    // With inexact Hessian products, a shortened step may predict no decrease. Then solve the subproblem again.
    if (!(step.predicted_decrease > 0)) return std::exchange(is_step_rejected_, false);
    const double rho = run_.try_step(step.direction, step.t) / step.predicted_decrease;

    is_step_rejected_ = !(rho >= 0.1);
    if (!is_step_rejected_) run_.accept();
    if (is_step_rejected_ || rho < 0.25) {
      radius_ = step.length / 4;
    } else if (rho > 0.75) {
      radius_ = std::min(std::max(radius_, 2 * step.length), 4 * run_.scales().long_step);
    }
    return radius_ > epsilon * run_.scales().length;
  }

  void restart() override {
    radius_ = initial_radius_;
    is_step_rejected_ = false;
  }

  void on_preconditioner_change() override {}

 private:
  Run& run_;
  std::unique_ptr<Subproblem> subproblem_;
  double initial_radius_;
  double radius_ = initial_radius_;
  bool is_step_rejected_ = false;
};

}  // namespace

TrustRegion::TrustRegion(const Options& options) : options_(options) {
  require(options.radius > 0 && options.radius < infinity, "trust-region: radius must be positive and finite, got {}",
          options.radius);
}

std::unique_ptr<Stepper> TrustRegion::start(Run& run) const {
  const bool is_exact = options_.subproblem == Method::exact;
  if (is_exact && !RunState::from(run).has_problem_defined_scale()) RunState::from(run).adapt_preconditioner();
  return std::make_unique<TrustRegionStepper>(run, is_exact ? make_exact_subproblem(run) : make_truncated_cg(run),
                                              options_.radius);
}

[[gnu::cold]] void register_trust_region(Registry& registry) {
  using Options = TrustRegion::Options;
  registry.add_solver<TrustRegion>(
      "Trust-region Newton method; converges quadratically and escapes saddles",
      {{"subproblem", &Options::subproblem, {"truncated-cg", "exact"}, "the subproblem solver"},
       {"radius", &Options::radius, "the initial radius, relative to max(length scale, point norm)"}});
}

}  // namespace ridable
