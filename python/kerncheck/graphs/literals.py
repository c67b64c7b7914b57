"""Writes arrays as source text, exactly and briefly."""

import base64
import zlib
from typing import Any

import numpy as np

from ..arrays import Array, dtype_name

_LONGEST_LIST = 48
_MOST_EXCEPTIONS = 8


def widened(array: Array) -> Array:
    """The same values in a dtype that NumPy itself has."""
    name = dtype_name(array.dtype)
    if name in ("i4", "u4"):
        return array.astype(np.int8)
    return array.astype(np.float32) if "f" in name and name != "f64" else array


def number(value: Any) -> str:
    text = str(widened(np.asarray(value))[()])
    return text.replace("nan", "np.nan").replace("inf", "np.inf")


def _nested(array: Array) -> str:
    return f"[{', '.join(map(_nested, array))}]" if array.ndim else number(array)


def assignment(name: str, array: Array, make: str) -> str:
    """Statements that set `name` to `make`, with the elements in place of its {}."""
    array = widened(array)
    if 0 < array.size <= _LONGEST_LIST:
        return f"{name} = {make.format(_nested(array))}"
    bits = array.reshape(-1).view(f"u{array.itemsize}")
    patterns, counts = np.unique(bits, return_counts=True)
    common = patterns[counts.argmax()] if array.size else np.zeros((), bits.dtype)
    others = np.flatnonzero(bits != common)
    if len(others) > _MOST_EXCEPTIONS:
        packed = base64.b64encode(zlib.compress(array.tobytes())).decode()
        lines = [
            "import base64, zlib",
            f"{name} = zlib.decompress(base64.b64decode({packed!r}))",
            f"{name} = np.frombuffer({name}, '{array.dtype}').reshape({array.shape}).copy()",
        ]
    else:
        fill = number(common.view(array.dtype))
        lines = [f"{name} = np.full({array.shape}, {fill}, '{array.dtype}')"]
        lines += [f"{name}{place(array.shape, i)} = {number(array.flat[i])}" for i in others]
    return "\n".join([*lines, f"{name} = {make.format(name)}"])


def place(shape: tuple[int, ...], position: Any) -> str:
    """A subscript for a row-major position."""
    return str([int(i) for i in np.unravel_index(position, shape)]) if shape else "[()]"
