#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/stochastic_gradient.hpp>

#include <numeric>

namespace ridable {
namespace {

// The number of epochs without a new minimum cost before the step is halved; also the second moment's time constant.
constexpr double plateau_epoch_count = 10;
constexpr double max_halving_count = 40;
// After this many halvings, the variance of the batch gradients limits progress, so SVRG starts.
constexpr double svrg_start_halving_count = 6;

// The weights of an exponential moving average with Adam's bias correction.
struct ExponentialAverage {
  double decay;
  double weight_sum = 0;

  double compute_next_weight() {
    weight_sum = 1 + decay * weight_sum;
    return 1 / weight_sum;
  }
};

class EpochStepper : public Stepper {
 public:
  EpochStepper(RunState& run, const StochasticGradient::Options& options, MiniBatches& mini_batches)
      : run_(run),
        options_(options),
        mini_batches_(mini_batches),
        term_indices_(mini_batches.terms()),
        batch_size_(options.batch.value_or(std::lround(4 * std::sqrt(mini_batches.terms())))),
        initial_step_(options.step.value_or(run.scales().extent / (options.adam ? 10 : 1))),
        second_moment_average_{1 -
                               1 / (plateau_epoch_count * std::ceil(term_count() / static_cast<double>(batch_size_)))} {
    std::ranges::iota(term_indices_, 0);
    linalg::fill(momentum_, 0);
    linalg::fill(coordinate_second_moments_, 0);
  }

  bool step() override {
    if (svrg_step_ > 0) return run_svrg_epoch();
    if (!options_.step) halve_step_on_plateau();
    if (halving_count_ > max_halving_count) return false;

    run_epoch([&](std::span<const Index> batch) { take_batch_step(batch); });
    run_.accept();
    if (!options_.step && run_.problem().is_smooth() && halving_count_ > svrg_start_halving_count) {
      svrg_step_ = initial_step_ * std::exp2(-halving_count_) * compute_inverse_rms_gradient();
    }
    return true;
  }

 private:
  double term_count() const { return static_cast<double>(term_indices_.size()); }

  // Stores the final point of the epoch in run_.trial().
  void run_epoch(FunctionRef<void(std::span<const Index>)> take_step) {
    linalg::copy(run_.current().point(), x_);
    space_->move_to(x_);
    std::span<Index> remaining_indices = term_indices_;
    run_.random().shuffle(remaining_indices);
    while (!remaining_indices.empty() && !run_.poll_stop_request()) {
      const Index current_batch_size = std::min(batch_size_, std::ssize(remaining_indices));
      take_step(remaining_indices.first(current_batch_size));
      remaining_indices = remaining_indices.subspan(current_batch_size);
    }
    ++run_.evaluations().gradient;
    run_.trial().move_to(x_);
  }

  // SVRG subtracts each batch's gradient error at the snapshot, so the variance vanishes at a minimum. The step size
  // therefore need not decay, and is increased after each successful epoch.
  bool run_svrg_epoch() {
    Iterate& snapshot = run_.current();
    mini_batches_.batch_gradient(snapshot.point(), term_indices_, snapshot_full_gradient_);
    run_epoch([&](std::span<const Index> batch) {
      mini_batches_.batch_gradient(x_, batch, euclidean_gradient_);
      mini_batches_.batch_gradient(snapshot.point(), batch, snapshot_batch_gradient_);
      linalg::assign_entries(
          euclidean_gradient_,
          as_vector(euclidean_gradient_) + (as_vector(snapshot_full_gradient_) - as_vector(snapshot_batch_gradient_)));
      space_->gradient(euclidean_gradient_, gradient_);
      space_->move_from(*space_, gradient_, -svrg_step_, x_);
    });
    run_.evaluations().gradient += 2;

    const double decrease = snapshot.cost() - run_.trial().cost();
    const bool has_improved = std::abs(decrease) <= run_.scales().cost_noise
                                  ? run_.trial().gradient_norm() < snapshot.gradient_norm()
                                  : decrease > 0;
    if (has_improved) run_.accept();
    svrg_step_ *= has_improved ? 1.2 : 0.5;
    non_improving_epoch_count_ = has_improved ? 0 : non_improving_epoch_count_ + 1;
    return non_improving_epoch_count_ < max_halving_count;
  }

  void take_batch_step(std::span<const Index> batch) {
    mini_batches_.batch_gradient(x_, batch, euclidean_gradient_);
    space_->gradient(euclidean_gradient_, gradient_);
    double t = initial_step_ * std::exp2(-halving_count_);
    if (options_.adam || !options_.step) {
      const double weight = second_moment_average_.compute_next_weight();
      second_moment_ = std::lerp(second_moment_, linalg::dot(gradient_, gradient_), weight);
      options_.adam ? apply_adam(weight) : void(t *= compute_inverse_rms_gradient());
    }
    space_->move_from(*space_, gradient_, -t, x_);
    halving_count_ += 1 / term_count();
  }

  double compute_inverse_rms_gradient() const { return second_moment_ > 0 ? 1 / std::sqrt(second_moment_) : 0; }

  // Replaces gradient_ by Adam's direction, whose norm is at most about 1. A coordinate that few terms depend on gets
  // as long a step as one that many do.
  void apply_adam(double second_moment_weight) {
    const double weight = first_moment_average_.compute_next_weight();
    space_->project(momentum_);
    linalg::axpby(weight, gradient_, 1 - weight, momentum_, momentum_);
    auto direction = as_vector(gradient_).array();
    auto squares = as_vector(coordinate_second_moments_).array();
    linalg::assign_entries(coordinate_second_moments_, squares + second_moment_weight * (direction.square() - squares));
    const double floor = epsilon * second_moment_ + std::numeric_limits<double>::min();
    linalg::assign_entries(
        gradient_, as_vector(momentum_).array() / (static_cast<double>(direction.size()) * squares + floor).sqrt());
    space_->project(gradient_);
  }

  void halve_step_on_plateau() {
    non_improving_epoch_count_ = run_.current().cost() < min_cost_ ? 0 : non_improving_epoch_count_ + 1;
    min_cost_ = std::min(min_cost_, run_.current().cost());
    if (non_improving_epoch_count_ < plateau_epoch_count) return;
    ++halving_count_;
    min_cost_ = infinity;
  }

  RunState& run_;
  StochasticGradient::Options options_;
  MiniBatches& mini_batches_;
  std::vector<Index> term_indices_;
  Index batch_size_;
  double initial_step_;
  std::unique_ptr<TangentSpace> space_ = run_.manifold().make_tangent_space();
  Span x_ = run_.allocate(run_.manifold().point_size());
  Span euclidean_gradient_ = run_.allocate(std::ssize(x_));
  Span snapshot_full_gradient_ = run_.allocate(std::ssize(x_));
  Span snapshot_batch_gradient_ = run_.allocate(std::ssize(x_));
  Span gradient_ = run_.allocate_tangent();
  Span momentum_ = run_.allocate_tangent();
  Span coordinate_second_moments_ = run_.allocate_tangent();
  ExponentialAverage first_moment_average_{0.9};
  ExponentialAverage second_moment_average_;
  double second_moment_ = 0;
  double halving_count_ = 0;
  double svrg_step_ = 0;
  double min_cost_ = infinity;
  double non_improving_epoch_count_ = 0;
};

void rescale_start(RunState& run, double target_norm) {
  const std::optional<double> point_norm = run.current().space().extent();
  if (!point_norm) throw Unsupported("sgd: scale requires a Euclidean space, got " + run.manifold().name());
  if (!run.options().start.shape().empty() || *point_norm == 0) return;
  const Span x = run.allocate(run.manifold().point_size());
  linalg::scale(target_norm / *point_norm, run.current().point(), x);
  run.manifold().normalize(x);
  run.current().move_to(x);
  run.measure_scales();
}

}  // namespace

StochasticGradient::StochasticGradient(const Options& options) : options_(options) {
  const double step = options.step.value_or(1);
  const double scale = options.scale.value_or(1);
  require(step > 0 && step < infinity, "sgd: step must be positive and finite, got {}", step);
  require(scale > 0 && scale < infinity, "sgd: scale must be positive and finite, got {}", scale);
  require(options.batch.value_or(1) >= 1, "sgd: batch must be >= 1, got {}", options.batch.value_or(1));
}

std::unique_ptr<Stepper> StochasticGradient::start(Run& solver_run) const {
  RunState& run = RunState::from(solver_run);
  MiniBatches* const mini_batches = run.current().evaluator().mini_batches();
  if (mini_batches == nullptr) {
    throw Unsupported(fmt::format("sgd requires mini-batches, which this problem does not implement; use {}",
                                  run.problem().preferred_solver()));
  }
  require(mini_batches->terms() >= 1, "sgd: MiniBatches::terms() must be >= 1, got {}", mini_batches->terms());
  if (options_.scale) rescale_start(run, *options_.scale);
  return std::make_unique<EpochStepper>(run, options_, *mini_batches);
}

[[gnu::cold]] void register_stochastic_gradient(Registry& registry) {
  using Options = StochasticGradient::Options;
  registry.add_solver<StochasticGradient>(
      "Stochastic gradient descent on a sum of terms; an iteration is an epoch",
      {{"step", &Options::step, "the initial step size; adaptive by default"},
       {"batch", &Options::batch, "the number of terms per batch; 4 sqrt(terms) by default"},
       {"scale", &Options::scale, "the norm of the random initial point in Euclidean space"},
       {"adam", &Options::adam, "use Riemannian Adam; step is then a step length"}});
}

}  // namespace ridable
