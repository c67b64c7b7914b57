"""Liger's kinds of attention, and plain forms of them."""

import torch
import torch.nn.functional as F
from liger_kernel.transformers import functional as liger
from torch import Tensor


def neighborhood(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    y: Tensor = liger.liger_fused_neighborhood_attention(q, k, v, kernel_size=7)
    return y


def plain_neighborhood(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    at = torch.arange(q.shape[2])
    return F.scaled_dot_product_attention(q, k, v, (at[:, None] - at).abs() <= 3)


def multi_token(scores: Tensor, w: Tensor) -> Tensor:
    """A 1 x 1 convolution that mixes the heads."""
    y: Tensor = liger.liger_multi_token_attention(scores, w)
    return y


def plain_multi_token(scores: Tensor, w: Tensor) -> Tensor:
    at = torch.arange(scores.shape[-1])
    future = at > at[:, None]
    return F.conv2d(scores.masked_fill(future, -torch.inf).softmax(-1), w).masked_fill(future, 0)


def residuals(first: Tensor, second: Tensor, query: Tensor, w: Tensor) -> Tensor:
    """The blocks come as a list, which the docstring allows."""
    y: Tensor = liger.liger_attn_res([first, second], query, w)
    return y


def plain_residuals(first: Tensor, second: Tensor, query: Tensor, w: Tensor) -> Tensor:
    blocks = torch.stack([first, second])
    scores = (F.rms_norm(blocks, w.shape, w, 1e-6) * query).sum(-1, keepdim=True)
    return (scores.softmax(0) * blocks).sum(0)
