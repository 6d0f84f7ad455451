"""The device and the precision of the arrays that PyTorch and JAX functions receive.

Without a GPU, JAX's second host device and PyTorch's lazy tensors substitute for one: neither mixes with arrays on
the default device, and a lazy tensor does not convert to NumPy implicitly.
"""

import contextlib
import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytest

import ridable as rd


@dataclass
class Target:
    autodiff: str
    library: Any
    device: Any
    numpy: Any
    observed: dict = field(default_factory=dict)

    def put(self, array):
        if self.autodiff == "torch":
            return self.library.as_tensor(array, device=self.device)
        with self.library.enable_x64(True):
            return self.library.device_put(np.asarray(array), self.device)

    def get(self, array):
        assert array.device == self.device
        return array.numpy(force=True) if self.autodiff == "torch" else np.asarray(array)

    def observe(self, name, function):
        """Records the types of the array arguments, and requires them to be on the device."""

        def record(array):
            is_traced = self.autodiff == "jax" and isinstance(array, self.library.core.Tracer)
            assert is_traced or array.device == self.device
            self.observed.setdefault(name, set()).add(str(array.dtype).removeprefix("torch."))

        def call(*arguments):
            for argument in arguments:
                for array in argument if isinstance(argument, tuple) else [argument]:
                    if not isinstance(array, float):
                        record(array)
            return function(*arguments)

        return call


@functools.cache
def initialize_lazy_tensors():
    pytest.importorskip("torch._lazy.ts_backend").init()


def create_target(autodiff, kind):
    library = pytest.importorskip(autodiff)
    if autodiff == "jax":
        if kind == "gpu" and library.default_backend() == "cpu":
            pytest.skip("JAX has no GPU")
        device = {"host": library.devices("cpu")[0], "substitute": library.devices("cpu")[1]}
        return Target(autodiff, library, device.get(kind, library.devices()[0]), library.numpy)
    if kind == "gpu" and not library.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    if kind == "substitute":
        initialize_lazy_tensors()
    device = library.device({"host": "cpu", "substitute": "lazy:0", "gpu": "cuda:0"}[kind])
    return Target(autodiff, library, device, library)


def parametrize_targets(*kinds):
    return pytest.fixture(params=[f"{autodiff}-{kind}" for autodiff in ("jax", "torch") for kind in kinds])


@parametrize_targets("substitute", "gpu")
def target(request, monkeypatch):
    target = create_target(*request.param.split("-"))
    if target.autodiff == "jax":
        # A traced array has no device, but the results of the compiled code show where it ran.
        devices = set()
        copy_to_host = target.library.copy_to_host_async

        def record_devices(results):
            devices.update(array.device for array in target.library.tree.leaves(results))
            return copy_to_host(results)

        monkeypatch.setattr(target.library, "copy_to_host_async", record_devices)
        request.addfinalizer(lambda: np.testing.assert_equal(devices, {target.device}))
    return target


@parametrize_targets("host", "gpu")
def hardware(request):
    return create_target(*request.param.split("-"))


each_dtype = pytest.mark.parametrize("dtype", [None, "float32"])


def get_tolerance(dtype):
    return 1e-5 if dtype else 1e-12


@each_dtype
def test_cost_and_args_are_on_device_of_start(target, dtype, symmetric_matrix):
    points = []
    result = rd.minimize(
        rd.Sphere(12),
        target.observe("cost", lambda x, a: x @ (a @ x)),
        args=(symmetric_matrix,),
        autodiff=target.autodiff,
        dtype=dtype,
        start=target.put(np.ones(12, np.float32)),
        callback=lambda progress, point: points.append(target.get(point)),
    )
    expected_type = dtype or "float64"
    assert target.observed == {"cost": {expected_type}}
    assert {array.dtype.name for array in [*points, *map(target.get, (result.point, result.output))]} == {expected_type}
    values, vectors = np.linalg.eigh(symmetric_matrix)
    assert (result.status, result.cost) == ("minimum", pytest.approx(values[0], rel=get_tolerance(dtype)))
    assert abs(target.get(result.point) @ vectors[:, 0]) == pytest.approx(1, rel=get_tolerance(dtype))


@each_dtype
def test_written_functions_are_on_device_of_start(target, dtype):
    diagonal = np.arange(1.0, 41)
    functions = {
        "cost": lambda x, d: x @ (d * x),
        "gradient": lambda x, d: 2 * d * x,
        "hessian": lambda x, v, d: 2 * d * v,
        "preconditioner": lambda x, v, d: v / d,
        "symmetries": lambda x, d: [],
    }
    problem = rd.Problem(
        rd.Sphere(40),
        **{name: target.observe(name, function) for name, function in functions.items()},
        args=(diagonal,),
        autodiff=target.autodiff,
        dtype=dtype,
    )
    start = target.put(np.ones(40))
    result = rd.solve(problem, solver="trust-region", start=start)
    assert (result.status, result.cost) == ("minimum", pytest.approx(1, rel=get_tolerance(dtype)))
    assert rd.check(problem, start=start)
    assert rd.compare(problem, "lbfgs", seeds=1, start=start).runs[0]["status"] == "minimum"
    assert target.observed == {name: {dtype or "float64"} for name in functions}


def test_mini_batches_of_unequal_length_are_on_device_of_start(target, random):
    samples = random.standard_normal((50, 3))
    gradient = target.observe("gradient", lambda x, indices, a: x - a[indices].mean(0))
    result = rd.minimize(
        rd.Euclidean(3),
        lambda x, a: ((x - a) ** 2).sum() / 100,
        mini_batches=(50, gradient),
        args=(samples,),
        autodiff=target.autodiff,
        start=target.put(np.ones(3)),
        solver="sgd:batch=30",
    )
    assert target.observed == {"gradient": {"float64", "int64"}}
    assert target.get(result.point) == pytest.approx(samples.mean(0), abs=1e-4)


@each_dtype
def test_complex_product_is_on_device_of_start(hardware, dtype, random):
    matrix = random.standard_normal((3, 2)) + 1j * random.standard_normal((3, 2))

    def cost(point, a):
        u, v, t = point
        return (t[0] - 1) ** 2 - abs((u * (a @ v)).sum()) ** 2

    result = rd.minimize(
        rd.Product(rd.ComplexSphere(3), rd.ComplexSphere(2), rd.Euclidean(1)),
        hardware.observe("cost", cost),
        args=(matrix,),
        autodiff=hardware.autodiff,
        dtype=dtype or "float64",
        start=(hardware.put(np.ones(3, complex)), np.ones(2), [0.0]),
    )
    assert hardware.observed == {"cost": {"float32", "complex64"} if dtype else {"float64", "complex128"}}
    assert result.succeeded and result.cost == pytest.approx(-(np.linalg.norm(matrix, 2) ** 2), get_tolerance(dtype))


def test_product_point_returns_to_device_of_any_component(target):
    result = rd.minimize(
        rd.Product(rd.Sphere(2), rd.Sphere(2)),
        lambda p: p[0][0] + p[1][1],
        autodiff=target.autodiff,
        start=[np.ones(2), target.put(np.ones(2))],
    )
    assert np.array([target.get(array) for array in result.point]) == pytest.approx(-np.eye(2), abs=1e-7)


@each_dtype
@pytest.mark.parametrize("style", ["automatic", "gradient", "jacobian"])
def test_constraints_are_on_device_of_start(target, dtype, style):
    values = target.observe("values", lambda x, row: row @ x - 0.6)
    gradient = target.observe("derivative", lambda x, weights, row: weights[0] * row)
    jacobian = rd.Jacobian(target.observe("derivative", lambda x, row: row))
    result = rd.minimize(
        rd.Sphere(3),
        lambda x, row: -x.sum(),
        inequalities={"automatic": values, "gradient": (values, gradient), "jacobian": (values, jacobian)}[style],
        bounds=(None, target.put(np.array([1.0, 1, 0]))),
        args=(np.array([1.0, 0, 0]),),
        autodiff=target.autodiff,
        dtype=dtype,
        start=target.put(np.array([0.0, 1, -1])),
    )
    assert result.succeeded and target.get(result.point) == pytest.approx([0.6, 0.8, 0], abs=1e-5)
    assert set.union(*target.observed.values()) == {dtype or "float64"}


@each_dtype
@pytest.mark.parametrize("is_built_in", [False, True])
def test_penalty_is_on_device_of_start(target, dtype, is_built_in):
    prox = target.observe("prox", lambda y, step: y - y.clip(-step, step))
    result = rd.minimize(
        rd.Euclidean(3),
        lambda x, center: ((x - center) ** 2).sum() / 2,
        penalty=rd.L1Penalty(target.put(np.ones(3))) if is_built_in else rd.Penalty(lambda x: abs(x).sum(), prox),
        args=(np.array([3.1, 0.3, -2.7]),),
        autodiff=target.autodiff,
        dtype=dtype,
        start=target.put(np.ones(3)),
    )
    assert result.succeeded and target.get(result.point) == pytest.approx([2.1, 0, -1.7], abs=1e-5)


@each_dtype
@pytest.mark.parametrize("has_jacobian", [False, True])
def test_residuals_are_on_device_of_start(target, dtype, has_jacobian, random):
    if str(target.device).startswith("lazy") and not has_jacobian:
        pytest.skip("lazy tensors have no forward mode")
    a, b = random.standard_normal((30, 3)), random.standard_normal(30)
    result = rd.solve_least_squares(
        rd.Euclidean(3),
        target.observe("residuals", lambda x, a, b: a @ x - b),
        target.observe("jacobian", lambda x, a, b: a) if has_jacobian else None,
        target.observe("loss", lambda s: (s, 1 + 0 * s)),
        args=(a, b),
        autodiff=target.autodiff,
        dtype=dtype,
        start=target.put(np.ones(3)),
    )
    assert result.succeeded and target.get(result.point) == pytest.approx(np.linalg.lstsq(a, b)[0], abs=1e-5)
    assert result.compute_covariance() == pytest.approx(np.linalg.inv(a.T @ a), abs=1e-6)
    assert set.union(*target.observed.values()) == {dtype or "float64"}


@pytest.mark.parametrize("autodiff", ["jax", "torch"])
def test_start_on_host_keeps_numpy_arrays(autodiff):
    host = create_target(autodiff, "host")
    argument_types = set()

    def compute_gradient(x):
        argument_types.add((type(x), x.dtype.name))
        return np.ones(2)

    start = host.put(np.array([1, 0], np.float32))
    result = rd.minimize(rd.Sphere(2), lambda x: x.sum(), compute_gradient, autodiff=autodiff, start=start)
    assert argument_types == {(type(result.point), result.point.dtype.name)} == {(np.ndarray, "float64")}


def test_dtype_accepts_types_of_backend(hardware):
    for dtype in (hardware.numpy.float32, hardware.numpy.complex64, np.float32, np.dtype("f4")):
        cost = hardware.observe("cost", lambda x: x.sum())
        start = hardware.put(np.array([1.0, 0]))
        assert rd.minimize(rd.Sphere(2), cost, autodiff=hardware.autodiff, dtype=dtype, start=start).succeeded
    assert hardware.observed == {"cost": {"float32"}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "float32"}, "dtype requires autodiff='torch' or 'jax', got autodiff=None"),
        ({"dtype": np.float16, "autodiff": "jax"}, "dtype must be float32 or float64.*float16"),
        ({"dtype": int, "autodiff": "torch"}, "dtype must be float32 or float64.*int"),
    ],
)
def test_invalid_dtype_is_rejected(options, message):
    for problem_class in (rd.Problem, rd.LeastSquaresProblem):
        with pytest.raises(rd.InputError, match=message):
            problem_class(rd.Sphere(2), np.sum, **options)


def test_torch_start_on_two_devices_is_rejected():
    lazy = create_target("torch", "substitute")
    start = lazy.put(np.ones(2)), lazy.library.ones(2, device="meta")
    with pytest.raises(rd.InputError, match=r"start must be on one device.*lazy.*meta"):
        rd.minimize(rd.Product(rd.Sphere(2), rd.Sphere(2)), np.sum, autodiff="torch", start=start)


@pytest.mark.parametrize("solver", [None, "trust-region", "cg"])
@pytest.mark.parametrize("column_count", [1, 5])
def test_single_precision_escapes_saddle_and_passes_check(hardware, solver, column_count, random):
    samples = random.standard_normal((2000, 20)) * np.linspace(1, 3, 20)
    values, vectors = np.linalg.eigh(samples.T @ samples / 2000)
    problem = rd.Problem(
        rd.Grassmann(20, column_count),
        lambda x, a: -((a @ x) ** 2).sum() / 2000,
        args=(samples,),
        autodiff=hardware.autodiff,
        dtype="float32",
    )
    result = rd.solve(problem, solver=solver, start=hardware.put(vectors[:, -column_count - 1 : -1].copy()))
    assert (result.status, result.cost) == ("minimum", pytest.approx(-values[-column_count:].sum(), rel=2e-6))
    assert result.iterations < 200
    assert all(rd.check(problem, start=hardware.put(problem.manifold.random_point(seed))) for seed in range(5))


def test_single_precision_reports_wrong_gradient(hardware, symmetric_matrix):
    problem = rd.Problem(
        rd.Sphere(12),
        lambda x, a: x @ (a @ x),
        lambda x, a: 2 * (a @ x) + a[0],
        args=(symmetric_matrix,),
        autodiff=hardware.autodiff,
        dtype="float32",
    )
    start = hardware.put(np.ones(12))
    assert not rd.check(problem, start=start) and rd.solve(problem, start=start).status == "stalled"


@contextlib.contextmanager
def record_jax_programs(jax, directory):
    """Yields a list that receives the text of each program that JAX compiles."""
    programs = []
    jax.config.update("jax_dump_ir_to", str(directory))
    try:
        yield programs
    finally:
        jax.config.update("jax_dump_ir_to", "")
    programs.extend(path.read_text() for path in directory.iterdir())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["substitute", "gpu"])
@pytest.mark.parametrize("style", ["plain", "jit", "nested jit", "scan", "numpy", "written gradient"])
def test_jax_does_not_copy_captured_data(kind, style, random, tmp_path):
    target = create_target("jax", kind)
    jax = target.library
    jax.clear_caches()
    samples = random.standard_normal((40000, 3)) * [1, 2, 3]
    a = samples if style in ("numpy", "written gradient") else target.put(samples)

    def add_term(total, x):
        return total - ((a @ x) ** 2).sum(), None

    inner = jax.jit(lambda x: add_term(0.0, x)[0])
    cost = {
        "jit": inner,
        "nested jit": jax.jit(lambda x: (inner(x) + inner(-x)) / 2),
        "scan": lambda x: jax.lax.scan(add_term, 0.0, x[None])[0],
    }.get(style, lambda x: add_term(0.0, x)[0])
    gradient = (lambda x: -2 * (a @ x) @ a) if style == "written gradient" else None
    with record_jax_programs(jax, tmp_path) as programs:
        result = rd.minimize(rd.Sphere(3), cost, gradient, autodiff="jax", start=target.put(np.ones(3)))
    assert result.cost == pytest.approx(-(np.linalg.norm(samples, 2) ** 2), rel=1e-12)
    assert any("%arg" in text and "40000x3" in text for text in programs)
    assert not any("hlo.constant" in line and "40000x3" in line for text in programs for line in text.splitlines())


def test_jax_warns_about_data_in_compiled_code(random):
    target = create_target("jax", "substitute")
    jax, a = target.library, random.standard_normal((4000, 3))
    term = jax.jit(lambda x: ((a @ x) ** 2).sum())
    with pytest.warns(UserWarning, match="pass the data in args"):
        rd.minimize(rd.Sphere(3), lambda x: jax.lax.map(term, x[None])[0], autodiff="jax", start=target.put(np.ones(3)))


@each_dtype
def test_jax_branching_cost_is_on_device_of_start(dtype):
    target = create_target("jax", "substitute")
    cost = target.observe("cost", lambda x, c: ((x - c) ** 2).sum() if x[0] < 9 else x[0] ** 2)
    start = target.put(np.zeros(2))
    result = rd.minimize(rd.Euclidean(2), cost, args=(np.ones(2),), autodiff="jax", dtype=dtype, start=start)
    assert target.observed == {"cost": {dtype or "float64"}} and target.get(result.point) == pytest.approx(1)


@pytest.mark.filterwarnings("error")
def test_jax_alternates_precisions_with_one_captured_array(symmetric_matrix):
    pytest.importorskip("jax")
    expected = np.linalg.eigvalsh(symmetric_matrix)[0]
    for dtype in (None, "float32", None, "float32"):
        result = rd.minimize(rd.Sphere(12), lambda x: x @ symmetric_matrix @ x, autodiff="jax", dtype=dtype)
        assert result.cost == pytest.approx(expected, rel=get_tolerance(dtype))
        assert (result.cost == float(np.float32(result.cost))) == bool(dtype)


def test_jax_keeps_sharded_data_distributed(random):
    target = create_target("jax", "substitute")
    jax, samples = target.library, random.standard_normal((100, 3)).astype(np.float32)
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:2], "rows")
    a = jax.device_put(samples, jax.NamedSharding(mesh, jax.P("rows")))
    shardings = []

    def cost(x, a):
        jax.debug.inspect_array_sharding(a, callback=shardings.append)
        return -((a @ x) ** 2).sum()

    result = rd.minimize(rd.Sphere(3), cost, args=(a,), autodiff="jax", dtype="float32", start=target.put(np.ones(3)))
    assert result.cost == pytest.approx(-(np.linalg.norm(samples, 2) ** 2), rel=1e-5)
    assert {len(sharding.device_set) for sharding in shardings} == {2}


@pytest.mark.parametrize("kind", ["substitute", "gpu"])
def test_torch_transfers_only_points_and_derivatives(kind, random):
    target = create_target("torch", kind)
    from torch.utils._python_dispatch import TorchDispatchMode

    sizes = []

    class TransferRecorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            tensors = [value for value in (result, *args) if isinstance(value, target.library.Tensor)]
            if len({tensor.device for tensor in tensors}) > 1:
                sizes.append(min(tensor.numel() for tensor in tensors))
            return result

    samples, start = random.standard_normal((1000, 8)), target.put(np.ones(8))
    derivatives = (lambda x, a: 2 * (a * a).sum(0) * x, lambda x, v, a: 2 * (a * a).sum(0) * v)
    with TransferRecorder():
        rd.minimize(
            rd.Sphere(8),
            lambda x, a: ((a * x) ** 2).sum(),
            *(derivatives if kind == "substitute" else ()),  # lazy tensors have no backward pass in a dispatch mode
            args=(samples,),
            autodiff="torch",
            start=start,
        )
    assert len(sizes) > 10 and [size for size in sizes if size > 9] == [samples.size]  # the one copy of args
