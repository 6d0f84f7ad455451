#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/square_matrix.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/stochastic.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// Entries of X that sum to less than this are near the rounding error of its row sums, and connect nothing.
constexpr double negligible_mass = 512 * epsilon;

// Finds the a and b for which W o (a_i + b_j) has given row and column sums, for nonnegative weights W. Eliminating a
// leaves the Laplacian of a graph on the columns. Each pivot of its Cholesky factorization is computed as the sum of
// the remaining edges, which has no cancellation however weakly the graph is connected (Grassmann, Taksar and Heyman,
// "Regenerative analysis and steady state distributions for Markov chains", 1985).
class MarginalSystem {
 public:
  // One equation in each connected component is redundant. It is dropped, unless `shift` is positive and added to the
  // diagonal.
  void factor(const MatrixXd& weights, double shift = 0) {
    constexpr Index panel_width = 16;
    const Index n = weights.rows();
    inverse_row_sums_ = weights.rowwise().sum().cwiseInverse();
    scaled_weights_ = inverse_row_sums_.asDiagonal() * weights;
    lower_.resize(n + 1, n);
    linalg::multiply(weights.transpose(), scaled_weights_, lower_.topRows(n), -1);
    lower_.row(n).setConstant(-shift);  // the edges to one more node, whose b is 0
    min_pivot_ = infinity;
    for (Index j = 0; j < n; ++j) {
      const Index first = j - j % panel_width;
      if (j == first && j > 0) {
        const Index width = std::min(panel_width, n - j);
        linalg::multiply(lower_.block(j, 0, n + 1 - j, j), lower_.block(j, 0, width, j).transpose(),
                         lower_.block(j, j, n + 1 - j, width), -1, 1);
      }
      auto edges = lower_.col(j).tail(n - j);
      for (Index k = first; k < j; ++k) edges -= lower_(j, k) * lower_.col(k).tail(n - j);
      const double pivot = -edges.sum();
      if (j + 1 < n) min_pivot_ = std::min(min_pivot_, pivot);
      const bool is_dropped = shift == 0 && pivot <= negligible_mass;
      if (is_dropped) lower_.row(n).tail(n - j - 1) += edges.head(n - j - 1);
      lower_(j, j) = is_dropped ? infinity : std::sqrt(pivot);
      edges *= 1 / lower_(j, j);
    }
  }

  // Small if the graph is nearly disconnected.
  double get_min_pivot() const { return min_pivot_; }

  // Replaces the row sums by a, and the column sums by b.
  void solve(VectorXd& a, VectorXd& b) const {
    const auto lower = lower_.topRows(b.size()).triangularView<Eigen::Lower>();
    b.noalias() -= scaled_weights_.transpose() * a;
    lower.solveInPlace(b);
    lower.transpose().solveInPlace(b);
    a.array() *= inverse_row_sums_.array();
    a.noalias() -= scaled_weights_ * b;
  }

 private:
  VectorXd inverse_row_sums_;
  MatrixXd scaled_weights_;
  MatrixXd lower_;
  double min_pivot_ = 0;
};

// Scales the rows and columns of Y to unit norm. Sinkhorn's iteration does so quickly unless Y is nearly decomposable.
// Then Newton's method takes over, with the step size of Sun and Tran-Dinh ("Generalized self-concordant functions",
// 2019).
class MatrixBalancer {
 public:
  MatrixBalancer(Index n, bool is_symmetric) : n_(n), is_symmetric_(is_symmetric) {}

  // Writes NaN if no scaling exists.
  void balance(Span coordinates) {
    auto y = as_matrix(coordinates, n_, n_);
    if (is_symmetric_) linalg::make_hermitian(Field::real, n_, coordinates);
    squares_ = y.cwiseAbs2();
    if (!compute_scales()) return linalg::fill(coordinates, not_a_number);
    row_scales_ = row_scales_.cwiseSqrt();
    for (Index j = 0; j < n_; ++j) y.col(j).array() *= std::sqrt(column_scales_[j]) * row_scales_.array();
    if (is_symmetric_) linalg::make_hermitian(Field::real, n_, coordinates);
  }

 private:
  bool compute_scales() {
    constexpr int max_iteration_count = 200;
    const double tolerance = 4 * epsilon * std::sqrt(n_);
    column_scales_.setOnes(n_);
    double previous_error = infinity;
    for (int iteration = 0; iteration < max_iteration_count; ++iteration) {
      row_scales_.noalias() = squares_ * column_scales_;
      row_scales_ = row_scales_.cwiseInverse();
      column_sums_.noalias() = squares_.transpose() * row_scales_;
      column_sums_.array() *= column_scales_.array();
      const double error = (column_sums_.array() - 1).abs().maxCoeff<Eigen::PropagateNaN>();
      if (!(error > tolerance)) return error <= tolerance;
      if (error < 0.75 * previous_error) {
        column_scales_.array() /= column_sums_.array();
        previous_error = error;
      } else {
        take_newton_step();
        previous_error = 0;
      }
    }
    return false;
  }

  void take_newton_step() {
    weights_ = row_scales_.asDiagonal() * squares_ * column_scales_.asDiagonal();
    system_.factor(weights_, epsilon);
    row_scales_.setZero();
    column_sums_ = 1 - column_sums_.array();
    system_.solve(row_scales_, column_sums_);
    const double range = column_sums_.maxCoeff() - column_sums_.minCoeff() + epsilon;
    column_scales_.array() *= (std::log1p(range) / range * column_sums_.array()).exp();
  }

  Index n_;
  bool is_symmetric_;
  MatrixXd squares_, weights_;
  VectorXd row_scales_, column_scales_, column_sums_;
  MarginalSystem system_;
};

// Where X is decomposable, as a permutation is, the constraints on Y are dependent and the set of Y has a vertex. The
// multipliers are then not unique, and those of least squares give a minimum false negative curvature. So near such a
// point they are chosen to make the reduced gradient C = G / Y - (a_i + b_j) nonnegative, as optimality requires.
class BalancedTangentSpace : public TangentSpace {
 public:
  BalancedTangentSpace(Index n, bool is_symmetric) : n_(n), is_symmetric_(is_symmetric) {}

  void project(Span v) override {
    symmetrize(v);
    solve_for_normal_component(v);
    for (Index j = 0; j < n_; ++j) view(v).col(j) -= view(point()).col(j) * (a_.array() + b_[j]);
    symmetrize(v);
  }

  void retract(ConstSpan v, double t, Span out) override {
    linalg::axpby(1, point(), t, v, out);
    balancer_.balance(out);
  }

  // The choice of multipliers changes the gradient only if project() has dropped a constraint.
  void gradient(ConstSpan g, Span out) override {
    if (!is_decomposable()) return TangentSpace::gradient(g, out);
    update_multipliers(g);
    view(out) = view(g) - view(point()) * multipliers_;
    project(out);
  }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    update_multipliers(g);
    view(out) = view(h) - view(v) * multipliers_;
    if (stiffness_ > 0) {
      const ConstSpan q = as_span(escape_direction_);
      step_ = (squares_.array() <= negligible_mass).select(stiffness_ * (view(v) - linalg::dot(q, v) * view(q)), 0);
      view(out) += step_ - linalg::dot(q, as_span(step_)) * view(q);
    }
    project(out);
  }

 private:
  // The weight of a negative entry of C, beside the weights X of least squares. It is used only where some pivot is
  // smaller, and biases no multiplier at a minimum.
  static constexpr double violation_weight = 1e-4;

  void prepare() override {
    is_factored_ = false;
    gradient_.clear();
  }

  template <class Element>
  Eigen::Map<std::conditional_t<std::is_const_v<Element>, const Eigen::ArrayXXd, Eigen::ArrayXXd>> view(
      std::span<Element> x) const {
    return {x.data(), n_, n_};
  }

  void symmetrize(Span v) const {
    if (is_symmetric_) linalg::make_hermitian(Field::real, n_, v);
  }

  const MarginalSystem& get_system() {
    if (!std::exchange(is_factored_, true)) system_.factor(squares_ = view(point()).square());
    return system_;
  }

  bool is_decomposable() { return get_system().get_min_pivot() <= negligible_mass; }

  // Sets a_ and b_.
  void solve_for_normal_component(ConstSpan v) {
    a_.setZero();
    for (Index j = 0; j < n_; ++j) {
      a_.array() += view(point()).col(j) * view(v).col(j);
      b_[j] = (view(point()).col(j) * view(v).col(j)).sum();
    }
    get_system().solve(a_, b_);
  }

  void update_multipliers(ConstSpan g) {
    if (std::ranges::equal(g, gradient_)) return;
    gradient_.assign(g.begin(), g.end());
    stiffness_ = 0;
    reduced_gradient_ = view(g);
    symmetrize(as_span(reduced_gradient_));
    solve_for_normal_component(as_span(reduced_gradient_));
    multipliers_ = a_.replicate(1, n_).rowwise() + b_.transpose();
    if (system_.get_min_pivot() > violation_weight) return;
    reduced_gradient_ = reduced_gradient_ / view(point()) - multipliers_;
    minimize_violation();
    if (is_decomposable()) compute_escape_direction();
  }

  // At a vertex that is no minimum, the negative entries of C that remain form cycles. Only a step that increases a
  // whole cycle survives the balancing, so hessian() adds `stiffness_` to the curvature of the negligible entries'
  // other directions.
  void compute_escape_direction() {
    escape_direction_ = (squares_.array() <= negligible_mass).select((-reduced_gradient_).max(0).sqrt(), 0);
    project(as_span(escape_direction_));
    escape_direction_.matrix().normalize();
    const double curvature = (reduced_gradient_ * escape_direction_.square()).sum();
    const double max_curvature = reduced_gradient_.abs().maxCoeff();
    if (curvature < -std::sqrt(epsilon) * max_curvature) stiffness_ = 16 * max_curvature;
  }

  // Minimizes the sum of X o C^2 + violation_weight min(C, 0)^2 by Newton's method (Han, "Least-squares solution of
  // linear inequalities", 1980).
  void minimize_violation() {
    constexpr int max_iteration_count = 50;
    const auto compute_weights = [&](const auto& c) {
      return squares_.array() + violation_weight * (c < 0).template cast<double>();
    };
    const auto compute_objective = [&](const auto& c) { return (compute_weights(c) * c.square()).sum(); };
    for (int iteration = 0; iteration < max_iteration_count; ++iteration) {
      violation_system_.factor(weights_ = compute_weights(reduced_gradient_));
      a_ = (weights_.array() * reduced_gradient_).rowwise().sum();
      b_ = (weights_.array() * reduced_gradient_).colwise().sum();
      violation_system_.solve(a_, b_);
      step_ = a_.replicate(1, n_).rowwise() + b_.transpose();
      const bool is_exact = (compute_weights(reduced_gradient_ - step_) == weights_.array()).all();
      const double objective = compute_objective(reduced_gradient_);
      for (double t = 1; !is_exact && !(compute_objective(reduced_gradient_ - step_) < objective); t /= 2, step_ /= 2) {
        if (t < std::sqrt(epsilon)) return;
      }
      reduced_gradient_ -= step_;
      multipliers_ += step_;
      if (is_exact) return;
    }
  }

  Index n_;
  bool is_symmetric_;
  bool is_factored_ = false;
  MatrixBalancer balancer_{n_, is_symmetric_};
  MarginalSystem system_, violation_system_;
  MatrixXd squares_, weights_;
  VectorXd a_ = VectorXd(n_);
  VectorXd b_ = VectorXd(n_);
  Vector gradient_;              // for which the following were computed
  Eigen::ArrayXXd multipliers_;  // a_i + b_j
  Eigen::ArrayXXd reduced_gradient_, escape_direction_, step_;
  double stiffness_ = 0;
};

// The matrices Y with unit rows and columns.
class BalancedManifold : public Manifold {
 public:
  BalancedManifold(Index n, bool is_symmetric)
      : Manifold({.layout = {n, n},
                  .dimension = is_symmetric ? n * (n - 1) / 2 : (n - 1) * (n - 1),
                  .length_scale = std::sqrt(n)}),
        is_symmetric_(is_symmetric) {}

  std::string name() const override {
    return fmt::format("{}Stochastic({})", is_symmetric_ ? "Symmetric" : "Doubly", layout().rows);
  }

  std::unique_ptr<TangentSpace> make_tangent_space() const override {
    return std::make_unique<BalancedTangentSpace>(layout().rows, is_symmetric_);
  }

  void random_point(Random& random, Span out) const override {
    random.fill_normal(out);
    normalize(out);
  }

  // A decomposable matrix is moved slightly inward, because no finite difference shows how to leave a vertex.
  void normalize(Span y) const override {
    constexpr double added_row_mass = 1e-6;
    const Index n = layout().rows;
    MatrixBalancer balancer(n, is_symmetric_);
    balancer.balance(y);
    MarginalSystem system;
    system.factor(as_matrix(y, n, n).cwiseAbs2());
    if (system.get_min_pivot() > negligible_mass) return;
    as_vector(y) = (as_vector(y).array().square() + added_row_mass / static_cast<double>(n)).sqrt();
    balancer.balance(y);
  }

  double constraint_error(ConstSpan coordinates) const override {
    const auto y = as_matrix(coordinates, layout().rows, layout().rows);
    return (y.rowwise().squaredNorm().array() - 1).matrix().norm() +
           (y.colwise().squaredNorm().array() - 1).matrix().norm() + (is_symmetric_ ? (y - y.transpose()).norm() : 0);
  }

 private:
  bool is_symmetric_;
};

}  // namespace

DoublyStochastic::DoublyStochastic(Index n, bool is_symmetric)
    : ElementwiseSquareManifold(std::make_shared<BalancedManifold>(n, is_symmetric)) {}

}  // namespace ridable
