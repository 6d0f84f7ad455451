#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/base/stopwatch.hpp>
#include <ridable/framework/distributed/collective_calls.hpp>
#include <ridable/framework/driver/solve_sequence.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/eigen/symmetric_eigen.hpp>
#include <ridable/problems/ica/cumulant.hpp>
#include <ridable/problems/ica/gaussian_sources.hpp>
#include <ridable/problems/ica/ica.hpp>
#include <ridable/problems/ica/log_cosh_contrast.hpp>
#include <ridable/problems/tensor/decomposition.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

using Eigen::MatrixXd;

std::shared_ptr<const Problem> make_contrast_problem(Ica::Contrast contrast, const WhitenedSignals& signals) {
  if (contrast == Ica::Contrast::log_cosh) return std::make_shared<LogCoshContrast>(signals);
  const Array samples = signals.mix_signals(MatrixXd::Identity(signals.rank(), signals.rank()));
  return std::make_shared<TensorDecomposition>(
      make_cumulant_contrast(compute_fourth_cumulant(samples, signals.get_partition().ranks)),
      RankRule{.max_zero_weight = 1e-3});
}

// Returns the polar factor U (U'U)^(-1/2). Eigenvalues are clamped, because a failed run can leave U singular.
MatrixXd orthogonalize_unmixing_matrix(const MatrixXd& u) {
  MatrixXd inverse_sqrt = u.transpose() * u;
  linalg::compute_inverse_sqrt(u.cols(), as_span(inverse_sqrt), epsilon);
  return u * inverse_sqrt;
}

double evaluate_log_cosh_contrast(const WhitenedSignals& signals, const MatrixXd& u) {
  const LogCoshContrast problem(signals);
  const auto evaluator = problem.make_evaluator();
  evaluator->move_to(as_span(u));
  return -evaluator->cost();
}

// Returns about 320 samples per source, or all of `signals` if that is more than a third of them.
WhitenedSignals subsample_signals(const WhitenedSignals& signals) {
  const Index block_count = std::max<Index>(2 * signals.rank() / 3, 8);
  const bool is_small = signals.get_partition().total_row_count <= (3 * block_count - 1) * linalg::block_length;
  return is_small ? signals : signals.make_subsample(block_count);
}

// A subsample and a cumulant tensor are not distributed.
Result solve_contrast(const Solver& solver, const Problem& problem, const RunOptions& options, const RankGroup& ranks) {
  return is_distributed(problem) ? solver.solve(problem, options) : solve_on_root(solver, problem, options, ranks);
}

}  // namespace

Ica::Ica(const Array& recording, Contrast contrast) : Ica(recording, Options{.contrast = contrast}) {}

Ica::Ica(const Array& recording, const Options& options, const RankGroup& ranks)
    : Ica(options, std::make_shared<const WhitenedSignals>(recording, options.component_count, ranks)) {}

Ica::Ica(const Options& options, std::shared_ptr<const WhitenedSignals> signals)
    : Job(make_contrast_problem(options.contrast, *signals)), options_(options), signals_(std::move(signals)) {}

Array Ica::compute_output(const Array& point, Output output) const {
  const Index n = signals_->rank();
  require(point.rows() == n && point.columns() == n, "point must be {0} x {0}, got {1}", n,
          format_shape(point.shape()));
  const MatrixXd u = orthogonalize_unmixing_matrix(point.matrix());
  if (output == Output::sources) return signals_->mix_signals(u);
  const Array& basis = output == Output::mixing ? signals_->get_mixing_matrix() : signals_->get_whitening_matrix();
  MatrixXd product(basis.rows(), n);
  linalg::multiply(basis.matrix(), u, product);
  if (output == Output::unmixing) product.transposeInPlace();
  return product;
}

Answer Ica::compute_answer(const Solver& solver, const RunOptions& options) const {
  const bool is_log_cosh = options_.contrast == Contrast::log_cosh;
  const RowPartition& partition = signals_->get_partition();
  Answer separation = make_answer(problem(), is_log_cosh ? solve_in_stages(solver, options)
                                                         : solve_contrast(solver, problem(), options, partition.ranks));
  const Stopwatch stopwatch;
  const MatrixXd u = orthogonalize_unmixing_matrix(separation.point.matrix());
  const Array sources = signals_->mix_signals(u);
  separation.output = options_.output == Output::sources ? sources : compute_output(separation.point, options_.output);
  // Before convergence, the columns are mixtures, which are nearly Gaussian whatever the sources are.
  const bool has_converged = separation.result.succeeded() || separation.result.status == Status::stalled;
  const Index gaussian_count = has_converged ? count_inseparable_sources(sources, partition) : 0;
  if (gaussian_count > 0) {
    separation.result.message += fmt::format(
        "; {} of the {} sources are Gaussian within the sampling error, and cannot be separated from each other",
        gaussian_count, signals_->rank());
  }
  separation.metrics = {{"contrast", is_log_cosh ? -separation.result.cost : evaluate_log_cosh_contrast(*signals_, u)},
                        {"rank", signals_->rank()},
                        {"inseparable", gaussian_count}};
  separation.result.seconds.verify += stopwatch.elapsed_seconds();
  return separation;
}

// Three stages: a subsample gives the initial point; all samples in single precision reach the tolerance; and a
// double-precision solve, which rarely needs a step, determines the status.
Result Ica::solve_in_stages(const Solver& solver, const RunOptions& options) const {
  using SignMode = LogCoshContrast::SignMode;
  const RowPartition& partition = signals_->get_partition();
  SolveSequence sequence(solver, options);
  const auto solve_stage = [&](const Problem& stage_problem, const Array& start, double tolerance, double target) {
    RunOptions stage_options = sequence.make_stage_options(start);
    if (start.shape().empty()) {
      // The signs of the sources are arbitrary, so one component of O(n) suffices.
      Random random(stage_options.seed, Random::Stream::start);
      Vector x(stage_problem.manifold().point_size());
      stage_problem.start(random, x);
      stage_options.start = stage_problem.manifold().layout().to_array(x);
    }
    stage_options.tolerance = tolerance;
    stage_options.target = target;
    stage_options.verify &= &stage_problem == &problem();
    return sequence.run_stage(
        [&](const RunOptions& run_options) {
          return solve_contrast(solver, stage_problem, run_options, partition.ranks);
        },
        stage_options);
  };

  StartPoint start = options.start;
  if (start.shape().empty()) {
    const WhitenedSignals subsample = subsample_signals(*signals_);
    const Index subsample_count = subsample.get_partition().total_row_count;
    const double coarse_tolerance = 0.05 / std::sqrt(subsample_count);  // far below the sampling error
    const auto solve_subsample = [&](SignMode sign_mode) {
      return solve_stage(LogCoshContrast(subsample, Precision::single, sign_mode), {}, coarse_tolerance, -infinity);
    };
    // A nearly Gaussian source tends to keep its initial sign. Per-source signs detect isolated sub-Gaussian sources; a
    // shared sign avoids false detections caused by sampling error.
    const Result per_source_result = solve_subsample(SignMode::per_source);
    const Result shared_result = solve_subsample(SignMode::shared);
    // Per-source signs overfit the subsample more, so their cost must be lower by this margin.
    const double overfitting_margin = 1 / std::sqrt(subsample_count) - 1 / std::sqrt(partition.total_row_count);
    start =
        (shared_result.cost < per_source_result.cost + overfitting_margin ? shared_result : per_source_result).point();
  }
  if (!partition.ranks.broadcast_flag(poll_cancellation())) {
    start = solve_stage(LogCoshContrast(*signals_, Precision::single), start, 0.8 * options.tolerance, options.target)
                .point();
  }
  return sequence.merge_statistics(solve_stage(problem(), start, options.tolerance, options.target));
}

}  // namespace ridable
