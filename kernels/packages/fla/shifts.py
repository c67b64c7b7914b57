"""flash-linear-attention's short convolution and token shift, and their plain forms."""

import torch
from fla.modules.causal_conv1d import causal_conv1d_update
from fla.modules.token_shift import token_shift
from torch import Tensor


def conv_step(x: Tensor, cache: Tensor, weight: Tensor) -> object:
    return causal_conv1d_update(x, cache.clone(), weight=weight)


def plain_conv_step(x: Tensor, cache: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    cache = torch.cat([cache[..., 1:], x[..., None]], -1)
    return (cache.float() * weight.float()).sum(-1).to(x.dtype), cache


def packed_shift(x: Tensor, cache: Tensor, first: int) -> object:
    """Two packed sequences, of which the first has `first` tokens."""
    bounds = torch.tensor([0, first, x.shape[1]], device=x.device)
    return token_shift(x, bounds, cache, output_cache=True)


def plain_packed_shift(x: Tensor, cache: Tensor, first: int) -> tuple[Tensor, Tensor]:
    one, two = torch.cat([cache[:1], x[0, :first]]), torch.cat([cache[1:], x[0, first:]])
    return torch.cat([one[:-1], two[:-1]]) - x, torch.stack([one[-1], two[-1]])
