#include <ridable/framework/driver/solve_sequence.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/augmented_lagrangian.hpp>
#include <ridable/solvers/constrained/multiplier_stepper.hpp>
#include <ridable/solvers/lbfgs.hpp>

namespace ridable {
namespace {

// Penalties are relative to the scales of the cost and the constraints.
constexpr double initial_penalty = 1;
constexpr double retry_penalty = 1e4;
// Beyond these sizes, a dense subproblem takes longer than the calls that it saves.
constexpr Index max_sqp_size = 64;
constexpr Index max_bounded_sqp_size = 16;  // with bounds alone, projection needs few more calls
constexpr Index max_sqp_constraint_count = 1000;

// One run of the driver on the Lagrangian.
class MultiplierRun : Solver {
 public:
  MultiplierRun(const Problem& problem, const RunOptions& options, MultiplierStepper::Settings settings)
      : options_(options), lagrangian_(problem, options), settings_(settings) {}

  Result run() {
    RunOptions options = options_;
    options.start = {};
    options.target = -infinity;
    Result result = minimize(lagrangian_, options);
    lagrangian_.reset_min_weights();
    LagrangianEvaluator evaluator(lagrangian_);
    evaluator.move_to(result.coordinates);
    const ConstraintSet& constraints = lagrangian_.constraint_set();
    const Eigen::ArrayXd violations = constraints.compute_violations(evaluator.get_values());
    result.cost = evaluator.get_original_cost();
    result.multipliers.assign_range(evaluator.compute_weights().head(constraints.function_count()));
    result.violation = violations.size() > 0 ? violations.maxCoeff() : 0;
    result.evaluations = lagrangian_.get_call_counts();
    result.verify_evaluations = result.evaluations - report_.initial_counts.value_or(result.evaluations);
    result.evaluations = result.evaluations - result.verify_evaluations;
    if (lagrangian_.uses_differences()) result.message += " (by finite differences)";
    if (result.succeeded() && report_.has_large_gradient) {
      result.status = Status::stalled;
      result.message = "no step decreases the cost, but the gradient is not small; center and scale the variables";
    }
    const bool has_ended = result.status != Status::limit && result.status != Status::interrupted;
    if ((report_.is_infeasible && has_ended) ||
        (result.succeeded() && report_.max_violations.size() > 0 && (violations > report_.max_violations).any())) {
      result.status = Status::unsolved;
      result.message = "no penalty removes the violation; the constraints may be locally infeasible";
    }
    return result;
  }

 private:
  Traits traits() const override {
    Traits traits = settings_.inner_solver.traits();
    traits.has_own_model = true;
    traits.is_monotone = true;  // the values of different Lagrangians do not select a best point
    return traits;
  }

  std::unique_ptr<Stepper> start(Run& run) const override {
    return std::make_unique<MultiplierStepper>(lagrangian_, run, settings_, report_);
  }

  const RunOptions& options_;
  mutable Lagrangian lagrangian_;
  MultiplierStepper::Settings settings_;
  mutable MultiplierStepper::Report report_;
};

struct AugmentedLagrangianOptions {
  std::string inner = "auto";
};

}  // namespace

AugmentedLagrangian::AugmentedLagrangian() : inner_solver_(std::make_shared<Lbfgs>()), is_automatic_(true) {}

Solver::Traits AugmentedLagrangian::traits() const {
  Traits traits = inner_solver_->traits();
  traits.name = "augmented-lagrangian";
  traits.supports_constraints = true;
  traits.supports_penalty = false;
  return traits;
}

Result AugmentedLagrangian::minimize(const Problem& problem, const RunOptions& options) const {
  const Constraints* const constraints = problem.constraints();
  if (constraints == nullptr) return inner_solver_->solve(problem, options);
  const Index size = problem.manifold().tangent_size();
  const Index function_count = constraints->equalities() + constraints->inequalities();
  const bool is_small = size <= (function_count > 0 ? max_sqp_size : max_bounded_sqp_size) &&
                        function_count <= max_sqp_constraint_count && problem.manifold().dimension() > 0;
  // Penalties worsen the conditioning, which a longer memory offsets while it fits in the cache.
  const Lbfgs long_memory_solver({.memory = 30});
  const Solver& inner_solver = is_automatic_ && size <= 4096 ? long_memory_solver : *inner_solver_;
  SolveSequence attempts(inner_solver, options);
  const auto run_attempt = [&](double penalty, bool uses_sqp, const RunOptions& attempt_options) {
    return attempts.run_stage(
        [&](const RunOptions& loop_options) {
          return MultiplierRun(problem, loop_options, {inner_solver, uses_sqp, penalty, options.target}).run();
        },
        attempt_options);
  };
  Result result = run_attempt(initial_penalty, is_automatic_ && is_small, options);
  if (result.status == Status::unsolved) {
    // The iterates may have reached an infeasible point with a zero constraint gradient. Retry with a larger penalty.
    RunOptions retry_options = attempts.make_stage_options(options.start);
    retry_options.seed = options.seed;
    Result retry_result = run_attempt(retry_penalty, false, retry_options);
    if (retry_result.succeeded() || retry_result.status == Status::interrupted) result = std::move(retry_result);
  }
  return attempts.merge_statistics(std::move(result));
}

void register_augmented_lagrangian(Registry& registry) {
  registry.add_solver<AugmentedLagrangianOptions>(
      "augmented-lagrangian", "Bounds, equalities and inequalities, with any inner solver",
      {{"inner", &AugmentedLagrangianOptions::inner,
        "the solver for the subproblems; auto is lbfgs, after SQP on a small problem"}},
      [](const AugmentedLagrangianOptions& options, const Registry& solver_registry) {
        if (options.inner == "auto") return std::make_unique<AugmentedLagrangian>();
        return std::make_unique<AugmentedLagrangian>(solver_registry.make_solver(options.inner));
      });
}

}  // namespace ridable
