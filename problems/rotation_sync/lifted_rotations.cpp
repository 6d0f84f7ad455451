#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/common/horizontal_projection.hpp>
#include <ridable/problems/common/rotation_distance.hpp>
#include <ridable/problems/rotation_sync/angular_preconditioner.hpp>
#include <ridable/problems/rotation_sync/lifted_rotations.hpp>

namespace ridable {
namespace {

class RotationCostEvaluator : public Evaluator {
 public:
  RotationCostEvaluator(const RotationMeasurements& measurements, Index rank)
      : measurements_(measurements), rank_(rank), horizontal_projection_(rank) {}

  void move_to(ConstSpan x) override {
    x_ = x;
    cost_ = measurements_.compute_cost(x, rank_);
    horizontal_projection_.invalidate_cache();
  }

  double cost() override { return cost_; }
  void gradient(Span out) override { hessian(x_, out); }
  void hessian(ConstSpan v, Span out) override { measurements_.multiply(2, v, rank_, out); }

  // Global rotations are near the null space of L, so the preconditioner would amplify them.
  void remove_symmetries(Span v) override {
    horizontal_projection_.project(as_stacked_matrix(x_), as_stacked_matrix(v));
  }

  // The gradient of the residuals is much smaller than the terms that cancel in L X.
  std::optional<GradientScale> scale() override {
    const double term_magnitude = 2 * measurements_.mean_degree() * std::sqrt(measurements_.row_count());
    const double residual_gradient_norm = 2 * std::sqrt(measurements_.mean_degree() * cost_);
    return {{.typical = std::max(residual_gradient_norm, 1e-5 * term_magnitude), .magnitude = term_magnitude}};
  }

 private:
  template <class T>
  auto as_stacked_matrix(std::span<T> x) const -> decltype(as_row_matrix(x, 0, 0)) {
    return as_row_matrix(x, measurements_.row_count(), rank_);
  }

  const RotationMeasurements& measurements_;
  Index rank_;
  ConstSpan x_;
  double cost_ = 0;
  HorizontalProjection horizontal_projection_;
};

class InverseLaplacianPreconditioner : public Preconditioner {
 public:
  InverseLaplacianPreconditioner(std::shared_ptr<LaplacianFactorCache> factors, Index rank)
      : factors_(std::move(factors)), factor_(factors_->get_connection_factor()), rank_(rank) {}

  bool ready() const override { return factor_.is_factored(); }

  void apply(ConstSpan /*x*/, ConstSpan v, Span out) override {
    linalg::copy(v, out);
    factor_.solve(out, rank_);
  }

 private:
  std::shared_ptr<LaplacianFactorCache> factors_;
  LaplacianFactor& factor_;
  Index rank_;
};

}  // namespace

LiftedRotations::LiftedRotations(std::shared_ptr<const RotationMeasurements> measurements, Index rank,
                                 std::shared_ptr<LaplacianFactorCache> factors)
    : ProblemOn({measurements->pose_count(), rank, measurements->dimension()}),
      measurements_(std::move(measurements)),
      factors_(std::move(factors)) {}

std::unique_ptr<Evaluator> LiftedRotations::make_evaluator() const {
  return std::make_unique<RotationCostEvaluator>(*measurements_, rank());
}

std::unique_ptr<Preconditioner> LiftedRotations::make_preconditioner() const {
  if (factors_ && rank() == measurements_->dimension()) {
    return make_angular_preconditioner(*measurements_, factors_->get_scalar_factor());
  }
  return std::make_unique<InverseLaplacianPreconditioner>(
      factors_ ? factors_ : std::make_shared<LaplacianFactorCache>(measurements_->graph()), rank());
}

double LiftedRotations::distance(ConstSpan x, ConstSpan y) const {
  const Index row_count = std::ssize(x) / rank();
  return compute_distance_up_to_rotation(as_row_matrix(x, row_count, rank()), as_row_matrix(y, row_count, rank()));
}

}  // namespace ridable
