// Answers from an eigendecomposition of the Hessian, which is equilibrated unless the Hessian is well-conditioned.
#include <ridable/framework/driver/dense_hessian.hpp>
#include <ridable/framework/driver/quadratic_model.hpp>
#include <ridable/framework/linalg/vector.hpp>

namespace ridable {
namespace {

class DenseModel : public QuadraticModel {
 public:
  explicit DenseModel(RunState& run) : run_(run) {}

  void invalidate() override { min_eigenvalue_.reset(); }

  NewtonStep compute_newton_step(const StepTolerances& tolerances) override {
    const double g = run_.current().gradient_norm();
    const double length_bound = estimate_min_curvature().newton_length;
    const NewtonStep bound{.length = length_bound, .decrease = g * length_bound / 2};
    if (tolerances.accepts(bound)) return bound;

    // A curvature within its error does not bound the decrease from a slope.
    decompose_scaled();
    double hidden_decrease = 0;
    for (Index k = 0; k < slopes_.size(); ++k) {
      // Negative curvature from nested differences may be truncation error.
      const double eigenvalue = hessian_.eigenvalues()[k];
      if ((run_.differences().replaces_gradient ? eigenvalue : std::abs(eigenvalue)) > curvature_error_) continue;
      hidden_decrease += std::abs(slopes_[k]) * run_.scales().extent / linalg::norm(hessian_.eigenvector(k));
    }
    if (hidden_decrease > tolerances.decrease && run_.noise().is_current && !run_.differences().replaces_gradient) {
      hessian_.evaluate_in_eigenbasis();
      is_scaled_ = false;
      decompose_scaled();
    }

    double decrease = hidden_decrease;
    linalg::fill(step_, 0);
    for (Index k = 0; k < slopes_.size(); ++k) {
      const double t =
          slopes_[k] == 0 ? 0 : -slopes_[k] / std::max(std::abs(hessian_.eigenvalues()[k]), regularization_);
      linalg::axpy(t, hessian_.eigenvector(k), step_);
      decrease -= t * slopes_[k] / 2;
    }
    return {step_, linalg::norm(step_), decrease};
  }

  CurvatureEstimate estimate_min_curvature() override {
    if (!min_eigenvalue_ && !try_forward_differences()) evaluate_hessian(Precision::full);
    const double threshold = compute_curvature_threshold(run_) + eigenvalue_error_;
    const double value = *min_eigenvalue_;
    if (value == infinity) return {0, -infinity};
    if (value > threshold) return {value, threshold, {}, run_.current().gradient_norm() / value};
    if (!(value < -threshold)) return {value, threshold, {}, infinity};
    hessian_.decompose(DenseHessian::Output::vectors);
    is_scaled_ = false;
    return {value, threshold, hessian_.eigenvector(0), infinity};
  }

  std::vector<ConstSpan> find_flat_directions(double max_change) override {
    const Eigen::ArrayXd sizes = run_.compute_variable_sizes(run_.scales().length);
    decompose_scaled();
    std::vector<ConstSpan> directions;
    for (Index k = 0; const double eigenvalue : hessian_.eigenvalues()) {
      const ConstSpan direction = hessian_.eigenvector(k++);
      if (eigenvalue <=
          10 * regularization_ + curvature_error_ + max_change * (as_vector(direction).array() / sizes).square().sum())
        directions.push_back(direction);
    }
    return directions;
  }

 private:
  void evaluate_hessian(Precision precision) {
    hessian_.evaluate(DenseHessian::Symmetries::remove, precision);
    min_eigenvalue_ = hessian_.compute_min_eigenvalue();
    eigenvalue_error_ = hessian_.eigenvalue_error();
    is_scaled_ = false;
  }

  // They take half the calls of central ones, and suffice if they give the smallest eigenvalue to four digits.
  bool try_forward_differences() {
    const FiniteDifferences& differences = run_.differences();
    if (!may_use_forward_differences_ || !differences.replaces_hessian || differences.replaces_gradient ||
        run_.precision == Precision::full || run_.scaling().ready()) {
      return false;
    }
    evaluate_hessian(Precision::single);
    const double error = eigenvalue_error_ + float_epsilon * run_.scales().gradient.magnitude / run_.scales().length;
    return may_use_forward_differences_ = min_eigenvalue_ > 1e4 * error;
  }

  void decompose_scaled() {
    if (!std::exchange(is_scaled_, true)) hessian_.decompose(DenseHessian::Output::scaled_vectors);
    curvature_error_ = hessian_.eigenvalue_error() +
                       (run_.differences().replaces_hessian ? run_.differences().estimate_hessian_error() : 0);
    slopes_.resize(std::ssize(hessian_.eigenvalues()));
    for (Index k = 0; k < slopes_.size(); ++k) {
      const double slope = linalg::dot(run_.current().gradient(), hessian_.eigenvector(k));
      // The cost can decide on a slope within the gradient's noise if it resolves the predicted decrease.
      const double eigenvalue = hessian_.eigenvalues()[k];
      const bool is_testable =
          eigenvalue > curvature_error_ && slope * slope > 2 * eigenvalue * run_.scales().cost_noise;
      slopes_[k] = is_testable || !run_.noise().hides_slope(slope, hessian_.eigenvector(k)) ? slope : 0;
    }
    // The regularization of Yamashita and Fukushima (2001) keeps the step short along a symmetry.
    regularization_ = slopes_.norm() / run_.scales().long_step + hessian_.eigenvalue_error();
  }

  RunState& run_;
  DenseHessian hessian_{run_};
  Span step_ = run_.allocate_tangent();
  std::optional<double> min_eigenvalue_;
  double eigenvalue_error_ = 0;
  bool is_scaled_ = false;
  bool may_use_forward_differences_ = true;
  Eigen::VectorXd slopes_;  // along the scaled eigenvectors; 0 within the noise
  double regularization_ = 0;
  double curvature_error_ = 0;
};

}  // namespace

std::unique_ptr<QuadraticModel> make_dense_model(RunState& run) { return std::make_unique<DenseModel>(run); }

}  // namespace ridable
