"""Liger's rotary embeddings, and plain forms of them."""

import torch
from liger_kernel.transformers import liger_llama4_text_rotary_pos_emb, liger_rotary_pos_emb
from torch import Tensor


def llama4(q: Tensor, k: Tensor, freqs: Tensor) -> tuple[Tensor, Tensor]:
    """`freqs` holds the real and imaginary parts. Liger rotates in place, so it gets copies."""
    q, k = liger_llama4_text_rotary_pos_emb(q.clone(), k.clone(), torch.view_as_complex(freqs))
    return q, k


def plain_llama4(q: Tensor, k: Tensor, freqs: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = freqs[:, :, None, :, 0], freqs[:, :, None, :, 1]

    def rotated(x: Tensor) -> Tensor:
        even, odd = x[..., 0::2], x[..., 1::2]
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(3)

    return rotated(q), rotated(k)


def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """The tables' two halves are equal, as in Transformers."""
    cos, sin = torch.cat([cos, cos], -1), torch.cat([sin, sin], -1)
    q, k = liger_rotary_pos_emb(q.clone(), k.clone(), cos, sin)
    return q, k


def plain_rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = cos[:, None], sin[:, None]

    def rotated(x: Tensor) -> Tensor:
        low, high = x.chunk(2, -1)
        return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

    return rotated(q), rotated(k)
