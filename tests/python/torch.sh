#!/usr/bin/env bash
# Usage: torch.sh [PYTEST_ARGUMENT...]
# Runs the tests of autodiff="torch" on the package that `./run test` has built. PyPI's PyTorch takes 8 GB with its CUDA
# libraries, so this installs conda-forge's CPU build in build/torch. Requires micromamba.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
prefix=$root/build/torch
version=$("$root/build/venv/bin/python" -c 'import sysconfig; print(sysconfig.get_python_version())')
[[ -x $prefix/bin/pytest ]] ||
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "python=$version" pytorch-cpu numpy pytest scipy

export PYTHONPATH=$root/build/python
"$prefix/bin/python" -c 'import torch' # the tests would skip if this failed
"$prefix/bin/pytest" -q -p no:cacheprovider -k torch "$root"/tests/python/test_{autodiff,device,least_squares,user_cost}.py "$@"
