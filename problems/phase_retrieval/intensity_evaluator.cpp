#include <ridable/framework/linalg/quartic.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/phase_retrieval/intensity_evaluator.hpp>

#include <utility>

namespace ridable {
namespace {

double real_dot(double a, double b) { return a * b; }
double real_dot(Complex a, Complex b) { return a.real() * b.real() + a.imag() * b.imag(); }

template <class Scalar>
class IntensityEvaluator : public Evaluator, LineRestriction, MiniBatches {
 public:
  explicit IntensityEvaluator(const IntensityCost& cost)
      : Evaluator(Derivatives::riemannian),
        a_(*cost.measurements.a),
        partition_(cost.measurements.partition),
        matrix_(cost.measurements.matrix),
        intensities_(cost.measurements.intensities),
        dark_columns_(cost.measurements.dark_columns),
        weights_(cost.weights),
        signal_norm_(cost.signal_norm),
        gradient_scale_(cost.gradient_scale),
        cost_at_zero_(cost.cost_at_zero),
        row_weight_(1 / static_cast<double>(a_.rows())),
        u_(a_.rows()),
        w_(a_.rows()),
        r_(a_.rows()),
        weighted_r_(a_.rows()),
        gradient_(a_.columns() * get_scalar_width(a_.field())),
        gradient_change_(gradient_.size()) {}

  void move_to(ConstSpan z) override {
    z_ = z;
    apply_weighted_map(z, gradient_, Precision::full, [&](Index i, Scalar u) { return update_measurement(i, u); });
  }

  double cost() override { return linalg::dot(r_, weighted_r_) * row_weight_ / 4; }
  void gradient(Span out) override { linalg::copy(gradient_, out); }
  void hessian(ConstSpan v, Span out) override { apply_hessian(v, out, Precision::full); }
  void rough_hessian(ConstSpan v, Span out) override { apply_hessian(v, out, Precision::single); }

  // The cost is nonnegative, so a zero residual certifies a global minimum.
  bool certifies(double tolerance) override {
    const double residual_tolerance = 10 * std::min(tolerance, 1e-4);  // below the residual of a spurious minimum
    return std::sqrt(partition_.combine_means(cost())) <=
           (residual_tolerance + 64 * epsilon) * std::sqrt(cost_at_zero_);
  }

  void remove_symmetries(Span v) override {
    if (a_.field() == Field::complex) linalg::project_out_phase_direction(z_, v);
    for (const Index j : dark_columns_) as_vector<Scalar>(v)[j] = 0;
  }

  // With few measurements the smallest curvature is about 1/10 of the mean. With this scale, the gradient tolerance
  // approximates the relative error of the signal.
  std::optional<GradientScale> scale() override {
    return {{.typical = gradient_scale_ / 10, .magnitude = 4 * gradient_scale_}};
  }

  LineRestriction* line_restriction() override { return this; }
  MiniBatches* mini_batches() override { return matrix_.empty() ? nullptr : this; }

 protected:
  static constexpr Index row_work = 8;  // of a pass over the vectors with an entry for each row

  // out = A'(weight(i, (A v)_i)) / m
  void apply_weighted_map(ConstSpan v, Span out, Precision precision, const auto& weight) {
    const auto apply_weights = [&](linalg::Range rows, Span entries) {
      auto e = as_vector<Scalar>(entries);
      for (Index k = 0; k < rows.size(); ++k) e[k] = row_weight_ * weight(rows.begin + k, e[k]);
    };
    a_.sweep(v, apply_weights, out, precision, scratch_);
  }

  // Updates u_i and r_i, and returns the gradient weight p_i r_i u_i.
  Scalar update_measurement(Index i, Scalar u) {
    u_[i] = u;
    r_[i] = real_dot(u, u) - intensities_[i];
    weighted_r_[i] = weights_[i] * r_[i];
    return weighted_r_[i] * u;
  }

  void apply_hessian(ConstSpan v, Span out, Precision precision) {
    apply_weighted_map(v, out, precision, [&](Index i, Scalar w) {
      return weighted_r_[i] * w + 2 * weights_[i] * real_dot(u_[i], w) * u_[i];
    });
  }

  double best_step(ConstSpan d, double slope) override {
    apply_weighted_map(d, {}, Precision::single, [&](Index i, Scalar w) { return w_[i] = w; });
    return minimize_along_line(d, slope, [](Index /*i*/) { return 0; });
  }

  // Along a line, r(t) = r + 2 b t + c t^2, so the cost is a quartic. The coefficients are those of its derivative.
  // get_slope_error(i) is the part of row i in m times the slope that `slope` omits.
  double minimize_along_line(ConstSpan d, double slope, const auto& get_slope_error) const {
    const double step_scale = signal_norm_ / linalg::norm(d);  // unit of t that prevents overflow in t^4
    std::array<double, 4> coefficients = linalg::parallel_reduce(a_.rows(), row_work, [&](linalg::Range rows) {
      std::array<double, 4> sums{};
      for (Index i = rows.begin; i < rows.end; ++i) {
        const double b = real_dot(u_[i], step_scale * w_[i]);
        const double c = real_dot(step_scale * w_[i], step_scale * w_[i]);
        const double p = weights_[i];
        sums = {sums[0] + get_slope_error(i), sums[1] + weighted_r_[i] * c + 2 * p * b * b, sums[2] + 3 * p * b * c,
                sums[3] + p * c * c};
      }
      return sums;
    });
    partition_.ranks.sum_on_root(coefficients);
    if (!partition_.ranks.is_root()) return 0;
    const double slope_sum = slope * static_cast<double>(partition_.total_row_count);
    coefficients[0] = step_scale * (slope_sum + coefficients[0] < 0 ? slope_sum + coefficients[0] : slope_sum);
    return step_scale * linalg::minimize_quartic({coefficients[0], coefficients[1], coefficients[2], coefficients[3]});
  }

  // Only the gradient increment is computed in single precision, so the rounding error is proportional to the step.
  void slide_to(ConstSpan z, double t) override {
    z_ = z;
    apply_weighted_map({}, gradient_change_, Precision::single, [&](Index i, Scalar /*zero*/) {
      const Scalar previous_weight = weighted_r_[i] * u_[i];
      return update_measurement(i, u_[i] + t * w_[i]) - previous_weight;
    });
    linalg::axpy(1, gradient_change_, gradient_);
  }

  Index terms() const override { return a_.rows(); }

  void batch_gradient(ConstSpan z, std::span<const Index> batch, Span out) override {
    const auto a = matrix_.matrix<Scalar>();
    linalg::fill(out, 0);
    for (const Index i : batch) {
      const Scalar u = a.row(i).transpose().cwiseProduct(as_vector<Scalar>(z)).sum();
      const double r = weights_[i] * (real_dot(u, u) - intensities_[i]);
      as_vector<Scalar>(out) += r / static_cast<double>(batch.size()) * u * a.row(i).adjoint();
    }
  }

  const linalg::LinearMap& a_;
  const RowPartition& partition_;
  const Array& matrix_;
  ConstSpan intensities_;
  std::span<const Index> dark_columns_;
  ConstSpan weights_;
  double signal_norm_;
  double gradient_scale_;
  double cost_at_zero_;
  double row_weight_;
  ConstSpan z_;
  Buffer<Scalar> u_;
  Buffer<Scalar> w_;
  Vector r_;
  Vector weighted_r_;
  Vector gradient_;
  Vector gradient_change_;
  Scratch scratch_;
};

// For a memory-bound A: the pass that computes A d for the line search also predicts the gradient change for a step of
// the previous size, so most iterations read A only once. The method is specific to this library.
template <class Scalar>
class PredictedGradientEvaluator : public IntensityEvaluator<Scalar> {
 public:
  explicit PredictedGradientEvaluator(const IntensityCost& cost) : Base(cost), applied_weights_(a_.rows()) {}

  void move_to(ConstSpan z) override {
    Base::z_ = z;
    Base::apply_weighted_map(z, gradient_, Precision::full,
                             [&](Index i, Scalar u) { return applied_weights_[i] = Base::update_measurement(i, u); });
  }

 private:
  using Base = IntensityEvaluator<Scalar>;
  using Base::a_, Base::gradient_change_, Base::gradient_, Base::weighted_r_, Base::u_, Base::w_;

  double best_step(ConstSpan d, double slope) override {
    Base::apply_weighted_map(d, gradient_change_, Precision::single, [&](Index i, Scalar w) {
      w_[i] = w;
      return predict_change(i);
    });
    return Base::minimize_along_line(
        d, slope, [&](Index i) { return real_dot(weighted_r_[i] * u_[i] - applied_weights_[i], w_[i]); });
  }

  void slide_to(ConstSpan z, double t) override {
    Base::z_ = z;
    if (try_interpolate_gradient(t)) return;
    Base::apply_weighted_map({}, gradient_change_, Precision::single, [&](Index i, Scalar /*zero*/) {
      return weighted_r_[i] * u_[i] - std::exchange(applied_weights_[i], weighted_r_[i] * u_[i]);
    });
    linalg::axpy(1, gradient_change_, gradient_);
  }

  Scalar predict_change(Index i) const {
    const Scalar u = u_[i] + last_step_ * w_[i];
    return Base::weights_[i] * (real_dot(u, u) - Base::intensities_[i]) * u - applied_weights_[i];
  }

  // Takes the step. Adds the predicted gradient change, scaled by t / `last_step_`, and returns true if its error is
  // small enough to defer the correction to the next pass over A. A wrong prediction can be far larger than the
  // gradient, so its rounding error would outlast the correction.
  bool try_interpolate_gradient(double t) {
    const double fraction = t / last_step_;
    const auto [squared_error_norm, squared_change_norm] =
        linalg::parallel_reduce(a_.rows(), 2 * Base::row_work, [&](linalg::Range rows) {
          std::array<double, 2> sums{};
          for (Index i = rows.begin; i < rows.end; ++i) {
            const Scalar change = fraction * predict_change(i);
            const Scalar error = Base::update_measurement(i, u_[i] + t * w_[i]) - applied_weights_[i] - change;
            w_[i] = change;
            sums = {sums[0] + real_dot(error, error), sums[1] + real_dot(change, change)};
          }
          return sums;
        });
    last_step_ = t;
    if (!(squared_error_norm < 3e-3 * squared_change_norm)) return false;
    linalg::parallel_for(a_.rows(), 2, [&](linalg::Range rows) {
      for (Index i = rows.begin; i < rows.end; ++i) applied_weights_[i] += w_[i];
    });
    linalg::axpy(fraction, gradient_change_, gradient_);
    return true;
  }

  double last_step_ = 1;
  Buffer<Scalar> applied_weights_;  // the approximation of p r u that `gradient_` currently includes
};

template <class Scalar>
std::unique_ptr<Evaluator> make_typed_intensity_evaluator(const IntensityCost& cost) {
  constexpr Index min_prediction_size = 1 << 19;  // in doubles (4 MiB); products with a larger A are memory-bound
  if (std::ssize(cost.measurements.matrix.values()) >= min_prediction_size)
    return std::make_unique<PredictedGradientEvaluator<Scalar>>(cost);
  return std::make_unique<IntensityEvaluator<Scalar>>(cost);
}

}  // namespace

std::unique_ptr<Evaluator> make_intensity_evaluator(const IntensityCost& cost) {
  return cost.measurements.a->field() == Field::real ? make_typed_intensity_evaluator<double>(cost)
                                                     : make_typed_intensity_evaluator<Complex>(cost);
}

}  // namespace ridable
