#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/make_problem.hpp>
#include <ridable/framework/registry/job.hpp>
#include <ridable/problems/common/matching.hpp>
#include <ridable/problems/relu/relu.hpp>

#include <numbers>

namespace ridable {
namespace {

using std::numbers::pi;

struct PairAngle {
  double cosine;
  double sine;
  double supplement;  // pi - t

  // acos is ill-conditioned near t = 0 and t = pi, so the angle is computed there from |u - v| and |u + v|.
  PairAngle(double inner_product, const auto& u, const auto& v) : cosine(inner_product) {
    if (std::abs(cosine) < 0.99) {
      sine = std::sqrt(1 - cosine * cosine);
      supplement = std::acos(-cosine);
    } else {
      const double difference_norm = (u - v).norm();
      const double sum_norm = (u + v).norm();
      sine = difference_norm * sum_norm / 2;
      supplement = 2 * std::atan2(sum_norm, difference_norm);
    }
  }

  double compute_kernel() const { return (sine + supplement * cosine) / (2 * pi); }

  // Returns 0 for a negligible sine, because the Hessian term that contains 1 / sin t tends to 0 with sin t.
  double compute_cosecant() const { return sine < 1e-14 ? 0 : 1 / sine; }
};

Oblique make_student_manifold(const Array& teachers) {
  require(!teachers.empty() && teachers.shape().size() <= 2, "teachers must be a non-empty matrix, got shape {}",
          format_shape(teachers.shape()));
  require(linalg::all_finite(teachers.values()), "teachers must be finite, got NaN or infinity");
  Relu::check_network_size(teachers.rows(), teachers.columns());
  return {teachers.rows(), teachers.columns()};
}

constexpr Index work_per_angle = 32;

auto get_columns(auto& matrix, linalg::Range columns) { return matrix.middleCols(columns.begin, columns.size()); }

// Partitions the columns of `w`, for the work of a product with all units.
void for_each_unit_range(const auto& w, const auto& task) { linalg::parallel_for(w.cols(), w.size() / 4, task, 2); }

// Returns the sum of compute_term(j) for j < k. A term's work is linear in j, so pairing j with k - 1 - j balances it.
double sum_over_triangle(Index k, const auto& compute_term) {
  const auto add_pairs = [&](linalg::Range pairs) {
    double sum = 0;
    for (Index j = pairs.begin; j < pairs.end; ++j) {
      sum += compute_term(j);
      if (k - 1 - j > j) sum += compute_term(k - 1 - j);
    }
    return std::array{sum};
  };
  return linalg::parallel_reduce((k + 1) / 2, 2 * work_per_angle * k, add_pairs, 1)[0];
}

// With X = [W V] the normalized students and teachers, and the weights s_i = 1 for a student and -|v_i| for a teacher,
//
//   G    = X B                                 B_ij = s_i (pi - t_ij) / (2 pi)
//   H[Z] = [Z 0] B + X (R .* (X'Z + [Z 0]'W))  R_ij = s_i / (2 pi sin t_ij)
//
// up to radial terms, which cancel on the manifold.
template <class Scalar>
struct ReluDerivativeTerms {
  DynamicMatrix<Scalar> x, b, r;
  DynamicMatrix<Scalar> direction, cosine_derivatives, weights, product;

  ReluDerivativeTerms(Index d, Index k) : x(d, 2 * k), b(2 * k, k), r(2 * k, k) {}

  // out = H[z], computed from z / z_norm in the precision of Scalar. Each partition has its own columns.
  void apply_hessian(const PointView<Oblique>& z, double z_norm, OutputView<Oblique> out) {
    const Index k = z.cols();
    direction.resize(z.rows(), k);
    product.resize(z.rows(), k);
    cosine_derivatives.resize(2 * k, k);
    weights.resize(2 * k, k);
    for_each_unit_range(z, [&](linalg::Range units) {
      get_columns(direction, units) = (get_columns(z, units) * (1 / z_norm)).template cast<Scalar>();
      linalg::multiply(x.transpose(), get_columns(direction, units), get_columns(cosine_derivatives, units));
    });
    for_each_unit_range(z, [&](linalg::Range units) {
      auto block = get_columns(weights, units);
      block = get_columns(cosine_derivatives, units);
      block.topRows(k) += cosine_derivatives.middleRows(units.begin, units.size()).transpose();
      block.array() *= get_columns(r, units).array();
      linalg::multiply(x, block, get_columns(product, units));
      linalg::multiply(direction, get_columns(b, units).topRows(k), get_columns(product, units), 1, 1);
      out.middleCols(units.begin, units.size()) = z_norm * get_columns(product, units).template cast<double>();
    });
  }
};

struct Teachers {
  explicit Teachers(const Array& teachers)
      : directions(teachers.convert_to_field(Field::real).matrix()), norms(directions.colwise().norm()) {
    for (Index j = 0; j < norms.size(); ++j) {
      if (norms[j] > 0) directions.col(j) /= norms[j];
    }
    Eigen::MatrixXd cosines(norms.size(), norms.size());
    linalg::multiply(directions.transpose(), directions, cosines);
    loss_term = sum_over_triangle(norms.size(), [&](Index j) {
      double sum = norms[j] / 4;
      for (Index i = 0; i < j; ++i) {
        sum += norms[i] * PairAngle(cosines(i, j), directions.col(i), directions.col(j)).compute_kernel();
      }
      return norms[j] * sum;
    });
  }

  Eigen::MatrixXd directions;
  Eigen::VectorXd norms;
  double typical_norm = std::max(1.0, norms.mean());
  double loss_term = 0;
};

// What the loss and its derivatives share at the students `w`.
struct ReluPoint {
  ReluPoint(const Teachers& teachers, const PointView<Oblique>& w) : terms(w.rows(), w.cols()) {
    const Index k = w.cols();
    linalg::copy(as_span(w), as_span(terms.x).first(w.size()));
    linalg::copy(as_span(teachers.directions), as_span(terms.x).last(w.size()));
    linalg::multiply(terms.x.transpose(), w, terms.b);
    loss = teachers.loss_term + sum_over_triangle(k, [&](Index j) { return convert_cosines(teachers, j); });
    linalg::parallel_for(k, 4 * k, [&](linalg::Range units) {
      for (Index j = units.begin; j < units.end; ++j) {
        terms.b.col(j).head(j) = terms.b.row(j).head(j);
        terms.r.col(j).head(j) = terms.r.row(j).head(j);
      }
    });
  }

  // Converts the cosines b(i, j), i > j, into entries of B and R, and returns their contribution to the loss.
  double convert_cosines(const Teachers& teachers, Index j) {
    const Index k = terms.b.cols();
    terms.b(j, j) = terms.r(j, j) = 0;
    double sum = 0.25;
    for (Index i = j + 1; i < 2 * k; ++i) {
      const double weight = i < k ? 1 : -teachers.norms[i - k];
      const PairAngle angle(terms.b(i, j), terms.x.col(i), terms.x.col(j));
      sum += weight * angle.compute_kernel();
      terms.b(i, j) = weight * angle.supplement * (0.5 / pi);
      terms.r(i, j) = weight * angle.compute_cosecant() * (0.5 / pi);
    }
    return sum;
  }

  void apply_single_precision_hessian(const Teachers& teachers, PointView<Oblique> z, const OutputView<Oblique>& out) {
    // Use double if the conversion would dominate the product, or if the values could overflow a float.
    const double z_norm = z.size() < 1000 ? 0 : linalg::norm(as_span(z));
    if (z_norm == 0 || teachers.loss_term > 1e30) return terms.apply_hessian(z, 1, out);
    if (!float_terms) {
      float_terms.emplace(z.rows(), z.cols());
      for_each_unit_range(z, [&](linalg::Range units) {
        const linalg::Range x_columns{2 * units.begin, 2 * units.end};
        get_columns(float_terms->x, x_columns) = get_columns(terms.x, x_columns).cast<float>();
        get_columns(float_terms->b, units) = get_columns(terms.b, units).cast<float>();
        // Drop the entries with a sine below float precision: their terms are smaller than their rounding errors.
        const auto r = get_columns(terms.r, units);
        get_columns(float_terms->r, units) = (r.array().abs() < 1e7 * teachers.typical_norm).select(r, 0).cast<float>();
      });
    }
    float_terms->apply_hessian(z, z_norm, out);
  }

  ReluDerivativeTerms<double> terms;
  double loss;
  std::optional<ReluDerivativeTerms<float>> float_terms;
};

}  // namespace

void Relu::check_network_size(Index dimension, Index unit_count) {
  require_memory(192 * static_cast<double>(unit_count) * static_cast<double>(unit_count + dimension),
                 fmt::format("a network of {} units in dimension {}", unit_count, dimension));
}

Relu::Relu(const Array& teachers) : ProblemOn(make_student_manifold(teachers)) {
  const auto v = std::make_shared<const Teachers>(teachers);
  max_exact_loss_ = 1024 * epsilon * v->loss_term;
  const auto unit_count = static_cast<double>(v->norms.size());
  const double typical_gradient_norm = v->typical_norm * std::sqrt(unit_count) / 4;
  auto loss = make_problem(
      manifold(), [v](auto w) { return ReluPoint(*v, w); },
      {.cost = [](auto, const ReluPoint& at) { return at.loss; },
       .gradient = [](auto, const ReluPoint& at, auto out) { linalg::multiply(at.terms.x, at.terms.b, out); },
       .hessian = [](auto, auto z, ReluPoint& at, auto out) { at.terms.apply_hessian(z, 1, out); },
       .rough_hessian = [v](auto, auto z, ReluPoint& at, auto out) { at.apply_single_precision_hessian(*v, z, out); },
       // Ignores the tolerance: with nearly equal teachers, saddle points have costs arbitrarily close to zero.
       .certifies = [bound = max_exact_loss_](auto, const ReluPoint& at, double) { return at.loss <= bound; },
       .scale = GradientScale{.typical = typical_gradient_norm, .magnitude = 2 * unit_count * typical_gradient_norm}});
  loss_ = std::make_shared<decltype(loss)>(std::move(loss));
}

void Relu::describe(Answer& answer) const {
  answer.output = answer.point.reshape({answer.point.rows(), answer.point.columns()});
}

double Relu::distance(ConstSpan x, ConstSpan y) const {
  return compute_bottleneck_distance(manifold().layout(), x, y, SignMatching::exact);
}

}  // namespace ridable
