// The scalar with which a cost is called.
//
// A Traced is a function u of one variable on the tape, its slot, and stores u, u' and u''. Elementary functions, and
// arithmetic with constants or within one slot, apply the chain rule in place (preaccumulation: Griewank and Walther,
// "Evaluating Derivatives", 2008, chapter 10). Only an operation on two different slots adds a node to the tape.
#pragma once

#include <ridable/framework/autodiff/scalar_derivatives.hpp>
#include <ridable/framework/base/api.hpp>

#include <compare>
#include <cstdint>
#include <iosfwd>
#include <limits>

namespace ridable::autodiff {

class Tape;

/// The high 32 bits identify a recording, and are 0 for a constant. The low 32 bits are a slot and the flags below.
using Key = std::uint64_t;
constexpr std::uint32_t general_flag = 1U << 31;  ///< u' and u'' are arbitrary; otherwise u' = +-1 and u'' = 0
constexpr std::uint32_t negated_flag = 1U << 30;  ///< u' = -1, unless general_flag is set
constexpr std::uint32_t coupled_flag = 1U << 29;  ///< in Node::right: the mixed second derivative is stored
constexpr std::uint32_t slot_mask = coupled_flag - 1;

/// A function of two slots. Its partials are u' and u'' for each general operand, then any mixed derivative.
struct Node {
  std::uint32_t left, right;
};

/// The write position of this thread's recording.
struct Recorder {
  Tape* tape = nullptr;
  Key next_key = 0;
  Node* next_node = nullptr;
  Node* node_limit = nullptr;
  double* next_partial = nullptr;
};
RIDABLE_API extern constinit thread_local Recorder recorder;

/// Advances recorder.node_limit, which may move the tape's storage.
RIDABLE_API void reserve_nodes();

/// Converts from double but not to it, since that would drop the derivatives.
struct Traced {
  double value = 0;
  double first = 0;
  double second = 0;
  Key key = 0;

  /// The key of a result with an operand from another recording or thread. It propagates to the cost, so the error is
  /// thrown on the solver's thread and not inside a parallel region.
  static constexpr Key invalid_key = ~Key{0};
  /// The key of numeric_limits<Traced>::min(); see operator<=.
  static constexpr Key underflow_threshold_key = 1;

  constexpr Traced() = default;
  constexpr Traced(double constant) : value(constant) {}
  constexpr Traced(double value, double first, double second, Key key)
      : value(value), first(first), second(second), key(key) {}

  /// Returns output `index` of an operation whose outputs have consecutive keys, or are constant if `first_key` is 0.
  static Traced make_output(double value, Key first_key, Key index = 0) {
    return first_key == 0 ? Traced(value) : Traced(value, 1, 0, first_key + index);
  }

  bool is_constant() const { return key >> 32 == 0; }

  /// Returns f(*this).
  Traced compose(UnaryDerivatives f) const {
    return {f.value, f.first * first, f.second * (first * first) + f.first * second, key | general_flag};
  }

  /// Returns f(a, b).
  static Traced compose(const Traced& a, const Traced& b, const BinaryDerivatives& f) {
    return join<true>(f.value, a.compose({0, f.x, f.xx}), b.compose({0, f.y, f.yy}), f.xy * a.first * b.first);
  }

  friend Traced operator+(const Traced& a) { return a; }
  friend Traced operator-(const Traced& a) { return {-a.value, -a.first, -a.second, a.key ^ negated_flag}; }
  [[gnu::always_inline]] friend Traced operator+(const Traced& a, const Traced& b) {
    return join<false>(a.value + b.value, a, b, 0);
  }
  [[gnu::always_inline]] friend Traced operator-(const Traced& a, const Traced& b) { return a + -b; }

  [[gnu::always_inline]] friend Traced operator*(const Traced& a, const Traced& b) {
    // A weight of 0 removes a term even if its derivative is infinite.
    if ((a.is_constant() && a.value == 0) || (b.is_constant() && b.value == 0)) return a.value * b.value;
    return join<true>(a.value * b.value, a.scale(b.value), b.scale(a.value), a.first * b.first);
  }

  [[gnu::always_inline]] friend Traced operator/(const Traced& a, const Traced& b) {
    const double f = a.value / b.value;
    const double inverse = 1 / b.value;
    return join<true>(f, a.scale(inverse), b.compose({0, -f * inverse, 2 * f * (inverse * inverse)}),
                      -inverse * inverse * a.first * b.first);
  }

  [[gnu::always_inline]] Traced& operator+=(const Traced& b) { return *this = *this + b; }
  [[gnu::always_inline]] Traced& operator-=(const Traced& b) { return *this = *this - b; }
  [[gnu::always_inline]] Traced& operator*=(const Traced& b) { return *this = *this * b; }
  [[gnu::always_inline]] Traced& operator/=(const Traced& b) { return *this = *this / b; }

  friend bool operator==(const Traced& a, const Traced& b) { return a.value == b.value; }
  friend std::partial_ordering operator<=>(const Traced& a, const Traced& b) { return a.value <=> b.value; }

  /// Eigen skips a Householder reflection if a squared norm is <= min(). That would lose a variable's derivatives.
  friend bool operator<=(const Traced& a, const Traced& b) {
    return a.value <= b.value && (b.key != underflow_threshold_key || a.is_constant());
  }

  template <class Char>
  friend std::basic_ostream<Char>& operator<<(std::basic_ostream<Char>& stream, const Traced& a) {
    return stream << a.value;
  }

 private:
  Traced scale(double factor) const { return {0, factor * first, factor * second, key | general_flag}; }

  // `a` and `b` hold the result's derivatives with respect to their slots, and `mixed` the mixed second derivative.
  template <bool IsCoupled>
  [[gnu::always_inline]] static Traced join(double value, const Traced& a, const Traced& b, double mixed) {
    if (b.is_constant()) return {value, a.first, a.second, a.key};
    if (a.is_constant()) return {value, b.first, b.second, b.key};
    if (((a.key ^ b.key) & ~Key{general_flag | negated_flag}) == 0) {
      return {value, a.first + b.first, a.second + b.second + 2 * mixed, a.key | general_flag};
    }
    if (((a.key ^ recorder.next_key) | (b.key ^ recorder.next_key)) >> 32 != 0) [[unlikely]] {
      return {value, 1, 0, invalid_key};
    }
    if (recorder.next_node == recorder.node_limit) [[unlikely]] {
      reserve_nodes();
    }
    if (((a.key | b.key) & general_flag) != 0) {
      double* partials = b.write_partials(a.write_partials(recorder.next_partial));
      if (IsCoupled) *partials++ = mixed;
      recorder.next_partial = partials;
    }
    *recorder.next_node++ = {static_cast<std::uint32_t>(a.key),
                             static_cast<std::uint32_t>(b.key) | (IsCoupled ? coupled_flag : 0)};
    return {value, 1, 0, recorder.next_key++};
  }

  [[gnu::always_inline]] double* write_partials(double* out) const {
    if ((key & general_flag) == 0) return out;
    out[0] = first;
    out[1] = second;
    return out + 2;
  }
};

/// Returns the value without its derivatives, for an index or a message.
inline double get_value(const Traced& a) { return a.value; }
inline double get_value(double a) { return a; }

// clang-format off
#define RIDABLE_SMOOTH(name) inline Traced name(const Traced& a) { return a.compose(derivatives::name(a.value)); }
RIDABLE_FOR_EACH_SMOOTH_FUNCTION(RIDABLE_SMOOTH)
#undef RIDABLE_SMOOTH

#define RIDABLE_PIECEWISE_CONSTANT(Result, name) inline Result name(const Traced& a) { return std::name(a.value); }
RIDABLE_PIECEWISE_CONSTANT(Traced, floor) RIDABLE_PIECEWISE_CONSTANT(Traced, ceil)
RIDABLE_PIECEWISE_CONSTANT(Traced, round) RIDABLE_PIECEWISE_CONSTANT(bool, isfinite)
RIDABLE_PIECEWISE_CONSTANT(bool, isinf) RIDABLE_PIECEWISE_CONSTANT(bool, isnan)
#undef RIDABLE_PIECEWISE_CONSTANT

inline Traced pow(const Traced& a, const Traced& b) {
  if (b.is_constant()) return a.compose(derivatives::pow(a.value, b.value));
  return Traced::compose(a, b, derivatives::variable_pow(a.value, b.value));
}
// clang-format on

inline Traced hypot(const Traced& a, const Traced& b) {
  return Traced::compose(a, b, derivatives::hypot(a.value, b.value));
}
inline Traced atan2(const Traced& a, const Traced& b) {
  return Traced::compose(a, b, derivatives::atan2(a.value, b.value));
}

/// Orders equal values as if every slot were slightly larger. So max, min and abs all choose the same side of a kink,
/// and a smooth combination such as max(s, 0) + log1p(exp(-abs(s))) has its exact derivatives at s = 0.
inline bool is_less_after_perturbation(const Traced& a, const Traced& b) {
  if (a.value != b.value) return a.value < b.value;
  return a.first != b.first ? a.first < b.first : a.second < b.second;
}

inline Traced max(const Traced& a, const Traced& b) { return is_less_after_perturbation(a, b) ? b : a; }
inline Traced min(const Traced& a, const Traced& b) { return is_less_after_perturbation(b, a) ? b : a; }
inline Traced abs(const Traced& a) {
  return a.value == 0 ? max(a, -a) + 0.0 : a.compose({std::abs(a.value), std::copysign(1.0, a.value), 0});
}
inline Traced fabs(const Traced& a) { return abs(a); }

}  // namespace ridable::autodiff

template <>
struct std::numeric_limits<ridable::autodiff::Traced> : std::numeric_limits<double> {
  using Traced = ridable::autodiff::Traced;
  static constexpr Traced min() { return {numeric_limits<double>::min(), 0, 0, Traced::underflow_threshold_key}; }
  static constexpr Traced max() { return numeric_limits<double>::max(); }
  static constexpr Traced lowest() { return numeric_limits<double>::lowest(); }
  static constexpr Traced epsilon() { return numeric_limits<double>::epsilon(); }
  static constexpr Traced infinity() { return numeric_limits<double>::infinity(); }
};
