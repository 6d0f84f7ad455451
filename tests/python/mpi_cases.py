"""Tests that every rank runs, in the same order. test_mpi.py launches them."""

import os
import signal

import autograd.numpy as anp
import numpy as np
import pytest
from mpi4py import MPI

import ridable

RANKS = ridable.RankGroup()
LAST_RANK = RANKS.rank_count - 1
SAMPLES = np.random.default_rng(1).standard_normal((90, 6)) * np.arange(1, 7)
# The sizes increase with the rank.
ROWS = np.split(SAMPLES, 90 * np.arange(1, RANKS.rank_count) ** 2 // RANKS.rank_count**2)[RANKS.rank]
EIGENVALUES = np.linalg.eigvalsh(SAMPLES.T @ SAMPLES / 90)


def make_variance(rows, on_call=lambda: None, **settings):
    def cost(x):
        on_call()
        return -np.mean((rows @ x) ** 2)

    return ridable.Problem(ridable.Sphere(6), cost, lambda x: -2 * rows.T @ (rows @ x) / len(rows), **settings)


def distribute_variance(on_call=lambda: None, **settings):
    return ridable.distribute(make_variance(ROWS, on_call, **settings), RANKS, len(ROWS))


@pytest.mark.parametrize("solver", [None, "trust-region", "cg"])
def test_unequal_partitions_match_one_process(solver):
    result = ridable.solve(distribute_variance(), solver=solver)
    assert result.status == "minimum" and result.cost == pytest.approx(-EIGENVALUES[-1], rel=1e-13)
    assert result.point == pytest.approx(ridable.solve(make_variance(SAMPLES), solver=solver).point, abs=1e-7)
    assert len(set(MPI.COMM_WORLD.allgather(result.point.tobytes()))) == 1


def test_autodiff_sum_on_a_product():
    def cost(x):
        return -anp.sum((ROWS @ x[0]) ** 2) + len(ROWS) * anp.sum((x[1] - 1) ** 2)

    manifold = ridable.Product(ridable.Grassmann(6, 2), ridable.Euclidean(2))
    problem = ridable.distribute(ridable.Problem(manifold, cost, autodiff="autograd"), RANKS)
    assert ridable.check(problem).hessian.passed
    assert ridable.solve(problem, start_count=2).cost == pytest.approx(-90 * EIGENVALUES[-2:].sum(), rel=1e-12)


def test_empty_partition_is_not_evaluated():
    rows = SAMPLES if RANKS.rank == LAST_RANK else SAMPLES[:0]
    result = ridable.solve(ridable.distribute(make_variance(rows), RANKS, len(rows)))
    assert result.cost == pytest.approx(-EIGENVALUES[-1], rel=1e-13)


def test_mini_batches_match_one_process():
    def make_problem(rows):
        return make_variance(rows, mini_batches=(len(rows), lambda x, k: -2 * rows[k].T @ (rows[k] @ x) / len(k)))

    result = ridable.solve(ridable.distribute(make_problem(ROWS), RANKS), solver="sgd", max_iterations=3)
    expected = ridable.solve(make_problem(SAMPLES), solver="sgd", max_iterations=3)
    assert result.point == pytest.approx(expected.point, abs=1e-13)


@pytest.mark.parametrize("settings", [{"penalty": ridable.L1Penalty(2.0)}, {"bounds": (None, 0.6)}])
def test_penalty_and_bounds_apply_once(settings):
    expected = ridable.solve(make_variance(SAMPLES, **settings))
    assert ridable.solve(distribute_variance(**settings)).cost == pytest.approx(expected.cost, rel=1e-8)


def test_own_communicator():
    ranks = ridable.RankGroup(MPI.COMM_WORLD.Split(RANKS.rank // 2))
    rows = SAMPLES[ranks.partition(90)]
    result = ridable.solve(ridable.distribute(make_variance(rows), ranks, len(rows)))
    assert result.cost == pytest.approx(-EIGENVALUES[-1], rel=1e-13)


def test_only_rank_0_writes_output(tmp_path):
    ridable.solve(distribute_variance(), output_files=tmp_path / "x.npy")
    assert (tmp_path / "x.npy").exists() == (RANKS.rank == 0)


@pytest.mark.parametrize("failing_rank", [0, LAST_RANK])
def test_exception_ends_all_ranks(failing_rank):
    def fail():
        if RANKS.rank == failing_rank:
            raise KeyError("bad sample")

    def interrupt():
        if RANKS.rank == failing_rank:
            os.kill(os.getpid(), signal.SIGINT)

    def expect_error(error_type):
        if RANKS.rank == failing_rank:
            return pytest.raises(error_type)
        return pytest.raises(ridable.RankError, match=f"(?s)rank {failing_rank}: .*{error_type.__name__}")

    with expect_error(KeyError):
        ridable.solve(distribute_variance(fail))
    with expect_error(KeyError):
        RANKS.run(fail)
    with expect_error(KeyboardInterrupt):
        ridable.solve(distribute_variance(interrupt))


def test_time_limit_on_one_rank_ends_all_ranks():
    assert ridable.solve(distribute_variance(), max_seconds=0 if RANKS.rank == LAST_RANK else None).status == "limit"


def test_rejects_ranks_that_disagree():
    problem = ridable.Problem(ridable.Sphere(3 + RANKS.rank), np.sum)
    with pytest.raises(ridable.RankError, match=r"but solve on Sphere\(3\) with 3 coordinates on rank 0"):
        ridable.solve(ridable.distribute(problem, RANKS))
    with pytest.raises(ridable.Unsupported, match="only solve and check"):
        ridable.landscape(distribute_variance())
