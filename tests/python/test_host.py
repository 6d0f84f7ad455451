"""Tests the package's interaction with the interpreter, NumPy and the environment."""

import os
import subprocess
import sys

import numpy as np
import pytest

import ridable as rd

DAEMON_SCRIPT = """
import sys, threading, time, types, numpy as np, ridable as rd

class SlowFinalizer:  # gives the thread time to request the GIL during finalization
    def __del__(self, sleep=time.sleep):
        sleep(0.1)

class BlockingArray:
    def __array__(self, dtype=None, copy=None):
        block_forever()

def block_forever(*arguments):
    started.set()
    while True:
        time.sleep(1e-3)

def cost(x):
    started.set()
    time.sleep(1e-3)
    return x[0]

def run_repeatedly():
    while True:
        {call}

sys.modules["finalizer"] = types.ModuleType("finalizer")
sys.modules["finalizer"].instance = SlowFinalizer()
started = threading.Event()
threading.Thread(target=run_repeatedly, daemon=True).start()
started.wait()
time.sleep(0.05)
sys.exit(7)
"""


def run_script(script, **variables):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, timeout=60)


@pytest.mark.parametrize(
    "call",
    [
        "started.set(); rd.solve('eigenvector', np.diag(np.arange(300.0)))",
        "rd.minimize(rd.Sphere(3), cost)",
        "rd.compare([rd.Problem(rd.Sphere(3), cost)], ['cg'], seeds=1000, threads=2)",
        "rd.landscape(rd.Problem(rd.Sphere(3), cost), starts=1000)",
        "rd.minimize(rd.Sphere(3), block_forever)",
        "rd.minimize(rd.Sphere(3), cost, start=BlockingArray())",
    ],
)
def test_exit_during_call_in_daemon_thread_keeps_exit_code(call):
    process = run_script(DAEMON_SCRIPT.format(call=call))
    assert (process.returncode, process.stderr) == (7, "")


def test_solves_in_atexit_handler_registered_before_import():
    script = "import atexit; atexit.register(lambda: print(rd.solve('eigenvector').succeeded)); import ridable as rd"
    assert run_script(script).stdout == "True\n"


@pytest.mark.parametrize("variables", [{"BLIS_ARCH_TYPE": "haswell"}, {"BLIS_ARCH_TYPE": "99", "BLIS_PACK_A": "1"}])
def test_ignores_blis_variables(variables):
    script = "import ridable; print(ridable.solve('subspace', n=300, k=10).succeeded)"
    actual, expected = (run_script(script, BLIS_ARCH_DEBUG="1", **extra) for extra in (variables, {}))
    assert (actual.stdout, actual.stderr) == ("True\n", expected.stderr)


@pytest.mark.parametrize("to_scalar", [np.ma.sum, lambda value: value])
def test_masked_cost_is_outside_domain(to_scalar):
    result = rd.minimize(rd.Euclidean(1), lambda x: to_scalar(9 * x - np.ma.log(x)), lambda x: 9 - 1 / x, start=[0.9])
    assert result.point == pytest.approx([1 / 9])


@pytest.mark.parametrize("convert", [lambda array: array, list, lambda array: array.astype(int)])
def test_masked_gradient_entry_equals_nan(convert):
    def solve(gradient):
        result = rd.minimize(rd.Euclidean(2, 2), lambda x: 0.0, lambda x: gradient)
        return result.status, result.message

    gradient = np.ma.array(np.zeros((2, 2)), mask=False)
    assert solve(convert(gradient)) == solve(gradient.data)
    gradient[1, 0] = np.ma.masked
    assert solve(convert(gradient)) == solve(gradient.filled(np.nan)) != solve(gradient.data)


def test_error_message_escapes_invalid_utf8(tmp_path):
    with pytest.raises(rd.InputError, match=r"caf\\xe9\.csv"):
        rd.solve("eigenvector", start=tmp_path / os.fsdecode(b"caf\xe9.csv"))
    with pytest.raises(rd.InputError, match=r"é\\xff"):
        rd.load_plugin(tmp_path / os.fsdecode(b"\xc3\xa9\xff.so"))
