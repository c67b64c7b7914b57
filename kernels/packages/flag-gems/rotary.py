"""FlagGems' rotary embedding in place, and a plain reference."""

import torch
from gems import package
from torch import Tensor


def rope_in_place(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    q, k = q.clone(), k.clone()
    package().apply_rotary_pos_emb(q, k, cos, sin, inplace=True)
    return q, k


def plain_rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    def rotate(x: Tensor) -> Tensor:
        left, right = x.float().chunk(2, -1)
        c, s = cos[: x.shape[1], None], sin[: x.shape[1], None]
        return torch.cat((left * c - right * s, right * c + left * s), -1).to(x.dtype)

    return rotate(q), rotate(k)
