"""The kernel that every emitter is given, with an operand for each way of indexing.

The inputs are a (blocked), b (element-indexed) and c (invariant), and the outputs y, z and last are
indexed likewise. Starts and grid lengths are data, so one compilation serves every schedule.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import pallas as pl

from ..arrays import Array

_GRID_AXES = 3
# A start is one word, since an interpreter pays a host callback for each read of the table.
_BITS = 10
_TABLE_STEP = 64


@dataclasses.dataclass(frozen=True)
class Layout:
    """All that is known of the operands and the grid when the kernel is compiled."""

    block: tuple[int, ...]
    squeezed: int  # How many leading axes of each block.
    rank: int
    static_grid: tuple[int, ...] | None
    padded: bool = False  # Whether element-indexed operands declare padding on both sides.

    @classmethod
    def of(cls, c: Any, starts: Any, squeezed: int, rank: int, static: int) -> "Layout":
        grid = starts.shape[_GRID_AXES - rank : _GRID_AXES]
        return cls(c.shape, squeezed, rank, grid if static else None)

    def table(self, a_at: Any, b_at: Any, y_at: Any, z_at: Any) -> Array:
        """A row of block indices for each of these, and a last row with the grid's lengths."""
        grid = a_at.shape[:_GRID_AXES]
        steps = math.prod(grid)
        starts = np.stack([np.asarray(at) for at in (a_at, b_at, y_at, z_at)])
        indices = starts.reshape(4, steps, len(self.block))
        indices[0::2] //= self.block
        indices[1::2] += self._padding()
        if (indices >> _BITS).any():
            raise ValueError(f"a block index is not between 0 and {2**_BITS - 1}")
        table = np.zeros((5, (steps // _TABLE_STEP + 1) * _TABLE_STEP), np.int32)
        table[:4, :steps] = (indices << _BITS * np.arange(len(self.block))).sum(-1)
        table[4, : self.rank] = grid[-self.rank :]
        return table

    def grid(self, table: Any) -> tuple[Any, ...]:
        return self.static_grid or tuple(table[4, axis] for axis in range(self.rank))

    def windows(self, look_up: Callable[..., Any]) -> list[tuple[Any, Callable[..., Any]]]:
        """Each operand's block shape and index map. `look_up(row, *args)` reads the table."""

        def listed(row: int) -> Callable[..., Any]:
            def index_map(*args: Any) -> tuple[Any, ...]:
                word = look_up(row, *args)
                return tuple((word >> _BITS * i) & (2**_BITS - 1) for i in range(len(self.block)))

            return index_map

        def shape(dims: Sequence[Any]) -> tuple[Any, ...]:
            return (pl.Squeezed(),) * self.squeezed + tuple(dims[self.squeezed :])

        blocked = shape([pl.Blocked(size) for size in self.block])
        element = shape(
            [pl.Element(size, (p, p)) for size, p in zip(self.block, self._padding(), strict=True)]
        )
        invariant = (blocked, lambda *_: (0,) * len(self.block))
        return [
            *((blocked, listed(0)), (element, listed(1)), invariant),
            *((blocked, listed(2)), (element, listed(3)), invariant),
        ]

    def _padding(self) -> list[int]:
        return [size - 1 if self.padded else 0 for size in self.block]


def step_of(indices: Sequence[Any], grid: Sequence[Any]) -> Any:
    step = indices[0]
    for index, length in zip(indices[1:], grid[1:], strict=True):
        step = step * length + index
    return step


def body(step: Any, a: Any, b: Any, c: Any, *outputs: Any) -> None:
    # With the step added, no two visits of one slice store the same values.
    block = a[...] + b[...] + c[...] + step
    for output in outputs:
        output[...] = block


def on_cpu(*arrays: Any) -> Any:
    return jax.device_put(arrays, jax.devices("cpu")[0])


def types_of(arrays: Sequence[Any]) -> list[Any]:
    return [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
