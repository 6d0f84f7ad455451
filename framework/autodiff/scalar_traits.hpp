// Makes Traced and std::complex<Traced> scalars of Eigen that mix with real and complex data.
#pragma once

#include <ridable/framework/autodiff/traced.hpp>
#include <ridable/framework/linalg/views.hpp>

#include <concepts>

namespace ridable::autodiff {

using TracedComplex = std::complex<Traced>;

template <class T>
concept TracedScalar = std::same_as<T, Traced> || std::same_as<T, TracedComplex>;
template <class T>
concept DataScalar = std::same_as<T, double> || std::same_as<T, Complex>;
template <class T>
concept ComplexScalar = std::same_as<T, Complex> || std::same_as<T, TracedComplex>;
template <class A, class B>
concept MixedScalars = (TracedScalar<A> && DataScalar<B>) || (DataScalar<A> && TracedScalar<B>);
template <class Expression>
concept TracedExpression = TracedScalar<typename Eigen::internal::traits<Expression>::Scalar>;

/// The traced scalar and the data scalar of the smallest field that contains all `Scalars`.
template <class... Scalars>
using ToTraced = std::conditional_t<(ComplexScalar<Scalars> || ...), TracedComplex, Traced>;
template <class... Scalars>
using ToData = std::conditional_t<(ComplexScalar<Scalars> || ...), Complex, double>;

/// Converts a real or complex scalar to the traced scalar of the same field, as std::complex's operators require.
template <class Scalar>
ToTraced<Scalar> to_traced(const Scalar& a) {
  return a;
}

inline Complex get_value(const TracedComplex& a) { return {a.real().value, a.imag().value}; }

#define RIDABLE_MIXED_OPERATOR(symbol)                                    \
  template <class A, class B>                                             \
    requires MixedScalars<A, B> && (ComplexScalar<A> || ComplexScalar<B>) \
  TracedComplex operator symbol(const A& a, const B& b) {                 \
    return to_traced(a) symbol to_traced(b);                              \
  }
RIDABLE_MIXED_OPERATOR(+)
RIDABLE_MIXED_OPERATOR(-)
RIDABLE_MIXED_OPERATOR(*)
RIDABLE_MIXED_OPERATOR(/)
#undef RIDABLE_MIXED_OPERATOR

inline TracedComplex pow(const TracedComplex& z, const Traced& p) {
  if (p.is_constant() && p == round(p) && abs(p) < 1e9) return std::pow(z, static_cast<int>(p.value));
  const Traced angle = p * atan2(z.imag(), z.real());
  return pow(hypot(z.real(), z.imag()), p) * TracedComplex(cos(angle), sin(angle));
}

}  // namespace ridable::autodiff

// The generic versions of these functions have special cases on the axes, in which a derivative is lost.
// NOLINTBEGIN(bugprone-std-namespace-modification, readability-inconsistent-declaration-parameter-name)
template <>
inline ridable::autodiff::Traced std::abs(const ridable::autodiff::TracedComplex& z) {
  return hypot(z.real(), z.imag());
}
template <>
inline ridable::autodiff::TracedComplex std::pow(const ridable::autodiff::TracedComplex& z,
                                                 const ridable::autodiff::Traced& p) {
  return ridable::autodiff::pow(z, p);
}
template <>
inline ridable::autodiff::TracedComplex std::sqrt(const ridable::autodiff::TracedComplex& z) {
  return ridable::autodiff::pow(z, 0.5);
}
namespace std {
// Without this overload, pow(z, 1.5) would select the one for an int exponent.
template <same_as<ridable::autodiff::TracedComplex> Z>
Z pow(const Z& z, double p) {
  return ridable::autodiff::pow(z, p);
}
}  // namespace std
// NOLINTEND(bugprone-std-namespace-modification, readability-inconsistent-declaration-parameter-name)

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
template <>
struct Eigen::internal::sqrt_impl<ridable::autodiff::TracedComplex> {
  static auto run(const ridable::autodiff::TracedComplex& z) { return std::sqrt(z); }
};

template <>
struct Eigen::NumTraits<ridable::autodiff::Traced> : GenericNumTraits<ridable::autodiff::Traced> {
  using Literal = double;
  enum { AddCost = 4, MulCost = 4 };
  static Real dummy_precision() { return NumTraits<double>::dummy_precision(); }
};

template <class A, class B, class Operation>
  requires ridable::autodiff::MixedScalars<A, B>
struct Eigen::ScalarBinaryOpTraits<A, B, Operation> {
  using ReturnType = ridable::autodiff::ToTraced<A, B>;
};
// NOLINTEND(readability-identifier-naming)
