import itertools
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.transform import Rotation

import ridable as rd

TRIDIAGONAL = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2]])


def make_unaligned(a):
    return np.frombuffer(b"." + a.astype(float).tobytes(), offset=1).reshape(a.shape)


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda a, t=t: a.astype(t) for t in ("u1", ">i4", "f2", ">f8", "g", "c8", object)),
        lambda a: np.repeat(a, 2, axis=1)[::-1, ::-2],
        lambda a: a.tolist(),
        lambda a: sparse.csc_matrix(a.astype("c8")),
        make_unaligned,
        pd.DataFrame,
        sparse.csr_array,
        sparse.dok_array,
        sparse.dia_matrix,
    ],
)
def test_accepts_any_matrix_type(convert):
    result = rd.solve("eigenvector", convert(TRIDIAGONAL))
    assert result.metrics["eigenvalue"] == pytest.approx(2 + np.sqrt(2))


def test_result_is_independent_of_memory_order(random):
    square = random.standard_normal((5, 5)) + 1j * random.standard_normal((5, 5))
    hermitian = np.asfortranarray(square + square.conj().T)
    result = rd.solve("eigenvector", hermitian)
    assert np.allclose(hermitian @ result.output, result.metrics["eigenvalue"] * result.output)
    teachers = np.linalg.qr(square.real)[0]
    assert np.array_equal(*(rd.solve("relu", teachers.copy(order)).point for order in "CF"))


@pytest.mark.parametrize("order", "CF")
def test_contiguous_doubles_are_not_copied(order):
    a = np.diag(np.arange(500.0)).copy(order)
    tracemalloc.start()
    rd.solve("eigenvector", a, max_iterations=1)
    peak_byte_count = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_byte_count < a.nbytes / 10


def make_problem_data(random):
    square = random.standard_normal((6, 6))
    axes = np.linalg.qr(square)[0]
    tall = random.standard_normal((60, 4))
    forms = random.standard_normal((8, 6, 6))
    samples = random.laplace(size=(3000, 6)) * (random.random((3000, 6)) < 0.3) @ axes + 1
    return {
        "eigenvector": (square + square.T, {}),
        "subspace": (square + square.T, {"k": 2}),
        "maxcut": (abs(square + square.T), {}),
        "community": (abs(square + square.T), {"labels": np.array([0.0, 0, 0, 1, 1, 1])}),
        "z2-sync": (square + square.T, {}),
        "phase-sync": (square + square.T + 1j * (square - square.T), {}),
        "relu": (axes, {}),
        "tensor": (np.einsum("ir,jr,kr,lr->ijkl", axes, axes, axes, axes, order="C"), {}),
        "ica": (samples, {}),
        "sparse-pca": (samples, {}),
        "dictionary": (samples - 1, {}),
        "phase-retrieval": (tall, {"magnitudes": abs(tall @ np.ones(4))}),
        "feasibility": (forms + forms.transpose(0, 2, 1), {}),
        "spd-mean": (forms @ forms.transpose(0, 2, 1), {}),
        "ordinal": (np.array([[1.0, 2, 3], [2, 1, 4], [4, 3, 1]]), {"test": np.array([[1.0, 2, 4]])}),
    }


@pytest.mark.parametrize("name", make_problem_data(np.random.default_rng(1)))
def test_array_input_matches_file_input_and_is_not_modified(name, random, tmp_path):
    data, keys = make_problem_data(random)[name]
    data = np.ascontiguousarray(data)
    original = data.copy()
    np.save(tmp_path / "data.npy", data)
    from_array = rd.solve(name, data, **keys)
    from_file = rd.solve(name, tmp_path / "data.npy", **keys)
    assert np.array_equal(data, original)
    assert not np.shares_memory(data, from_array.output)
    assert np.array_equal(from_array.output, from_file.output)
    assert from_array.metrics == from_file.metrics


def test_completion_treats_explicit_zero_as_observed():
    matrix = np.outer([1.0, 0, 2, 3], [1.0, 2, 3, 4])
    rows, columns = np.nonzero(1 - np.eye(4))
    result = rd.solve("completion", sparse.coo_array((matrix[rows, columns], (rows, columns))), rank=1)
    assert np.allclose(np.outer(result.output[:4], result.output[4:]), matrix, atol=1e-6)


def test_rotation_sync_accepts_float32_rows():
    truth = Rotation.from_rotvec(np.arange(12).reshape(4, 3)).as_matrix()
    edges = [(0, 1), (1, 2), (2, 3), (3, 0)]
    rows = np.float32([[i, j, *(truth[i].T @ truth[j]).ravel()] for i, j in edges])
    output = rd.solve("rotation-sync", rows).output
    assert np.allclose(output[0].T @ output[2], truth[0].T @ truth[2], atol=1e-5)


def test_pose_graph_accepts_rows_and_writes_files(tmp_path):
    # Two measurements of a step along x: the optimum is their mean with the weights 1 and 3.
    rows = [[4, 9, 1, 0, length, 0, 1, 0, 1, weight] for length, weight in [(1, 1), (2, 3)]]
    result = rd.solve("pose-graph", rows, output_files=[tmp_path / "poses.g2o", tmp_path / "poses.npy"])
    assert (result.names, result.metrics["proved"]) == (["4", "9"], True)
    assert np.allclose(result.output[1], [[1, 0, 1.75], [0, 1, 0]])
    assert np.array_equal(np.load(tmp_path / "poses.npy"), result.output)
    assert rd.solve("pose-graph", tmp_path / "poses.g2o").cost == pytest.approx(0.75)
    with pytest.raises(rd.InputError, match="would overwrite"):
        rd.solve("pose-graph", tmp_path / "poses.g2o", output_files=tmp_path / "poses.g2o")
    with pytest.raises(rd.InputError, match="must end in"):
        rd.solve("rotation-sync", output_files=tmp_path / "rotations.g2o")


def test_maxcut_timeout_between_stages_returns_consistent_rank():
    full_run = rd.solve("maxcut", n=400, rank=2, trace=True)
    assert full_run.metrics["rank"] > 2
    stage_ends = [a.iteration for a, b in pairwise(full_run.trace) if a.iteration == b.iteration]
    for stage_end in stage_ends[:3]:

        def delay_stage_end(progress, _, stage_end=stage_end):
            time.sleep(0.11 * (progress.iteration == stage_end))

        result = rd.solve("maxcut", n=400, rank=2, max_seconds=0.1, callback=delay_stage_end)
        assert (result.status, result.point.shape) == ("limit", (400, result.metrics["rank"]))


def test_loose_tolerance_does_not_certify_spurious_minimum():
    for seed in range(1, 5):
        result = rd.solve("phase-retrieval", n=32, m=100, tolerance=3e-2, seed=seed)
        assert result.status != "solved" or result.metrics["error"] < 0.01


def test_target_cost_terminates_deflation():
    result = rd.solve("tensor", n=5, mode="single", target=0)
    assert (result.status, result.iterations) == ("solved", 0)


def test_output_preserves_shape_and_does_not_alias_point(random):
    table = np.outer(random.uniform(1, 2, 5), random.uniform(1, 2, 4))
    table[0, 0] = np.nan
    assert rd.solve("completion", table, rank=1).output.shape == (9, 1)
    assert rd.solve("ordinal", items=5, dimension=1).output.shape == (5, 1)
    for result in rd.solve("eigenvector", TRIDIAGONAL), rd.minimize(rd.Sphere(3), np.sum):
        assert not np.shares_memory(result.point, result.output)


def test_non_integer_count_raises_type_error():
    with pytest.raises(TypeError, match=r"sizes of Sphere must be integers, got 3\.0"):
        rd.Sphere(3.0)
    with pytest.raises(TypeError, match="seeds must be an integer count"):
        rd.compare("relu", "cg", seeds=range(3))


@pytest.mark.parametrize("problem", ["phase-sync:n=50,noise=4", "rotation-sync:n=30", "ordinal:items=9"])
def test_callback_interrupt_terminates_all_stages(problem):
    for stop_index in range(rd.solve(problem).iterations):
        call_counter = itertools.count()
        rd.solve(
            problem,
            callback=lambda *_, call_counter=call_counter, stop_index=stop_index: next(call_counter) != stop_index,
        )
        assert next(call_counter) == stop_index + 1


def test_signal_handler_exception_aborts_setup():
    def raise_timeout(*_):
        raise TimeoutError

    previous_handler = signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
    try:
        with pytest.raises(TimeoutError):
            rd.solve("ica", sources=50, samples=100000, contrast="cumulant")
    finally:
        signal.signal(signal.SIGVTALRM, previous_handler)


def test_dataframe_columns_are_selected_by_name():
    edges = pd.DataFrame({"weight": [5, 6, 7], "source": [0, 1, 2], "target": [1, 2, 3]})
    assert rd.solve("maxcut", edges).metrics["cut"] == 18
    x = rd.solve("ordinal", pd.DataFrame({"far": [0], "anchor": [1], "near": [2]})).output
    y = rd.solve("ordinal", [[1, 2, 0]]).output
    assert np.array_equal(x, y)


def test_noisy_completion_reports_recovery():
    assert rd.solve("completion", rows=60, columns=60, rank=2, noise=0.01).recovered


def test_warm_start_from_solution_takes_no_iterations():
    first_result = rd.solve("subspace", TRIDIAGONAL, k=2)
    assert rd.solve("subspace", TRIDIAGONAL, k=2, start=first_result.point).iterations == 0


@pytest.mark.parametrize(
    ("name", "data", "keys", "message"),
    [
        ("eigenvector", [[1, np.nan], [0, 1]], {}, r"entry \[0, 1\] is nan"),
        ("eigenvector", sparse.csr_array([[1, 0], [0, np.inf]]), {}, r"entry \[1, 1\]"),
        ("maxcut", 1e-170 * TRIDIAGONAL, {}, r"must be 0 or in \[1e-60, 1e60\]"),
        ("eigenvector", np.triu(TRIDIAGONAL), {}, "not symmetric"),
        ("eigenvector", np.ma.masked_equal(TRIDIAGONAL, 0), {}, "masked"),
        ("eigenvector", np.zeros((0, 0)), {}, "empty"),
        ("eigenvector", [["a"]], {}, "no column of numbers"),
        ("eigenvector", "absent.csv", {}, "absent.csv"),
        ("eigenvector", TRIDIAGONAL, {"n": 3}, "generated"),
        ("eigenvector", TRIDIAGONAL, {"wich": "smallest"}, "did you mean 'which'"),
        ("eigenvector", TRIDIAGONAL, {"max_iteration": 3}, "did you mean 'max_iterations'"),
        ("eigenvector", None, {"n": TRIDIAGONAL}, "expected a number or a string, got an array"),
        ("eigenvectors", TRIDIAGONAL, {}, "did you mean 'eigenvector'"),
        ("rotation-sync", [[0, 1, 1, 0, 0, -1]], {}, "is not a rotation"),
    ],
)
def test_invalid_data_raises_input_error(name, data, keys, message):
    with pytest.raises(rd.InputError, match=message):
        rd.solve(name, data, **keys)


def test_solve_releases_gil():
    started, thread_ran = threading.Event(), []
    thread = threading.Thread(target=lambda: started.wait() and thread_ran.append(True))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # threads then switch only when the solve releases the GIL
    try:
        started.set()
        rd.solve("relu", solver="gd:step=1e-10", max_iterations=1e15, max_seconds=0.3)
        assert thread_ran
    finally:
        sys.setswitchinterval(interval)
    thread.join()


@pytest.mark.parametrize(
    "call",
    [
        'solve("relu", solver="gd:step=1e-10", max_iterations=1e15)',
        'compare("relu", "gd:step=1e-10", max_iterations=1e15)',
        'landscape("relu:units=8", starts=100000)',
        "landscape(Problem(Sphere(50), sum), starts=100000)",
    ],
)
def test_sigint_raises_keyboard_interrupt(call):
    script = f"""
import os, signal, threading
from ridable import *
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
{call}
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert process.returncode == -signal.SIGINT
    assert process.stderr.endswith(b"KeyboardInterrupt\n")


@pytest.mark.skipif(" avx2 " not in Path("/proc/cpuinfo").read_text(), reason="no AVX2")
def test_blis_selects_simd_kernels_on_any_avx2_cpu():
    script = "import ridable; ridable.solve('subspace', n=300, k=10)"
    environment = os.environ | {"BLIS_ARCH_DEBUG": "1", "RIDABLE_SIMD": "avx2"}
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert b"selecting sub-configuration" in process.stderr
    assert b"generic" not in process.stderr


def test_phase_retrieval_restarts_after_spurious_minimum(random):
    a, signal = random.standard_normal((420, 60)), random.standard_normal(60)

    def solve(magnitudes, **keys):
        return rd.solve("phase-retrieval", a, magnitudes=magnitudes, loss="intensity", **keys)

    exact = abs(a @ signal)
    spurious_seeds = [seed for seed in range(40) if solve(exact, seed=seed, starts=1).status == "minimum"]
    assert spurious_seeds
    for seed in spurious_seeds:
        output = solve(exact, seed=seed).output
        assert np.allclose(output * np.sign(output @ signal), signal)

    noisy = exact * random.uniform(0.7, 1.3, len(a))
    assert solve(noisy).iterations < 4 * solve(noisy, starts=1).iterations


def test_sparse_mass_matrix_is_not_densified():
    n = 50_000
    stiffness = sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(n, n))
    mass = sparse.diags_array([1 / 6, 4 / 6, 1 / 6], offsets=[-1, 0, 1], shape=(n, n))
    angle = np.pi / (n + 1)
    result = rd.solve("eigenvector", stiffness, mass=mass, which="smallest")
    assert result.cost == pytest.approx(12 * np.sin(angle / 2) ** 2 / (2 + np.cos(angle)), rel=1e-6, abs=0)
    x = rd.GeneralizedStiefel(mass, 2).random_point()
    assert np.allclose(x.T @ (mass @ x), np.eye(2))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("index", [2**32 + 1, 1 - 2**32])
def test_sparse_index_beyond_int32_is_rejected(axis, index):
    matrix = sparse.coo_array(np.diag([1.0, 2]))
    matrix.coords = tuple(indices.astype(np.int64) for indices in matrix.coords)
    assert rd.solve("eigenvector", matrix).cost == pytest.approx(-2)
    matrix.coords[axis][1] = index
    with pytest.raises(rd.InputError, match=f"indices in .* got {index}"):
        rd.solve("eigenvector", matrix)
