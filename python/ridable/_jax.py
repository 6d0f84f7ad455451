"""Compiles JAX functions, and reuses the machine code across solves.

Each solve traces the user's functions again, which takes milliseconds, so that they read the current values of outer
variables. The arrays and floats in `args`, and the arrays that a trace has captured, are inputs of the compiled code.
So derivatives are traced and compiled again only if the operations, the shapes or the captured scalars differ.
"""

import functools
import hashlib
import operator
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, jaxpr_as_fun

from ._autodiff import Function
from ._device import Placement, map_arrays, put_jax_array

BoundTransform: TypeAlias = Callable[[Function], Function]  # a Transform with its backend already supplied

_JAX_DIRECTORY = str(Path(jax.__file__).parent)
_cache_context = jax.make_user_context()
_INLINE_WHILE_TRACING = jax.Inline.JAX_EARLY if hasattr(jax, "Inline") else True  # an enum since JAX 0.11
_MIN_DATA_SIZE = 1 << 12  # smaller constants, such as the tables of JAX's own functions, may stay in compiled code


def _iterate_jaxprs(node: Any) -> Iterator[Any]:
    """Yields every jaxpr in `node`, starting with the outermost. Before JAX 0.11, it may be either of two classes."""
    if isinstance(node, ClosedJaxpr | Jaxpr):
        yield node
        yield from _iterate_jaxprs([tuple(equation.params.values()) for equation in node.eqns])
    elif isinstance(node, tuple | list):
        for entry in node:
            yield from _iterate_jaxprs(entry)


def _get_open_jaxpr(jaxpr: Any) -> Any:
    return getattr(jaxpr, "jaxpr", jaxpr)


def _list_constants(node: Any) -> list[Any]:
    return [constant for jaxpr in _iterate_jaxprs(node) for constant in getattr(jaxpr, "consts", ())]


def _list_literals(jaxpr: Any) -> list[Any]:
    atoms = [*_get_open_jaxpr(jaxpr).outvars, *(atom for equation in jaxpr.eqns for atom in equation.invars)]
    return [atom.val for atom in atoms if hasattr(atom, "val")]


def _has_data(node: Any) -> bool:
    return any(np.size(constant) >= _MIN_DATA_SIZE for constant in _list_constants(node))


def _hoist_data(closed_jaxpr: Any) -> Any:
    """Inlines the jax.jit functions that capture data, which JAX would copy into the compiled code via the host."""
    while True:
        equations = [
            equation.replace(params=equation.params | {"inline": _INLINE_WHILE_TRACING})
            if equation.params.get("inline", _INLINE_WHILE_TRACING) != _INLINE_WHILE_TRACING
            and _has_data(equation.params["jaxpr"])
            else equation
            for equation in closed_jaxpr.eqns
        ]
        if all(map(operator.is_, equations, closed_jaxpr.eqns)):
            return closed_jaxpr
        function = jaxpr_as_fun(ClosedJaxpr(closed_jaxpr.jaxpr.replace(eqns=equations), closed_jaxpr.consts))
        closed_jaxpr = jax.make_jaxpr(function)(*closed_jaxpr.in_avals)


@dataclass(frozen=True)
class _Program:
    """The trace of a function. Equal programs compute the same function of their constants and inputs."""

    text: str
    digest: bytes  # of the values that the text omits
    structures: tuple[Any, Any]  # of the point and of the result
    jaxpr: Any = field(compare=False)  # its constants are its first inputs, so that the cache does not retain them

    @staticmethod
    def identify(jaxpr: Any, point: Any, result: Any) -> "_Program":
        jaxpr = jaxpr.replace(constvars=[], invars=[*jaxpr.constvars, *jaxpr.invars])
        digest = hashlib.sha256()
        literals = [value for nested in _iterate_jaxprs(jaxpr) for value in _list_literals(nested)]
        for value in _list_constants(jaxpr) + literals:
            is_key = jax.dtypes.issubdtype(getattr(value, "dtype", float), jax.dtypes.prng_key)
            digest.update(np.asarray(jax.random.key_data(value) if is_key else value).tobytes())
        return _Program(str(jaxpr), digest.digest(), (jax.tree.structure(point), jax.tree.structure(result)), jaxpr)

    def evaluate(self, x: Any, constants: list[Any], inputs: list[Any]) -> Any:
        function = jaxpr_as_fun(ClosedJaxpr(self.jaxpr, []))
        return self.structures[1].unflatten(function(*constants, *jax.tree.leaves(x), *inputs))

    def is_identifiable(self) -> bool:
        """False if it has a Python callback, or may have a derivative rule of the user's, which the text omits."""
        _, *nested = map(_get_open_jaxpr, _iterate_jaxprs(self.jaxpr))
        has_user_function = any(_JAX_DIRECTORY not in str(jaxpr.debug_info.func_src_info) for jaxpr in nested)
        return "callback" not in self.text and not ("custom_" in self.text and has_user_function)


@functools.lru_cache(maxsize=32)
def _compile_program(program: _Program, transform: BoundTransform) -> Function:
    compiled: Function = jax.jit(transform(program.evaluate))
    return compiled


def _list_settings(placement: Placement | None) -> list[tuple[Function, Any]]:
    """Returns the context managers that the functions run in, each with its argument."""
    settings: list[tuple[Function, Any]] = []
    if not (placement and placement.is_single_precision):
        settings.append((jax.enable_x64, True))
    elif jax.config.jax_default_matmul_precision is None:
        settings.append((jax.default_matmul_precision, "float32"))  # a GPU's default rounds the factors to 11 bits
    if placement and placement.device:
        settings.append((jax.default_device, placement.device))
    return settings


class Compiler:
    """Compiles the functions of one solve, whose last arguments are `args`."""

    def __init__(self, args: tuple[Any, ...], placement: Placement | None) -> None:
        self._placement = placement
        self._is_single_precision = bool(placement and placement.is_single_precision)
        self._leaves, self._structure = jax.tree.flatten(args)
        if placement:
            self._leaves = [placement.copy_to_device(leaf) for leaf in self._leaves]
        self._settings = _list_settings(placement)
        self._cache_key = object()  # in its context, JAX traces the user's jax.jit functions and loop bodies again
        self._has_cleared_caches = False

    def compile_lazily(self, function: Function, transform: BoundTransform) -> Function:
        """Returns transform(function) for NumPy arrays. It runs uncompiled if it branches on their values."""
        compiled: Function | None = None

        def call(*arguments: Any) -> Any:
            nonlocal compiled
            with jax.enable_x64(True):
                compiled = compiled or self._compile(function, transform, arguments[0])
                return compiled(*arguments)

        def call_with_placement(placement: Placement, *arguments: Any) -> Any:
            nonlocal compiled
            arguments = map_arrays(placement.convert_precision, arguments)
            with ExitStack() as stack:
                for make_context, value in self._settings:
                    stack.enter_context(make_context(value))
                compiled = compiled or self._compile(function, transform, arguments[0])
                return jax.copy_to_host_async(compiled(*arguments))

        return functools.partial(call_with_placement, self._placement) if self._placement else call

    def _compile(self, function: Function, transform: BoundTransform, x: Any) -> Function:
        # Floats that decide a branch become constants. Other values, such as sizes and names, always are.
        for input_types in ((np.ndarray, jax.Array, float, complex), (np.ndarray, jax.Array)):
            data = {k: leaf for k, leaf in enumerate(self._leaves) if isinstance(leaf, input_types)}
            try:
                program, constants = self._trace_current_values(function, x, data)
            except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
                continue
            inputs = self._copy_to_device((constants, list(data.values())))
            if not program.is_identifiable():
                return self._bind_in_new_context(jax.jit(transform(program.evaluate)), inputs)
            compiled = _compile_program(program, transform)
            return lambda *arguments: compiled(*arguments, *inputs)
        self._clear_caches_once()  # there is no trace to check
        call = self._bind_in_new_context(transform(function), jax.tree.unflatten(self._structure, self._leaves))
        return lambda *arguments: call(*self._copy_to_device(arguments))

    def _copy_to_device(self, values: Any) -> Any:
        device = self._placement and self._placement.device
        return jax.tree.map(lambda array: put_jax_array(array, device), values)

    def _bind_in_new_context(self, function: Function, last_arguments: tuple[Any, ...]) -> Function:
        def call(*arguments: Any) -> Any:
            with _cache_context(self._cache_key):
                return function(*arguments, *last_arguments)

        return call

    def _trace_current_values(self, function: Function, x: Any, data: dict[int, Any]) -> tuple[_Program, list[Any]]:
        def trace() -> tuple[Any, Any]:
            def call(x: Any, data: dict[int, Any]) -> Any:
                leaves = [data.get(k, leaf) for k, leaf in enumerate(self._leaves)]
                return function(x, *jax.tree.unflatten(self._structure, leaves))

            with _cache_context(self._cache_key):
                closed_jaxpr, result = jax.make_jaxpr(call, return_shape=True)(x, data)
                return _hoist_data(closed_jaxpr), result

        closed_jaxpr, result = trace()
        if self._has_rounded_constant(closed_jaxpr):
            del closed_jaxpr  # it keeps the rounded copies alive
            self._clear_caches_once()
            closed_jaxpr, result = trace()
            if self._has_rounded_constant(closed_jaxpr):
                warnings.warn(
                    "autodiff='jax': a function reads an array in single precision; pass dtype='float32', use float64 "
                    "NumPy arrays, or call jax.config.update('jax_enable_x64', True) before any other use of JAX",
                    stacklevel=1,
                )
        program = _Program.identify(closed_jaxpr.jaxpr, x, result)
        if self._placement and _has_data(program.jaxpr):
            warnings.warn(
                "autodiff='jax': a jax.jit function inside a loop, a branch or another transformation captures data, "
                "which JAX copies into the compiled code; pass the data in args",
                stacklevel=1,
            )
        return program, list(closed_jaxpr.consts)

    def _has_rounded_constant(self, jaxpr: Any) -> bool:
        dtypes = {str(getattr(constant, "dtype", None)) for constant in _list_constants(jaxpr)}
        return not self._is_single_precision and not dtypes.isdisjoint({"float32", "complex64"})

    def _clear_caches_once(self) -> None:
        # While a single-precision trace is cached, JAX reuses its rounded copy of a NumPy array in every computation.
        # Clearing makes the caller's functions recompile, so it is done only if such a copy may be in use.
        if not self._has_cleared_caches:
            jax.clear_caches()
            self._has_cleared_caches = True
