"""Pooling: gathers the windows of an array, and adds values back into them."""

import math
from collections.abc import Sequence

import numpy as np

from kerncheck.arrays import Array
from kerncheck.tracing import indexing, ir, movement
from kerncheck.tracing.ir import Shape, Value


def sliding(count: int, size: int, stride: int, before: int, dilation: int = 1) -> Array:
    """The coordinates in each of `count` windows along one axis, which `before` places pad."""
    return np.add.outer(np.arange(count) * stride - before, np.arange(size) * dilation)


def adaptive(count: int, extent: int) -> Array:
    """The coordinates in each of `count` windows that cover an axis. Short ones end in -1."""
    starts = np.arange(count) * extent // count
    stops = -(-np.arange(1, count + 1) * extent // count)
    coordinates = np.add.outer(starts, np.arange((stops - starts).max()))
    return np.where(coordinates < stops[:, None], coordinates, -1)


class Windows:
    """Windows over the last axes of an array, whose sizes are `extents`.

    `places` has an axis for each of those, and a last one for the elements of a window. It holds
    row-major positions, or -1 for a coordinate that is outside the array.
    """

    def __init__(self, extents: Shape, coordinates: Sequence[Array]) -> None:
        self._extents = extents
        rank = len(extents)
        places, inside = np.zeros((), np.int64), np.ones((), bool)
        for axis, (extent, own) in enumerate(zip(extents, coordinates, strict=True)):
            shape = [1] * (2 * rank)
            shape[axis], shape[rank + axis] = own.shape
            own = own.reshape(shape)
            places, inside = places * extent + own, inside & (own >= 0) & (own < extent)
        self.places: Array = np.where(inside, places, -1).reshape(*places.shape[:rank], -1)

    def gather(self, x: Value, fill: float) -> Value:
        """The elements of each window along a new last axis, with `fill` outside the array."""
        flat = ir.reshape(x, (*x.shape[: -len(self._extents)], math.prod(self._extents)))
        if (self.places < 0).any():
            flat = movement.pad(flat, [(0, 0)] * (flat.rank - 1) + [(0, 1)], ir.constant(fill))
        return indexing.gather(flat, ir.constant(self.places), -1)

    def scatter_add(self, parts: Value, shape: Shape) -> Value:
        """The transpose of `gather`, for an array of the given shape."""
        batch, size = shape[: -len(self._extents)], math.prod(self._extents)
        zeros = ir.broadcast(ir.constant(0.0), (*batch, size + 1))
        sums = indexing.scatter("scatter_add", zeros, ir.constant(self.places), parts, -1)
        return ir.reshape(movement.cut(sums, -1, 0, size), shape)
