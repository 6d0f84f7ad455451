#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/linalg/vector.hpp>

namespace ridable {

bool FactorScaling::adapt(Iterate& iterate, Index product_count) {
  if (run_.has_problem_defined_scale()) return false;
  const auto& factors = run_.get_factor_coordinates();
  // Doubling intervals follow the curvatures at a vanishing share of the work.
  if (factors.size() <= 1 || product_count < std::max(next_product_count_, std::ssize(factors))) return false;
  next_product_count_ = 2 * product_count + 4 * std::ssize(factors);

  const Eigen::ArrayXd curvatures = measure_curvatures(iterate);
  const Eigen::ArrayXd changes = ready() ? (curvatures / curvatures_).eval() : curvatures;
  // A factor of 2 is within the error of the estimates.
  if (!curvatures.allFinite() || changes.maxCoeff() <= 2 * changes.minCoeff()) return false;
  curvatures_ = curvatures;
  inverse_scales_.resize(run_.manifold().tangent_size());
  for (Index k = 0; const std::vector<Index>& indices : factors) inverse_scales_(indices) = 1 / curvatures[k++];
  return true;
}

Eigen::ArrayXd FactorScaling::measure_curvatures(Iterate& iterate) {
  const auto& factors = run_.get_factor_coordinates();
  Eigen::VectorXd direction(run_.manifold().tangent_size());
  Eigen::VectorXd v(direction.size());
  Eigen::VectorXd product(direction.size());
  iterate.space().random_direction(run_.random(), as_span(direction));
  Eigen::ArrayXd curvatures = Eigen::ArrayXd::Zero(std::ssize(factors));
  for (Index k = 0; k < curvatures.size() && !run_.poll_stop_request(); ++k) {
    const std::span indices = factors[k];
    v.setZero()(indices) = direction(indices);
    if (v.isZero(0)) continue;
    iterate.apply_hessian(as_span(v), as_span(product), run_.precision);
    // Where the cost is linear in a factor, its step is limited by the manifold's size instead.
    curvatures[k] = std::max(product(indices).norm() / v.norm(),
                             as_vector(iterate.gradient())(indices).norm() / run_.scales().long_step);
  }
  return (curvatures > 0).select(curvatures / curvatures.maxCoeff(), 1);
}

void FactorScaling::apply(ConstSpan /*x*/, ConstSpan v, Span out) {
  linalg::assign_entries(out, as_vector(v).array() * inverse_scales_);
}

}  // namespace ridable
