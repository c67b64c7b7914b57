"""Cut cross-entropy's loss, and the formula in its docstring."""

import torch
import torch.nn.functional as F
from cut_cross_entropy import linear_cross_entropy
from torch import Tensor

# Gemma 2's cap on its final logits.
SOFTCAP = 30.0


def per_token(e: Tensor, c: Tensor, targets: Tensor) -> Tensor:
    """No small gradient is filtered out, so that the backward pass has an exact value."""
    loss: Tensor = linear_cross_entropy(e, c, targets, reduction="none", filter_eps=None)
    return loss


def plain_per_token(e: Tensor, c: Tensor, targets: Tensor) -> Tensor:
    logits = (e.float() @ c.float().T).flatten(0, -2)
    return F.cross_entropy(logits, targets.flatten(), reduction="none").reshape(targets.shape)


def mean(e: Tensor, c: Tensor, targets: Tensor) -> Tensor:
    loss: Tensor = linear_cross_entropy(e, c, targets, filter_eps=None)
    return loss


def plain_mean(e: Tensor, c: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(e.float() @ c.float().T, targets)


def capped(e: Tensor, c: Tensor, targets: Tensor) -> Tensor:
    loss: Tensor = linear_cross_entropy(e, c, targets, softcap=SOFTCAP, reduction="none")
    return loss


def plain_capped(e: Tensor, c: Tensor, targets: Tensor) -> Tensor:
    logits = SOFTCAP * torch.tanh(e.float() @ c.float().T / SOFTCAP)
    return F.cross_entropy(logits, targets, reduction="none")
