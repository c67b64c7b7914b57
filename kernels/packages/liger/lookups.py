"""Liger's embedding and mixture of experts, and plain forms of them."""

import os

# The documented way to pin one configuration. Tuning would compile over a hundred kernels.
os.environ["LIGER_FUSED_MOE_AUTOTUNE"] = "0"

import torch
import torch.nn.functional as F
from liger_kernel.ops import LigerEmbeddingFunction, LigerFusedMoEFunction
from torch import Tensor


def embedding(table: Tensor, ids: Tensor) -> Tensor:
    y: Tensor = LigerEmbeddingFunction.apply(table, ids)
    return y


def plain_embedding(table: Tensor, ids: Tensor) -> Tensor:
    return F.embedding(ids, table)


def experts(x: Tensor, up: Tensor, down: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
    y: Tensor = LigerFusedMoEFunction.apply(x, up, down, chosen, weights)
    return y


def plain_experts(x: Tensor, up: Tensor, down: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
    gate, value = torch.einsum("tkih,th->tki", up[chosen], x).chunk(2, -1)
    each = torch.einsum("tkhi,tki->tkh", down[chosen], F.silu(gate) * value)
    return (each * weights[..., None]).sum(1)
