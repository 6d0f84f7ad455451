#!/usr/bin/env bash
# Usage: rejected_costs.sh COMPILER [FLAG...]
# Checks that a cost with a wrong signature gives one error, and that costs which would lose derivatives do not compile.
set -euo pipefail
compiler=("$@")

# Compiles one problem for each argument, and prints the errors.
print_errors() {
  {
    echo '#include <ridable/framework/autodiff.hpp>
          #include <ridable/manifolds/euclidean.hpp>
          #include <Eigen/Eigenvalues>
          int main() {'
    printf 'ridable::make_autodiff_problem(ridable::EuclideanMatrices(2, 2), %s).make_evaluator();\n' "$@"
    echo '}'
  } | { LC_ALL=C "${compiler[@]}" -std=c++23 -fsyntax-only -xc++ - 2>&1 || true; } | grep 'error: '
}

set -- '[](const Eigen::MatrixXd& x) { return x.sum(); }' \
  '[](auto x) -> double { return x.sum(); }' \
  '[](auto x) { return get_value(x.sum()); }' \
  '[](auto x) { return x.transpose(); }' \
  '[](auto x) { return std::complex(x(0), x(1)); }' \
  '[](auto x, auto y) { return x(0) + y(0); }' \
  '[](auto x) mutable { return x(0); }'
errors=$(print_errors "$@")
echo "$errors"
[[ $(wc -l <<<"$errors") == "$#" && $(grep -c 'expected a cost of the form' <<<"$errors") == "$#" ]]

errors=$(print_errors '[](auto x) { const double entry = x(0); return entry * x(1); }' \
  '[](auto x) { return x.jacobiSvd().singularValues()[0]; }' \
  '[](auto x) { return x.template topLeftCorner<2, 2>().eigenvalues()[0].real(); }')
echo "$errors"
grep -qE "(cannot convert|no viable conversion).*Traced.* to .*double" <<<"$errors"
[[ $(grep -c 'stops when its values converge' <<<"$errors") == 2 ]]
