"""Products and running extremes along an axis, which a spec builds from elementwise ops.

Only slices come between the multiplications of a product. The oracle sees through slices, and so
accepts the factors in any order.
"""

import math
from typing import Any

import numpy as np

from kerncheck.tracing import ir, movement, rows
from kerncheck.tracing.elementwise import apply
from kerncheck.tracing.ir import Value

_NEUTRAL = {"mul": 1, "maximum": -math.inf, "minimum": math.inf}


def _padded(op: str, x: Value, count: int) -> Value:
    return movement.pad(x, [(0, 0)] * (x.rank - 1) + [(count, 0)], ir.constant(_NEUTRAL[op]))


def product(x: Value, axes: Any, keepdims: Any = False) -> Value:
    axes = rows.axes_of(x, axes)
    shape = [1 if axis in axes else n for axis, n in enumerate(x.shape)]
    x = movement.merge(x, axes)
    x = _padded("mul", x, (1 << max(x.shape[-1] - 1, 0).bit_length()) - x.shape[-1])
    while half := x.shape[-1] // 2:
        x = apply("mul", movement.cut(x, -1, 0, half), movement.cut(x, -1, half))
    x = ir.reshape(x, shape)
    return x if keepdims else movement.squeeze(x, axes)


def running(op: str, x: Value, axis: int) -> Value:
    """Each element combined with all before it by `op`, which is mul, maximum or minimum."""
    if x.rank == 0 or x.shape[axis] < 2:
        return x
    steps = (x.shape[axis] - 1).bit_length()
    x = _padded(op, movement.move(x, axis, -1), (1 << steps) - 1)
    for step in range(steps):
        x = apply(op, movement.cut(x, -1, 0, -(1 << step)), movement.cut(x, -1, 1 << step))
    return movement.move(x, -1, axis)


def running_logsumexp(x: Value, axis: int) -> Value:
    if x.rank == 0:
        return x
    earlier = np.tri(x.shape[axis], dtype=bool)
    table = apply("where", earlier, movement.unsqueeze(movement.move(x, axis, -1), -2), -math.inf)
    return movement.move(rows.reduce("logsumexp", table, -1), -1, axis)
