"""Automatic differentiation with JAX, PyTorch or Autograd.

Complex gradients use the convention d/dRe + i d/dIm, as PyTorch does; JAX and Autograd return the
conjugate. Backends are imported lazily.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any, Protocol, TypeAlias

import numpy as np

from . import _core
from ._device import Placement, copy_to_host, find_placement, map_arrays
from ._manifolds import Point

Function: TypeAlias = Callable[..., Any]
Transform: TypeAlias = Callable[["Backend", Function], Function]
"""Derives a function, such as the gradient, from f(x, *args). Further arguments precede `args`."""


class Backend(Protocol):
    def make_value_and_gradient(self, function: Function) -> Function:
        """Differentiates with respect to the first argument. Calls can be nested."""

    def make_jacobian_products(self, function: Function) -> Function:
        """Returns the derivatives at x along the directions that are stacked on the second argument's first axis."""

    def compute_inner_product(self, a: Any, b: Any) -> Any:
        """Returns the real inner product of `a` and `b`."""

    def make_wrapper(self, args: tuple[Any, ...], placement: Placement | None) -> "Wrapper":
        """Returns the wrapper for one solve."""


Wrapper: TypeAlias = Callable[[Function, Transform], Function]
"""Applies a transform to a function of backend arrays. The result takes NumPy arrays, and supplies `args` itself."""


class Adapter:
    """Converts the functions of one solve to functions of NumPy arrays.

    Attributes:
        wrap: the wrapper for the functions that `autodiff` differentiates, or None.
    """

    def __init__(self, autodiff: str | None, args: tuple[Any, ...], dtype: Any, start: Point) -> None:
        self._args = args
        self.placement = find_placement(autodiff, dtype, start)
        self.wrap = _create_backend(autodiff).make_wrapper(args, self.placement) if autodiff else None

    def bind(self, function: Any, takes_args: bool = True) -> Any:
        """Adapts a function that is not differentiated. It takes the backend's arrays only if there is a placement."""
        if not (function and self.placement and (wrap := self.wrap)):
            return bind_arguments(function, self._args if takes_args else ())

        def call_unpacked(arguments: tuple[Any, ...], *args: Any) -> Any:
            return function(*arguments, *args) if takes_args else function(*arguments)

        # JAX compiles for fixed shapes, and the last argument may be a mini-batch of any length.
        specialize = functools.cache(lambda shape: wrap(call_unpacked, keep_function))
        return lambda *arguments: specialize(getattr(arguments[-1], "shape", None))(arguments)

    def convert_input(self, values: Any) -> Any:
        """Returns a start, bounds or weights in the host's memory."""
        return copy_to_host(values) if self.placement else values

    def convert_point(self, point: Point) -> Point:
        """Returns `point` on the device of `start`."""
        if self.placement and self.placement.returns_device_point:
            return map_arrays(self.placement.copy_to_device, point)
        return point


def bind_arguments(function: Any, args: tuple[Any, ...]) -> Any:
    return (lambda *arguments: function(*arguments, *args)) if function and args else function


def _create_backend(name: str) -> Backend:
    backends: dict[str, Callable[[], Backend]] = {
        "jax": _get_jax_backend,
        "torch": _TorchBackend,
        "autograd": _AutogradBackend,
    }
    if name not in backends:
        _core.throw_unknown_name("autodiff", str(name), list(backends))
    return backends[name]()


def keep_function(backend: Backend, function: Function) -> Function:
    return function


def make_value_and_gradient(backend: Backend, function: Function) -> Function:
    return backend.make_value_and_gradient(function)


def make_jacobian_products(backend: Backend, function: Function) -> Function:
    return backend.make_jacobian_products(function)


def _make_gradient(backend: Backend, function: Function) -> Function:
    value_and_gradient = backend.make_value_and_gradient(function)
    return lambda *arguments: value_and_gradient(*arguments)[1]


def make_weighted_gradient(backend: Backend, function: Function) -> Function:
    """Returns the gradient of `weights @ function(x)`, as a function of x and `weights`."""
    return _make_gradient(
        backend, lambda x, weights, *args: backend.compute_inner_product(function(x, *args).reshape(-1), weights)
    )


def _make_hessian_product(backend: Backend, cost: Function) -> Function:
    gradient = _make_gradient(backend, cost)

    def compute_directional_derivative(x: Point, v: Point, *args: Any) -> Any:
        # Backends require a dependence on x; adding 0 * x preserves it for a linear cost.
        leaves = zip(*map(iterate_leaves, (x, gradient(x, *args), v)), strict=True)
        return sum(
            backend.compute_inner_product(gradient_leaf + 0 * x_leaf, v_leaf)
            for x_leaf, gradient_leaf, v_leaf in leaves
        )

    return _make_gradient(backend, compute_directional_derivative)


def make_hessian(wrap: Wrapper, cost: Function) -> Function:
    """Returns the Hessian-vector product of NumPy arrays, as the gradient of the directional derivative along v.

    The product is NotImplemented, which selects finite differences, if an operation has no second derivative.
    """
    hessian = wrap(cost, _make_hessian_product)

    def apply_hessian(x: Point, v: Point) -> Any:
        try:
            return hessian(x, v)
        except (RuntimeError, TypeError, ValueError):
            # The exception type depends on the operation. An error in the cost itself recurs in the finite differences.
            return NotImplemented

    return apply_hessian


def _is_tuple(point: Point) -> bool:
    # Autograd wraps traced tuples in SequenceBox, so isinstance(point, tuple) would fail.
    return not hasattr(point, "shape") and hasattr(point, "__len__")


def iterate_leaves(point: Point) -> Iterator[Any]:
    if _is_tuple(point):
        for component in point:
            yield from iterate_leaves(component)
    else:
        yield point


def _map_leaves(function: Function, point: Point) -> Point:
    if _is_tuple(point):
        return tuple(_map_leaves(function, component) for component in point)
    return function(point)


def stack_points(points: Sequence[Point]) -> Point:
    if _is_tuple(points[0]):
        return tuple(stack_points(components) for components in zip(*points, strict=True))
    return np.stack(points)


def _vectorize_products(library: Any, function: Function) -> Function:
    """`library` is jax or torch.func."""

    def compute_products(x: Point, directions: Point, *args: Any) -> Any:
        return library.vmap(lambda v: library.jvp(lambda y: function(y, *args), (x,), (v,))[1])(directions)

    return compute_products


class _NumpyLikeBackend:
    """Base class for JAX and Autograd, which share an API and return conjugated gradients."""

    def __init__(self, value_and_grad: Function, numpy: Any) -> None:
        self._value_and_grad = value_and_grad
        self._numpy = numpy

    def make_value_and_gradient(self, function: Function) -> Function:
        value_and_gradient = self._value_and_grad(function)

        def evaluate_conjugate(*arguments: Any) -> tuple[Any, Point]:
            value, gradient = value_and_gradient(*arguments)
            return value, _map_leaves(self._numpy.conj, gradient)

        return evaluate_conjugate

    def compute_inner_product(self, a: Any, b: Any) -> Any:
        return self._numpy.sum(self._numpy.real(self._numpy.conj(a) * b))


class _AutogradBackend(_NumpyLikeBackend):
    def __init__(self) -> None:
        import autograd.numpy

        super().__init__(autograd.value_and_grad, autograd.numpy)

    def make_jacobian_products(self, function: Function) -> Function:
        import autograd.differential_operators

        # Few of Autograd's operations have a forward mode.
        make_product = autograd.differential_operators.make_jvp_reversemode(function)

        def compute_products(x: Point, directions: Point, *args: Any) -> Any:
            multiply = make_product(x, *args)
            count = len(next(iterate_leaves(directions)))
            return np.stack([multiply(_map_leaves(itemgetter(k), directions)) for k in range(count)])

        return compute_products

    def make_wrapper(self, args: tuple[Any, ...], placement: Placement | None) -> Wrapper:
        def wrap(function: Function, transform: Transform) -> Function:
            transformed = transform(self, function)
            return lambda *arguments: transformed(*arguments, *args)

        return wrap


class _JaxBackend(_NumpyLikeBackend):
    def __init__(self) -> None:
        import jax

        super().__init__(jax.value_and_grad, jax.numpy)
        # Compiled code is found by the identity of its transform.
        self._bind = functools.cache(lambda transform: functools.partial(transform, self))

    def make_jacobian_products(self, function: Function) -> Function:
        import jax

        return _vectorize_products(jax, function)

    def make_wrapper(self, args: tuple[Any, ...], placement: Placement | None) -> Wrapper:
        from ._jax import Compiler

        compiler = Compiler(args, placement)
        return lambda function, transform: compiler.compile_lazily(function, self._bind(transform))


_get_jax_backend = functools.cache(_JaxBackend)


class _TorchBackend:
    def __init__(self) -> None:
        import torch

        self._torch = torch

    def make_wrapper(self, args: tuple[Any, ...], placement: Placement | None) -> Wrapper:
        if placement:
            to_tensor: Function = placement.copy_to_device
            values = [to_tensor(value) for value in args]
        else:
            to_tensor = self._torch.from_numpy
            values = [self._torch.as_tensor(value) if isinstance(value, np.ndarray) else value for value in args]

        def call(function: Function, *arguments: Point) -> Any:
            return copy_to_host(function(*map_arrays(to_tensor, arguments), *values))

        return lambda function, transform: functools.partial(call, transform(self, function))

    def make_value_and_gradient(self, function: Function) -> Function:
        torch = self._torch

        def compute_value_and_gradient(x: Point, *arguments: Any) -> tuple[Any, Point]:
            tensors = list(iterate_leaves(x))
            is_nested = tensors[0].requires_grad
            for tensor in tensors:
                tensor.requires_grad_()
            with torch.enable_grad():
                value = function(x, *arguments)
            if is_nested and self._has_custom_backward(value.grad_fn):
                raise NotImplementedError("second derivative of a torch.autograd.Function")
            # By default another thread runs a GPU's backward pass, and waking it takes about 0.1 ms each way.
            with torch.autograd.set_multithreading_enabled(False):
                gradients = iter(torch.autograd.grad(value, tensors, create_graph=is_nested, materialize_grads=True))
            return value, _map_leaves(lambda _: next(gradients), x)

        return compute_value_and_gradient

    def make_jacobian_products(self, function: Function) -> Function:
        return _vectorize_products(self._torch.func, function)

    def _has_custom_backward(self, root_node: Any) -> bool:
        """Returns whether the graph contains a torch.autograd.Function.

        If its `backward` uses once_differentiable, NumPy or saved intermediate results, PyTorch silently omits terms
        of the second derivative.
        """
        pending_nodes, visited_nodes = [root_node], {None}
        while pending_nodes:
            node = pending_nodes.pop()
            if node not in visited_nodes:
                visited_nodes.add(node)
                pending_nodes.extend(child for child, _ in node.next_functions)
        return any(isinstance(node, self._torch.autograd.function.BackwardCFunction) for node in visited_nodes)

    def compute_inner_product(self, a: Any, b: Any) -> Any:
        return (a.conj() * b).real.sum()
