"""Splits DataFrames and arrays into the numbers and the text that the readers take."""

import sys
from typing import Any, NamedTuple

import numpy as np

_MAX_EXACT_INTEGER = 2**53


class Table(NamedTuple):
    """`text_columns` replace those columns of `numbers`. An empty string is a missing value."""

    numbers: Any
    titles: list[str]
    text_columns: dict[int, list[str]]
    row_labels: list[str]


def split_table(data: Any) -> Table:
    """Keeps as text the columns that double precision cannot hold: strings, dates and 64-bit ids."""
    titles = [str(title) for title in getattr(data, "columns", ())]
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series):
        table = _split_frame(pandas.DataFrame(data), titles, pandas)
        return table._replace(numbers=table.numbers.reshape(data.shape))
    if hasattr(data, "tocoo") or np.ma.is_masked(data):
        return Table(data, titles, {}, [])
    array = np.asarray(data)
    if isinstance(data, list | tuple) and array.dtype.kind == "f" and _has_large_values(array):
        array = np.array(data, object)  # NumPy rounds a mix of signed and unsigned 64-bit integers
    if array.ndim not in (1, 2) or array.size == 0 or not _needs_text(array):
        return Table(array, titles, {}, [])
    columns = array.reshape(len(array), -1).T.tolist()
    return Table(np.zeros((len(array), len(columns))), titles, dict(enumerate(map(_format_cells, columns))), [])


def _split_frame(frame: Any, titles: list[str], pandas: Any) -> Table:
    row_labels = [] if isinstance(frame.index, pandas.RangeIndex) or len(frame) != len(titles) else frame.index
    numbers, text_columns = frame, {}
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "bfc" and _needs_text((column := frame.iloc[:, index]).dropna()):
            text_columns[index] = _format_cells(column.astype(object).where(column.notna(), None).tolist())
    if text_columns:
        numbers = frame.set_axis(range(frame.shape[1]), axis=1)
        numbers[list(text_columns)] = 0.0
    is_complex = any(dtype.kind == "c" for dtype in frame.dtypes)
    if all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in numbers.dtypes):
        values = numbers.to_numpy(complex if is_complex else float)
    else:
        values = numbers.to_numpy(complex if is_complex else float, na_value=np.nan)
    return Table(values, titles, text_columns, [str(label) for label in row_labels])


def _needs_text(values: Any) -> bool:
    kind = values.dtype.kind
    if kind == "O":
        cells = np.asarray(values, object).flat
        return any(not isinstance(c, int | float) or abs(c) >= _MAX_EXACT_INTEGER for c in cells if c is not None)
    return _has_large_values(values) if kind in "iu" else kind not in "bfc"


def _has_large_values(values: Any) -> bool:
    return bool(values.size > 0 and (values.max() >= _MAX_EXACT_INTEGER or values.min() <= -_MAX_EXACT_INTEGER))


def _format_cells(cells: list[Any]) -> list[str]:
    missing_value = getattr(sys.modules.get("pandas"), "NA", None)

    def format_cell(cell: Any) -> str:
        if isinstance(cell, str):
            return cell
        if cell is None or cell is missing_value or cell != cell:
            return ""
        is_integer = isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer())
        return cell.decode() if isinstance(cell, bytes) else str(int(cell) if is_integer else cell)

    return [format_cell(cell) for cell in cells]
