"""ATen ops that have no rule, written in terms of other PyTorch ops.

PyTorch ships such a decomposition for most ops. The formulas here are for ops that have none, or
whose decomposition would hold a kernel to roundings that it need not make.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._decomp import decomposition_table

from kerncheck.tracing import torch_gradients, torch_resampling
from kerncheck.tracing.torch_tensor import Hollow, widened

aten = torch.ops.aten


def _along(axis: int, values: Any, x: Any) -> Any:
    """One value for each index of an axis, shaped to broadcast against `x`."""
    return values.reshape([-1 if i == axis % x.dim() else 1 for i in range(x.dim())])


def _batch_norm(
    x: Any, gain: Any, bias: Any, mean: Any, variance: Any, training: bool, rate: float, eps: float
) -> Any:
    if training:
        results = aten._native_batch_norm_legit.no_stats(x, gain, bias, True, rate, eps)
        if mean is not None:
            statistics = torch.var_mean(widened(x), [0, *range(2, x.dim())])
            for running, own in zip((variance, mean), statistics, strict=True):
                # Reading a module's own statistics would make its result depend on earlier calls.
                kept = running * (1 - rate) if isinstance(running, Hollow) else 0
                running.copy_(kept + rate * own)
        return results
    # Kernels fold the statistics into a scale and a shift, which rounds more than centring does.
    scale = torch.rsqrt(widened(variance) + eps)
    scale = scale if gain is None else scale * gain
    shift = -(mean * scale) if bias is None else bias - mean * scale
    result = widened(x) * _along(1, scale, x) + _along(1, shift, x)
    return result.to(x.dtype), x.new_empty(0), x.new_empty(0)


def _fake_quantize(x: Any, scale: Any, zero: Any, low: int, high: int) -> Any:
    codes = torch.round(widened(x) / scale) + zero
    result = (codes.clamp(low, high) - zero) * scale
    return result.to(x.dtype), (codes >= low) & (codes <= high)


def _fake_quantize_channels(x: Any, scale: Any, zero: Any, axis: int, low: int, high: int) -> Any:
    if zero.is_floating_point():
        return NotImplemented
    return _fake_quantize(x, _along(axis, scale, x), _along(axis, zero, x), low, high)


def _fake_quantize_if(x: Any, scale: Any, zero: Any, enabled: Any, low: int, high: int) -> Any:
    if not enabled.item():
        return NotImplemented
    return _fake_quantize(x, scale.reshape(()), zero.reshape(()), low, high)


def _quantize(x: Any, scale: Any, zero: Any, low: Any, high: Any, dtype: Any) -> Any:
    """PyTorch multiplies by a reciprocal, which would hide the scale from the oracle."""
    scale, zero = (y.reshape(()) if isinstance(y, torch.Tensor) else y for y in (scale, zero))
    return (torch.round(widened(x) / scale) + zero).clamp(low, high).to(dtype)


def _quantize_channels(
    x: Any, scale: Any, zero: Any, axis: int, low: int, high: int, dtype: Any
) -> Any:
    codes = torch.round(widened(x) / _along(axis, scale, x)) + _along(axis, zero, x)
    return codes.clamp(low, high).to(dtype)


def _distances(x: Any, y: Any, p: float, _method: Any = None) -> Any:
    return torch.linalg.vector_norm(x.unsqueeze(-2) - y.unsqueeze(-3), p, -1)


def _pair_distances(x: Any, p: float = 2) -> Any:
    first, second = torch.triu_indices(len(x), len(x), 1)
    return torch.linalg.vector_norm(x[first] - x[second], p, -1)


def _scatter_reduce(
    x: Any, dim: int, index: Any, source: Any, reduce: str, include_self: bool = True
) -> Any:
    """Sums and means, as graph networks and mixtures of experts use them."""
    if reduce not in ("sum", "mean") or not x.is_floating_point():
        return NotImplemented
    arrivals = torch.zeros_like(x).scatter_add(dim, index, torch.ones_like(source))
    start = x if include_self else torch.where(arrivals > 0, 0, x)
    sums = start.scatter_add(dim, index, source)
    return sums if reduce == "sum" else sums / (arrivals + include_self).clamp_min(1)


def _extreme_of_two(pick: Callable[..., Any], a: Any, b: Any) -> Any:
    return torch.where(a.isnan(), b, torch.where(b.isnan(), a, pick(a, b)))


FORMULAS: dict[str, Callable[..., Any]] = {
    "native_batch_norm": _batch_norm,
    **torch_gradients.FORMULAS,
    **torch_resampling.FORMULAS,
    "fake_quantize_per_tensor_affine_cachemask": _fake_quantize,
    "fake_quantize_per_channel_affine_cachemask": _fake_quantize_channels,
    "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams": _fake_quantize_if,
    "quantized_decomposed::quantize_per_tensor": _quantize,
    "quantized_decomposed::quantize_per_channel": _quantize_channels,
    # The real run raises where an assertion fails.
    **dict.fromkeys(("_assert_async", "_assert_tensor_metadata"), lambda *_args, **_options: None),
    "scatter_reduce": _scatter_reduce,
    "_cdist_forward": _distances,
    "_pdist_forward": _pair_distances,
    "fmax": partial(_extreme_of_two, torch.maximum),
    "fmin": partial(_extreme_of_two, torch.minimum),
}


def find(op: Any, name: str) -> Callable[..., Any] | None:
    """A function of the op's arguments that computes its results by other ops."""
    if op.namespace == "prims":
        return getattr(op, "impl_aten", None)
    if name not in FORMULAS and op.namespace == "quantized_decomposed":
        # These are written in Python. The kernel of any other library might read real memory.
        return partial(op._op_dk, torch._C.DispatchKey.CompositeExplicitAutograd)
    return FORMULAS.get(name) or decomposition_table.get(op)
