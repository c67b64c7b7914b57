"""ATen ops that only move elements, such as `unfold` and reflection padding, and their gradients.

Running the real op on a tensor of positions shows where each element goes, so these need no
definition of their own.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from kerncheck.arrays import Array
from kerncheck.tracing import indexing, ir, movement
from kerncheck.tracing.ir import Shape, Value
from kerncheck.tracing.torch_call import Call, Rule, each

aten = torch.ops.aten


def _positions(shape: Shape, first: int = 1) -> Any:
    """Position 0 is kept for the zeros that an op pads with."""
    return torch.arange(first, first + math.prod(shape), dtype=torch.float64).reshape(shape)


def _places(positions: Any) -> Array:
    return np.asarray(positions.to(torch.int64).numpy())


def _rearranged(*names: str) -> Rule:
    """`names` are the arguments whose elements move."""

    def rule(a: Call) -> Value:
        sources = [ir.constant([0]), *(ir.reshape(getattr(a, name), [-1]) for name in names)]
        firsts = np.cumsum([x.shape[0] for x in sources]).tolist()
        numbered = {n: _positions(getattr(a, n).shape, firsts[i]) for i, n in enumerate(names)}
        places = _places(a.rerun(numbered))
        pads = bool((places == 0).any())
        flat = movement.concat(sources[not pads :], 0)
        return indexing.gather(flat, ir.constant(places - (not pads)), 0)

    return rule


def _gradient(forward: Callable[[Call, Any], Any], *shown: str) -> Rule:
    """Adds each element of a gradient to the place that `forward` takes it from. The options in
    `shown` only give the shape of the result."""

    def rule(a: Call) -> Value:
        a.ignore(*shown)
        shape, grad = a.shapes[0], a.grad_output or a.grad_in or a.self
        places = ir.constant(_places(forward(a, _positions(shape))).reshape(grad.shape))
        zeros = ir.broadcast(ir.constant(0.0), [math.prod(shape) + 1])
        sums = indexing.scatter("scatter_add", zeros, places, grad, 0)
        return ir.reshape(movement.cut(sums, 0, 1), shape)

    return rule


def _pad_gradient(name: str) -> Rule:
    return _gradient(lambda a, x: getattr(aten, name)(x, a.padding), "self")


def _upsample_gradient(name: str) -> Rule:
    def forward(a: Call, x: Any) -> Any:
        zooms = [a.scales] if x.dim() == 3 else [a.scales_d, a.scales_h, a.scales_w][5 - x.dim() :]
        return getattr(aten, name).default(x, a.output_size, *zooms)

    return _gradient(forward, "input_size")


_PADS = [f"{mode}_pad{n}d" for mode in ("reflection", "replication") for n in (1, 2, 3)]
_NEAREST = [
    f"{kind}{n}d" for kind in ("upsample_nearest", "_upsample_nearest_exact") for n in "123"
]

RULES: dict[str, Rule] = {
    **dict.fromkeys((*_PADS, *_NEAREST), lambda a: _rearranged("self" if a.self else "input")(a)),
    **each(
        "diagonal diagonal_copy diag_embed unfold unfold_copy im2col channel_shuffle",
        _rearranged("self"),
    ),
    **each("diagonal_scatter masked_scatter", lambda a: _rearranged("self", _source(a))(a)),
    **{f"{name}_backward": _pad_gradient(name) for name in _PADS},
    **{f"{name}_backward": _upsample_gradient(name) for name in _NEAREST},
    "diagonal_backward": _gradient(
        lambda a, x: x.diagonal(a.offset, a.dim1, a.dim2), "input_sizes"
    ),
    "unfold_backward": _gradient(lambda a, x: x.unfold(a.dim, a.size, a.step), "input_sizes"),
    "col2im": _gradient(
        lambda a, x: aten.im2col(x, a.kernel_size, a.dilation, a.padding, a.stride), "output_size"
    ),
}


def _source(a: Call) -> str:
    return "src" if a.src else "source"
