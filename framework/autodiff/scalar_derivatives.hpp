// The value and the first two derivatives of each elementary function, for any mode of automatic differentiation.
// A derivative that does not exist is infinite or NaN.
#pragma once

#include <cmath>
#include <numbers>

namespace ridable::autodiff {

/// f(x), f'(x) and f''(x).
struct UnaryDerivatives {
  double value, first, second;
};

/// f(x, y) and its partial derivatives.
struct BinaryDerivatives {
  double value, x, y, xx, xy, yy;
};

namespace derivatives {

// One row: the function's name, its value `f`, its first derivative `g`, and its second derivative.
#define RIDABLE_DERIVATIVES(name, value, first, second) \
  inline UnaryDerivatives name(double x) {              \
    const double f = value;                             \
    const double g = first;                             \
    return {f, g, second};                              \
  }
// clang-format off
RIDABLE_DERIVATIVES(sqrt,  std::sqrt(x),  0.5 / f,                          -2 * g * (g * g))
RIDABLE_DERIVATIVES(cbrt,  std::cbrt(x),  1 / (3 * f * f),                  -2 * g * g / f)
RIDABLE_DERIVATIVES(exp,   std::exp(x),   f,                                f)
RIDABLE_DERIVATIVES(exp2,  std::exp2(x),  std::numbers::ln2 * f,            std::numbers::ln2 * g)
RIDABLE_DERIVATIVES(expm1, std::expm1(x), std::exp(x),                      g)
RIDABLE_DERIVATIVES(log,   std::log(x),   1 / x,                            -g * g)
RIDABLE_DERIVATIVES(log2,  std::log2(x),  std::numbers::log2e / x,          -g / x)
RIDABLE_DERIVATIVES(log10, std::log10(x), std::numbers::log10e / x,         -g / x)
RIDABLE_DERIVATIVES(log1p, std::log1p(x), 1 / (1 + x),                      -g * g)
RIDABLE_DERIVATIVES(sin,   std::sin(x),   std::cos(x),                      -f)
RIDABLE_DERIVATIVES(cos,   std::cos(x),   -std::sin(x),                     -f)
RIDABLE_DERIVATIVES(tan,   std::tan(x),   1 + f * f,                        2 * f * g)
RIDABLE_DERIVATIVES(asin,  std::asin(x),  1 / std::sqrt((1 - x) * (1 + x)),  x * g * g * g)
RIDABLE_DERIVATIVES(acos,  std::acos(x),  -1 / std::sqrt((1 - x) * (1 + x)), x * g * g * g)
RIDABLE_DERIVATIVES(atan,  std::atan(x),  1 / (1 + x * x),                  -2 * x * g * g)
RIDABLE_DERIVATIVES(sinh,  std::sinh(x),  std::cosh(x),                     f)
RIDABLE_DERIVATIVES(asinh, std::asinh(x), 1 / std::hypot(1.0, x),           -x * g * g * g)
RIDABLE_DERIVATIVES(acosh, std::acosh(x), 1 / std::sqrt((x - 1) * (x + 1)), -x * g * g * g)
RIDABLE_DERIVATIVES(atanh, std::atanh(x), 1 / ((1 - x) * (1 + x)),          2 * x * g * g)
RIDABLE_DERIVATIVES(erf,   std::erf(x),   2 * std::numbers::inv_sqrtpi * std::exp(-x * x),  -2 * x * g)
RIDABLE_DERIVATIVES(erfc,  std::erfc(x),  -2 * std::numbers::inv_sqrtpi * std::exp(-x * x), -2 * x * g)
// clang-format on
#undef RIDABLE_DERIVATIVES

// One exponential gives cosh or tanh with its derivatives. Below this |x|, cancellation would cost more than 4 bits.
constexpr double min_exponential_argument = 1.0 / 32;

inline UnaryDerivatives cosh(double x) {
  const double power = std::exp(x);
  const double f = 0.5 * power + 0.5 / power;
  return {f, std::abs(x) < min_exponential_argument ? std::sinh(x) : 0.5 * power - 0.5 / power, f};
}

inline UnaryDerivatives tanh(double x) {
  const double power = std::exp(-2 * std::abs(x));
  const double inverse = 1 / (1 + power);
  const double f = std::abs(x) < min_exponential_argument ? std::tanh(x) : std::copysign((1 - power) * inverse, x);
  const double g = 4 * power * inverse * inverse;
  return {f, g, -2 * f * g};
}

/// x^p for a constant p.
inline UnaryDerivatives pow(double x, double p) {
  if (p == 2) return {x * x, 2 * x, 2};
  const double f = std::pow(x, p);
  if (std::isnormal(f) && x != 0) return {f, p * f / x, p * (p - 1) * f / x / x};
  return {f, p == 0 ? 0 : p * std::pow(x, p - 1), p == 0 || p == 1 ? 0 : p * (p - 1) * std::pow(x, p - 2)};
}

/// x^y for a variable y.
inline BinaryDerivatives variable_pow(double x, double y) {
  const auto [f, first, second] = pow(x, y);
  const double logarithm = std::log(x);
  return {f, first, f * logarithm, second, f / x + first * logarithm, f * logarithm * logarithm};
}

inline BinaryDerivatives hypot(double x, double y) {
  const double f = std::hypot(x, y);
  const double c = x / f;
  const double s = y / f;
  return {f, c, s, s * s / f, -c * s / f, c * c / f};
}

/// The argument of y + i x.
inline BinaryDerivatives atan2(double x, double y) {
  const double c = y / (x * x + y * y);
  const double s = x / (x * x + y * y);
  return {std::atan2(x, y), c, -s, -2 * c * s, s * s - c * c, 2 * c * s};
}

}  // namespace derivatives

// Applies a macro to the name of each unary function above.
// clang-format off
#define RIDABLE_FOR_EACH_SMOOTH_FUNCTION(APPLY)                                                                    \
  APPLY(sqrt) APPLY(cbrt) APPLY(exp) APPLY(exp2) APPLY(expm1) APPLY(log) APPLY(log2) APPLY(log10) APPLY(log1p)     \
  APPLY(erf) APPLY(erfc) APPLY(sin) APPLY(cos) APPLY(tan) APPLY(asin) APPLY(acos) APPLY(atan) APPLY(sinh)          \
  APPLY(cosh) APPLY(tanh) APPLY(asinh) APPLY(acosh) APPLY(atanh)
// clang-format on

}  // namespace ridable::autodiff
