"""Linear and cubic interpolation, forwards and backwards, in terms of other PyTorch ops.

Each output is a weighted sum of the inputs around a source coordinate. The weights are continuous
in that coordinate, so a kernel whose rounding puts it across a whole number is still in bounds.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._decomp import decomposition_table

from kerncheck.tracing.torch_tensor import widened

_SHARPNESS = -0.75  # Of PyTorch's cubic filter.


def _cubic(d: Any) -> Any:
    near = ((_SHARPNESS + 2) * d - (_SHARPNESS + 3)) * d * d + 1
    far = ((_SHARPNESS * d - 5 * _SHARPNESS) * d + 8 * _SHARPNESS) * d - 4 * _SHARPNESS
    return torch.where(d <= 1, near, torch.where(d <= 2, far, 0))


def _taps(cubic: bool, n: int, m: int, align: bool, zoom: float | None, dtype: Any) -> Any:
    """For each of `m` outputs along an axis, the places and weights of a few of the `n` inputs."""
    sources = torch.arange(m, dtype=dtype)
    if align:
        sources = sources * ((n - 1) / max(m - 1, 1))
    elif n != m or cubic:
        sources = (sources + 0.5) * (1 / zoom if zoom else n / m) - 0.5
    sources = (sources if cubic else sources.clamp_min(0))[:, None]
    places = sources.round().long() + torch.arange(-1 - cubic, 2 + cubic)
    distances = (sources - places).abs()
    return places.clamp(0, n - 1), _cubic(distances) if cubic else (1 - distances).clamp_min(0)


def _axes(cubic: bool, before: Any, after: Any, align: bool, zooms: Any, dtype: Any) -> list[Any]:
    zooms = [*zooms, *[None] * (len(after) - len(zooms))]
    axes = zip(before, after, zooms, strict=True)
    return [_taps(cubic, n, m, align, zoom, dtype) for n, m, zoom in axes]


def _forward(cubic: bool, x: Any, size: list[int], align: bool, *zooms: float | None) -> Any:
    result = widened(x)
    for places, weights in reversed(_axes(cubic, x.shape[2:], size, align, zooms, result.dtype)):
        sums = result[..., places].unsqueeze(-2) @ weights.unsqueeze(-1)
        result = sums.flatten(-3).movedim(-1, 2)
    return result.to(x.dtype)


def _crossed(op: Callable[..., Any], a: Any, b: Any) -> Any:
    return op(a[:, None, :, None], b[:, None]).flatten(2).flatten(0, 1)


def _backward(
    cubic: bool, grad: Any, size: list[int], shape: list[int], align: bool, *zooms: float | None
) -> Any:
    """Kernels add the shares from all axes into one sum, so the axes are taken together."""
    wide = widened(grad)
    (places, weights), *others = _axes(cubic, shape[2:], size, align, zooms, wide.dtype)
    for n, (own_places, own_weights) in zip(shape[3:], others, strict=True):
        places = _crossed(torch.add, places * n, own_places)
        weights = _crossed(torch.mul, weights, own_weights)
    # A matrix product leaves an infinite gradient open, where `*` would give NaN at unused taps.
    shares = wide.flatten(2)[..., None, None] @ weights.unsqueeze(-2)
    sums = wide.new_zeros(shape).flatten(2).index_add(2, places.flatten(), shares.flatten(2))
    return sums.reshape(shape).to(grad.dtype)


def _grid_sample(x: Any, grid: Any, *options: Any) -> Any:
    """PyTorch's decomposition differs from its kernel only in which results are NaN. A matrix
    product leaves each pixel or point that is not finite open, and keeps the others."""
    x, grid = x.unsqueeze(-1) @ x.new_ones(1), grid @ torch.eye(2, dtype=grid.dtype)
    return decomposition_table[torch.ops.aten.grid_sampler_2d.default](x, grid, *options)


FORMULAS: dict[str, Callable[..., Any]] = {
    f"upsample_{kind}{suffix}": partial(formula, "cubic" in kind)
    for kind in ("linear1d", "bilinear2d", "trilinear3d", "bicubic2d")
    for suffix, formula in (("", _forward), ("_backward", _backward))
} | {"grid_sampler_2d": _grid_sample}
