"""Cases for problems with a dual certificate, checked by dense eigenvalues and brute force."""

import itertools
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.spatial.transform import Rotation

from .case_generator import SolvedCase, adjoint, assert_less_equal, inner, symmetrize
from .geometry import UNIT_ROWS, check_optimality

SOLVERS = [None, None, "trust-region", "cubic", "lbfgs", "cg"]
SYNCHRONIZATION_SOLVERS = [*SOLVERS, "block-descent", "sweeps-first"]


def compute_dual_bound(c, x):
    """Returns a lower bound on <C, Y> over PSD Y with unit diagonal, from the multipliers at X."""
    multipliers = (x.conj() * (c @ x)).real.sum(1)
    slack = c - np.diag(multipliers)
    shift_term = len(c) * min(np.linalg.eigvalsh(slack)[0], 0)
    if multipliers.max() >= 1e-6 * multipliers.min():
        return multipliers.sum() + shift_term
    min_eigenvalue = linalg.eigvalsh(slack, -np.diag(multipliers))[0]
    return multipliers.sum() + max(shift_term, -multipliers.sum() * min(min_eigenvalue, 0))


def solve_brute_force(c):
    signs = np.array(list(itertools.product([1, -1], repeat=len(c))))
    return ((signs @ c) * signs).sum(1).min()


def make_graph(gen, n):
    kind = gen.choice("graph", ["random", "cycle", "grid", "complete", "star", "communities"])
    i, j = np.indices((n, n))
    side = max(int(np.sqrt(n)), 1)
    edges = {
        "random": gen.random.random((n, n)) < 4 / n,
        "cycle": (j == i + 1) | (j == i + n - 1),
        "grid": ((j == i + 1) & (j % side > 0)) | (j == i + side),
        "complete": i < j,
        "star": i == 0,
        "communities": gen.random.random((n, n)) < np.where(i % 2 == j % 2, 0.6, 0.1),
    }[kind]
    return np.triu(edges, 1).astype(float)


def choose_storage(gen, matrix):
    return sparse.csr_array(matrix) if gen.bernoulli("sparse", 0.5) else matrix


def solve_maxcut(gen):
    n = gen.sample_size(11, 60, 200)
    weights = make_graph(gen, n)
    kind = gen.choice("weights", ["unit", "signed", "graded", "rank one"])
    if kind == "signed":
        weights *= gen.normal(n, n)
    elif kind == "graded":
        weights *= gen.random.choice(gen.sample_log_spaced(5, 1e4), (n, n))
    elif kind == "rank one":
        u = gen.normal(n)
        weights += np.triu(np.outer(u, u), 1) * gen.choice("strength", [-100, 1, 100])
    weights = (weights + weights.T) * gen.sample_scale()
    form = gen.choice("form", ["graph", "cost"])
    c = weights if form == "cost" else (weights - np.diag(weights.sum(1))) / 4
    gap = gen.choice("gap", [1e-3, 1e-6, 1e-6, 1e-8])
    start = np.tile([1.0, 0], (n, 1)) if gen.bernoulli("critical", 0.2) else None
    solvers = [*SOLVERS, "block-descent"]
    result = gen.solve("maxcut", choose_storage(gen, weights), solvers=solvers, form=form, gap=gap, start=start)

    def check_result():
        x, metrics = result.point, result.metrics
        bound = metrics["lower_bound"] if form == "cost" else -metrics["upper_bound"]
        cut = metrics["rounded_cost"] if form == "cost" else -metrics["cut"]
        norm = n * max(np.linalg.norm(c, 2), np.linalg.norm(weights, 2) / 4)
        cost, dual, roundoff = inner(x, c @ x), compute_dual_bound(c, x), 1e-14 * norm
        assert_less_equal("cut value error", abs(cut - result.output @ c @ result.output), 100 * roundoff)
        if metrics["proved"]:
            assert_less_equal("bound - dual bound", bound - dual, roundoff)
        if n <= 11:
            assert_less_equal("bound - brute-force optimum", bound - solve_brute_force(c), roundoff)
        if result.succeeded:
            assert_less_equal("duality gap", cost - dual, 1.01 * gap * max(abs(cost), 1e-6 * norm) + roundoff)

    return SolvedCase(result, check_result, gen.is_solver_suitable())


def solve_relaxation(gen, name, data, c, start, **keys):
    result = gen.solve(name, data, solvers=SYNCHRONIZATION_SOLVERS, start=start, **keys)

    def check_result():
        x, z = result.point.reshape(len(c), -1), result.output
        norm = np.linalg.norm(c, 2)
        cost, dual = inner(x, c @ x), compute_dual_bound(c, x)
        tolerance = 1e-6 * max(abs(cost), 1e-6 * len(c) * norm)
        if result.status == "solved":
            assert_less_equal("duality gap", cost - dual, tolerance)
        if result.metrics["proved"]:
            assert_less_equal("duality gap of the output", inner(z, c @ z) - dual, 1.01 * tolerance)
            if len(c) <= 11 and np.isrealobj(c):
                assert_less_equal("suboptimality of the output", z @ c @ z - solve_brute_force(c), tolerance)
        check_optimality(result, UNIT_ROWS, x, 2 * c @ x, lambda v: 2 * c @ v, 2 * norm)

    return SolvedCase(result, check_result)


def solve_synchronization(gen, name):
    """An interfering signal of similar strength tests that no suboptimal solution is certified."""
    is_complex = name == "phase-sync"
    n = gen.sample_size(11, 130, 620)
    signal, interferer = (z / abs(z) for z in gen.normal(2, n, complex_=is_complex))
    noise = gen.choice("noise", [0, 0.05, 0.15, 0.2, 0.25, 0.3, 0.5, 2] if n < 600 else [0.2])
    c = np.outer(signal, signal.conj())
    c += noise * np.sqrt(n) * symmetrize(gen.normal(n, n, complex_=is_complex)) * (1.4 - 0.4 * is_complex)
    c += np.outer(interferer, interferer.conj()) * gen.choice("interferer", [0, 0, 0, 0.5, 0.99, 1.01])
    if n < 600 and gen.bernoulli("on a graph", 0.3):
        edges = make_graph(gen, n)
        c *= edges + edges.T
    c = symmetrize(c) * gen.sample_scale()
    start = None
    if gen.bernoulli("from the signal", 0.3):
        start = signal if is_complex else np.outer(signal, [1, 0])
    return solve_relaxation(gen, name, choose_storage(gen, c) if n < 600 else c, -c, start)


def solve_community(gen):
    n = 1 + gen.sample_size(10, 100)
    weights = make_graph(gen, n)
    weights[0, 1] = 1
    weights = (weights + weights.T) * gen.sample_scale()
    start = np.tile([1.0, 0], (n, 1)) if gen.bernoulli("critical", 0.2) else None
    data = choose_storage(gen, weights)
    centering = gen.choice("centering", ["uniform", "auto"])
    c = weights.mean() - weights
    if centering == "auto":
        components = csgraph.connected_components(weights > 0)[1]
        is_kept = components == np.bincount(components, (weights > 0).sum(1)).argmax()
        weights = weights * np.outer(is_kept, is_kept)
        c = np.outer(weights.sum(1), weights.sum(1) / weights.sum()) - weights
    keys = {"centering": centering, "require_proof": gen.bernoulli("require_proof", 0.3)}
    return solve_relaxation(gen, "community", data, c, start, **keys)


def format_g2o_edge(i, j, rotation):
    if len(rotation) == 2:
        angle = np.arctan2(rotation[1, 0], rotation[0, 0])
        return f"EDGE_SE2 {i} {j} 0 0 {angle:.17g} 1 0 0 1 0 1"
    quaternion = " ".join(f"{q:.17g}" for q in Rotation.from_matrix(rotation).as_quat())
    return f"EDGE_SE3:QUAT {i} {j} 0 0 0 {quaternion}" + " 1" * 21


def solve_rotation_sync(gen):
    n, d = 1 + gen.sample_size(6, 40), gen.integer("d", 2, 3)
    noise = gen.choice("noise", [0, 1e-6, 0.05, 0.3, 1])

    def sample_rotation(deviation):
        vector = gen.normal(3) * deviation * [d == 3, d == 3, 1]
        return Rotation.from_rotvec(vector).as_matrix()[:d, :d]

    truth = [sample_rotation(3) for _ in range(n)]
    pairs = np.argwhere(make_graph(gen, n) + np.eye(n, k=1))
    edges = [(i, j, truth[i].T @ truth[j] @ sample_rotation(noise)) for i, j in pairs]
    with TemporaryDirectory() as directory:
        file = Path(directory, "poses.g2o")
        file.write_text("\n".join(format_g2o_edge(*edge) for edge in edges))
        result = gen.solve("rotation-sync", file, solvers=SOLVERS)

    def compute_cost(r):
        return sum(np.sum((r[j] - r[i] @ measured) ** 2) for i, j, measured in edges)

    def check_result():
        cost, roundoff = compute_cost(result.output), 1e-12 * len(edges)
        assert np.allclose(np.linalg.det(result.output), 1)
        assert_less_equal("cost error", abs(cost - result.cost), roundoff)
        assert_less_equal("bound - ground truth cost", cost - result.metrics["gap"] - compute_cost(truth), roundoff)
        if result.status != "solved":
            return
        laplacian = np.zeros((n, d, n, d))
        for i, j, measured in edges:
            laplacian[i, :, j] -= measured
            laplacian[j, :, i] -= measured.T
        laplacian, x = laplacian.reshape(n * d, -1), adjoint(result.output)
        gradient = (laplacian @ x.reshape(-1, d)).reshape(x.shape)
        slack = laplacian - linalg.block_diag(*symmetrize(gradient @ adjoint(x)))
        assert_less_equal("duality gap", -n * d * np.linalg.eigvalsh(slack)[0], 1e-6 * cost + 1e3 * roundoff)

    return SolvedCase(result, check_result)


FAMILIES = {
    "maxcut": solve_maxcut,
    "phase-sync": lambda gen: solve_synchronization(gen, "phase-sync"),
    "z2-sync": lambda gen: solve_synchronization(gen, "z2-sync"),
    "community": solve_community,
    "rotation-sync": solve_rotation_sync,
}
