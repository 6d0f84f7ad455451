#!/usr/bin/env bash
# Usage: latest-libraries.sh BUILD
# Builds the library, the CLI and the Python package, unoptimized, with the latest Eigen, fmt, fast_float, Highway and
# Spectra from conda-forge, and checks problems with known answers. Requires micromamba.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
mkdir -p "$1"
build=$(realpath "$1")
prefix=$build/libraries
header_directories=(eigen3 fmt fast_float hwy)

install_latest() { micromamba "$1" --yes --quiet --prefix "$prefix" --channel conda-forge --no-deps "${@:2}"; }
install_latest create eigen fmt fast_float libhwy
if install_latest install spectralib; then
  header_directories+=(Spectra)
else
  echo "WARNING: could not install spectralib, so the latest Spectra is not checked."
fi
basename --suffix=.json "$prefix"/conda-meta/*.json
python3 -m venv "$build/venv"
"$build/venv/bin/pip" install --quiet --disable-pip-version-check --upgrade nanobind numpy

cmake --fresh -S "$root" -B "$build" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_BUILD_TYPE=Debug \
  -DCMAKE_CXX_FLAGS_DEBUG=-O0 -DRIDABLE_WARNINGS_AS_ERRORS=ON -DRIDABLE_BUILD_PYTHON=ON \
  -DPython_EXECUTABLE="$build/venv/bin/python"
cmake --build "$build" --parallel "$(nproc)" -- -k 0

# ccache makes the paths below the checkout relative to the build directory.
ninja -C "$build" -t deps | sed -n 's/^    //p' | sort -u | (cd "$build" && xargs -d '\n' realpath) >"$build/headers.txt"
for directory in "${header_directories[@]}"; do
  if ! grep -qF "$prefix/include/$directory/" "$build/headers.txt" ||
    grep -F "/include/$directory/" "$build/headers.txt" | grep -vF "$prefix/"; then
    echo "Expected the build to include $directory only from $prefix."
    exit 1
  fi
done

rm -rf "$build/installed"
cmake --install "$build" --prefix "$build/installed" >/dev/null
(cd "$build/installed/include" && find ridable -name '*.hpp' ! -name mpi.hpp | sed 's/.*/#include <&>/' |
  "${CXX:-c++}" -std=c++23 -fsyntax-only -Wall -Wextra -Werror -I. -isystem "$prefix/include/eigen3" -xc++ -)

# CMake omits directories inside the build tree from the installed search path.
export LD_LIBRARY_PATH=$prefix/lib
cd "$build"
PYTHONPATH=python venv/bin/python - <<'PYTHON'
import json, os, subprocess

import numpy as np
import ridable

# The second difference matrix has the eigenvalues 2 - 2 cos(k pi / (n + 1)).
n = 40
matrix = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
eigenvalue = 2 + 2 * np.cos(np.pi / (n + 1))
np.savetxt("matrix.csv", matrix, delimiter=",")
with open("matrix.mtx", "w") as file:
    print(f"%%MatrixMarket matrix coordinate real general\n{n} {n} {3 * n - 2}", file=file)
    file.writelines(f"{i + 1} {j + 1} {matrix[i, j]}\n" for i, j in np.argwhere(matrix))
np.savetxt("cycle.edges", [(i, (i + 1) % n) for i in range(n)], fmt="%d")

for instruction_set in ("baseline", "avx2", "avx512"):
    def solve(spec):
        environment = os.environ | {"RIDABLE_SIMD": instruction_set}
        return json.loads(subprocess.check_output(["bin/ridable", "solve", spec, "--json"], env=environment))

    for path in ("matrix.csv", "matrix.mtx"):
        np.testing.assert_allclose(solve(f"eigenvector:file={path}")["metrics"]["eigenvalue"], eigenvalue, rtol=1e-12)
    assert solve("maxcut:file=cycle.edges")["metrics"]["cut"] == n
    for spec in ("phase-retrieval:model=cdp,n=60", "phase-retrieval:n=16", "spd-mean", "ica"):
        assert solve(spec)["recovered"], (spec, instruction_set)

# The start is an exact saddle, in a dimension at which Lanczos finds the direction of negative curvature.
diagonal = np.arange(1.0, 301)
result = ridable.minimize(
    ridable.Sphere(300), lambda x: diagonal @ x**2, lambda x: 2 * diagonal * x, start=np.eye(300)[1]
)
np.testing.assert_allclose(result.cost, 1, rtol=1e-10)
print("The latest libraries give the expected results.")
PYTHON
