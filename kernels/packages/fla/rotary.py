"""flash-linear-attention's rotary embedding, and its plain form."""

import torch
from fla.modules.rotary import rotary_embedding
from torch import Tensor


def rotary_in_place(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return rotary_embedding(x.clone(), cos, sin, interleaved=True, inplace=True)


def plain_rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    cos, sin = cos[:, None].float(), sin[:, None].float()
    even, odd = x[..., 0::2].float(), x[..., 1::2].float()
    pairs = torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1)
    return pairs.flatten(-2).to(x.dtype)
