#include <ridable/problems/common/riemannian_staircase.hpp>
#include <ridable/problems/rotation_sync/block_certificate.hpp>
#include <ridable/problems/rotation_sync/initial_rotations.hpp>
#include <ridable/problems/rotation_sync/lifted_rotations.hpp>
#include <ridable/problems/rotation_sync/rotation_rounding.hpp>
#include <ridable/problems/rotation_sync/rotation_sync.hpp>

#include <algorithm>
#include <cmath>

namespace ridable {
namespace {

// Rounds the solution at each rank to rotations, which are refined and then certified.
class RotationStaircase : public RiemannianStaircase {
 public:
  RotationStaircase(const std::shared_ptr<const RotationMeasurements>& measurements,
                    const RotationSync::Options& job_options, const Solver& solver, const RunOptions& options)
      : RiemannianStaircase(solver, options), measurements_(measurements), job_options_(job_options) {}

  const LiftedRotations& get_rotation_problem() const { return rotation_problem_; }
  double get_lower_bound() const { return bound_; }
  bool is_proved() const { return is_proved_; }

  /// Rotates the solution so that pose 0 is the identity.
  void fix_gauge() {
    const Index d = measurements_->dimension();
    result_.coordinates = round_to_rotations(result_.coordinates, d, d);
  }

 private:
  // Keeps the lowest-cost rotations in result_, with the most recent status and message.
  void minimize(RunOptions options) override {
    const Index d = measurements_->dimension();
    if (options.start.empty() && job_options_.initialization == RotationSync::Initialization::automatic) {
      options.start = as_vector(estimate_initial_rotations(*measurements_, *factors_));
      options.max_seconds = sequence_.make_stage_options().max_seconds;
    }
    const Index start_rank = options.start.size() / measurements_->row_count();
    rank_ = start_rank >= d ? start_rank : d + initial_extra_rank;
    const LiftedRotations relaxation(measurements_, rank_, factors_);
    relaxation_result_ = sequence_.solve(relaxation, options);

    const Vector rotations = round_to_rotations(relaxation_result_.coordinates, rank_, d);
    options = sequence_.make_stage_options(as_vector(rotations));
    options.verify = false;
    if (was_stopped(relaxation_result_)) options.max_iterations = 0;
    const Result result = sequence_.solve(rotation_problem_, options);
    if (!(result.cost >= result_.cost)) result_ = result;
    const Result& latest_result = was_stopped(relaxation_result_) ? relaxation_result_ : result;
    set_status(latest_result.status, latest_result.message);
  }

  bool check_duality_gap() override {
    const std::optional<LowerBound> bound = make_certificate(result_).find_tight_bound();
    if (!bound) return false;
    bound_ = bound->value;
    is_proved_ = bound->is_proved;
    return true;
  }

  // Sets bound_ if there is no escape point.
  Array find_escape_point() override {
    BlockCertificate certificate = make_certificate(relaxation_result_);
    const std::optional<LowerBound> bound = certificate.find_tight_bound();
    Array augmented_point =
        !bound && rank_ < measurements_->dimension() + max_extra_rank ? certificate.append_descent_column() : Array();
    if (augmented_point.empty()) bound_ = bound ? bound->value : certificate.compute_fallback_bound();
    return augmented_point;
  }

  // The relaxation is not tight, so the curvature test classifies the point.
  void conclude_without_certificate() override {
    result_ = sequence_.solve(rotation_problem_, sequence_.make_stage_options(result_.point()));
  }

  // S has the sparsity pattern of the scalar Laplacian, with d x d blocks.
  BlockCertificate make_certificate(const Result& result) const {
    LaplacianFactor& scalar_factor = factors_->get_scalar_factor();
    const double operation_count = std::pow(measurements_->dimension(), 3) * scalar_factor.get_exact_operation_count();
    const bool should_factor =
        job_options_.require_proof || operation_count <= compute_factorization_budget(factors_->get_operation_count());
    return {*measurements_, result, sequence_.make_stage_options().seed,
            should_factor ? FactorizationPolicy::always : FactorizationPolicy::never, scalar_factor};
  }

  std::shared_ptr<const RotationMeasurements> measurements_;
  RotationSync::Options job_options_;
  std::shared_ptr<LaplacianFactorCache> factors_ = std::make_shared<LaplacianFactorCache>(measurements_->graph());
  LiftedRotations rotation_problem_{measurements_, measurements_->dimension(), factors_};
  Index rank_ = 0;
  Result relaxation_result_;
  double bound_ = 0;
  bool is_proved_ = false;
};

}  // namespace

RotationSync::RotationSync(io::PoseGraph graph, const Options& options)
    : RotationSync(std::make_shared<const RotationMeasurements>(std::move(graph)), options) {}

RotationSync::RotationSync(std::shared_ptr<const RotationMeasurements> measurements, const Options& options)
    : Job(std::make_shared<LiftedRotations>(measurements, measurements->dimension() + initial_extra_rank)),
      measurements_(std::move(measurements)),
      options_(options) {}

std::shared_ptr<const Problem> RotationSync::find_problem_by_point_size(Index coordinate_count) const {
  const Index row_count = measurements_->row_count();
  if (coordinate_count < row_count * measurements_->dimension() || coordinate_count % row_count != 0) return nullptr;
  return std::make_shared<LiftedRotations>(measurements_, coordinate_count / row_count);
}

Answer RotationSync::compute_answer(const Solver& solver, const RunOptions& options) const {
  RotationStaircase staircase(measurements_, options_, solver, options);
  staircase.run();
  staircase.fix_gauge();
  Answer answer = make_answer(staircase.get_rotation_problem(), staircase.take_result());
  answer.names = measurements_->graph().names;
  answer.metrics = {{"proved", staircase.is_proved()},
                    {"gap", std::max(answer.result.cost - staircase.get_lower_bound(), 0.0)}};
  return answer;
}

}  // namespace ridable
