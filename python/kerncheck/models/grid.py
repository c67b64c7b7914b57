"""The grid of a quantized tensor: which real number each of its codes stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ..arrays import Array

# The ranges that an op itself gives: relu6, sigmoid and softmax, and tanh.
_NATURAL_RANGES = ((0, 6), (0, 1), (-1, 1))


def floats(array: Any) -> Array:
    return np.asarray(array).astype(np.float32, copy=False)


def is_float(dtype: Any) -> bool:
    """Whether a dtype holds real numbers. Floats of 8 bits or fewer are codes."""
    return bool(re.fullmatch(r"b?float(16|32|64)", str(dtype)))


def is_code(dtype: Any) -> bool:
    return bool(re.fullmatch(r"u?int(2|4|8|16)|float[468]_\w+", str(dtype)))


def code_range(format: str) -> tuple[float, float]:
    if whole := re.fullmatch(r"(u?)int(\d+)", format):
        count = 2.0 ** int(whole[2])
        return (0, count - 1) if whole[1] else (-count / 2, count / 2 - 1)
    most = float(ml_dtypes.finfo(getattr(ml_dtypes, format)).max)
    return -most, most


@dataclass
class Grid:
    """A code `c` stands for `(c - zero) * scale`. `scale` and `zero` have the tensor's rank, and
    one entry for each block of it."""

    format: str
    shape: tuple[int, ...]
    scale: Array
    zero: Array
    blocks: tuple[int, ...]  # The length of a block along each axis.
    least: float
    most: float
    is_dynamic: bool = False  # The scale is worked out on each call.

    @classmethod
    def of(
        cls,
        format: str,
        shape: Sequence[int],
        scale: Any,
        zero: Any = None,
        *,
        axis: int | None = None,
        blocks: Sequence[int] | None = None,
        limits: tuple[float, float] | None = None,
    ) -> "Grid":
        """The scale is one number, or a vector along `axis`, or has an entry for each of `blocks`,
        or else has a shape that divides the tensor's."""
        shape, scale = tuple(shape), floats(scale)
        if scale.size == 1:
            counts = (1,) * len(shape)
        elif blocks:
            counts = tuple(-(-n // block) for n, block in zip(shape, blocks, strict=True))
        elif axis is not None:
            counts = tuple(n if i == axis % len(shape) else 1 for i, n in enumerate(shape))
        else:
            counts = (1,) * (len(shape) - scale.ndim) + scale.shape
        if not blocks or scale.size == 1:
            blocks = [max(-(-n // count), 1) for n, count in zip(shape, counts, strict=True)]
        zero = floats(0 if zero is None else zero)
        zero = zero.reshape(counts if zero.size == scale.size else (1,) * len(shape))
        least, most = limits or code_range(format)
        return cls(format, shape, scale.reshape(counts), zero, tuple(blocks), least, most)

    def spread(self, entries: Array) -> Array:
        """`scale` or `zero`, so that it broadcasts to the tensor."""
        for axis, (n, block) in enumerate(zip(self.shape, self.blocks, strict=True)):
            if entries.shape[axis] not in (1, n):
                entries = entries.take(np.arange(n) // block, axis)
        return entries

    def decode(self, codes: Any) -> Array:
        return floats((floats(codes) - self.spread(self.zero)) * self.spread(self.scale))

    def ends(self) -> tuple[Array, Array]:
        one, other = self.decode(self.least), self.decode(self.most)
        return np.minimum(one, other), np.maximum(one, other)

    def step(self, values: Array) -> Array:
        """The distance between codes, near each of these values."""
        scale = np.abs(self.spread(self.scale))
        if not self.format.startswith("float"):
            return np.broadcast_to(scale, self.shape)
        about = ml_dtypes.finfo(getattr(ml_dtypes, self.format))
        code = np.clip(np.abs(values) / scale, float(about.smallest_normal), self.most)
        return floats(scale * np.exp2(np.floor(np.log2(code))) * float(about.eps))

    def is_natural(self) -> bool:
        """Whether the range is one that an op gives, and no calibration."""
        if self.scale.size > 1:
            return False
        low, high = (end.item() for end in self.ends())
        slack = 1.5 * abs(self.scale.item())
        return any(abs(low - a) <= slack and abs(high - b) <= slack for a, b in _NATURAL_RANGES)

    @property
    def axes(self) -> list[int]:
        """Those along which the scale varies."""
        return [axis for axis, count in enumerate(self.scale.shape) if count > 1]

    def granularity(self, role: str) -> str:
        tiles = [self.blocks[axis] for axis in self.axes if self.blocks[axis] > 1]
        if tiles:
            text = f"per block of {'x'.join(map(str, tiles))}"
        elif self.axes:
            text = "per row" if role == "activation" else "per channel"
        else:
            text = "per tensor"
        return text + (", dynamic" if self.is_dynamic else "")
