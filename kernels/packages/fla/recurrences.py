"""flash-linear-attention's recurrent ops, and the same recurrences as loops."""

import torch
from fla.ops.delta_rule import fused_recurrent_delta_rule
from fla.ops.rwkv4 import fused_recurrent_rwkv4
from torch import Tensor


def delta_rule(q: Tensor, k: Tensor, v: Tensor, beta: Tensor, start: Tensor) -> Tensor:
    return fused_recurrent_delta_rule(q, k, v, beta, scale=1.0, initial_state=start)[0]


def plain_delta_rule(q: Tensor, k: Tensor, v: Tensor, beta: Tensor, start: Tensor) -> Tensor:
    state, outputs = start, []
    for t in range(q.shape[1]):
        key = k[:, t, :, :, None]
        change = beta[:, t, :, None] * (v[:, t] - (state * key).sum(-2))
        state = state + key * change[:, :, None]
        outputs.append((state * q[:, t, :, :, None]).sum(-2))
    return torch.stack(outputs, 1)


def rwkv4_state(w: Tensor, u: Tensor, k: Tensor, v: Tensor, state: Tensor) -> Tensor:
    return fused_recurrent_rwkv4(w, u, k, v, state)[1]


def plain_rwkv4_state(w: Tensor, u: Tensor, k: Tensor, v: Tensor, state: Tensor) -> Tensor:
    """The state is a numerator, a denominator, and the exponent that both are scaled by."""
    top, bottom, exponent = state[:, :, 0].unbind(1)
    for key, value in zip(k.float().unbind(1), v.float().unbind(1), strict=True):
        decayed = exponent - w.exp()
        exponent = torch.maximum(decayed, key)
        old, new = (decayed - exponent).exp(), (key - exponent).exp()
        top, bottom = old * top + new * value, old * bottom + new
    return torch.stack([top, bottom, exponent], 1)[:, :, None]
