// Solves the trust-region subproblem in the Hessian's eigenbasis: s_k = -g_k / (lambda_k + mu), with the smallest mu >=
// max(0, -lambda_0) for which |s| <= radius (More and Sorensen, "Computing a trust region step", 1983).
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/driver/dense_hessian.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/solvers/common/subproblem.hpp>

#include <algorithm>

namespace ridable {
namespace {

constexpr Index max_exact_subproblem_size = 2000;
constexpr double scale_memory =
    0.6;  // from Dennis, Gay and Welsch, "An adaptive nonlinear least-squares algorithm", 1981

class ExactSubproblem : public Subproblem {
 public:
  explicit ExactSubproblem(RunState& run, bool is_scaled) : run_(run), is_scaled_(is_scaled), hessian_(run) {}

  ModelStep solve(double radius) override {
    using enum DenseHessian::Output;
    hessian_.evaluate(DenseHessian::Symmetries::remove, is_scaled_ ? run_.precision : Precision::full);
    is_scaled_ || run_.scaling().ready() ? hessian_.decompose(scaled_vectors, scale_memory, compute_max_scales(radius))
                                         : hessian_.decompose(vectors);
    for (Index k = 0; k < std::ssize(hessian_.eigenvalues()); ++k) {
      eigenbasis_gradient_[k] = linalg::dot(hessian_.eigenvector(k), run_.current().gradient());
    }
    return shrink_step(radius);
  }

  ModelStep shrink_step(double radius) override {
    const auto lambda = as_vector(hessian_.eigenvalues()).array();
    if (lambda.size() == 0) return {step_.first(0)};
    const auto g = as_vector(eigenbasis_gradient_).head(lambda.size()).array();
    auto s = as_vector(eigenbasis_step_).head(lambda.size()).array();

    // `mu` is measured from max(0, -lambda_0) to avoid cancellation when g_0 is tiny. Newton's method on 1 / |s|
    // converges monotonically from the initial value, a lower bound at which one component has |s_k| = radius.
    const auto shifted_eigenvalues = lambda - std::min(lambda[0], 0.0);
    double mu = std::max((g.abs() / radius - shifted_eigenvalues).maxCoeff(), 0.0);
    for (int i = 0; i < 50; ++i) {
      s = (g == 0).select(0, -g / (shifted_eigenvalues + mu));
      const double step_norm = s.matrix().norm();
      if (step_norm <= radius * (1 + 1e-12)) break;
      const double secular_derivative = (g == 0).select(0, s.square() / (shifted_eigenvalues + mu)).sum();
      mu += (step_norm / radius - 1) * step_norm * step_norm / secular_derivative;
    }

    // The hard case: g is orthogonal to the eigenvector of the smallest eigenvalue.
    if (lambda[0] < 0 && mu == 0) s[0] = std::sqrt(std::max(radius * radius - s.matrix().squaredNorm(), 0.0));

    linalg::fill(step_, 0);
    for (Index k = 0; k < s.size(); ++k) linalg::axpy(s[k], hessian_.eigenvector(k), step_);
    return {step_, 1, s.matrix().norm(), -(s * (g + lambda * s / 2)).sum()};
  }

 private:
  // Scaling by the Hessian alone lets a variable with little curvature jump onto a plateau. So each is limited to half
  // its size, until a sequence of accurate steps has increased the radius beyond a quarter of the point's norm.
  ConstSpan compute_max_scales(double radius) {
    const double min_radius = std::min(radius, run_.scales().long_step / 4);
    as_vector(step_) = run_.compute_variable_sizes(run_.manifold().length_scale()) / (2 * min_radius);
    return step_;
  }

  RunState& run_;
  bool is_scaled_;
  DenseHessian hessian_;
  Span eigenbasis_gradient_ = run_.allocate_tangent();
  Span eigenbasis_step_ = run_.allocate_tangent();
  Span step_ = run_.allocate_tangent();
};

}  // namespace

std::unique_ptr<Subproblem> make_exact_subproblem(Run& solver_run, bool is_scaled) {
  RunState& run = RunState::from(solver_run);
  if (run.manifold().tangent_size() > max_exact_subproblem_size) {
    throw Unsupported(fmt::format("subproblem=exact supports at most {} tangent coordinates, but {} has {}",
                                  max_exact_subproblem_size, run.manifold().name(), run.manifold().tangent_size()));
  }
  return std::make_unique<ExactSubproblem>(run, is_scaled);
}

}  // namespace ridable
