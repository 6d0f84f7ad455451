#include <ridable/framework/abilities.hpp>
#include <ridable/framework/linalg/simd/sphere_kernels.hpp>
#include <ridable/framework/linalg/sparse/parallel_rows.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/common/phase_distance.hpp>
#include <ridable/problems/common/rotation_distance.hpp>
#include <ridable/problems/unit_diagonal/relaxation.hpp>

namespace ridable {
namespace {

// Updating all rows of one color in parallel requires a real A and no dense term u u'.
bool can_color(const CostMatrix& c) { return c.field() == Field::real && c.u().empty(); }

// Block coordinate descent on <X, C X> over the unit rows of X. Selects the Gauss-Seidel kernel from the type of C.
class Sweeper : public BlockMinimization {
 public:
  Sweeper(const CostMatrix& c, Index rank) : c_(c), row_length_(rank * get_scalar_width(c.field())) {}

  // Returns true if `c` is real and sparse with no rank-one term, where ColoredGaussSeidel is the fastest kernel.
  static bool has_fast_kernel(const CostMatrix& c) { return can_color(c) && c.a().sparse() != nullptr; }
  bool has_kernel() const { return can_color(c_) || should_use_row_kernel(); }

  // Sets the initial point `x` of the next sweep, which may overwrite `cx` = C X. `gradient_magnitude` is
  // GradientScale::magnitude at `x`.
  void move_to(ConstSpan x, Span cx, double gradient_magnitude) {
    x_ = x;
    cx_ = cx;
    gradient_magnitude_ = gradient_magnitude;
  }

  Sweep sweep(double relaxation_factor) override {
    if (!x_.empty()) load_point();
    return row_kernel_ ? row_kernel_->run_sweep(relaxation_factor) : colored_kernel_->run_sweep(relaxation_factor);
  }

  void write_point(Span x) override { row_kernel_ ? row_kernel_->store_point(x) : colored_kernel_->store_point(x); }

 private:
  bool should_use_row_kernel() const {
    return !has_fast_kernel(c_) && row_length_ <= linalg::RowGaussSeidel::max_row_length;
  }

  void load_point() {
    if (should_use_row_kernel()) {
      if (!row_kernel_) row_kernel_.emplace(c_.make_row_gauss_seidel(row_length_));
      row_kernel_->load_point(x_, cx_);
    } else {
      if (!colored_kernel_) colored_kernel_.emplace(c_.get_colored_matrix(), row_length_);
      linalg::remove_radial_components(row_length_, x_, cx_, cx_);
      colored_kernel_->load_point(x_, 2 * linalg::norm(cx_) / gradient_magnitude_);
    }
    x_ = {};
  }

  const CostMatrix& c_;
  Index row_length_;
  ConstSpan x_;  // empty after load_point() has copied it into a kernel
  Span cx_;
  double gradient_magnitude_ = 0;
  std::optional<linalg::ColoredGaussSeidel> colored_kernel_;
  std::optional<linalg::RowGaussSeidel> row_kernel_;
};

class TraceFormEvaluator : public Evaluator {
 public:
  TraceFormEvaluator(const CostMatrix& c, Index rank)
      : Evaluator(Derivatives::riemannian),
        c_(c),
        rank_(rank),
        row_length_(rank * get_scalar_width(c.field())),
        cx_(c.size() * row_length_),
        sweeper_(c, rank) {}

  void move_to(ConstSpan x) override {
    x_ = x;
    c_.multiply(x, rank_, cx_, workspace_);
    const auto [trace, cx_squared_norm] = linalg::multi_dot(cx_, x, cx_);
    trace_ = trace;
    euclidean_gradient_norm_ = 2 * std::sqrt(cx_squared_norm);
    sweeper_.move_to(x, cx_, scale()->magnitude);
  }

  double cost() override { return trace_ + c_.constant(); }

  void gradient(Span out) override {
    linalg::remove_radial_components(row_length_, x_, cx_, out);
    linalg::scale(2, out, out);
  }

  void hessian(ConstSpan v, Span out) override { apply_hessian(v, out, Precision::full); }
  void rough_hessian(ConstSpan v, Span out) override { apply_hessian(v, out, Precision::single); }

  // Removes the global rotation for rows of two doubles. Higher real ranks use the certificate, not a curvature test.
  void remove_symmetries(Span v) override {
    if (row_length_ == 2 || c_.field() == Field::complex) linalg::project_out_phase_direction(x_, v);
  }

  std::optional<GradientScale> scale() override {
    const double entry_scale = 2 * c_.magnitude() * std::sqrt(static_cast<double>(c_.size()));
    // Subtract d I from C when measuring the gradient, because that term only adds a constant to the cost.
    const double d = c_.mean_diagonal();
    const double diagonal_contribution = 4 * d * (2 * trace_ - d * static_cast<double>(c_.size()));
    const double shifted_gradient_norm =
        std::sqrt(std::max(euclidean_gradient_norm_ * euclidean_gradient_norm_ - diagonal_contribution,
                           epsilon * euclidean_gradient_norm_ * euclidean_gradient_norm_));
    return {{.typical = std::min(euclidean_gradient_norm_, shifted_gradient_norm),
             .magnitude = std::max(euclidean_gradient_norm_, entry_scale)}};
  }

  BlockMinimization* block_minimization() override { return sweeper_.has_kernel() ? &sweeper_ : nullptr; }

 private:
  void apply_hessian(ConstSpan v, Span out, Precision precision) {
    c_.multiply(v, rank_, out, workspace_, precision);
    linalg::apply_weingarten_map(row_length_, x_, cx_, v, out, out);
    linalg::scale(2, out, out);
  }

  const CostMatrix& c_;
  Index rank_;
  Index row_length_;
  ConstSpan x_;
  Vector cx_;
  CostMatrix::Workspace workspace_;
  double trace_ = 0;
  double euclidean_gradient_norm_ = 0;
  Sweeper sweeper_;
};

class RowScalingPreconditioner : public Preconditioner {
 public:
  explicit RowScalingPreconditioner(Eigen::VectorXd factors) : factors_(std::move(factors)) {}

  void apply(ConstSpan /*x*/, ConstSpan v, Span out) override { scale_rows(as_span(factors_), v, out); }

 private:
  Eigen::VectorXd factors_;
};

}  // namespace

Relaxation::Relaxation(std::shared_ptr<const CostMatrix> c, Index rank)
    : ProblemOn(SphereProductManifold({c->size(), rank, c->field(), true})), c_(std::move(c)) {}

std::unique_ptr<Evaluator> Relaxation::make_evaluator() const {
  return std::make_unique<TraceFormEvaluator>(*c_, rank());
}

// Jacobi preconditioner: divides row i by the off-diagonal 1-norm of row i of A, unless those norms are nearly equal.
std::unique_ptr<Preconditioner> Relaxation::make_preconditioner() const {
  if (c_->a().sparse() == nullptr) return nullptr;
  Eigen::ArrayXd off_diagonal_sums = Eigen::ArrayXd::Zero(c_->size());
  linalg::parallel_for_rows(c_->a().sparse()->row_offsets(), 1, [&](linalg::Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      c_->a().for_each_in_row(i, [&](Index j, Complex entry) {
        if (i != j) off_diagonal_sums[i] += std::abs(entry.real()) + std::abs(entry.imag());
      });
    }
  });
  const double mean_sum = off_diagonal_sums.mean();
  if (off_diagonal_sums.maxCoeff() <= 2 * mean_sum) return nullptr;
  return std::make_unique<RowScalingPreconditioner>(mean_sum / off_diagonal_sums.max(mean_sum / 100));
}

double Relaxation::distance(ConstSpan x, ConstSpan y) const {
  if (c_->field() == Field::complex) return compute_distance_up_to_phase(Field::complex, x, y);
  const Index row_count = std::ssize(x) / rank();
  return compute_distance_up_to_rotation(as_row_matrix(x, row_count, rank()), as_row_matrix(y, row_count, rank()));
}

std::string Relaxation::preferred_solver() const {
  return Sweeper::has_fast_kernel(*c_) ? "block-descent" : "trust-region";
}

}  // namespace ridable
