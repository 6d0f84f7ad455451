#!/usr/bin/env bash
# Usage: wrong_signatures.sh COMPILER [FLAG...]
# Checks that each function with a wrong signature gives one error, which names the expected signature.
set -euo pipefail

errors=$({ LC_ALL=C "$@" -std=c++23 -fsyntax-only -xc++ - 2>&1 || true; } <<'SOURCE' | grep 'error: '
#include <ridable/framework/make_problem.hpp>
#include <ridable/framework/run_options.hpp>
#include <ridable/manifolds/sphere.hpp>

int main() {
  const ridable::Sphere sphere(3);
  make_problem(sphere, {.cost = [](auto x) { return x; },
                        .gradient = [](auto x) { return 2 * x; },
                        .hessian = [](auto, auto v) { return v; }});
  make_problem(sphere, [](auto x) { return 2 * x; }, {.preconditioner = [](auto, auto g, auto out) { out = g; }});
  make_problem(sphere, [] { return 1; }, {});
  ridable::RunOptions{.callback = [](int) {}};
}
SOURCE
)
echo "$errors"
for name in cost gradient hessian preconditioner prepare callback; do
  grep -qF "$name must be [](" <<<"$errors"
done
[[ $(wc -l <<<"$errors") == 6 ]]
