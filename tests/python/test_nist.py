"""NIST's nonlinear regression problems (StRD), read from $RIDABLE_DATA/nist. Skipped if RIDABLE_DATA is unset."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize

import ridable

pytestmark = [
    pytest.mark.skipif("RIDABLE_DATA" not in os.environ, reason="RIDABLE_DATA is not set"),
    # A trial step may overflow a model or leave its domain.
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

# Of the 54 runs of each solver, the number that may end without a success at the certified minimum.
MAX_UNSOLVED_COUNTS = {"trust-region": 3, "lbfgs": 5}


def evaluate_saturation(b, x):
    return b[0] * (1 - np.exp(-b[1] * x))


def evaluate_chwirut(b, x):
    return np.exp(-b[0] * x) / (b[1] + b[2] * x)


def evaluate_enso(b, x):
    cycles = [(12, b[1], b[2]), b[3:6], b[6:9]]
    return b[0] + sum(
        c * np.cos(2 * np.pi * x / period) + s * np.sin(2 * np.pi * x / period) for period, c, s in cycles
    )


def evaluate_gaussians(b, x):
    peaks = (height * np.exp(-(((x - center) / width) ** 2)) for height, center, width in (b[2:5], b[5:8]))
    return b[0] * np.exp(-b[1] * x) + sum(peaks)


def evaluate_exponentials(b, x):
    return sum(b[i] * np.exp(-b[i + 1] * x) for i in (0, 2, 4))


def evaluate_polynomial(coefficients, x):
    return functools.reduce(lambda value, coefficient: value * x + coefficient, reversed(coefficients))


def evaluate_rational(b, x):
    numerator_size = len(b) // 2 + 1
    return evaluate_polynomial(b[:numerator_size], x) / (1 + x * evaluate_polynomial(b[numerator_size:], x))


MODELS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": evaluate_saturation,
    "Chwirut1": evaluate_chwirut,
    "Chwirut2": evaluate_chwirut,
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": evaluate_enso,
    "Eckerle4": lambda b, x: b[0] / b[1] * np.exp(-(((x - b[2]) / b[1]) ** 2) / 2),
    "Gauss1": evaluate_gaussians,
    "Gauss2": evaluate_gaussians,
    "Gauss3": evaluate_gaussians,
    "Hahn1": evaluate_rational,
    "Kirby2": evaluate_rational,
    "Lanczos1": evaluate_exponentials,
    "Lanczos2": evaluate_exponentials,
    "Lanczos3": evaluate_exponentials,
    "MGH09": lambda b, x: b[0] * (x**2 + b[1] * x) / (x**2 + b[2] * x + b[3]),
    "MGH10": lambda b, x: b[0] * np.exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * np.exp(-b[3] * x) + b[2] * np.exp(-b[4] * x),
    "Misra1a": evaluate_saturation,
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - 1 / np.sqrt(1 + 2 * b[1] * x)),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, time, temperature: b[0] - b[1] * time * np.exp(-b[2] * temperature),
    "Rat42": lambda b, x: b[0] / (1 + np.exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] * (1 + np.exp(b[1] - b[2] * x)) ** (-1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - np.arctan(b[2] / (x - b[3])) / np.pi,
    "Thurber": evaluate_rational,
}


@dataclass
class Dataset:
    model: Callable
    predictors: np.ndarray
    response: np.ndarray
    starts: np.ndarray
    certified_point: np.ndarray
    certified_deviations: np.ndarray
    certified_cost: float

    def compute_residual(self, b):
        return self.model(b, *self.predictors) - self.response

    def compute_jacobian(self, b):
        """Uses complex steps, all in one call of the model."""
        steps = 1e-20 * np.abs(self.certified_point)
        points = b[:, None] + 1j * np.diag(steps)
        return self.compute_residual(points[:, :, None]).imag.T / steps

    def compute_cost(self, b):
        return np.sum(self.compute_residual(b) ** 2)

    def compute_gradient(self, b):
        return 2 * self.compute_residual(b) @ self.compute_jacobian(b)

    def compute_cost_tolerance(self, cost):
        """The absolute term admits residuals of 1e-8 times the response. Only Lanczos1, an exact fit, needs it."""
        return max(1e-6 * cost, 1e-16 * np.sum(self.response**2) * (cost < 1e-12))

    def is_certified_minimum(self, b):
        return abs(self.compute_cost(b) - self.certified_cost) <= self.compute_cost_tolerance(self.certified_cost)

    def is_plateau(self, b):
        """Returns whether the model is numerically independent of a parameter, which also stops least_squares."""
        sizes = np.maximum(np.abs(b), np.abs(self.certified_point))
        return np.linalg.norm(self.compute_jacobian(b) * sizes, axis=0).min() < 1e-10 * np.linalg.norm(self.response)

    def compute_polished_cost(self, b):
        tolerances = {"ftol": 1e-14, "xtol": 1e-14, "gtol": None}
        fit = optimize.least_squares(self.compute_residual, b, self.compute_jacobian, x_scale="jac", **tolerances)
        return 2 * fit.cost


@functools.cache
def read_dataset(name):
    text = (Path(os.environ["RIDABLE_DATA"]) / "nist" / f"{name}.dat").read_text()
    parameters = np.loadtxt(re.findall(r"^\s*b\d+\s*=(.*)", text, re.MULTILINE))
    first_line, last_line = map(int, re.search(r"Data\s+\(lines\s+(\d+)\s+to\s+(\d+)\)", text).groups())
    columns = np.loadtxt(text.splitlines()[first_line - 1 : last_line]).T
    certified_cost = float(re.search(r"Residual Sum of Squares:\s*(\S+)", text)[1])
    response = np.log(columns[0]) if name == "Nelson" else columns[0]
    return Dataset(MODELS[name], columns[1:], response, parameters.T[:2], *parameters.T[2:], certified_cost)


@functools.cache
def fit_dataset(name, start_index, solver):
    dataset = read_dataset(name)
    start = dataset.starts[start_index]
    return ridable.minimize(
        ridable.Euclidean(len(start)),
        dataset.compute_cost,
        dataset.compute_gradient,
        start=start,
        solver=solver,
        max_iterations=10000,
    )


@pytest.mark.parametrize("name", MODELS)
def test_model_reproduces_certified_values(name):
    dataset = read_dataset(name)
    point = dataset.certified_point
    assert dataset.is_certified_minimum(point)
    gauss_newton_step = np.linalg.lstsq(dataset.compute_jacobian(point) * point, dataset.compute_residual(point))[0]
    assert np.abs(gauss_newton_step).max() < 1e-8


@pytest.mark.parametrize("solver", MAX_UNSOLVED_COUNTS)
@pytest.mark.parametrize("start_index", [0, 1])
@pytest.mark.parametrize("name", MODELS)
def test_success_is_local_minimum(name, start_index, solver):
    dataset, result = read_dataset(name), fit_dataset(name, start_index, solver)
    assert result.cost == pytest.approx(dataset.compute_cost(result.point), rel=1e-12, abs=0)
    if result.succeeded and not dataset.is_certified_minimum(result.point):
        decrease = result.cost - dataset.compute_polished_cost(result.point)
        assert decrease <= dataset.compute_cost_tolerance(result.cost), result
        assert result.status == "stationary" or not dataset.is_plateau(result.point), result


@pytest.mark.parametrize("solver", MAX_UNSOLVED_COUNTS)
def test_nearly_all_runs_reach_certified_minimum(solver):
    unsolved = []
    for name in MODELS:
        for start_index in (0, 1):
            result = fit_dataset(name, start_index, solver)
            if not (result.succeeded and read_dataset(name).is_certified_minimum(result.point)):
                unsolved.append(f"{name} from start {start_index + 1}: {result.status} at cost {result.cost:.7g}")
    assert len(unsolved) <= MAX_UNSOLVED_COUNTS[solver], "\n".join(unsolved)


@pytest.mark.parametrize("has_jacobian", [True, False])
@pytest.mark.parametrize("start_index", [0, 1])
@pytest.mark.parametrize("name", MODELS)
def test_least_squares_reaches_certified_parameters_and_deviations(name, start_index, has_jacobian):
    dataset = read_dataset(name)
    start = dataset.starts[start_index]
    jacobian = dataset.compute_jacobian if has_jacobian else None
    result = ridable.solve_least_squares(ridable.Euclidean(len(start)), dataset.compute_residual, jacobian, start=start)
    assert result.status == "minimum"
    np.testing.assert_allclose(result.point, dataset.certified_point, rtol=1e-4)
    # Lanczos1's residuals are near the rounding error of its model, so its cost has only three digits.
    variance = 2 * result.cost / (len(dataset.response) - len(start))
    deviations = np.sqrt(variance * np.diag(result.compute_covariance()))
    np.testing.assert_allclose(deviations, dataset.certified_deviations, rtol=1e-2 if name == "Lanczos1" else 1e-4)
