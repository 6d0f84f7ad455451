#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/penalty.hpp>

namespace ridable {

void Penalty::differentiate_prox(ConstSpan y, double step, ConstSpan z, ConstSpan v, Span out) const {
  const double h = std::sqrt(epsilon) * linalg::norm(y) / linalg::norm(v);
  if (!std::isnormal(h)) return linalg::fill(out, 0);
  Vector shifted(y.size());
  linalg::axpby(1, y, h, v, shifted);
  prox(shifted, step, out);
  as_vector(out) = (as_vector(out) - as_vector(z)) / h;
}

// s = (y - z) / t is a subgradient at z = prox(y, t). So for two such pairs, <s, z' - z> <= h(z') - h(z) <= <s', z' -
// z>. The bounds are tight if z' is near z. They show little if the step is so short that z is y, or so long that z' is
// z.
const char* diagnose_penalty(const Penalty& penalty, ConstSpan y, double step, Random& random) {
  Eigen::VectorXd z(y.size());
  Eigen::VectorXd other_y(y.size());
  Eigen::VectorXd other_z(y.size());
  for (Index i = 0; const double entry : y) other_y[i++] = entry * (1 + random.uniform() / 50);
  for (int exponent = -4; exponent <= 4; ++exponent) {
    const double t = step * std::pow(10, exponent);
    penalty.prox(y, t, as_span(z));
    penalty.prox(as_span(other_y), t, as_span(other_z));
    const double value = penalty.value(as_span(z));
    const double change = penalty.value(as_span(other_z)) - value;
    if (!std::isfinite(change)) return "the penalty's value is not finite at a result of its prox";
    // The margin allows for functions in single precision.
    const double margin = 1e-6 * (std::abs(value) + linalg::dot(y, y) / t);
    if (!(change >= (as_vector(y) - z).dot(other_z - z) / t - margin &&
          change <= (other_y - other_z).dot(other_z - z) / t + margin)) {
      return "the penalty's prox does not match its value; prox(y, step) must minimize step * value(z) + |z - y|^2 / "
             "2, "
             "for a convex value";
    }
  }
  return nullptr;
}

}  // namespace ridable
