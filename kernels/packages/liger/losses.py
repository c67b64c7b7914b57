"""Liger's losses, and plain forms of them."""

import torch
import torch.nn.functional as F
from liger_kernel.ops.grpo_loss import fused_selective_log_softmax
from liger_kernel.transformers import LigerCrossEntropyLoss, LigerFusedLinearCrossEntropyLoss
from torch import Tensor


def cross_entropy(x: Tensor, labels: Tensor) -> Tensor:
    """Liger stores the gradient over the logits, so it gets a copy with the same axis order."""
    loss: Tensor = LigerCrossEntropyLoss(reduction="none")(x.clone(), labels)
    return loss


def plain_cross_entropy(x: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(x, labels, reduction="none")


def only_last(x: Tensor) -> Tensor:
    """Rules out all but the last 1,024 classes, as a speech model does with its text tokens."""
    classes = torch.arange(x.shape[-1], device=x.device)
    return x.masked_fill(classes < x.shape[-1] - 1024, -torch.inf)


def masked_cross_entropy(x: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy(only_last(x), labels)


def plain_masked_cross_entropy(x: Tensor, labels: Tensor) -> Tensor:
    return plain_cross_entropy(only_last(x), labels)


def linear_cross_entropy(x: Tensor, w: Tensor, labels: Tensor) -> Tensor:
    loss: Tensor = LigerFusedLinearCrossEntropyLoss(reduction="sum")(w, x, labels)
    return loss


def plain_linear_cross_entropy(x: Tensor, w: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(x @ w.T, labels, reduction="sum")


def head_only(x: Tensor, w: Tensor, labels: Tensor) -> Tensor:
    """Only the head is trained, as on a frozen backbone."""
    return linear_cross_entropy(x.detach(), w, labels)


def plain_head_only(x: Tensor, w: Tensor, labels: Tensor) -> Tensor:
    return plain_linear_cross_entropy(x.detach(), w, labels)


def selective_log_softmax(x: Tensor, ids: Tensor) -> Tensor:
    log_p: Tensor = fused_selective_log_softmax(x, ids, temperature=1.0)
    return log_p


def plain_selective_log_softmax(x: Tensor, ids: Tensor) -> Tensor:
    return x[:, :-1].float().log_softmax(-1).gather(-1, ids[..., None])[..., 0]
