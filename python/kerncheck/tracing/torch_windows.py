"""What the ATen ops for convolution and pooling compute, forwards and backwards."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from kerncheck.arrays import Array
from kerncheck.tracing import indexing, ir, movement, rows, windows
from kerncheck.tracing.convolution import Convolution
from kerncheck.tracing.elementwise import apply
from kerncheck.tracing.ir import Shape, Value
from kerncheck.tracing.torch_call import Call, Rule, each
from kerncheck.tracing.windows import Windows


def _per_axis(option: Any, rank: int) -> list[int]:
    given = list(movement.as_tuple(option))
    return given * rank if len(given) == 1 else given


def _convolution(a: Call) -> Convolution:
    kernel = a.weight.shape[2:]
    dilation = _per_axis(a.dilation, len(kernel))
    if isinstance(a.padding, str):
        reach = [d * (k - 1) * (a.padding == "same") for d, k in zip(dilation, kernel, strict=True)]
        padding = [(n // 2, n - n // 2) for n in reach]
    else:
        padding = [(n, n) for n in _per_axis(a.padding, len(kernel))]
    return Convolution(_per_axis(a.stride, len(kernel)), padding, dilation, a.groups)


def _conv(a: Call) -> Value:
    a.ignore("output_padding")  # The result's shape shows it.
    if a.transposed:
        return _convolution(a).transposed(a.input, a.weight, a.shapes[0], a.bias)
    result = _convolution(a)(ir.with_rank(a.input, a.weight.rank), a.weight, a.bias)
    return ir.reshape(result, result.shape[a.weight.rank - a.input.rank :])


def _conv_backward(a: Call) -> list[Value | None]:
    a.ignore("output_padding", "bias_sizes", "output_mask")
    conv, x, w, dy = _convolution(a), a.input, a.weight, a.grad_output
    if a.transposed:
        dx = indexing.corner(conv(dy, w), x.shape)
        dw = conv.weight_gradient(dy, x, w.shape)
    else:
        dx, dw = conv.transposed(dy, w, x.shape), conv.weight_gradient(x, dy, w.shape)
    gradients = (dx, dw, rows.reduce("sum", dy, [0, *range(2, dy.rank)]))
    return [None if shape is None else g for g, shape in zip(gradients, a.shapes, strict=True)]


# The coordinates in the windows along each of the last axes, given the shape of the pooled result.
Layout = Callable[[Call, Shape], list[Array]]


def _sliding(rank: int, a: Call, pooled: Shape) -> list[Array]:
    a.ignore("ceil_mode")  # The result's shape shows it.
    options = (a.kernel_size, a.stride or a.kernel_size, a.padding, a.dilation or 1)
    return list(map(windows.sliding, pooled[-rank:], *(_per_axis(x, rank) for x in options)))


def _adaptive(rank: int, a: Call, pooled: Shape) -> list[Array]:
    a.ignore("output_size")
    return list(map(windows.adaptive, pooled[-rank:], a.self.shape[-rank:]))


def _windows(a: Call, coordinates: list[Array]) -> Windows:
    return Windows(a.self.shape[-len(coordinates) :], coordinates)


def _max_pool(layout: Layout, a: Call) -> list[Value]:
    found = _windows(a, layout(a, a.shapes[0]))
    parts = found.gather(a.self, -np.inf)
    places = ir.with_rank(ir.constant(found.places), parts.rank)
    chosen = indexing.take_along(places, rows.along("argmax", parts, -1), -1)
    return [rows.reduce("max", parts, -1), movement.squeeze(chosen, [-1])]


def _max_pool_backward(layout: Layout, a: Call) -> Value:
    """Compares each place with the chosen one, so that a tie leaves only its own window open."""
    found = _windows(a, layout(a, a.grad_output.shape))
    chosen = apply("eq", movement.unsqueeze(a.indices, -1), found.places)
    parts = apply("where", chosen, movement.unsqueeze(a.grad_output, -1), 0.0)
    return found.scatter_add(parts, a.self.shape)


def _divisors(a: Call, coordinates: list[Array]) -> Value:
    rank = len(coordinates)
    margins = _per_axis(a.padding if a.count_include_pad else 0, rank)
    counts = [
        ((own >= -margin) & (own < extent + margin)).sum(-1)
        for own, extent, margin in zip(coordinates, a.self.shape[-rank:], margins, strict=True)
    ]
    a.ignore("padding")
    return ir.constant(a.divisor_override or reduce(np.multiply.outer, counts))


def _average_pool(layout: Layout, a: Call) -> Value:
    coordinates = layout(a, a.shapes[0])
    sums = rows.reduce("sum", _windows(a, coordinates).gather(a.self, 0.0), -1)
    return apply("div", sums, _divisors(a, coordinates))


def _average_pool_backward(layout: Layout, a: Call) -> Value:
    coordinates = layout(a, a.grad_output.shape)
    shares = movement.unsqueeze(apply("div", a.grad_output, _divisors(a, coordinates)), -1)
    return _windows(a, coordinates).scatter_add(shares, a.self.shape)


def _pools(rank: int) -> dict[str, Any]:
    sliding, adaptive = partial(_sliding, rank), partial(_adaptive, rank)
    kinds: list[tuple[str, Layout, Any, Any]] = [
        (f"max_pool{rank}d_with_indices", sliding, _max_pool, _max_pool_backward),
        (f"adaptive_max_pool{rank}d", adaptive, _max_pool, _max_pool_backward),
        (f"avg_pool{rank}d", sliding, _average_pool, _average_pool_backward),
        (f"_adaptive_avg_pool{rank}d", adaptive, _average_pool, _average_pool_backward),
    ]
    rules = {name: partial(rule, layout) for name, layout, rule, _ in kinds}
    return rules | {f"{name}_backward": partial(rule, layout) for name, layout, _, rule in kinds}


def _max_pool1d(a: Call) -> Value:
    return _max_pool(partial(_sliding, 1), a)[0]


RULES: dict[str, Rule] = {
    **each("conv1d conv2d conv3d convolution", _conv),
    "convolution_backward": _conv_backward,
    "max_pool1d": _max_pool1d,
    **_pools(2),
    **_pools(3),
}
