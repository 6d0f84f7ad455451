import numpy as np
import pytest

import ridable as rd


@pytest.fixture(params=["autograd", "jax", "torch"])
def autodiff(request):
    pytest.importorskip(request.param)
    return request.param


@pytest.fixture
def to_backend_array(autodiff):
    return pytest.importorskip("torch").from_numpy if autodiff == "torch" else np.asarray


def test_autodiff_reaches_double_precision(autodiff, to_backend_array, symmetric_matrix):
    a = to_backend_array(symmetric_matrix)
    result = rd.minimize(rd.Sphere(12), lambda x: x @ (a @ x), autodiff=autodiff)
    assert result.cost == pytest.approx(np.linalg.eigvalsh(symmetric_matrix)[0], rel=1e-14)
    assert result.evaluations["hessian"] > 0


def test_differentiates_complex_cost_on_nested_product(autodiff, to_backend_array, random):
    matrix = random.standard_normal((3, 2)) + 1j * random.standard_normal((3, 2))
    a = to_backend_array(matrix)

    def cost(point):
        u, (v, t) = point
        return (t[0] - 1) ** 2 - abs((u * (a @ v)).sum()) ** 2

    manifold = rd.Product(rd.ComplexSphere(3), rd.Product(rd.ComplexSphere(2), rd.Euclidean(1)))
    problem = rd.Problem(manifold, cost, autodiff=autodiff)
    check_result = rd.check(problem)
    assert check_result.gradient.passed and check_result.hessian.passed
    assert rd.solve(problem).cost == pytest.approx(-(np.linalg.norm(matrix, 2) ** 2))


def test_differentiates_linear_cost_with_unused_factor(autodiff):
    result = rd.minimize(rd.Product(rd.Sphere(4), rd.Sphere(2)), lambda p: p[0].sum(), autodiff=autodiff)
    assert result.cost == pytest.approx(-2)


def test_supports_data_dependent_control_flow(autodiff):
    def cost(x):
        return (x[0] - 2) ** 2 if x[0] > 0 else 4 - 4 * x[0]

    result = rd.minimize(rd.Euclidean(1), cost, autodiff=autodiff, start=[-1])
    assert result.point == pytest.approx([2])


def test_explicit_gradient_overrides_autodiff(autodiff, to_backend_array, symmetric_matrix):
    a = to_backend_array(symmetric_matrix)
    problem = rd.Problem(rd.Sphere(12), lambda x: x @ (a @ x), lambda x: symmetric_matrix @ x, autodiff=autodiff)
    assert not rd.check(problem).gradient.passed


def test_differentiates_constraints(autodiff):
    result = rd.minimize(rd.Sphere(2), lambda x: -x.sum(), autodiff=autodiff, inequalities=lambda x: x[0] - 0.6)
    assert result.point == pytest.approx([0.6, 0.8], abs=1e-6)


@pytest.mark.parametrize("style", ["plain", "jit", "scan"])
def test_jax_reads_current_values_from_outer_scope(style):
    jax = pytest.importorskip("jax")
    center = np.zeros(2)

    def add_term(total, x):
        return total + ((x - center - shift) ** 2).sum(), None

    cost = {
        "plain": lambda x: add_term(0.0, x)[0],
        "jit": jax.jit(lambda x: add_term(0.0, x)[0]),
        "scan": lambda x: jax.lax.scan(add_term, 0.0, x[None])[0],
    }[style]
    problem = rd.Problem(rd.Euclidean(2), cost, autodiff="jax")
    for shift in (1.0, 2.0):
        center += 10
        result = rd.solve(problem)
        assert result.point == pytest.approx(center + shift)
        assert result.cost == pytest.approx(0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("style", ["same function", "other function", "constraint", "branch"])
def test_jax_ignores_earlier_single_precision_trace(style, symmetric_matrix):
    jax = pytest.importorskip("jax")
    a = symmetric_matrix
    compiled = jax.jit(lambda x: x @ a @ x)
    compiled(np.ones(12))
    cost = {"same function": compiled, "branch": lambda x: x @ a @ x if x[0] < 2 else 0}.get(style, lambda x: x @ a @ x)
    options = {"inequalities": lambda x: x @ a @ x} if style == "constraint" else {}
    result = rd.minimize(rd.Sphere(12), cost, autodiff="jax", **options)
    assert result.cost == pytest.approx(result.point @ a @ result.point, rel=1e-13)


def test_jax_warns_about_single_precision_data(symmetric_matrix):
    a = pytest.importorskip("jax").numpy.array(symmetric_matrix, dtype="float32")
    with pytest.warns(UserWarning, match="single precision"):
        rd.minimize(rd.Sphere(12), lambda x: x @ a @ x, autodiff="jax")


def test_jax_keeps_compiled_functions_of_caller():
    jax = pytest.importorskip("jax")
    traced_arguments = []
    compiled = jax.jit(traced_arguments.append)
    compiled(1.0)
    rd.minimize(rd.Sphere(2), lambda x: x @ np.diag([1.0, 2]) @ x, autodiff="jax")
    compiled(1.0)
    assert len(traced_arguments) == 1


def assert_escapes_maximum_with_finite_differences(cost, autodiff):
    """`cost` must equal -x @ diag(1, 2, 3) @ x."""
    result = rd.minimize(rd.Sphere(3), cost, autodiff=autodiff, start=[1, 0, 0])
    assert (result.status, result.cost, result.evaluations["hessian"]) == ("minimum", pytest.approx(-3), 0)


@pytest.mark.parametrize("style", ["once_differentiable", "numpy"])
def test_torch_custom_function_uses_finite_differences(style):
    torch = pytest.importorskip("torch")

    def multiply_in_numpy(context, upstream):
        return upstream * torch.from_numpy(2 * context.saved_tensors[0].numpy(force=True))

    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x * x

        backward = staticmethod(
            multiply_in_numpy if style == "numpy" else torch.autograd.function.once_differentiable(multiply_in_numpy)
        )

    weights = torch.arange(3, dtype=torch.float64)
    assert_escapes_maximum_with_finite_differences(lambda x: -x @ x - weights @ Square.apply(x), "torch")


def test_torch_operation_without_second_derivative_uses_finite_differences():
    torch = pytest.importorskip("torch")
    weights = torch.arange(1, 4, dtype=torch.float64)
    hardsigmoid = torch.nn.functional.hardsigmoid  # x / 6 + 1 / 2 on [-3, 3]
    assert_escapes_maximum_with_finite_differences(lambda x: -weights @ (x * (6 * hardsigmoid(x) - 3)), "torch")


def test_jax_callback_in_gradient_uses_finite_differences():
    jax = pytest.importorskip("jax")
    weights = np.arange(1.0, 4)
    cost = jax.custom_vjp(lambda x: -weights @ x**2)
    cost.defvjp(
        lambda x: (cost(x), x), lambda x, upstream: (-2 * upstream * weights * jax.pure_callback(np.copy, x, x),)
    )
    assert_escapes_maximum_with_finite_differences(cost, "jax")
