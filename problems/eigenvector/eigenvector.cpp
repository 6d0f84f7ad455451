#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/registry/job.hpp>
#include <ridable/manifolds/common/sphere_product.hpp>
#include <ridable/problems/common/phase_distance.hpp>
#include <ridable/problems/eigenvector/deflated_lanczos.hpp>
#include <ridable/problems/eigenvector/eigenvector.hpp>
#include <ridable/problems/eigenvector/great_circle.hpp>
#include <ridable/problems/eigenvector/shifted_inverse.hpp>
#include <ridable/problems/eigenvector/trace_cost.hpp>

namespace ridable {
namespace {

class RayleighQuotientEvaluator : public Evaluator, LineRestriction {
 public:
  // `pencil` is null if the entries of `a` are not available.
  RayleighQuotientEvaluator(const linalg::HermitianOperator& a, double sign, const spectral::Pencil* pencil)
      : Evaluator(Derivatives::riemannian),
        a_(a),
        sign_(sign),
        pencil_(pencil),
        ax_(a.size() * get_scalar_width(a.field())),
        ad_(ax_.size()) {}

  void move_to(ConstSpan x) override {
    x_ = x;
    a_.apply(x, ax_, Precision::full, scratch_);
    quotient_ = linalg::dot(x, ax_);
  }

  double cost() override { return sign_ * quotient_; }

  void gradient(Span out) override { linalg::axpby(2 * sign_, ax_, -2 * sign_ * quotient_, x_, out); }

  void hessian(ConstSpan v, Span out) override { apply_hessian(v, out, Precision::full); }
  void rough_hessian(ConstSpan v, Span out) override { apply_hessian(v, out, precision_); }

  void remove_symmetries(Span v) override {
    if (a_.field() == Field::complex) linalg::project_out_phase_direction(x_, v);
  }

  // The tolerance is relative to |eigenvalue|, not |A|, so that small eigenvalues are accurate too.
  std::optional<GradientScale> scale() override {
    const double magnitude =
        pencil_ != nullptr ? spectral::refine_term_magnitude(*pencil_, x_, quotient_, a_.magnitude()) : a_.magnitude();
    return {{.typical = 2 * std::abs(quotient_), .magnitude = std::max(magnitude, std::abs(quotient_))}};
  }

  LineRestriction* line_restriction() override { return this; }

 private:
  void apply_hessian(ConstSpan v, Span out, Precision precision) {
    a_.apply(v, out, precision, scratch_);
    linalg::axpy(-linalg::axpby_dot(2 * sign_, out, -2 * sign_ * quotient_, v, out, x_), x_, out);
  }

  double best_step(ConstSpan d, double slope) override {
    a_.apply(d, ad_, precision_, scratch_);
    const auto [dad, dd] = linalg::multi_dot(d, ad_, d);
    const GreatCircle circle{slope, sign_ * (dad - quotient_ * dd), std::sqrt(dd)};
    if (precision_ == Precision::single &&
        circle.needs_full_precision(std::max(a_.magnitude(), std::abs(quotient_)) * dd)) {
      precision_ = Precision::full;
      return best_step(d, slope);
    }
    squared_direction_norm_ = dd;
    return circle.compute_optimal_step();
  }

  // Updates A x from A d, so each iteration needs only one matrix-vector product.
  void slide_to(ConstSpan x, double t) override {
    const double normalization_factor = 1 / std::sqrt(1 + squared_direction_norm_ * t * t);
    x_ = x;
    quotient_ = linalg::axpby_dot(normalization_factor, ax_, normalization_factor * t, ad_, ax_, x);
  }

  const linalg::HermitianOperator& a_;
  double sign_;
  const spectral::Pencil* pencil_;
  ConstSpan x_;
  Vector ax_;
  Vector ad_;
  Scratch scratch_;
  double quotient_ = 0;
  double squared_direction_norm_ = 0;
  Precision precision_ = Precision::single;
};

}  // namespace

Eigenvector::Eigenvector(const HermitianMatrix& matrix, Which which)
    : pencil_(std::make_shared<spectral::Pencil>(matrix, std::nullopt, which)),
      sign_(pencil_->sign()),
      manifold_(std::make_shared<SphereProductManifold>(Layout{.rows = matrix.size(), .field = matrix.field()})) {}

Eigenvector::Eigenvector(const HermitianMatrix& matrix, const HermitianMatrix& mass, Which which)
    : pencil_(std::make_shared<spectral::Pencil>(matrix, mass, which)),
      sign_(pencil_->sign()),
      manifold_(pencil_->make_manifold(1)) {}

Eigenvector::Eigenvector(linalg::SharedOperator a, Which which)
    : function_operator_(std::move(a)),
      sign_(which == Which::largest ? -1 : 1),
      manifold_(std::make_shared<SphereProductManifold>(
          Layout{.rows = function_operator_->size(), .field = function_operator_->field()})) {}

std::unique_ptr<Evaluator> Eigenvector::make_evaluator() const {
  if (pencil_ && pencil_->mass() != nullptr) return spectral::make_trace_evaluator(*pencil_, 1);
  return std::make_unique<RayleighQuotientEvaluator>(
      pencil_ ? pencil_->stiffness().get_column_operator() : *function_operator_, sign_, pencil_.get());
}

std::unique_ptr<Preconditioner> Eigenvector::make_preconditioner() const {
  return pencil_ ? std::make_unique<spectral::ShiftedInversePreconditioner>(*pencil_, 1) : nullptr;
}

std::unique_ptr<EigenIteration> Eigenvector::make_eigen_iteration(double tolerance, Random random) const {
  return pencil_ ? spectral::make_deflated_lanczos(*pencil_, 1, tolerance, random) : nullptr;
}

// The largest eigenvalue is usually well separated, and then `cg` is faster for its single-precision products.
std::string Eigenvector::preferred_solver() const {
  return pencil_ && (sign_ > 0 || pencil_->mass() != nullptr) ? "lanczos" : "cg";
}

double Eigenvector::distance(ConstSpan x, ConstSpan y) const {
  if (pencil_ && pencil_->mass() != nullptr) return manifold_->distance(x, y);
  return compute_distance_up_to_phase(manifold_->layout().field, x, y);
}

void Eigenvector::describe(Answer& answer) const {
  answer.metrics = {{"eigenvalue", sign_ * answer.result.cost}, {"residual", answer.result.gradient_norm / 2}};
}

}  // namespace ridable
