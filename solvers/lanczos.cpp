#include <ridable/framework/base/error.hpp>
#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/driver/solve_sequence.hpp>
#include <ridable/framework/linalg/eigen/eigen_iteration.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/conjugate_gradient.hpp>
#include <ridable/solvers/lanczos.hpp>

namespace ridable {
namespace {

// Applies the RunOptions to an EigenIteration, whose points are formed only on demand.
class LanczosRun {
 public:
  LanczosRun(const Problem& problem, const RunOptions& options, EigenIteration& iteration)
      : problem_(problem), options_(options), iteration_(iteration) {}

  // The status is `stalled` if the iteration has failed.
  Result run_until_termination() {
    // A random start is of no use to the iteration, and evaluating it is a significant part of a run.
    const bool has_start = !options_.start.shape().empty();
    if (has_start || options_.trace || options_.callback || options_.target > -infinity) {
      evaluate_start();
      if (has_start) estimate_ = iteration_.adopt_point(result_.coordinates);
      if (!report_progress(result_.cost, result_.gradient_norm)) return finish();
    }
    while (!is_converged() && run_iteration()) {
    }
    return finish();
  }

 private:
  using State = EigenIteration::State;

  bool is_converged() const {
    return estimate_.state == State::minimum ||
           (estimate_.state == State::stationary && result_.iterations == 0 && !options_.verify);
  }

  bool stop(Status status, const char* message) {
    result_.status = status;
    result_.message = message;
    return false;
  }

  // These three return whether the run continues.
  bool check_stop_request() {
    const std::optional<Status> request = options_.poll_stop_request(stopwatch_);
    return !request || stop(*request, request == Status::limit ? "the time limit is reached" : "stopped on request");
  }

  bool run_iteration() {
    if (!check_stop_request()) return false;
    const bool is_at_limit = result_.iterations >= options_.max_iterations;
    const EigenIteration::Estimate previous = estimate_;
    if (is_at_limit && previous.state != State::stationary) return stop(Status::limit, limit_message);
    const double initial_seconds = stopwatch_.elapsed_seconds();
    estimate_ = iteration_.iterate();
    if (previous.state == State::stationary && estimate_.state == State::minimum && estimate_.cost == previous.cost) {
      result_.seconds.verify = stopwatch_.elapsed_seconds() - initial_seconds;
      result_.verify_evaluations.hessian = estimate_.product_count - previous.product_count;
      return true;
    }
    if (is_at_limit && result_.iterations == 0) return stop(Status::limit, limit_message);
    result_.evaluations.gradient += estimate_.product_count - previous.product_count;
    is_point_outdated_ = true;
    if (estimate_.state == State::failed) return stop(Status::stalled, "the residuals remain above the tolerance");
    if (!check_stop_request()) return false;
    if (is_at_limit) return stop(Status::limit, limit_message);
    ++result_.iterations;
    return report_progress(estimate_.cost, estimate_.gradient_norm);
  }

  bool report_progress(double cost, double gradient_norm) {
    const Progress progress{result_.iterations, stopwatch_.elapsed_seconds(), cost, gradient_norm, result_.evaluations};
    if (options_.trace) result_.trace.push_back(progress);
    const auto get_point = [&] {
      update_point();
      return ConstSpan(result_.coordinates);
    };
    const bool should_continue = !options_.callback || options_.callback(progress, {get_point});
    if (cost <= options_.target) {
      update_point();
      if (result_.cost <= options_.target) return stop(Status::solved, "the target cost is reached");
    }
    return should_continue || stop(Status::interrupted, "stopped by the callback");
  }

  void evaluate_start() {
    RunState run(problem_, options_);
    result_.cost = run.current().cost();
    result_.gradient_norm = run.current().gradient_norm();
    result_.coordinates.assign(run.current().point().begin(), run.current().point().end());
    result_.evaluations = result_.evaluations + run.evaluations();
  }

  // Before convergence, the result keeps the best point that was evaluated.
  void update_point() {
    if (!std::exchange(is_point_outdated_, false)) return;
    Vector x(problem_.manifold().point_size());
    iteration_.write_point(x);
    double cost = estimate_.cost;
    double gradient_norm = estimate_.gradient_norm;
    if (estimate_.state != State::stationary && estimate_.state != State::minimum) {
      problem_.manifold().normalize(x);
      if (result_.coordinates.empty()) evaluate_start();
      if (!linalg::all_finite(x)) return;
      const RunOptions point_options{.start = problem_.manifold().layout().to_array(x)};
      RunState run(problem_, point_options);
      cost = run.current().cost();
      gradient_norm = run.current().gradient_norm();
      if (!(cost < result_.cost)) return;
    }
    result_.cost = cost;
    result_.gradient_norm = gradient_norm;
    result_.coordinates = std::move(x);
  }

  Result finish() {
    update_point();
    if (result_.coordinates.empty()) evaluate_start();
    if (result_.message.empty() && options_.verify) {
      stop(Status::minimum, "the residuals are small, and no lower eigenvalue was found");
      result_.curvature = estimate_.curvature;
    } else if (result_.message.empty()) {
      stop(Status::stationary, "little decrease is left; curvature not tested");
    }
    result_.seconds.solve = stopwatch_.elapsed_seconds() - result_.seconds.verify;
    return std::move(result_);
  }

  static constexpr const char* limit_message = "the iteration limit is reached";

  Stopwatch stopwatch_;
  const Problem& problem_;
  const RunOptions& options_;
  EigenIteration& iteration_;
  EigenIteration::Estimate estimate_;
  Result result_;
  bool is_point_outdated_ = false;
};

}  // namespace

std::unique_ptr<Stepper> Lanczos::start(Run& /*run*/) const {
  throw Unsupported("lanczos cannot be nested in another solver");
}

Result Lanczos::minimize(const Problem& problem, const RunOptions& options) const {
  options.validate();
  const linalg::ThreadLimit thread_limit(options.threads);
  const auto* const eigenproblem = dynamic_cast<const Eigenproblem*>(&problem);
  std::unique_ptr<EigenIteration> iteration;
  if (eigenproblem != nullptr)
    iteration = eigenproblem->make_eigen_iteration(options.tolerance, Random(options.seed, Random::Stream::solver));
  if (!iteration) throw Unsupported("lanczos requires an eigenvalue problem with a stored matrix");

  const ConjugateGradient fallback;
  SolveSequence sequence(fallback, options);
  const auto run_iteration = [&](const RunOptions& stage_options) {
    return LanczosRun(problem, stage_options, *iteration).run_until_termination();
  };
  Result result = sequence.run_stage(run_iteration, options);
  iteration.reset();
  if (result.status == Status::stalled) {
    result =
        sequence.solve(problem, sequence.make_stage_options(problem.manifold().layout().to_array(result.coordinates)));
  }
  return sequence.merge_statistics(std::move(result));
}

[[gnu::cold]] void register_lanczos(Registry& registry) {
  registry.add_solver<Lanczos>("Block Lanczos with spectral transformations, for eigenvalue problems");
}

}  // namespace ridable
