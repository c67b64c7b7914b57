"""Backward ops, written in terms of other PyTorch ops as PyTorch's kernels compute them.

These have no decomposition, or one that groups its terms differently from the kernel, and so
overflows or rounds elsewhere.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from kerncheck.tracing.torch_tensor import widened


def _softmax(grad: Any, out: Any, dim: int, dtype: Any) -> Any:
    grad, out = widened(grad), widened(out)
    return (out * (grad - (grad * out).sum(dim, keepdim=True))).to(dtype)


def _layer_norm(
    grad: Any, x: Any, shape: list[int], mean: Any, rstd: Any, gain: Any, bias: Any, wanted: Any
) -> Any:
    axes, n = list(range(-len(shape), 0)), math.prod(shape)
    dy, wide, mean, rstd = map(widened, (grad, x, mean, rstd))
    scaled, direct = (dy, rstd * dy) if gain is None else (dy * gain, rstd * dy * gain)
    total, moment = (y.sum(axes, keepdim=True) for y in (scaled, scaled * wide))
    slope = (total * mean - moment) * rstd * rstd * rstd / n
    dx = direct + slope * wide - (slope * mean + total * rstd / n)
    terms = (dy * (wide * rstd - mean * rstd), dy)
    sums = [
        None if y is None else term.reshape(-1, *shape).sum(0).to(y.dtype)
        for term, y in zip(terms, (gain, bias), strict=True)
    ]
    return tuple(y if own else None for y, own in zip((dx.to(x.dtype), *sums), wanted, strict=True))


def _attention(
    grad: Any,
    q: Any,
    k: Any,
    v: Any,
    out: Any,
    _logsumexp: Any,
    _dropout: float,
    causal: bool,
    attn_mask: Any = None,
    scale: float | None = None,
) -> Any:
    dtype, heads, sharing = q.dtype, k.shape[1], q.shape[1] // k.shape[1]
    grad, q, k, v, out = map(widened, (grad, q, k, v, out))
    k, v = (x.repeat_interleave(sharing, 1) for x in (k, v))
    scale = 1 / math.sqrt(q.shape[-1]) if scale is None else scale
    size = (q.shape[-2], k.shape[-2])
    bias = q.new_zeros(()) if attn_mask is None else attn_mask
    hidden = bias == -math.inf
    hidden = hidden | torch.ones(size, dtype=torch.bool).triu(1) if causal else hidden
    bias = torch.where(hidden, -math.inf, bias)
    # The kernel subtracts a rounded logsumexp that the forward pass saved, from logits that it
    # computes anew. Two spellings of the logits keep this from being taken for one softmax.
    saved = (q * scale @ k.mT + bias).logsumexp(-1, keepdim=True)
    weights = (q @ k.mT * scale + bias - saved).exp()
    slopes = weights * (grad @ v.mT - (grad * out).sum(-1, keepdim=True))
    # Tensor cores take these in the dtype of the inputs.
    weights, slopes = (widened(x.to(dtype)) for x in (weights, slopes))
    shared = (slopes.mT @ q * scale, weights.mT @ grad)
    dk, dv = (x.unflatten(1, (heads, sharing)).sum(2) if sharing > 1 else x for x in shared)
    return (slopes @ k * scale).to(dtype), dk.to(dtype), dv.to(dtype)


def _softplus(grad: Any, x: Any, beta: float, threshold: float) -> Any:
    """The kernel's grad * exp(x) may overflow, which a formula taken for a sigmoid would forbid."""
    scaled = widened(x) * beta
    smooth = grad * scaled.exp() / (scaled.expm1() + 2)
    return torch.where(scaled > threshold, grad, smooth).to(grad.dtype)


def _at_most(x: Any, limit: float) -> Any:
    """x <= limit, left open for a NaN. Kernels differ on the gradient there, and so do the vector
    and the scalar loop of one PyTorch kernel. In a spec, a maximum with NaN is either operand."""
    limit = (
        limit if x.dtype == torch.float64 else float(np.float32(limit))
    )  # So that it equals itself.
    return x.clamp_min(limit) <= limit


def _hardtanh(grad: Any, x: Any, low: float, high: float) -> Any:
    return torch.where(_at_most(x, low) | _at_most(-x, -high), 0, grad)


def _hardswish(grad: Any, x: Any) -> Any:
    between = widened(grad) * (widened(x) / 3 + 0.5)
    return torch.where(_at_most(x, -3), 0, torch.where(_at_most(-x, -3), grad, between)).to(x.dtype)


def _shrink(grad: Any, x: Any, limit: float) -> Any:
    return torch.where(_at_most(x.abs(), limit), 0, grad)


def _logit(grad: Any, x: Any, eps: float | None = None) -> Any:
    edge, outside = (0.0, math.nan) if eps is None else (eps, 0.0)
    slope = (widened(grad) / (widened(x) * (1 - widened(x)))).to(x.dtype)
    return torch.where(
        _at_most(-x, -edge), torch.where(_at_most(x, 1 - edge), slope, outside), outside
    )


FORMULAS: dict[str, Callable[..., Any]] = {
    "_softmax_backward_data": _softmax,
    "native_layer_norm_backward": _layer_norm,
    "_scaled_dot_product_flash_attention_for_cpu_backward": _attention,
    "threshold_backward": lambda grad, x, limit: torch.where(_at_most(x, limit), 0, grad),
    "softplus_backward": _softplus,
    "hardtanh_backward": _hardtanh,
    "hardswish_backward": _hardswish,
    "logit_backward": _logit,
    "hardshrink_backward": _shrink,
    "softshrink_backward": _shrink,
}
