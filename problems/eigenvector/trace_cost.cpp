#include <ridable/framework/iterate.hpp>
#include <ridable/framework/linalg/dense/orthonormal_frames.hpp>
#include <ridable/framework/linalg/dense/square_matrix.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/eigenvector/block_lanczos.hpp>
#include <ridable/problems/eigenvector/great_circle.hpp>
#include <ridable/problems/eigenvector/shifted_inverse.hpp>
#include <ridable/problems/eigenvector/trace_cost.hpp>

#include <algorithm>

namespace ridable::spectral {
namespace {

class TraceEvaluator : public Evaluator, LineRestriction {
 public:
  TraceEvaluator(const Pencil& pencil, Index column_count)
      : Evaluator(Derivatives::riemannian),
        pencil_(pencil),
        column_count_(column_count),
        frames_(pencil.size(), column_count, field_),
        ay_(pencil.column_length() * column_count),
        ad_(ay_.size()),
        whitened_point_(pencil.whitening() != nullptr ? ay_.size() : 0),
        unwhitened_columns_(whitened_point_.size()),
        m_(column_count * column_count * get_scalar_width(field_)),
        gram_(m_.size()) {}

  void move_to(ConstSpan x) override {
    if (pencil_.whitening() == nullptr) {
      pencil_.stiffness().apply(x, ay_, Precision::full, workspace_);
    } else {
      pencil_.stiffness().apply(x, unwhitened_columns_, Precision::full, workspace_);
      pencil_.whitening()->pullback({}, unwhitened_columns_, ay_);
    }
    on_point_changed(x);
  }

  double cost() override { return sign_ * linalg::dot(y_, ay_); }

  void gradient(Span out) override {
    linalg::copy(ay_, out);
    subtract_rayleigh_term(y_, out);
    // Project again: the rounding error along Y would dominate the directional derivative of a small gradient.
    project(out);
    if (pencil_.mass() != nullptr) gradient_norm_ = linalg::norm(out);
  }

  void hessian(ConstSpan v, Span out) override { apply_hessian(v, out, Precision::full); }
  void rough_hessian(ConstSpan v, Span out) override { apply_hessian(v, out, precision_); }

  // The gap that determines the subspace's error is at the last Ritz value, so a dominant one must not set the scale.
  std::optional<GradientScale> scale() override {
    const double rayleigh_norm = as_vector(m_).stableNorm();
    const double sqrt_column_count = std::sqrt(static_cast<double>(column_count_));
    const double eigenvalue = std::min(std::abs(get_ritz_pairs().values[0]), rayleigh_norm / sqrt_column_count);
    const double magnitude =
        pencil_.mass() != nullptr
            ? pencil_.estimate_term_magnitude(x_, rayleigh_norm / sqrt_column_count)
            : refine_term_magnitude(pencil_, x_, eigenvalue, sqrt_column_count * get_matrix_magnitude());
    return {{.typical = 2 * eigenvalue, .magnitude = std::max(magnitude, rayleigh_norm)}};
  }

  // A step in whitened coordinates leaves rounding errors in every row of X. A penalty in B amplifies them to a noise
  // that the driver would accept as the limit of accuracy.
  std::optional<bool> reached_goal() override {
    const bool has_no_digits =
        gradient_norm_ > 2 * linalg::norm(m_) && gradient_norm_ > 1024 * epsilon * scale()->magnitude;
    return has_no_digits ? std::optional(false) : std::nullopt;
  }

  LineRestriction* line_restriction() override { return this; }

  // The eigendecomposition of S, in which a complex entry is a real 2 x 2 block.
  const RitzPairs& get_ritz_pairs() {
    if (ritz_pairs_) return *ritz_pairs_;
    const Index scalar_width = get_scalar_width(field_);
    Eigen::MatrixXd s(scalar_width * column_count_, scalar_width * column_count_);
    for (Index j = 0; j < column_count_; ++j) {
      s.col(scalar_width * j) = sign_ * as_matrix(m_, s.rows(), column_count_).col(j);
      for (Index i = 0; scalar_width == 2 && i < s.rows(); ++i)
        s(i, 2 * j + 1) = (i % 2 == 0 ? -1 : 1) * s(i ^ 1, 2 * j);
    }
    return ritz_pairs_.emplace(decompose_projected_matrix(std::move(s)));
  }

 private:
  double get_matrix_magnitude() const { return pencil_.stiffness().get_column_operator().magnitude(); }

  void on_point_changed(ConstSpan x) {
    x_ = y_ = x;
    if (pencil_.whitening() != nullptr) {
      pencil_.whitening()->to_inner(x, whitened_point_);
      y_ = whitened_point_;
    }
    linalg::copy(frames_.hermitian_adjoint_product(y_, ay_), m_);
    ritz_pairs_.reset();
    gradient_norm_ = 0;
  }

  // out = sign C v
  void apply_matrix(ConstSpan v, Span out, Precision precision) {
    if (pencil_.whitening() == nullptr) return pencil_.stiffness().apply(v, out, precision, workspace_);
    pencil_.whitening()->to_outer(v, out);
    pencil_.stiffness().apply(out, unwhitened_columns_, Precision::full, workspace_);
    pencil_.whitening()->pullback({}, unwhitened_columns_, out);
  }

  // out = 2 sign (out - v m_)
  void subtract_rayleigh_term(ConstSpan v, Span out) const {
    linalg::gemm(field_, column_count_, linalg::GemmMode::no_adjoint, v, m_, out, -2 * sign_, 2 * sign_);
  }

  void project(Span v) { frames_.subtract_product(y_, frames_.adjoint_product(y_, v), v); }

  void apply_hessian(ConstSpan v, Span out, Precision precision) {
    apply_matrix(v, out, precision);
    subtract_rayleigh_term(v, out);
    project(out);
  }

  // Each principal direction of D follows a great circle. Using one angular speed for all is exact for k = 1, and has
  // third-order error otherwise. The step is limited so that no principal angle exceeds 45 degrees.
  double best_step(ConstSpan d, double slope) override {
    apply_matrix(d, ad_, precision_);
    linalg::copy(frames_.hermitian_adjoint_product(d, d), gram_);
    const auto [dad, dd] = linalg::multi_dot(d, ad_, d);
    const double curvature = sign_ * (dad - linalg::dot(gram_, m_));
    const double gram_norm = as_vector(gram_).stableNorm();
    const GreatCircle circle{slope, curvature, gram_norm / std::sqrt(dd)};
    if (precision_ == Precision::single && circle.needs_full_precision(get_matrix_magnitude() * dd)) {
      precision_ = Precision::full;
      return best_step(d, slope);
    }
    return std::min(circle.compute_optimal_step(), 1 / std::sqrt(gram_norm));
  }

  // The new point is (Y + t D) (I + t^2 D'D)^(-1/2), so C Y is updated without a multiplication by C.
  void slide_to(ConstSpan x, double t) override {
    linalg::axpy(t, ad_, ay_);
    linalg::scale(t * t, gram_, gram_);
    linalg::add_to_diagonal(field_, column_count_, 1, gram_);
    frames_.multiply_by_inverse_sqrt(ay_, gram_);
    on_point_changed(x);
  }

  const Pencil& pencil_;
  Index column_count_;
  double sign_ = pencil_.sign();
  Field field_ = pencil_.field();
  linalg::FrameWorkspace frames_;
  ConstSpan x_;
  ConstSpan y_;
  Vector ay_;  // sign C Y
  Vector ad_;
  Vector whitened_point_;
  Vector unwhitened_columns_;
  Vector m_;  // sign S
  Vector gram_;
  std::optional<RitzPairs> ritz_pairs_;
  double gradient_norm_ = 0;  // only with a mass matrix
  BlockOperator::Workspace workspace_;
  Precision precision_ = Precision::single;
};

// On the Ritz vector with the value theta, the Hessian is 2 (C - theta), restricted to the complement of Y. The shifted
// inverse has one shift for all of them. So each is also divided by mean - theta, for the mean eigenvalue of the
// complement, if these differ widely, as they do with a dominant eigenvalue or a fast-decaying spectrum.
class TracePreconditioner : public Preconditioner {
 public:
  TracePreconditioner(const Pencil& pencil, Index column_count)
      : pencil_(pencil), column_count_(column_count), shifted_inverse_(pencil, column_count) {}

  bool adapt(Iterate& iterate, Index product_count) override {
    const bool has_new_scales = update_column_scales(iterate);
    return shifted_inverse_.adapt(iterate, product_count) || has_new_scales;
  }

  bool ready() const override { return is_scaling() || shifted_inverse_.ready(); }

  void apply(ConstSpan x, ConstSpan v, Span out) override {
    if (!is_scaling()) return shifted_inverse_.apply(x, v, out);
    scaled_columns_.resize(v.size());
    linalg::gemm(pencil_.field(), column_count_, linalg::GemmMode::no_adjoint, v, as_span(scaling_), scaled_columns_);
    shifted_inverse_.ready() ? shifted_inverse_.apply(x, scaled_columns_, out) : linalg::copy(scaled_columns_, out);
  }

 private:
  bool is_scaling() const { return scaling_.size() > 0; }

  // Follows the Ritz vectors in every iteration. Returns whether the scales have changed significantly.
  bool update_column_scales(Iterate& iterate) {
    constexpr double min_scale_ratio = 16;
    auto* const evaluator = dynamic_cast<TraceEvaluator*>(&iterate.evaluator());
    if (evaluator == nullptr || column_count_ == 1 || column_count_ == pencil_.size()) return false;
    const RitzPairs& pairs = evaluator->get_ritz_pairs();
    const double mean = (trace_ - iterate.cost()) / static_cast<double>(pencil_.size() - column_count_);
    const double uncertainty = iterate.gradient_norm() / 2 + 16 * epsilon * pairs.values.norm();
    const Eigen::ArrayXd distances = (mean - pairs.values.array()).abs() + uncertainty;
    if (!is_scaling() && !(distances.maxCoeff() > min_scale_ratio * distances.minCoeff())) return false;
    // Every other column of the real representation holds a complex matrix.
    const Index scalar_width = get_scalar_width(pencil_.field());
    scaling_.resize(distances.size(), column_count_);
    for (Index j = 0; j < column_count_; ++j) {
      const Eigen::VectorXd coefficients = pairs.vectors.row(scalar_width * j).transpose().array() / distances;
      scaling_.col(j) = pairs.vectors.lazyProduct(coefficients);
    }
    if (reference_distances_.size() > 0 && (distances / reference_distances_).log().abs().maxCoeff() < 1) return false;
    reference_distances_ = distances;
    return true;
  }

  const Pencil& pencil_;
  Index column_count_;
  ShiftedInversePreconditioner shifted_inverse_;
  double trace_ = pencil_.compute_diagonal_quotients().sum();
  Eigen::MatrixXd scaling_;
  Eigen::ArrayXd reference_distances_;
  Vector scaled_columns_;
};

}  // namespace

std::unique_ptr<Evaluator> make_trace_evaluator(const Pencil& pencil, Index column_count) {
  return std::make_unique<TraceEvaluator>(pencil, column_count);
}

std::unique_ptr<Preconditioner> make_trace_preconditioner(const Pencil& pencil, Index column_count) {
  return std::make_unique<TracePreconditioner>(pencil, column_count);
}

double refine_term_magnitude(const Pencil& pencil, ConstSpan x, double eigenvalue, double norm_bound) {
  // Below this ratio, the bound leaves 10 digits, which saves a pass over the matrix.
  constexpr double max_harmless_ratio = 1e5;
  if (norm_bound <= max_harmless_ratio * std::abs(eigenvalue)) return norm_bound;
  return std::min(norm_bound, pencil.estimate_term_magnitude(x, 0));
}

}  // namespace ridable::spectral
