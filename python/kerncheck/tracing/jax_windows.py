"""What JAX's primitives for convolution and pooling compute."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kerncheck.tracing import ir, movement, rows, windows
from kerncheck.tracing.convolution import Convolution, swap_within_groups
from kerncheck.tracing.elementwise import apply
from kerncheck.tracing.ir import Shape, Value
from kerncheck.tracing.jax_indexing import Step
from kerncheck.tracing.session import unsupported

_FILLS = {"sum": 0.0, "max": -math.inf, "min": math.inf}


def _conv(s: Step, x: Value, w: Value) -> Value:
    p = s.params
    left, right, out = p["dimension_numbers"]
    x = movement.dilate(ir.transpose(x, left), p["lhs_dilation"], ir.constant(0.0))
    groups = p["feature_group_count"]
    if p["batch_group_count"] > 1:
        # Each part of the batch becomes a group of channels.
        groups = p["batch_group_count"]
        x = movement.swap(swap_within_groups(x, groups), 0, 1)
    conv = Convolution(p["window_strides"], p["padding"], p["rhs_dilation"], groups)
    return ir.transpose(conv(x, ir.transpose(w, right)), map(out.index, range(x.rank)))


def _windows(s: Step, shape: Shape, pooled: Shape) -> windows.Windows:
    p = s.params
    if any(step != 1 for step in p["base_dilation"] or ()):
        raise unsupported("a window over a dilated array")
    before = [pair[0] for pair in p["padding"]]
    dilation = p["window_dilation"] or [1] * len(shape)
    options = (p["window_dimensions"], p["window_strides"], before, dilation)
    return windows.Windows(shape, list(map(windows.sliding, pooled, *options)))


def _pool(op: str) -> Callable[..., Value]:
    return lambda s, x: rows.reduce(op, _windows(s, x.shape, s.shape).gather(x, _FILLS[op]), -1)


def _pool_gradient(s: Step, dy: Value, x: Value) -> Value:
    op = {"ge": "max", "le": "min"}[s.params["select_prim"].name]
    found = _windows(s, x.shape, dy.shape)
    best = rows.along(f"arg{op}", found.gather(x, _FILLS[op]), -1)
    chosen = apply("eq", best, np.arange(found.places.shape[-1]))
    return found.scatter_add(apply("where", chosen, movement.unsqueeze(dy, -1), 0.0), x.shape)


RULES: dict[str, Callable[..., Any]] = {
    "conv_general_dilated": _conv,
    **{f"reduce_window_{op}": _pool(op) for op in _FILLS},
    "select_and_scatter_add": _pool_gradient,
}
