#!/usr/bin/env bash
# Usage: installed.sh BUILD
# Installs BUILD outside the checkout, relocates the prefix, and builds and runs the examples against it.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT

cmake --install "$1" --prefix "$work_directory/first" >/dev/null
mv "$work_directory/first" "$work_directory/moved prefix"
cp -r "$root/examples/quickstart" "$work_directory"
if [[ -e $1/bin/ridable ]]; then "$work_directory/moved prefix/bin/ridable" list >/dev/null; fi

"$root/tests/package/components.sh" "$work_directory/moved prefix"

# An empty entry would load libraries from the working directory, and RPATH would override LD_LIBRARY_PATH.
if find "$1"/{bin,lib} "$work_directory/moved prefix" -type f \( -name ridable -o -name 'libridable*' \) \
  -exec readelf --dynamic {} + | grep -E '\(RPATH\)|\(RUNPATH\).*(\[:|::|:\]|\[\])'; then
  echo "Expected a RUNPATH without empty entries."
  exit 1
fi

# Eigen allocates differently under -march=native, which the sanitizer would detect at the library boundary.
for flags in "" -march=native; do
  build=$work_directory/build$flags
  cmake -S "$work_directory/quickstart" -B "$build" -G Ninja -DCMAKE_PREFIX_PATH="$work_directory/moved prefix" \
    -DCMAKE_CXX_FLAGS="-fsanitize=address $flags"
  cmake --build "$build"
  "$build/quickstart"
done

if ninja -C "$build" -t deps | grep -E "$root/|/(fmt|hwy|tbb|Spectra|nlohmann|fast_float)/"; then
  echo "The quickstart includes the headers listed above; expected only installed headers and Eigen's."
  exit 1
fi

if [[ -e "$work_directory/moved prefix/include/ridable/framework/driver" ]]; then
  echo "include/ridable/framework/driver is installed; expected no private headers."
  exit 1
fi
(cd "$work_directory/moved prefix/include" && find ridable -name '*.hpp' ! -name mpi.hpp |
  sed 's/.*/#include <&>/' | "${CXX:-c++}" -std=c++23 -fsyntax-only -I. -I/usr/include/eigen3 -xc++ -)

cmake -S "$root/examples/autodiff" -B "$work_directory/autodiff" -G Ninja \
  -DCMAKE_PREFIX_PATH="$work_directory/moved prefix"
cmake --build "$work_directory/autodiff"
"$work_directory/autodiff/autodiff"

# Runs the commands in docs/plugins.md with CXX, and with clang++-22 if it is installed.
[[ -e $1/bin/ridable ]] || exit 0
sed -n '/^```bash$/,/^```$/{/^```/!p}' "$root/docs/plugins.md" >"$work_directory/tutorial"
export PATH="$work_directory/moved prefix/bin:$PATH" CXXFLAGS=-march=native
for compiler in "${CXX:-c++}" $(command -v clang++-22); do
  cp -r "$root/examples/plugin" "$work_directory"
  (cd "$work_directory/plugin" && CXX=$compiler CMAKE_GENERATOR=Ninja bash -ex ../tutorial)
  rm -r "$work_directory/plugin"
done
