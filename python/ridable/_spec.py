"""Specifications of registered problems and solvers."""

import os
import zlib
from numbers import Number
from typing import Any

import numpy as np

from . import _core
from ._tables import Table, split_table


class Spec:
    """A registered problem or solver with its keys, and a problem's data.

    The data, and any key that names a file, may be a path, an array, a DataFrame or a SciPy sparse matrix.
    `name` may also include keys, as on the command line: `"lbfgs:memory=5"`.
    """

    def __init__(self, name: str, data: Any = None, /, **keys: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a string naming a problem or solver, got {name!r}")
        self.name = name
        self.data = data
        self.keys = keys

    def __repr__(self) -> str:
        data = [] if self.data is None else [_format_scalar(self.data) or "..."]
        keys = [f"{key}={_format_scalar(value) or '...'}" for key, value in self.keys.items()]
        return f"Spec({', '.join([self.name, *data, *keys])})"


def to_core_spec(name_or_spec: str | Spec, *, with_checksums: bool = False) -> _core.Spec:
    """Converts to `_core.Spec`. `with_checksums` labels arrays by CRC-32 for study records."""
    spec = name_or_spec if isinstance(name_or_spec, Spec) else Spec(name_or_spec)
    core_spec = _core.Spec(spec.name)
    for key, value in [("file", spec.data), *spec.keys.items()]:
        if value is None:
            continue
        if (text := _format_scalar(value)) is not None:
            core_spec.set(key, os.fsencode(text))
        elif key == "column_roles":
            core_spec.set(key, ",".join(value).encode())
        else:
            table = split_table(value)
            label = "the data" if key == "file" else key
            if with_checksums:
                label = f"array-{_compute_checksum(table, getattr(value, 'columns', ())):08x}"
            core_spec.set_data(key, label, *table)
    return core_spec


def _format_scalar(value: object) -> str | None:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    return str(value).lower() if isinstance(value, Number | np.bool_) else None


def _compute_checksum(table: Table, titles: Any) -> int:
    data = table.numbers
    coo_matrix = data.tocoo() if hasattr(data, "tocoo") else None
    checksum = zlib.crc32(str((np.shape(data), *titles)).encode())
    if table.text_columns:
        checksum = zlib.crc32(str(table.text_columns).encode(), checksum)
    for array in (data,) if coo_matrix is None else (coo_matrix.row, coo_matrix.col, coo_matrix.data):
        values = np.ascontiguousarray(array, complex if np.iscomplexobj(array) else float)
        checksum = zlib.crc32(values.data, checksum)
    return checksum
