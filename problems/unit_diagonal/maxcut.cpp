#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/common/riemannian_staircase.hpp>
#include <ridable/problems/unit_diagonal/certificate.hpp>
#include <ridable/problems/unit_diagonal/maxcut.hpp>
#include <ridable/problems/unit_diagonal/relaxation.hpp>
#include <ridable/problems/unit_diagonal/rounding.hpp>

#include <algorithm>

namespace ridable {
namespace {

// A sweep processes eight single-precision columns per SIMD instruction.
constexpr Index rank_increment = 8;

// The program always has a solution of rank at most sqrt(2n) (the Barvinok-Pataki bound).
Index compute_sufficient_rank(Index n) { return 2 + static_cast<Index>(std::sqrt(2.0 * static_cast<double>(n))); }

// Empirically, the optimal rank is about 1.5 n^(1/3) for graphs with a few thousand vertices.
Index choose_initial_rank(Index n, double gap) {
  const double estimated_rank = std::min(1.5 * std::cbrt(n), gap >= 1e-3 ? 16.0 : 24.0);
  return std::min(rank_increment * static_cast<Index>(std::ceil(estimated_rank / rank_increment)),
                  compute_sufficient_rank(n));
}

std::shared_ptr<const Relaxation> make_maxcut_relaxation(const HermitianMatrix& matrix,
                                                         const MaxCut::Options& options) {
  require(matrix.field() == Field::real, "maxcut: expected a real matrix, got a complex one; use phase-sync");
  require(options.gap >= 1e-14 && options.gap < 1, "maxcut: gap must be in [1e-14, 1), got {}", options.gap);
  require(options.annealing_sweeps.value_or(0) >= 0, "maxcut: annealing_sweeps must be >= 0, got {}",
          options.annealing_sweeps.value_or(0));
  const Index rank = options.rank.value_or(choose_initial_rank(matrix.size(), options.gap));
  const Index max_rank = std::max<Index>(matrix.size(), 32);
  require(rank >= 1 && rank <= max_rank, "maxcut: rank must be in [1, {}], got {}", max_rank, rank);

  // With a unit diagonal, -<L, Y> = <W, Y> - sum W, and self-loops cancel.
  const bool is_graph = options.form == MaxCut::Form::graph;
  const ConstSpan weights = is_graph ? matrix.values() : ConstSpan();
  const auto [total_weight] = linalg::parallel_reduce(std::ssize(weights), 4, [&](linalg::Range range) {
    return std::array{std::ranges::fold_left(range.slice(weights), 0.0L, std::plus())};
  });
  const double factor = is_graph ? 0.25 : options.form == MaxCut::Form::cost ? 1 : -1;
  return std::make_shared<Relaxation>(
      std::make_shared<CostMatrix>(matrix, factor, -static_cast<double>(total_weight) / 4), rank);
}

// A failed certificate check tightens the gradient tolerance or increases the rank.
class MaxCutStaircase : public RiemannianStaircase {
 public:
  MaxCutStaircase(Relaxation problem, const MaxCut::Options& job_options, const Solver& solver,
                  const RunOptions& options)
      : RiemannianStaircase(solver, options),
        gap_(job_options.gap),
        problem_(std::move(problem)),
        n_(problem_.matrix()->size()),
        certificate_(*problem_.matrix(), options.seed,
                     job_options.require_proof ? FactorizationPolicy::required : FactorizationPolicy::budgeted) {}

  const Relaxation& get_relaxation() const { return problem_; }

  std::pair<Vector, std::vector<Metric>> compute_signs_and_metrics(const MaxCut::Options& job_options) {
    const bool is_minimization = job_options.form == MaxCut::Form::cost;
    const auto to_objective_value = [=](double cost) { return is_minimization ? cost : 0 - cost; };  // avoids -0.0
    std::vector<Metric> metrics{{"relaxation", to_objective_value(result_.cost)}};
    if (options_.verify) {
      const PhaseScope phase("certificate");
      if (!bound_) certificate_.move_to(result_.coordinates, problem_.rank());
      if (!bound_ && result_.succeeded()) bound_ = certificate_.find_bound_within_tolerance(compute_gap_tolerance());
      const LowerBound bound = bound_ ? *bound_ : certificate_.compute_bound();
      const double gap = std::max(result_.cost - bound.value, 0.0);
      metrics.insert(metrics.end(), {{is_minimization ? "lower_bound" : "upper_bound", to_objective_value(bound.value)},
                                     {"proved", bound.is_proved},
                                     {"gap", gap == 0 ? 0 : gap / certificate_.compute_gap_scale()}});
    }
    const PhaseScope phase("rounding");
    Random random(options_.seed, Random::Stream::verification);
    const CostMatrix& c = *problem_.matrix();
    const Index sweep_count = result_.status == Status::interrupted
                                  ? 0
                                  : job_options.annealing_sweeps.value_or(choose_annealing_sweep_count(c));
    SignAssignment signs = round_by_hyperplanes(c, result_.coordinates, problem_.rank(), sweep_count, random);
    metrics.insert(metrics.end(), {{is_minimization ? "rounded_cost" : "cut", to_objective_value(signs.cost)},
                                   {"rank", problem_.rank()}});
    return {std::move(signs.signs), std::move(metrics)};
  }

 private:
  void minimize(RunOptions options) override {
    // Take the rank from the initial point, which may have been saved after a rank increase.
    const Array& start = options.start;
    const bool has_rank = start.shape().size() == 2 && start.rows() == n_;
    Relaxation problem = has_rank ? Relaxation(problem_.matrix(), start.columns()) : problem_;
    options.tolerance = tolerance_;
    Result result = sequence_.solve(problem, options);
    certificate_.add_solve_to_budget(result.evaluations, problem.rank());
    // The random columns of a rank increase raise the cost at first.
    if (was_stopped(result) && result.cost > result_.cost) return set_status(result.status, std::move(result.message));
    problem_ = std::move(problem);
    result_ = std::move(result);
  }

  // Negative curvature in the span of X means an inaccurate solve, so the factorization would fail and is skipped.
  bool check_duality_gap() override {
    certificate_.move_to(result_.coordinates, problem_.rank());
    curvature_tolerance_ = compute_gap_tolerance() / static_cast<double>(n_);
    min_span_curvature_ = certificate_.compute_min_curvature_in_span();
    if (!needs_tighter_tolerance()) bound_ = certificate_.find_bound_within_tolerance(compute_gap_tolerance());
    return bound_.has_value();
  }

  Array find_escape_point() override {
    Array start = tighten_tolerance_or_increase_rank();
    return ++restart_count_ > 100 ? Array() : start;
  }

  void conclude_without_certificate() override {
    set_status(Status::unsolved, "the duality gap exceeds 'gap' at the highest attainable accuracy");
  }

  bool can_tighten_tolerance() const { return tolerance_ > epsilon && result_.status != Status::stalled; }
  bool needs_tighter_tolerance() const {
    return can_tighten_tolerance() && min_span_curvature_ < -0.8 * curvature_tolerance_;
  }

  Array tighten_tolerance_or_increase_rank() {
    // Empty if the tolerance cannot be tightened, which ends the staircase unless the rank increases.
    Array restart_point = can_tighten_tolerance() ? as_vector(result_.coordinates) : Array();
    if (needs_tighter_tolerance()) {
      tolerance_ *= std::clamp(0.3 * curvature_tolerance_ / -min_span_curvature_, 0.01, 0.5);
      return restart_point;
    }
    tolerance_ /= 2;
    const ConstSpan column =
        certificate_.find_descent_column(-curvature_tolerance_ / 2, 200 + 2 * sequence_.get_iteration_count());
    return !column.empty() && problem_.rank() < 2 * compute_sufficient_rank(n_) ? increase_rank(column) : restart_point;
  }

  // Appends the descent direction `column`, then up to seven small random columns that let the solver raise the rank.
  Array increase_rank(ConstSpan column) {
    const Index old_rank = problem_.rank();
    Array augmented_point({n_, old_rank + std::min(old_rank, rank_increment)});
    Random(options_.seed + old_rank, Random::Stream::solver)
        .fill_normal(augmented_point.values(), 0.1 * linalg::norm(column) / std::sqrt(n_));
    augmented_point.matrix().leftCols(old_rank) = as_row_matrix(result_.coordinates, n_, old_rank);
    augmented_point.matrix().col(old_rank) = as_vector(column);
    return augmented_point;
  }

  double compute_gap_tolerance() { return gap_ * certificate_.compute_gap_scale(); }

  double gap_;
  double tolerance_ = std::min(gap_, 1e-2);
  Relaxation problem_;
  Index n_;
  Certificate certificate_;
  double curvature_tolerance_ = 0;
  double min_span_curvature_ = 0;
  int restart_count_ = 0;
  std::optional<LowerBound> bound_;
};

}  // namespace

MaxCut::MaxCut(const HermitianMatrix& matrix, const Options& options, std::vector<std::string> names)
    : Job(make_maxcut_relaxation(matrix, options)), options_(options), names_(std::move(names)) {}

std::shared_ptr<const Problem> MaxCut::find_problem_by_point_size(Index coordinate_count) const {
  const auto& matrix = static_cast<const Relaxation&>(problem()).matrix();
  const Index n = matrix->size();
  if (coordinate_count < n || coordinate_count % n != 0) return nullptr;
  return std::make_shared<Relaxation>(matrix, coordinate_count / n);
}

Answer MaxCut::compute_answer(const Solver& solver, const RunOptions& options) const {
  MaxCutStaircase staircase(static_cast<const Relaxation&>(problem()), options_, solver, options);
  staircase.run();
  auto [signs, metrics] = staircase.compute_signs_and_metrics(options_);
  Answer answer = make_answer(staircase.get_relaxation(), staircase.take_result());
  answer.output = as_vector(signs);
  answer.metrics = std::move(metrics);
  answer.names = names_;
  return answer;
}

}  // namespace ridable
