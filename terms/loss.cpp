#include <ridable/framework/base/require.hpp>
#include <ridable/terms/loss.hpp>

namespace ridable {
namespace {

double square_loss_scale(const char* name, double scale) {
  require(scale >= 1e-150 && scale <= 1e150, "{}: scale must be in [1e-150, 1e150], got {}", name, scale);
  return scale * scale;
}

// `compute_value` has the slope in closed form, which is faster than dual numbers for every operation.
auto make_generic_loss(auto compute_value) {
  return [compute_value](const auto& s) {
    const Loss::Value rho = compute_value(s.value);
    return s.compose({rho.value, rho.slope, 0});
  };
}

}  // namespace

HuberLoss::HuberLoss(double scale)
    : Loss(make_generic_loss([scale, c = square_loss_scale("HuberLoss", scale)](double s) {
        return s <= c ? Value{s, 1} : Value{2 * scale * std::sqrt(s) - c, scale / std::sqrt(s)};
      })) {}

CauchyLoss::CauchyLoss(double scale)
    : Loss(make_generic_loss([c = square_loss_scale("CauchyLoss", scale)](double s) {
        return Value{c * std::log1p(s / c), c / (c + s)};
      })) {}

// The expanded form has no cancellation at small s. A residual that is not finite must not become the constant.
TukeyLoss::TukeyLoss(double scale)
    : Loss(make_generic_loss([c = square_loss_scale("TukeyLoss", scale)](double s) {
        const double ratio = s / c;
        return s < c ? Value{s * (1 - ratio + ratio * ratio / 3), (1 - ratio) * (1 - ratio)} : Value{c / 3 + 0 * s, 0};
      })) {}

}  // namespace ridable
