#include <ridable/framework/base/require.hpp>
#include <ridable/framework/driver/solve_sequence.hpp>
#include <ridable/problems/completion/completion.hpp>
#include <ridable/problems/completion/least_squares_fit.hpp>
#include <ridable/problems/completion/regularized_fit.hpp>
#include <ridable/problems/completion/sampled_residual.hpp>
#include <ridable/problems/completion/variational_bayes.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

namespace ridable {
namespace {

// The cost that a default run minimizes, for Job::problem(). The penalty is chosen on first use, because a run chooses
// it again: within its own time limit, and so that each run of a study is charged for it.
class LazyRegularizedFit : public Problem {
 public:
  LazyRegularizedFit(std::shared_ptr<const ObservedEntries> observed_entries, Index rank)
      : observed_entries_(std::move(observed_entries)), rank_(rank) {}

  const Manifold& manifold() const override { return get_problem().manifold(); }
  std::unique_ptr<Evaluator> make_evaluator() const override { return get_problem().make_evaluator(); }
  std::string preferred_solver() const override { return "trust-region"; }

 private:
  const Problem& get_problem() const {
    const std::scoped_lock lock(mutex_);
    if (problem_) return *problem_;
    if (const FactorModel model = fit_factor_model(*observed_entries_, rank_); model.is_exact()) {
      problem_ = std::make_unique<LeastSquaresFit>(observed_entries_, rank_);
    } else {
      problem_ = std::make_unique<RegularizedFit>(observed_entries_, pad_model(*observed_entries_, model, rank_));
    }
    return *problem_;
  }

  std::shared_ptr<const ObservedEntries> observed_entries_;
  Index rank_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const Problem> problem_;
};

std::shared_ptr<const Problem> make_completion_problem(const std::shared_ptr<const ObservedEntries>& observed_entries,
                                                       Index rank, std::span<const std::string> names,
                                                       Completion::Cost cost) {
  auto least_squares_fit = std::make_shared<LeastSquaresFit>(observed_entries, rank);  // validates the rank and scale
  const Index name_count = least_squares_fit->manifold().layout().rows;
  require(names.empty() || std::ssize(names) == name_count,
          "completion: expected 0 or rows + columns = {} names, got {}", name_count, names.size());
  if (cost == Completion::Cost::regularized) return std::make_shared<LazyRegularizedFit>(observed_entries, rank);
  least_squares_fit->validate_entry_counts(names);
  return least_squares_fit;
}

void add_block_count(const ObservedEntries& observed_entries, Answer& answer) {
  const Index block_count = std::ssize(observed_entries.find_blocks());
  answer.metrics.push_back({"blocks", block_count});
  if (block_count == 1) return;
  answer.result.message +=
      fmt::format("; the observed entries form {} disconnected blocks, and do not determine the entries between blocks",
                  block_count);
}

}  // namespace

Completion::Completion(SparseMatrix observed_entries, Index rank, std::vector<std::string> names, Cost cost)
    : Completion(std::make_shared<const ObservedEntries>(std::move(observed_entries)), rank, std::move(names), cost) {}

Completion::Completion(const std::shared_ptr<const ObservedEntries>& observed_entries, Index rank,
                       std::vector<std::string> names, Cost cost)
    : Job(make_completion_problem(observed_entries, rank, names, cost)),
      observed_entries_(observed_entries),
      rank_(rank),
      names_(std::move(names)),
      cost_(cost) {}

Answer Completion::compute_answer(const Solver& solver, const RunOptions& options) const {
  options.validate();
  Answer answer = cost_ == Cost::regularized ? fit_regularized(solver, options) : fit_least_squares(solver, options);

  const Stopwatch stopwatch;
  const SparseMatrix& matrix = observed_entries_->matrix();
  linalg::SampledResidual residual(matrix, observed_entries_->transposed_matrix(), rank_);
  const double squared_residual_norm = 2 * residual.move_to(answer.result.coordinates);
  answer.metrics.insert(answer.metrics.begin(),
                        {"rmse", std::sqrt(squared_residual_norm / static_cast<double>(matrix.nonzero_count()))});
  add_block_count(*observed_entries_, answer);
  answer.output = answer.point.reshape({answer.point.rows(), rank_});
  answer.names = names_;
  answer.result.seconds.verify += stopwatch.elapsed_seconds();
  return answer;
}

Answer Completion::fit_least_squares(const Solver& solver, const RunOptions& options) const {
  if (!options.start.shape().empty()) return Job::compute_answer(solver, options);
  return make_answer(problem(), static_cast<const LeastSquaresFit&>(problem()).solve_in_stages(solver, options));
}

Answer Completion::fit_regularized(const Solver& solver, const RunOptions& options) const {
  SolveSequence sequence(solver, options);
  const FactorModel model = fit_factor_model(*observed_entries_, rank_);
  const Index effective_rank = model.factors.columns();
  Result result;
  if (options.start.shape().empty()) {
    const RegularizedFit fit(observed_entries_, model);
    result = sequence.solve(fit, sequence.make_stage_options(model.factors));
    Random random(options.seed, Random::Stream::start);
    result.coordinates =
        pad_to_rank(as_row_matrix(result.coordinates, model.factors.rows(), effective_rank), rank_, random);
  } else if (model.is_exact()) {
    result = sequence.solve(LeastSquaresFit(observed_entries_, rank_), sequence.make_stage_options(options.start));
  } else {
    const RegularizedFit fit(observed_entries_, pad_model(*observed_entries_, model, rank_));
    const StartPoint start = options.max_iterations > 0 ? StartPoint(fit.align_start(options.start)) : options.start;
    result = sequence.solve(fit, sequence.make_stage_options(start));
  }

  Answer answer = make_answer(LeastSquaresFit(observed_entries_, rank_), sequence.merge_statistics(std::move(result)));
  const auto is_underdetermined = [&](double entry_count) { return entry_count < static_cast<double>(effective_rank); };
  answer.metrics = {
      {"noise", std::sqrt(model.noise_variance)},
      {"effective_rank", effective_rank},
      {"underdetermined", Index{std::ranges::count_if(observed_entries_->count_entries(), is_underdetermined)}}};
  return answer;
}

}  // namespace ridable
