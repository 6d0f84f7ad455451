// Forward-mode automatic differentiation: a number with its derivatives with respect to N variables (Griewank and
// Walther, "Evaluating Derivatives", 2008, chapters 3 and 13). With Order = 2 it also has its Hessian.
//
// The derivatives are stored in generic vectors of four doubles, which compile to the instruction set of the function
// into which an operation is inlined.
#pragma once

#include <ridable/framework/autodiff/scalar_derivatives.hpp>

#include <Eigen/Core>
#include <math.h>  // NOLINT(*-deprecated-headers): without it, an unqualified abs(double) converts to int

#include <compare>
#include <iosfwd>

namespace ridable::autodiff {

constexpr int dual_lane_count = 4;
using DualLanes [[gnu::vector_size(dual_lane_count * sizeof(double)), gnu::aligned(alignof(double))]] = double;

/// Converts from double but not to it, since that would drop the derivatives.
template <int N, int Order = 1>
struct Dual {
  static constexpr int order = Order;
  /// The vectors in the gradient, and in each of the Hessian's N rows, which follow it.
  static constexpr int row_vector_count = (N + dual_lane_count - 1) / dual_lane_count;
  static constexpr int vector_count = row_vector_count * (Order == 1 ? 1 : N + 1);

  double value;
  DualLanes vectors[vector_count];  // NOLINT(*-avoid-c-arrays): a template argument would lose the alignment

  Dual(double constant = 0) : value(constant) {
    for_each_vector([&](int k) { vectors[k] = DualLanes{}; });
  }
  // The compiler would implement a trivial copy by memcpy, which keeps the vectors out of registers.
  Dual(const Dual& other) : value(other.value) {
    for_each_vector([&](int k) { vectors[k] = other.vectors[k]; });
  }
  Dual& operator=(const Dual& other) {  // NOLINT(*-self-assignment, cert-oop54-cpp): that is harmless
    value = other.value;
    for_each_vector([&](int k) { vectors[k] = other.vectors[k]; });
    return *this;
  }
  ~Dual() = default;

  /// Returns a number whose first derivative with respect to variable i is get_derivative(i).
  static Dual make_seed(double value, const auto& get_derivative) {
    Dual result(value);
#pragma GCC unroll 16
    for (int k = 0; k < row_vector_count; ++k) {
      const int i = k * dual_lane_count;
      result.vectors[k] =
          DualLanes{get_derivative(i), get_derivative(i + 1), get_derivative(i + 2), get_derivative(i + 3)};
    }
    return result;
  }

  static Dual make_variable(double value, int index) {
    return make_seed(value, [index](int i) { return i == index ? 1.0 : 0.0; });
  }

  double get_derivative(int i) const { return vectors[i / dual_lane_count][i % dual_lane_count]; }
  double get_derivative(int i, int j) const { return get_derivative((i + 1) * row_vector_count * dual_lane_count + j); }

  /// Writes all vectors to `out`.
  void store_derivatives(double* out) const {
    for_each_vector([&](int k) { reinterpret_cast<DualLanes*>(out)[k] = vectors[k]; });
  }

  /// Returns f(*this).
  Dual compose(UnaryDerivatives f) const {
    Dual result = scale(f.value, f.first);
    result.add_outer_products(f.second / 2, *this, *this);
    return result;
  }

  /// Returns f(a, b).
  static Dual compose(const Dual& a, const Dual& b, const BinaryDerivatives& f) {
    Dual result = combine(f.value, f.x, a, f.y, b);
    result.add_outer_products(f.xx / 2, a, a);
    result.add_outer_products(f.xy, a, b);
    result.add_outer_products(f.yy / 2, b, b);
    return result;
  }

  friend Dual operator+(const Dual& a) { return a; }
  friend Dual operator-(const Dual& a) { return a.scale(-a.value, -1); }
  friend Dual operator+(const Dual& a, const Dual& b) { return combine(a.value + b.value, 1, a, 1, b); }
  friend Dual operator-(const Dual& a, const Dual& b) { return combine(a.value - b.value, 1, a, -1, b); }

  friend Dual operator*(const Dual& a, const Dual& b) {
    Dual result = combine(a.value * b.value, b.value, a, a.value, b);
    result.add_outer_products(1, a, b);
    return result;
  }

  friend Dual operator/(const Dual& a, const Dual& b) {
    const double inverse = 1 / b.value;
    const double quotient = a.value / b.value;
    Dual result = combine(quotient, inverse, a, -quotient * inverse, b);
    result.add_outer_products(-inverse, result, b);
    return result;
  }

  friend Dual operator+(const Dual& a, double b) { return a.scale(a.value + b, 1); }
  friend Dual operator+(double a, const Dual& b) { return b + a; }
  friend Dual operator-(const Dual& a, double b) { return a.scale(a.value - b, 1); }
  friend Dual operator-(double a, const Dual& b) { return b.scale(a - b.value, -1); }
  friend Dual operator*(const Dual& a, double b) { return a.scale(a.value * b, b); }
  friend Dual operator*(double a, const Dual& b) { return b * a; }
  friend Dual operator/(const Dual& a, double b) { return a.scale(a.value / b, 1 / b); }
  friend Dual operator/(double a, const Dual& b) {
    const double inverse = 1 / b.value;
    const double quotient = a / b.value;
    return b.compose({quotient, -quotient * inverse, 2 * quotient * inverse * inverse});
  }

  Dual& operator+=(const auto& b) { return *this = *this + b; }
  Dual& operator-=(const auto& b) { return *this = *this - b; }
  Dual& operator*=(const auto& b) { return *this = *this * b; }
  Dual& operator/=(const auto& b) { return *this = *this / b; }

  friend bool operator==(const Dual& a, const Dual& b) { return a.value == b.value; }
  friend std::partial_ordering operator<=>(const Dual& a, const Dual& b) { return a.value <=> b.value; }

  template <class Char>
  friend std::basic_ostream<Char>& operator<<(std::basic_ostream<Char>& stream, const Dual& a) {
    return stream << a.value;
  }

  /// Returns the value without its derivatives, for an index or a message.
  friend double get_value(const Dual& a) { return a.value; }

  // clang-format off
#define RIDABLE_SMOOTH(name) friend Dual name(const Dual& a) { return a.compose(derivatives::name(a.value)); }
  RIDABLE_FOR_EACH_SMOOTH_FUNCTION(RIDABLE_SMOOTH)
#undef RIDABLE_SMOOTH
#define RIDABLE_PIECEWISE_CONSTANT(name) friend auto name(const Dual& a) { return std::name(a.value); }
  RIDABLE_PIECEWISE_CONSTANT(floor) RIDABLE_PIECEWISE_CONSTANT(ceil) RIDABLE_PIECEWISE_CONSTANT(round)
  RIDABLE_PIECEWISE_CONSTANT(isfinite) RIDABLE_PIECEWISE_CONSTANT(isinf) RIDABLE_PIECEWISE_CONSTANT(isnan)
#undef RIDABLE_PIECEWISE_CONSTANT

  friend Dual pow(const Dual& a, double b) { return a.compose(derivatives::pow(a.value, b)); }
  // clang-format on

  /// 0^b is constant for b > 0.
  friend Dual pow(const Dual& a, const Dual& b) {
    if (a.value == 0 && b.value > 0) return a.is_constant() ? Dual() : pow(a, b.value);
    return b.is_constant() ? pow(a, b.value) : compose(a, b, derivatives::variable_pow(a.value, b.value));
  }
  friend Dual hypot(const Dual& a, const Dual& b) { return compose(a, b, derivatives::hypot(a.value, b.value)); }
  friend Dual atan2(const Dual& a, const Dual& b) { return compose(a, b, derivatives::atan2(a.value, b.value)); }
  friend Dual max(const Dual& a, const Dual& b) { return a < b ? b : a; }
  friend Dual min(const Dual& a, const Dual& b) { return b < a ? b : a; }
  friend Dual abs(const Dual& a) { return a.scale(std::abs(a.value), std::copysign(1.0, a.value)); }
  friend Dual fabs(const Dual& a) { return abs(a); }

 private:
  static void for_each_vector(const auto& visit) {
    if constexpr (Order == 1) {
#pragma GCC unroll 16
      for (int k = 0; k < vector_count; ++k) visit(k);
    } else {
      for (int k = 0; k < vector_count; ++k) visit(k);
    }
  }

  bool is_constant() const {
    bool is_zero = true;
    for (int i = 0; i < vector_count * dual_lane_count; ++i) is_zero &= get_derivative(i) == 0;
    return is_zero;
  }

  Dual scale(double new_value, double factor) const {
    Dual result(new_value);
    for_each_vector([&](int k) { result.vectors[k] = factor * vectors[k]; });
    return result;
  }

  static Dual combine(double value, double a_factor, const Dual& a, double b_factor, const Dual& b) {
    Dual result(value);
    for_each_vector([&](int k) { result.vectors[k] = a_factor * a.vectors[k] + b_factor * b.vectors[k]; });
    return result;
  }

  // Adds factor (u v' + v u') to the Hessian, for the gradients u of `a` and v of `b`.
  void add_outer_products(double factor, const Dual& a, const Dual& b) {
    for (int i = 0; Order == 2 && i < N; ++i) {
      for (int k = 0; k < row_vector_count; ++k) {
        vectors[(i + 1) * row_vector_count + k] +=
            factor * a.get_derivative(i) * b.vectors[k] + factor * b.get_derivative(i) * a.vectors[k];
      }
    }
  }
};

}  // namespace ridable::autodiff

template <int N, int Order>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): Dual is one of this library's types
struct std::numeric_limits<ridable::autodiff::Dual<N, Order>> : std::numeric_limits<double> {};

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
template <int N, int Order>
struct Eigen::NumTraits<ridable::autodiff::Dual<N, Order>> : NumTraits<double> {
  using Real = ridable::autodiff::Dual<N, Order>;
  using NonInteger = Real;
  using Nested = Real;
  enum { RequireInitialization = 1 };
};

template <int N, int Order, class Operation>
struct Eigen::ScalarBinaryOpTraits<ridable::autodiff::Dual<N, Order>, double, Operation> {
  using ReturnType = ridable::autodiff::Dual<N, Order>;
};

template <int N, int Order, class Operation>
struct Eigen::ScalarBinaryOpTraits<double, ridable::autodiff::Dual<N, Order>, Operation> {
  using ReturnType = ridable::autodiff::Dual<N, Order>;
};
// NOLINTEND(readability-identifier-naming)
