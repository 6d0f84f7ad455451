"""A hyperbolic embedding of a graph by mini-batches (Nickel and Kiela, 2018), compared with geoopt.

Each term ranks one neighbor of a vertex above ten random vertices. The time is that until the mean loss, which is
tested after each epoch, is at most TARGET_LOSS. ridable gets a NumPy gradient, and geoopt differentiates by PyTorch.
"""

from functools import partial
from time import perf_counter

import numpy as np

import ridable

from ..harness import Array, Baseline, BenchmarkCase, BenchmarkContext, Measurement, SolveFunction

DIMENSION = 5
NEGATIVE_COUNT = 10
TARGET_LOSS = 1.2  # from log(11) = 2.4 at the start
MAX_SECONDS = 20
MIN_COSH = 1 + 1e-9  # the distance is not differentiable at 0
SIGNATURE = np.array([1.0] + DIMENSION * [-1.0])


def read_terms(context: BenchmarkContext) -> Array:
    """Returns one row for each term: a vertex, its neighbor and the random vertices."""
    pairs = np.loadtxt(context.find_data_file("communities/as20graph.txt"), dtype=int)
    pairs = np.unique(pairs, return_inverse=True)[1].reshape(pairs.shape)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    vertex_count = pairs.max() + 1
    offsets = np.random.default_rng(0).integers(1, vertex_count, (len(pairs), NEGATIVE_COUNT))
    return np.hstack([pairs, (pairs[:, :1] + offsets) % vertex_count])


def compute_loss(x: Array, terms: Array) -> float:
    points = x.take(terms, axis=0)
    cosh = np.maximum(np.einsum("bd,bkd->bk", points[:, 0] * SIGNATURE, points[:, 1:]), MIN_COSH)
    scores = 1 / (cosh + np.sqrt(cosh * cosh - 1))  # exp(-distance)
    return float(np.mean(np.log(scores.sum(axis=1) / scores[:, 0])))


def compute_gradient(x: Array, indices: Array, terms: Array) -> Array:
    batch = terms[indices]
    points = x.take(batch, axis=0)
    cosh = np.maximum(np.einsum("bd,bkd->bk", points[:, 0] * SIGNATURE, points[:, 1:]), MIN_COSH)
    sinh = np.sqrt(cosh * cosh - 1)
    scores = 1 / (cosh + sinh)
    weights = (np.eye(1, 1 + NEGATIVE_COUNT) - scores / scores.sum(axis=1, keepdims=True)) / (sinh * len(batch))
    parts = np.empty((DIMENSION + 1, *batch.shape))
    parts[:, :, 0] = np.einsum("bk,bkd->db", weights, points[:, 1:])
    parts[:, :, 1:] = weights * points[:, 0].T[:, :, None]
    return np.stack([np.bincount(batch.ravel(), part.ravel(), len(x)) for part in parts], axis=1) * SIGNATURE


def make_case(context: BenchmarkContext) -> BenchmarkCase:
    terms = read_terms(context)
    vertex_count = terms.max() + 1

    def sample_start(seed: int) -> Array:
        s = 0.01 * np.random.default_rng(seed).standard_normal((vertex_count, DIMENSION))
        return np.hstack([np.sqrt(1 + np.sum(s * s, axis=1, keepdims=True)), s])

    def solve_ridable(seed: int) -> Measurement:
        start, start_time = sample_start(seed), perf_counter()
        result = ridable.minimize(
            ridable.Power(ridable.Hyperbolic(DIMENSION), vertex_count),
            compute_loss,
            mini_batches=(len(terms), compute_gradient),
            args=(terms,),
            start=start,
            target=TARGET_LOSS,
            max_seconds=MAX_SECONDS,
            threads=context.thread_count,
        )
        return Measurement(result.point, perf_counter() - start_time, result.iterations)

    def solve_geoopt(learning_rate: float, batch_size: int, seed: int) -> Measurement:
        import geoopt
        import torch

        torch.set_num_threads(context.thread_count)
        torch.manual_seed(seed)
        x = geoopt.ManifoldParameter(torch.from_numpy(sample_start(seed)), geoopt.Lorentz(torch.tensor(1.0).double()))
        optimizer = geoopt.optim.RiemannianAdam([x], learning_rate, stabilize=10)
        rows, signature, seconds, epoch_count = torch.from_numpy(terms), torch.from_numpy(SIGNATURE), 0.0, 0
        while seconds < MAX_SECONDS / 4 and compute_loss(x.detach().numpy(), terms) > TARGET_LOSS:
            start_time = perf_counter()
            for indices in torch.randperm(len(terms)).split(batch_size):
                points = torch.nn.functional.embedding(rows[indices], x)
                cosh = (points[:, :1] * signature * points[:, 1:]).sum(dim=2).clamp(min=MIN_COSH)
                optimizer.zero_grad()
                (-torch.log_softmax(-torch.acosh(cosh), dim=1)[:, 0].mean()).backward()
                optimizer.step()
            seconds, epoch_count = seconds + perf_counter() - start_time, epoch_count + 1
        return Measurement(x.detach().numpy(), seconds, epoch_count)

    settings: dict[str, SolveFunction] = {
        f"Adam, rate {rate:g}, batch {size}": partial(solve_geoopt, rate, size)
        for rate, size in ((0.05, 1024), (0.1, 1024), (0.1, 2048), (0.15, 4096))
    }
    baseline = Baseline("geoopt", 3, settings)
    return BenchmarkCase(solve_ridable, [baseline], partial(compute_loss, terms=terms), TARGET_LOSS)


CASES = {"as20": make_case}
