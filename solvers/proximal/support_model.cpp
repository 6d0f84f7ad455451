#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/common/truncated_cg.hpp>
#include <ridable/solvers/proximal/support_model.hpp>

namespace ridable {
namespace {

// The model's variables. Its run stays at the origin.
class ModelSpace : public Manifold {
 public:
  explicit ModelSpace(Index size) : Manifold({.layout = {size}, .dimension = size}) {}

  std::string name() const override { return "ModelSpace"; }
  std::unique_ptr<TangentSpace> make_tangent_space() const override { return std::make_unique<Origin>(); }
  void random_point(Random& /*random*/, Span out) const override { linalg::fill(out, 0); }
  void normalize(Span /*x*/) const override {}
  double constraint_error(ConstSpan /*x*/) const override { return 0; }

 private:
  struct Origin : TangentSpace {
    void project(Span /*v*/) override {}
    void retract(ConstSpan v, double t, Span out) override { linalg::scale(t, v, out); }
    void hessian(ConstSpan /*g*/, ConstSpan /*v*/, ConstSpan h, Span out) override { linalg::copy(h, out); }
  };
};

}  // namespace

// Conjugate gradients apply remove_symmetries() to the right-hand side and to each product, so that is the outer J.
class SupportModel::ModelProblem : public ProblemOn<ModelSpace> {
 public:
  ModelProblem(RunState& run, TangentProx& prox)
      : ProblemOn(ModelSpace(run.manifold().point_size())), run_(run), prox_(prox) {
    linalg::fill(zero_, 0);
  }

  std::unique_ptr<Evaluator> make_evaluator() const override { return std::make_unique<ModelEvaluator>(*this); }

  void linearize(double step_size) {
    step_size_ = step_size;
    prox_.linearize();
    linalg::axpby(1 / step_size, prox_.input(), -1 / step_size, prox_.output(), subgradient_);
    for (int k = 0; k < 2; ++k) prox_.scale(subgradient_, -1);
  }

  /// out = t H v, for `v` in the variables of the manifold.
  void apply_hessian(ConstSpan v, Span out, Precision precision) const {
    Iterate& current = run_.current();
    // With the multiplier S of orthonormal columns, the Euclidean product plus V S saves three projections.
    if (prox_.normal_space().has_matrix_coefficients() && !current.euclidean_gradient().empty() &&
        run_.evaluations().hessian > 0 && !run_.differences().replaces_hessian) {
      ++run_.evaluations().hessian;
      precision == Precision::single ? current.evaluator().rough_hessian(v, out) : current.evaluator().hessian(v, out);
      return linalg::gemm(Field::real, run_.manifold().layout().columns, linalg::GemmMode::no_adjoint, v,
                          prox_.multiplier(), out, step_size_, step_size_);
    }
    current.apply_hessian(v, out, precision);
    if (prox_.normal_space().size() > 0) {
      current.space().hessian(subgradient_, v, zero_, weingarten_term_);
      linalg::axpby(step_size_, weingarten_term_, step_size_, out, out);
    } else {
      linalg::scale(step_size_, out, out);
    }
    prox_.scale(out, 1);
  }

 private:
  struct ModelEvaluator : Evaluator {
    explicit ModelEvaluator(const ModelProblem& problem) : Evaluator(Derivatives::riemannian), problem(problem) {}

    void move_to(ConstSpan /*x*/) override {}
    double cost() override { return 0; }
    void gradient(Span out) override { linalg::fill(out, 0); }
    void hessian(ConstSpan u, Span out) override { problem.apply_model(u, out, Precision::full); }
    void rough_hessian(ConstSpan u, Span out) override { problem.apply_model(u, out, Precision::single); }
    void remove_symmetries(Span u) override { problem.apply_derivative(u); }
    std::optional<GradientScale> scale() override { return GradientScale{1, 1}; }

    const ModelProblem& problem;
  };

  void apply_derivative(Span u) const {
    prox_.scale(u, 1);
    prox_.differentiate(u);
    prox_.scale(u, -1);
  }

  // out = (t H J + I - J) u, where u is in the range of J.
  void apply_model(ConstSpan u, Span out, Precision precision) const {
    const bool is_projection = prox_.has_mask_derivative();
    if (is_projection && !run_.scaling().ready()) return apply_hessian(u, out, precision);
    linalg::copy(u, step_);
    prox_.scale(step_, 1);
    if (!is_projection) prox_.differentiate(step_);
    apply_hessian(step_, out, precision);
    if (is_projection) return;
    prox_.scale(step_, -1);
    as_vector(out) += as_vector(u) - as_vector(step_);
  }

  RunState& run_;
  TangentProx& prox_;
  double step_size_ = 0;
  Span subgradient_ = run_.allocate_tangent();
  Span zero_ = run_.allocate_tangent();
  Span weingarten_term_ = run_.allocate_tangent();
  Span step_ = run_.allocate_tangent();
};

SupportModel::SupportModel(RunState& run, TangentProx& prox)
    : run_(run),
      prox_(prox),
      problem_(std::make_unique<ModelProblem>(run, prox)),
      options_{.seed = run.options().seed,
               .threads = run.options().threads,
               .interrupt = [&run] { return run.poll_stop_request().has_value(); }},
      model_run_(*problem_, options_, RunState::InitialMeasurement::none) {}

SupportModel::~SupportModel() = default;

NewtonStep SupportModel::compute_newton_step(double step_size, double radius, double accuracy) {
  problem_->linearize(step_size);
  const ConstSpan v = prox_.step();
  problem_->apply_hessian(v, direction_, run_.precision);
  prox_.scale(direction_, 1);
  linalg::axpy(-1, v, direction_);
  const double squared_length = prox_.dot(v, v);
  const double proximal_decrease = (squared_length - prox_.dot(v, direction_)) / 2;
  prox_.scale(direction_, -1);

  cg_.initialize(direction_, 0, run_.precision);
  // The input's rounding errors are errors of the right-hand side.
  const double squared_tolerance =
      std::max(accuracy * accuracy * squared_length, epsilon * epsilon * prox_.dot(prox_.input(), prox_.input()));
  NewtonStep step;
  for (Index k = 0; cg_.squared_residual_norm() > squared_tolerance; ++k, cg_.update_direction()) {
    if (k == max_product_count_ || run_.poll_stop_request()) {
      step.outcome = NewtonStep::failed;
      break;
    }
    const auto [sd, dd] = linalg::multi_dot(cg_.direction(), cg_.solution(), cg_.direction());
    const ModelLine line{cg_.slope(), cg_.measure_curvature(), step.length * step.length, sd, dd};
    const double boundary_step = (std::sqrt(sd * sd + dd * std::max(radius * radius - line.ss, 0.0)) - sd) / dd;
    const double length = std::min(line.compute_optimal_step(), boundary_step);
    cg_.take_step(length);
    step.length = std::sqrt(line.compute_squared_length(length));
    if (length < boundary_step) continue;
    step.outcome = NewtonStep::truncated;
    break;
  }
  step.decrease = (proximal_decrease - cg_.model_value()) / step_size;
  linalg::copy(cg_.solution(), direction_);
  prox_.scale(direction_, 1);
  step.tangent = direction_;
  return step;
}

CurvatureEstimate SupportModel::estimate_min_curvature(double step_size) {
  problem_->linearize(step_size);
  // As in compute_curvature_threshold(), with the proximal step in place of the gradient. The error of J
  // stays in the search directions while they shrink, which limits the resolution.
  const double error = 10 * std::sqrt(prox_.dot(prox_.step(), prox_.step())) / run_.scales().length +
                       step_size * run_.differences().estimate_hessian_error() +
                       std::max(prox_.get_derivative_error(), 1e-7);
  const auto model = make_krylov_model(model_run_, max_product_count_, error);
  CurvatureEstimate estimate = model->estimate_min_curvature();
  estimate.value /= step_size;
  if (estimate.direction.empty()) return estimate;
  linalg::scale(1 / linalg::norm(estimate.direction), estimate.direction, direction_);
  prox_.scale(direction_, 1);
  estimate.direction = direction_;
  return estimate;
}

}  // namespace ridable
