#include <ridable/framework/linalg/dense/decompositions.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/unit_diagonal/rounding.hpp>
#include <ridable/problems/unit_diagonal/synchronization_relaxation.hpp>
#include <ridable/problems/unit_diagonal/synchronization_staircase.hpp>

#include <algorithm>
#include <utility>

namespace ridable {
namespace {

constexpr double relative_duality_gap = 1e-6;
constexpr Index lifted_rank_factor = linalg::RowGaussSeidel::max_row_length / 2;

template <class Scalar>
void project_on_leading_directions(ConstSpan lifted_point, Index row_count, Index rank, Span out) {
  const auto x = as_row_matrix<Scalar>(lifted_point, row_count, lifted_rank_factor * rank);
  const DynamicMatrix<Scalar> gram = x.adjoint().lazyProduct(x);
  const linalg::Svd svd = linalg::compute_svd(scalar_field_v<Scalar>, x.cols(), as_span(gram));
  auto projected_point = as_row_matrix<Scalar>(out, row_count, rank);
  projected_point = x.lazyProduct(as_matrix<Scalar>(svd.left_vectors, x.cols(), rank));
  // Rows of a disconnected component can be orthogonal to the leading directions, and a zero row cannot be normalized.
  for (Index i = 0; i < row_count; ++i) {
    if (!(projected_point.row(i).squaredNorm() > epsilon)) projected_point.row(i).setOnes();
  }
}

}  // namespace

SynchronizationStaircase::SynchronizationStaircase(const Relaxation& relaxation, const Solver& solver,
                                                   const RunOptions& options, bool require_proof)
    : RiemannianStaircase(solver, options),
      relaxation_(relaxation),
      c_(*relaxation.matrix()),
      require_proof_(require_proof),
      certificate_(c_, options.seed, require_proof ? FactorizationPolicy::required : FactorizationPolicy::budgeted),
      may_be_weakly_coupled_(c_.u().empty() && !is_densely_coupled(c_.a(), c_.magnitude())) {}

// Returns nullopt if the search cannot improve the phases or signs `z`. It is sequential and takes about as long as 200
// products with C, so a few products first test whether it is needed.
std::optional<Vector> SynchronizationStaircase::search_spanning_forest(ConstSpan z, bool is_critical_point) {
  if (!may_be_weakly_coupled_) return std::nullopt;
  if (is_critical_point) {
    certificate_.move_to(z, 1);
    if (certificate_.is_well_conditioned_optimum()) return std::nullopt;
  }
  if (poll_cancellation()) return std::nullopt;
  if (!forest_) forest_.emplace(c_.a());
  return forest_->improve_solution(z);
}

Result SynchronizationStaircase::solve_stage(const Relaxation& relaxation, const RunOptions& options) {
  Result result = sequence_.solve(relaxation, options);
  certificate_.add_solve_to_budget(result.evaluations, relaxation.rank());
  return result;
}

Result SynchronizationStaircase::solve_and_align_phases(const RunOptions& options) {
  Result result = solve_stage(relaxation_, options);
  if (c_.field() == Field::real || was_stopped(result) || result.status == Status::solved) return result;
  const std::optional<Vector> z = search_spanning_forest(result.coordinates, result.succeeded());
  if (!z || (as_vector(*z) - result.point()).lpNorm<Eigen::Infinity>() <= relative_duality_gap) return result;
  RunOptions restart_options = sequence_.make_stage_options(relaxation_.manifold().layout().to_array(*z));
  restart_options.verify = options.verify;
  return solve_stage(relaxation_, restart_options);
}

// Returns an empty array unless the measurements are free of noise or form a forest.
Array SynchronizationStaircase::find_consistent_start() const {
  const std::optional<Vector> z = may_be_weakly_coupled_ ? find_consistent_solution(c_.a()) : std::nullopt;
  if (!z) return {};
  if (c_.field() == Field::complex) return relaxation_.manifold().layout().to_array(*z);
  Array start({c_.size(), 2});
  start.matrix() << as_vector(*z), Eigen::VectorXd::Zero(c_.size());
  return start;
}

void SynchronizationStaircase::minimize(RunOptions options) {
  if (options.start.empty()) options.start = find_consistent_start();
  Result result = solve_and_align_phases(options);
  is_point_new_ = !has_lifted_ || has_lower_cost(result);
  if (is_point_new_) {
    result_ = std::move(result);
    signs_.clear();
  } else if (was_stopped(result)) {
    set_status(result.status, result.message);
  }
}

const Vector& SynchronizationStaircase::round_to_signs() {
  if (!signs_.empty()) return signs_;
  signs_ = round_by_leading_direction(result_.coordinates, c_.size(), 2);
  if (std::optional<Vector> z = search_spanning_forest(signs_, /*is_critical_point=*/true)) signs_ = std::move(*z);
  linalg::scale(signs_[0], signs_, signs_);
  return signs_;
}

Array SynchronizationStaircase::compute_output() {
  if (c_.field() == Field::real) return as_vector(round_to_signs());
  const auto z = as_vector<Complex>(result_.coordinates);
  return z * std::conj(z[0]);
}

// A sign vector within relative_duality_gap can still be suboptimal, so it is certified separately to rounding error.
bool SynchronizationStaircase::check_duality_gap() {
  if (!is_point_new_) return false;
  if (c_.field() == Field::real && (c_.u().empty() || require_proof_)) {
    certificate_.move_to(round_to_signs(), 1);
    is_output_proved_ = certificate_.is_provably_optimal();
    const double gap = result_.cost - certificate_.get_cost();
    if (is_output_proved_ && gap <= relative_duality_gap * certificate_.compute_gap_scale()) return true;
  }
  certificate_.move_to(result_.coordinates, relaxation_.rank());
  if (c_.a().sparse() != nullptr || may_be_weakly_coupled_) certificate_.set_jacobi_preconditioner();
  const std::optional<LowerBound> bound =
      certificate_.find_bound_within_tolerance(relative_duality_gap / 2 * certificate_.compute_gap_scale());
  if (c_.field() == Field::complex) is_output_proved_ = bound && bound->is_proved;
  return bound.has_value();
}

Vector SynchronizationStaircase::solve_auxiliary_problem(const Relaxation& relaxation) {
  RunOptions options = sequence_.make_stage_options();
  options.tolerance = std::max(options.tolerance, 1e-5);
  options.max_iterations = std::min<Index>(options.max_iterations / 2, 1000);
  options.verify = false;
  if (options.callback) {  // only a point of relaxation_ can resume the run
    options.callback = [this](const Progress& progress, LazyPoint /*auxiliary_point*/) {
      return options_.callback(progress, {[this] { return ConstSpan(result_.coordinates); }});
    };
  }
  Result result = solve_stage(relaxation, options);
  if (result.status == Status::interrupted) set_status(result.status, std::move(result.message));
  return std::move(result.coordinates);
}

// Spurious local minima are rarer at a higher rank, so this projects such a solution on its leading singular vectors.
Array SynchronizationStaircase::find_escape_point() {
  if (result_.status != Status::stationary || std::exchange(has_lifted_, true)) return {};
  const Vector lifted_point =
      solve_auxiliary_problem(SynchronizationRelaxation(relaxation_.matrix(), lifted_rank_factor * relaxation_.rank()));
  Vector start(relaxation_.manifold().point_size());
  const auto project =
      c_.field() == Field::real ? project_on_leading_directions<double> : project_on_leading_directions<Complex>;
  project(lifted_point, c_.size(), relaxation_.rank(), start);
  return relaxation_.manifold().layout().to_array(start);
}

// The point may be a saddle, so solve again with the curvature test.
void SynchronizationStaircase::conclude_without_certificate() {
  if (result_.status != Status::stationary) return;
  Result result = solve_stage(relaxation_, sequence_.make_stage_options(result_.point()));
  is_point_new_ = has_lower_cost(result);
  result_ = std::move(result);
  signs_.clear();
  try_certify();
}

bool SynchronizationStaircase::has_lower_cost(const Result& candidate) const {
  return candidate.succeeded() && result_.cost - candidate.cost > 1e-12 * std::abs(result_.cost);
}

}  // namespace ridable
