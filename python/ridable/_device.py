"""The device and the precision of the arrays that a user's PyTorch or JAX functions receive."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core


@dataclass(frozen=True)
class Placement:
    """Exists for a solve that has a `start` on a GPU, or a `dtype`.

    Attributes:
        device: that of `start`, or None for the backend's default.
        dtype: the real NumPy type, or None for double precision with unconverted `args`.
        returns_device_point: whether `start` is outside the host's memory, so that the result's point is too.
    """

    backend: str
    device: Any
    dtype: np.dtype[Any] | None
    returns_device_point: bool

    @property
    def is_single_precision(self) -> bool:
        return self.dtype == np.float32

    def convert_precision(self, array: Any) -> Any:
        """Converts a floating-point NumPy array to `dtype`, or its complex form."""
        if self.dtype is None or not isinstance(array, np.ndarray) or array.dtype.kind not in "fc":
            return array
        return array.astype(self.dtype if array.dtype.kind == "f" else np.result_type(self.dtype, 1j), copy=False)

    def copy_to_device(self, array: Any) -> Any:
        array = self.convert_precision(array)
        if self.backend == "torch":
            import torch

            if isinstance(array, np.ndarray) and self.device and self.device.type == "cuda":
                # CUDA stages pageable memory before it returns, so nothing has to wait for the transfer.
                return torch.from_numpy(array).to(self.device, non_blocking=True)
            return torch.as_tensor(array, device=self.device) if isinstance(array, np.ndarray | torch.Tensor) else array
        import jax

        with jax.enable_x64(jax.config.jax_enable_x64 or not self.is_single_precision):
            return put_jax_array(array, self.device) if isinstance(array, np.ndarray | jax.Array) else array


def put_jax_array(array: Any, device: Any) -> Any:
    """An array that is sharded over several devices stays there."""
    import jax

    return array if isinstance(array, jax.Array) and len(array.devices()) > 1 else jax.device_put(array, device)


def parse_dtype(dtype: Any, autodiff: str | None) -> np.dtype[Any] | None:
    """Returns the real type for a NumPy, JAX or PyTorch type or its name."""
    if dtype is None:
        return None
    if autodiff not in ("torch", "jax"):
        raise _core.InputError(f"dtype requires autodiff='torch' or 'jax', got autodiff={autodiff!r}")
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if name not in ("float32", "complex64", "float", "float64", "complex", "complex128"):
        raise _core.InputError(f"dtype must be float32 or float64, or their complex forms, got {dtype!r}")
    return np.finfo(name).dtype


def find_placement(autodiff: str | None, dtype: Any, start: Any) -> Placement | None:
    if autodiff not in ("torch", "jax"):
        return None
    devices: set[Any] = set()
    map_arrays(lambda array: devices.add(_get_device(autodiff, array)), start)
    devices.discard(None)
    gpus = {device for device in devices if not _is_host(device)}
    if len(gpus) > 1:
        raise _core.InputError(f"start must be on one device, got components on {sorted(map(str, gpus))}")
    if not gpus and dtype is None:
        return None
    return Placement(autodiff, next(iter(gpus or devices), None), parse_dtype(dtype, autodiff), bool(gpus))


def _get_device(autodiff: str, array: Any) -> Any:
    if autodiff == "torch":
        return array.device if _is_tensor(array) else None
    return array.device if hasattr(array, "devices") and len(array.devices()) == 1 else None


def _is_host(device: Any) -> bool:
    return (device.platform, device.id) == ("cpu", 0) if hasattr(device, "platform") else device.type == "cpu"


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "requires_grad")


def map_arrays(function: Callable[[Any], Any], values: Any) -> Any:
    """Applies `function` to everything in nested tuples and lists."""
    if isinstance(values, tuple | list):
        results = [map_arrays(function, value) for value in values]
        return results if isinstance(values, list) else tuple(results)
    return function(values)


def copy_to_host(values: Any) -> Any:
    """Converts PyTorch's tensors to NumPy arrays. JAX's arrays convert implicitly."""
    cuda_devices = set()

    def start_copy(value: Any) -> Any:
        if not _is_tensor(value):
            return value
        if not value.is_cuda:
            return value.numpy(force=True)
        cuda_devices.add(value.device)
        return value.detach().resolve_conj().resolve_neg().to("cpu", non_blocking=True).numpy()

    # The copies are queued while the device still computes their values, so the call waits only once.
    arrays = map_arrays(start_copy, values)
    for device in cuda_devices:
        import torch

        torch.cuda.current_stream(device).synchronize()
    return arrays
