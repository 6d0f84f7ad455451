#pragma once

#include <functional>
#include <type_traits>
#include <utility>

namespace ridable {

/// The functions that a user supplies.
enum class FunctionRole {
  prepare,
  cost,
  gradient,
  hessian,
  preconditioner,
  symmetry_direction,
  certifies,
  batch_cost,
  batch_gradient,
  batch_hessian,
  constraint_values,
  constraint_gradient,
  penalty_value,
  penalty_prox,
  callback,
};

/// Fails to compile, with the signature that `Role` requires. The bracketed argument is the result of `prepare`.
template <FunctionRole Role>
void reject_signature() {
  using enum FunctionRole;
  static_assert(Role != prepare, "prepare must be [](auto x) { return shared; }");
  static_assert(Role != cost, "cost must be [](auto x [, auto& shared]) -> double");
  static_assert(Role != gradient, "gradient must be [](auto x [, auto& shared], auto out) { out = ...; }");
  static_assert(Role != hessian, "hessian must be [](auto x, auto v [, auto& shared], auto out) { out = ...; }");
  static_assert(Role != preconditioner,
                "preconditioner must be [](auto x, auto g [, auto& shared], auto out) { out = ...; }");
  static_assert(Role != symmetry_direction,
                "symmetries.direction must be [](auto x, Index k, auto out) { out = ...; }");
  static_assert(Role != certifies, "certifies must be [](auto x [, auto& shared], double tolerance) -> bool");
  static_assert(Role != batch_cost, "mini_batches.cost must be [](auto x, auto indices) -> double");
  static_assert(Role != batch_gradient,
                "mini_batches.gradient must be [](auto x, auto indices, auto out) { out = ...; }");
  static_assert(Role != batch_hessian,
                "mini_batches.hessian must be [](auto x, auto v, auto indices, auto out) { out = ...; }");
  static_assert(Role != constraint_values, "constrain: values must be [](auto x, auto out) { out = ...; }");
  static_assert(Role != constraint_gradient,
                "constrain: gradient must be [](auto x, auto weights, auto out) { out = ...; }");
  static_assert(Role != penalty_value, "penalize: value must be [](auto x) -> double");
  static_assert(Role != penalty_prox, "penalize: prox must be [](auto y, double step, auto out) { out = ...; }");
  static_assert(Role != callback,
                "callback must be [](const Progress& progress [, ConstSpan point]), and return bool or nothing");
}

/// A std::function for which a callable with another signature causes one compiler error, by reject_signature().
template <FunctionRole Role, class Signature>
class CheckedFunction;

template <FunctionRole Role, class Return, class... Arguments>
class CheckedFunction<Role, Return(Arguments...)> : public std::function<Return(Arguments...)> {
  using Base = std::function<Return(Arguments...)>;

 public:
  CheckedFunction() = default;

  template <class Callable>
  CheckedFunction(Callable callable) {
    if constexpr (std::is_constructible_v<Base, Callable>) {
      Base::operator=(std::move(callable));
    } else if constexpr (std::is_invocable_r_v<Return, Callable&, Arguments&...>) {  // has an `auto&` parameter
      Base::operator=([callable = std::move(callable)](Arguments... values) mutable { return callable(values...); });
    } else {
      reject_signature<Role>();
    }
  }
};

}  // namespace ridable
