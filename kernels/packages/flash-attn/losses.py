"""flash-attn's cross entropy, and PyTorch's."""

import torch
from flash_attn.losses.cross_entropy import CrossEntropyLoss
from torch import Tensor
from torch.nn import functional


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return CrossEntropyLoss(reduction="none")(logits, labels)


def plain_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.float(), labels, reduction="none")


def _restricted(logits: Tensor, first: int) -> Tensor:
    """Rules out the tokens below `first`, as a model does when one modality is due."""
    banned = torch.arange(logits.shape[-1], device=logits.device) < first
    return logits.masked_fill(banned, -torch.inf)


def restricted_cross_entropy(logits: Tensor, labels: Tensor, first: int) -> Tensor:
    return cross_entropy(_restricted(logits, first), labels)


def plain_restricted_cross_entropy(logits: Tensor, labels: Tensor, first: int) -> Tensor:
    return plain_cross_entropy(_restricted(logits, first), labels)
