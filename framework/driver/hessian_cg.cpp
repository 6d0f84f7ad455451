#include <ridable/framework/driver/hessian_cg.hpp>
#include <ridable/framework/linalg/vector.hpp>

namespace ridable {

void HessianCg::initialize(ConstSpan b, double shift, Precision precision) {
  shift_ = shift;
  precision_ = precision;
  model_value_ = 0;
  linalg::copy(b, residual_);
  // CG cannot reduce a residual component outside the tangent space, so remove any that rounding introduced.
  run_.current().project(residual_);
  squared_residual_norm_ = linalg::dot(residual_, residual_);
  linalg::fill(solution_, 0);
  linalg::fill(direction_, 0);
  residual_dot_z_ = infinity;
  beta_.reset();
  update_direction();
}

double HessianCg::measure_curvature() {
  run_.current().apply_hessian(direction_, product_, precision_);
  run_.current().remove_symmetries(product_);
  if (shift_ != 0) linalg::axpy(shift_, direction_, product_);
  const auto inner_products = linalg::multi_dot(product_, direction_, residual_, product_);
  residual_dot_product_ = inner_products[1];
  squared_product_norm_ = inner_products[2];
  return curvature_ = inner_products[0];
}

void HessianCg::take_step(double step) {
  model_value_ += step * (step * curvature_ / 2 - residual_dot_z_);
  if (run_.is_preconditioned()) {
    linalg::axpy(step, direction_, solution_);
    squared_residual_norm_ = linalg::axpby_dot(step, product_, 1, residual_, residual_, residual_);
    return;
  }
  // Predicting the residual norm gives beta early, so one pass also updates the direction. The pass recomputes the
  // norm, so prediction errors do not accumulate.
  const double squared_norm_change = step * (2 * residual_dot_product_ + step * squared_product_norm_);
  beta_ = std::max(1 + squared_norm_change / squared_residual_norm_, 0.0);
  residual_dot_z_ = squared_residual_norm_ =
      linalg::fused_cg_update(step, *beta_, product_, solution_, residual_, direction_);
}

double HessianCg::update_direction() {
  if (beta_) return *beta_;
  const ConstSpan z = run_.precondition(residual_, product_);
  const double residual_dot_z = run_.is_preconditioned() ? linalg::dot(residual_, z) : squared_residual_norm_;
  const double beta = residual_dot_z / std::exchange(residual_dot_z_, residual_dot_z);
  linalg::axpby(-1, z, beta, direction_, direction_);
  return beta;
}

}  // namespace ridable
