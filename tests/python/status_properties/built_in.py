"""Cases for the built-in problems without a dual certificate, on data with a planted solution."""

import numpy as np
from scipy import sparse

from .case_generator import SOLVERS, SolvedCase, adjoint, assert_less_equal, inner, map_eigenvalues, symmetrize
from .certified import choose_storage
from .geometry import EUCLIDEAN, check_optimality

ANY_SOLVER = [None, None, *SOLVERS]


def compute_column_error(estimate, truth):
    """Returns 1 - |cosine| for the column of `truth` that `estimate` matches worst."""
    return 1 - np.abs(adjoint(estimate) @ truth).max(0).min()


def solve_eigenproblem(gen, name):
    n = gen.sample_size(12, 80, 620)
    k = 1 if name == "eigenvector" else gen.integer("k", 1, min(n, 5))
    values = gen.sample_spectrum(n) * gen.sample_scale()
    a, vectors = gen.sample_hermitian(values, gen.bernoulli("complex", 0.3))
    which, sign = gen.choice("which", [("smallest", 1), ("largest", -1)])
    start = gen.choose_start(vectors, k)
    keys = {"k": k} if name == "subspace" else {}
    result = gen.solve(name, choose_storage(gen, sign * a), solvers=ANY_SOLVER, which=which, start=start, **keys)

    def check_result():
        x = result.point.reshape(n, k)
        norm, expected_norm = np.abs(values).max(), np.linalg.norm(values[:k])
        suboptimality = inner(x, a @ x) - values[:k].sum()
        if result.succeeded or result.status == "saddle":
            residual = np.linalg.norm(a @ x - x @ (adjoint(x) @ a @ x))
            assert_less_equal("residual norm", residual, 2e-8 * np.linalg.norm(a @ x) + 1e-12 * k * norm)
        if result.succeeded:
            assert_less_equal("eigenvalue error", suboptimality, 1e-7 * expected_norm + 1e-13 * k * norm)
        if result.status == "saddle":
            assert suboptimality > 0, "status is 'saddle' at a global minimum"

    return SolvedCase(result, check_result, gen.is_solver_suitable())


def solve_completion(gen):
    rank = gen.integer("rank", 1, 3)
    n = 4 * rank + gen.sample_size(8, 30)
    truth = (gen.sample_orthonormal(n, rank) * gen.sample_log_spaced(rank, 1e4)) @ gen.sample_orthonormal(n + 3, rank).T
    noise = gen.choice("noise", [0, 0, 1e-2]) / gen.condition / n
    mask = (gen.random.random(truth.shape) < 0.8) | (np.add(*np.indices(truth.shape)) % 2 == 0)
    scale = gen.sample_scale()
    observed = (truth + noise * gen.normal(*truth.shape)) * mask
    entries = sparse.coo_array((observed[mask] * scale, mask.nonzero()), shape=truth.shape)
    regularize = gen.bernoulli("regularize", 0.5)
    if regularize:
        rank += gen.choice("excess rank", [0, 2])
    result = gen.solve("completion", entries, solvers=ANY_SOLVER, rank=rank, regularize=regularize)

    def check_result():
        left, right = np.split(result.output.reshape(-1, rank), [n])
        residual = (left @ right.T / scale - observed) * mask
        if result.status == "solved":
            assert_less_equal("residual norm", np.linalg.norm(residual), 1.01e-10 * np.linalg.norm(observed))
        elif result.succeeded and regularize:
            assert_less_equal("residual norm", np.linalg.norm(residual), 1.1 * np.linalg.norm(observed - truth * mask))
            assert_less_equal("error", np.linalg.norm(left @ right.T / scale - truth), 2 * noise * np.sqrt(truth.size))
        elif result.succeeded:
            for gradient in (residual @ np.linalg.qr(right)[0], residual.T @ np.linalg.qr(left)[0]):
                assert_less_equal("gradient norm", np.linalg.norm(gradient), 1e-7)

    return SolvedCase(result, check_result)


def solve_spd_mean(gen):
    n, matrix_count = gen.sample_size(4, 10), gen.integer("count", 1, 6)
    spread = gen.choice("spread", [0, 1e-6, 0.3, 1]) * 2 / np.sqrt(n)
    logs = symmetrize(gen.normal(matrix_count, n, n)) * spread
    mixing = gen.sample_orthonormal(n) * np.sqrt(gen.sample_log_spaced(n, 1e7) * gen.sample_scale())
    matrices = [mixing @ map_eigenvalues(np.exp, log) @ mixing.T for log in logs - logs.mean(0)]
    result = gen.solve("spd-mean", symmetrize(np.array(matrices)), solvers=ANY_SOLVER)

    def check_result():
        if result.succeeded:
            whitened = np.linalg.solve(mixing, np.linalg.solve(mixing, result.point).T)
            error = np.linalg.norm(whitened - np.eye(n))
            assert_less_equal("distance from the mean", error, 2e-8 + 1e-14 * gen.condition)

    return SolvedCase(result, check_result)


def solve_tensor(gen):
    n = gen.sample_size(5, 8)
    components = np.eye(n) if gen.bernoulli("diagonal", 0.3) else gen.sample_orthonormal(n)
    weights = gen.sample_log_spaced(n, 1e4) if gen.bernoulli("unequal", 0.5) else np.ones(n)
    if gen.bernoulli("signed", 0.3):
        weights = weights * gen.random.choice([-1, 1], n)
    t = np.einsum("r,ir,jr,kr,lr->ijkl", weights * gen.sample_scale(), *[components] * 4)
    mode = gen.choice("mode", ["all", "single"])
    start = None
    if gen.bernoulli("between components", 0.3):
        centroid = components.sum(1) / np.sqrt(n)
        start = centroid if mode == "single" else np.tile(centroid[:, None], n)
    result = gen.solve("tensor", t, solvers=ANY_SOLVER, mode=mode, start=start)

    def check_result():
        if result.succeeded:
            assert_less_equal("recovery error", compute_column_error(result.output.reshape(n, -1), components), 1e-6)

    return SolvedCase(result, check_result, gen.is_solver_suitable())


def compute_robust_weights(a, y):
    """Returns the documented row weights of loss=robust, scaled to a mean of 1."""
    row_scales = 1 / np.mean(abs(a) ** 2, axis=1)
    intensities = row_scales * y**2
    weights = row_scales**2 / (intensities + intensities.mean() / 10)
    return weights / weights.mean()


def check_phase_retrieval(result, a, y, x, weights=1):
    m = len(y)
    ax = a @ x
    residual = abs(ax) ** 2 - y**2
    if result.status == "solved":
        roots = np.sqrt(weights)
        assert_less_equal("residual norm", np.linalg.norm(roots * residual), 1e-6 * np.linalg.norm(roots * y**2))

    def hessian(v):
        return adjoint(a) @ (weights * (residual * (a @ v) + 2 * (ax.conj() * (a @ v)).real * ax)) / m

    check_optimality(result, EUCLIDEAN, x, adjoint(a) @ (weights * residual * ax) / m, hessian, 10)


def solve_phase_retrieval(gen):
    complex_ = gen.bernoulli("complex", 0.5)
    n = gen.sample_size(8, 30)
    m = 10 * n + 10
    a = gen.normal(m, n, complex_=complex_)
    y = abs(a @ gen.sample_orthonormal(n, 1, complex_)[:, 0])
    y = abs(y + gen.choice("noise", [0, 0, 0.05]) * gen.normal(m))
    scale, length = gen.sample_scale(), gen.choice("length", [1, 1e-6, 1e6])
    start = np.zeros(n, a.dtype) if gen.bernoulli("origin", 0.2) else None
    result = gen.solve(
        "phase-retrieval",
        a * scale,
        solvers=[*ANY_SOLVER, "sgd"],
        magnitudes=y * scale * length,
        start=start,
        loss="intensity",
    )

    return SolvedCase(result, lambda: check_phase_retrieval(result, a, y, result.point / length))


def solve_robust_phase_retrieval(gen):
    complex_ = gen.bernoulli("complex", 0.5)
    n = gen.sample_size(8, 30)
    m = 10 * n + 10
    a = gen.normal(m, n, complex_=complex_)
    a *= np.sqrt(n) / np.linalg.norm(a, axis=1, keepdims=True)
    signal = gen.sample_orthonormal(n, 1, complex_)[:, 0]
    # The noise enters before the gains, so that all inliers keep the full weight.
    y = abs(abs(a @ signal) + gen.choice("noise", [0, 0, 0.02]) * gen.normal(m))
    y[: gen.choice("outliers", [0, m // 10])] += gen.choice("excess", [3, 1e4])
    gains = np.exp(gen.choice("gain_spread", [0, 2]) * gen.normal(m)) * gen.sample_scale()
    length = gen.choice("length", [1, 1e-6, 1e6])
    result = gen.solve(
        "phase-retrieval", gains[:, None] * a, solvers=[*ANY_SOLVER, "sgd"], magnitudes=gains * y * length
    )

    def check_result():
        x = result.point / length
        inliers = np.argsort(abs(abs(a @ x) - y))[: m - result.metrics["outliers"]]
        check_phase_retrieval(result, a[inliers], y[inliers], x, compute_robust_weights(a[inliers], y[inliers]))
        if result.succeeded:
            assert_less_equal("recovery error", 1 - abs(np.vdot(signal, x)) / np.linalg.norm(x), 0.01)

    return SolvedCase(result, check_result)


def solve_diffraction(gen):
    shape = (gen.sample_size(6, 12), gen.integer("width", 1, 9))
    masks = gen.normal(gen.choice("masks", [6, 12]), *shape, complex_=True)
    signal = gen.normal(*shape, complex_=True)
    if gen.bernoulli("sparse", 0.3):
        signal.flat[1:] *= gen.random.random(signal.size - 1) < 0.1
    signal /= np.linalg.norm(signal)
    y = abs(np.fft.fft2(masks * signal))
    scale, length = gen.sample_scale(), gen.choice("length", [1, 1e-6, 1e6])
    result = gen.solve("phase-retrieval", masks * scale, solvers=ANY_SOLVER, model="cdp", magnitudes=y * scale * length)
    pixels = np.eye(signal.size).reshape(-1, 1, *shape)
    a = np.fft.fft2(masks * pixels).reshape(signal.size, -1).T
    x, weights = result.point.ravel() / length, compute_robust_weights(a, y.ravel())
    return SolvedCase(result, lambda: check_phase_retrieval(result, a, y.ravel(), x, weights))


def solve_relu(gen):
    """Two orthonormal teachers give no spurious minima."""
    d = 1 + gen.sample_size(6, 30, 310)
    teachers = gen.sample_orthonormal(d, 2)
    start = gen.choice("start", [None, None, [[1, 1], [0, 0]], [[1, 1], [1, 1]], [[-1, 0], [0, -1]]])
    result = gen.solve("relu", teachers, solvers=ANY_SOLVER, start=start and teachers @ start)

    def check_result():
        if result.succeeded:
            assert_less_equal("recovery error", 1 - (result.point.T @ teachers).max(0).min(), 1e-9)

    return SolvedCase(result, check_result)


def solve_feasibility(gen):
    n = gen.sample_size(6, 14)
    forms = symmetrize(gen.normal(gen.choice("forms", [1, n, 30 * n]), n, n))
    x = gen.normal(n)
    forms *= np.sign(forms @ x @ x)[:, None, None] * gen.sample_scale()
    loss = gen.choice("loss", ["squared-hinge", "squared-hinge", "hinge"])
    solvers = [None, "gd"] if loss == "hinge" else [*ANY_SOLVER, "sgd"]
    result = gen.solve("feasibility", forms, solvers=solvers, loss=loss, max_iterations=2000)

    def check_result():
        is_feasible = (forms @ result.point @ result.point).min() > 0
        assert result.succeeded == is_feasible, "result.succeeded does not match feasibility"

    return SolvedCase(result, check_result)


def solve_ordinal(gen):
    item_count, d = 3 + gen.sample_size(6, 16), gen.integer("d", 2, 3)
    triplets = np.argsort(gen.random.random((20 * item_count, item_count)))[:, :3]

    def compute_margins(x):
        anchor, near, far = x[triplets.T]
        return ((anchor - far) ** 2 - (anchor - near) ** 2).sum(1)

    noise = gen.choice("noise", [0, 0, 2])
    is_violated = compute_margins(gen.normal(item_count, d)) + noise * gen.normal(len(triplets)) < 0
    triplets[is_violated] = triplets[is_violated][:, [0, 2, 1]]
    result = gen.solve("ordinal", triplets, solvers=[*ANY_SOLVER, "sgd"], dimension=d)

    def compute_logistic_loss(x):
        return (np.log1p(np.exp(-compute_margins(x))).sum() + 0.05 * np.sum(x * x)) / len(triplets)

    def check_result():
        x = result.point - result.point.mean(0)
        assert (result.status == "solved") == (compute_margins(x).min() > 0), "status contradicts the margins"
        if result.status == "minimum":
            steps = 1e-20j * np.eye(x.size).reshape(-1, *x.shape)
            gradient = [compute_logistic_loss(x + step).imag * 1e20 for step in steps]
            assert_less_equal("gradient norm", np.linalg.norm(gradient), 1e-6)

    return SolvedCase(result, check_result)


def solve_ica(gen):
    n, sample_count = gen.sample_size(3, 6), 2000
    uniform_samples = gen.random.uniform(-1, 1, (sample_count, n))
    sources = np.where(gen.random.random(n) < 0.5, uniform_samples, gen.random.laplace(size=uniform_samples.shape))
    mixing = (gen.sample_orthonormal(n) * gen.sample_log_spaced(n, 1e4)) @ gen.sample_orthonormal(n)
    mixing *= gen.sample_scale()
    contrast = gen.choice("contrast", ["logcosh", "cumulant"])
    solvers = ANY_SOLVER + ["sgd"] * (contrast == "logcosh")
    result = gen.solve("ica", sources @ mixing, solvers=solvers, contrast=contrast)

    def check_result():
        s = result.output.reshape(sample_count, -1)
        if result.succeeded and contrast == "logcosh":
            signs = np.sign(np.log(np.cosh(s)).mean(0) - 0.374567207)
            moments = s.T @ np.tanh(s) * signs / sample_count
            assert_less_equal("gradient norm", np.linalg.norm(moments - moments.T), 1e-5)
        elif result.succeeded:
            standardized = (sources - sources.mean(0)) / sources.std(0)
            assert_less_equal("recovery error", compute_column_error(s / sample_count, standardized), 0.1)

    return SolvedCase(result, check_result)


def solve_dictionary(gen):
    n = 1 + gen.sample_size(4, 7)
    atoms = (gen.sample_orthonormal(n) * gen.sample_log_spaced(n, 1e4)) @ gen.sample_orthonormal(n)
    atoms /= np.linalg.norm(atoms, axis=0)
    codes = gen.normal(400, n) * (gen.random.random((400, n)) < gen.choice("density", [0.15, 0.3]))
    result = gen.solve("dictionary", codes @ atoms.T * gen.sample_scale(), solvers=[*ANY_SOLVER, "sgd"])

    def check_result():
        if result.succeeded:
            assert_less_equal("recovery error", compute_column_error(result.output.reshape(n, n), atoms), 1e-7)

    return SolvedCase(result, check_result)


FAMILIES = {
    "eigenvector": lambda gen: solve_eigenproblem(gen, "eigenvector"),
    "subspace": lambda gen: solve_eigenproblem(gen, "subspace"),
    "completion": solve_completion,
    "spd-mean": solve_spd_mean,
    "tensor": solve_tensor,
    "phase-retrieval": solve_phase_retrieval,
    "robust_phase_retrieval": solve_robust_phase_retrieval,
    "diffraction": solve_diffraction,
    "relu": solve_relu,
    "feasibility": solve_feasibility,
    "ordinal": solve_ordinal,
    "ica": solve_ica,
    "dictionary": solve_dictionary,
}
