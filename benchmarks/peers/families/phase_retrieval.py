"""Phase retrieval from 8n Gaussian or coded diffraction magnitudes, to an error of 1e-8."""

from dataclasses import replace
from functools import partial
from time import perf_counter

import numpy as np
from pymanopt.manifolds import Euclidean
from scipy import fft

from ..harness import (
    Array,
    Baseline,
    BenchmarkCase,
    BenchmarkContext,
    Measurement,
    SolveFunction,
    sample_gaussian,
    sample_unit_vector,
)
from ..methods import Evaluation, Model, run_lbfgsb, run_to_tolerance

TOLERANCE = 1e-8
BLOCK_SIZES_KIB = (512, 1024, 2048, 8192)
LBFGS_MEMORY_SIZES = (3, 5, 10)
MASK_COUNT = 8
POWER_ITERATION_COUNTS = (0, 10, 20)


def compute_phase_distance(signal: Array, solution: Array) -> float:
    z = solution.ravel().view(signal.dtype)
    inner_product = np.vdot(signal, z)
    phase = inner_product / abs(inner_product) if inner_product else 1
    return float(np.linalg.norm(z - signal * phase))


def compute_cost_and_gradient(blocks: list[tuple[Array, Array]], z: Array) -> tuple[float, Array]:
    """Processes A in row blocks, so that each block is still in cache for the adjoint product."""
    cost = 0.0
    conjugated_gradient = np.zeros_like(z)
    for a, intensities in blocks:
        u = a.dot(z)
        weights = u.conj()  # conjugating the vectors avoids a copy of A
        residuals = (u * weights).real - intensities
        cost += residuals.dot(residuals)
        weights *= residuals
        conjugated_gradient += weights.dot(a)
    return cost / 4, conjugated_gradient.conj()


def fit_signal(model: Model, start: Array, signal: Array, memory: int) -> Measurement:
    """Runs L-BFGS-B on the interleaved real and imaginary parts."""
    x = start.ravel().view(float)
    compute_error = partial(compute_phase_distance, signal)
    return run_to_tolerance(partial(run_lbfgsb, memory), Euclidean(x.size), model, x, compute_error, TOLERANCE)


def fit_rows(a: Array, y: Array, signal: Array, kib: int, memory: int, seed: int) -> Measurement:
    m, n = a.shape
    block_size = max(1, 1024 * kib // a[0].nbytes)
    blocks = [(a[i : i + block_size], y[i : i + block_size] ** 2) for i in range(0, m, block_size)]
    field = "complex" if np.iscomplexobj(a) else "real"
    start = np.sqrt(np.mean(y**2)) * sample_unit_vector(np.random.default_rng(seed), n, field)

    def evaluate_model(x: Array) -> Evaluation:
        cost, gradient = compute_cost_and_gradient(blocks, x.view(a.dtype))
        return Evaluation(cost / m, lambda: gradient.view(float) / m)

    return fit_signal(evaluate_model, start, signal, memory)


def fit_patterns(
    masks: Array, y: Array, signal: Array, power_iteration_count: int, memory: int, seed: int
) -> Measurement:
    start_time = perf_counter()
    conjugates, intensities = masks.conj(), y**2
    gains = 1 / np.sum(np.abs(masks) ** 2, axis=0)

    def apply_forward(k: int, z: Array) -> Array:
        return fft.fft2(masks[k] * z, overwrite_x=True)

    def apply_adjoint(k: int, u: Array) -> Array:
        return conjugates[k] * fft.ifft2(u, norm="forward", overwrite_x=True)

    def evaluate_model(x: Array) -> Evaluation:
        z = x.view(complex).reshape(gains.shape)
        cost, gradient = 0.0, np.zeros_like(z)
        for k in range(MASK_COUNT):  # process one pattern at a time for cache locality
            u = apply_forward(k, z)
            residuals = u.real**2 + u.imag**2 - intensities[k]
            cost += np.vdot(residuals, residuals)
            u *= residuals
            gradient += apply_adjoint(k, u)
        return Evaluation(cost / (4 * y.size), lambda: gradient.ravel().view(float) / y.size)

    # The spectral initialization of Luo, Alghamdi and Lu, with its weights shifted to be positive.
    weights = np.maximum(2 - intensities.mean() / intensities, 0)
    start = sample_gaussian(np.random.default_rng(seed), gains.shape, "complex")
    for _ in range(power_iteration_count):
        start = gains * sum(apply_adjoint(k, weights[k] * apply_forward(k, start)) for k in range(MASK_COUNT))
    start *= np.sqrt(intensities.mean() * MASK_COUNT * gains.mean()) / np.linalg.norm(start)
    setup_seconds = perf_counter() - start_time
    run = fit_signal(evaluate_model, start, signal, memory)
    return replace(run, seconds=setup_seconds + run.seconds)


def make_case(field: str, n: int, context: BenchmarkContext) -> BenchmarkCase:
    random = np.random.default_rng([n, 1])
    a = sample_gaussian(random, (8 * n, n), field)
    signal = sample_unit_vector(random, n, field)
    y = np.abs(a @ signal)
    settings: dict[str, SolveFunction] = {
        f"{kib} KiB, memory {memory}": partial(fit_rows, a, y, signal, kib, memory)
        for kib in BLOCK_SIZES_KIB
        for memory in LBFGS_MEMORY_SIZES
    }
    return BenchmarkCase(
        context.make_cli_solver(f"phase-retrieval:magnitudes={context.save('y', y)}", context.save("a", a)),
        [Baseline("SciPy L-BFGS-B", 3, settings)],
        partial(compute_phase_distance, signal),
        TOLERANCE,
    )


def make_diffraction_case(height: int, width: int, context: BenchmarkContext) -> BenchmarkCase:
    random = np.random.default_rng([width, 2])
    shape = (MASK_COUNT, height, width)
    masks = np.sqrt(random.uniform(0.25, 1, shape)) * np.exp(2j * np.pi * random.random(shape))
    signal = sample_unit_vector(random, height * width, "complex")
    y = np.abs(fft.fft2(masks * signal.reshape(height, width)))
    settings: dict[str, SolveFunction] = {
        f"{step_count} power steps, memory {memory}": partial(fit_patterns, masks, y, signal, step_count, memory)
        for step_count in POWER_ITERATION_COUNTS
        for memory in LBFGS_MEMORY_SIZES[:2]
    }
    problem = f"phase-retrieval:model=cdp,magnitudes={context.save('y', y)}"
    return BenchmarkCase(
        context.make_cli_solver(problem, context.save("masks", masks)),
        [Baseline("SciPy L-BFGS-B", 3, settings)],
        partial(compute_phase_distance, signal),
        TOLERANCE,
    )


CASES = {
    "complex-512": partial(make_case, "complex", 512),
    "complex-64": partial(make_case, "complex", 64),
    "real-700": partial(make_case, "real", 700),
    "cdp-128x128": partial(make_diffraction_case, 128, 128),
    "cdp-1x65536": partial(make_diffraction_case, 1, 65536),
}
