"""Liger's losses for reinforcement learning and distillation, and plain forms of them."""

import torch
from liger_kernel.transformers import functional as liger
from torch import Tensor


def score_centering(x: Tensor, w: Tensor, tokens: Tensor, top: Tensor, top_logp: Tensor) -> Tensor:
    """Every token counts, with an advantage of 1. `top` holds the sampler's likeliest tokens."""
    ones = torch.ones(tokens.shape, device=x.device)
    loss: Tensor
    loss, _ = liger.liger_fused_linear_score_centering(
        x, w, tokens, ones, ones, -ones, top, top_logp
    )
    return loss


def plain_score_centering(
    x: Tensor, w: Tensor, tokens: Tensor, top: Tensor, top_logp: Tensor
) -> Tensor:
    logp = (x @ w.T).log_softmax(-1)
    head = logp.gather(-1, top)
    p, q = head.detach().exp(), top_logp.detach().exp()
    tail = (1 - q.sum(-1, keepdim=True)) / (1 - p.sum(-1, keepdim=True))
    entropy = -(logp.exp() * logp).sum(-1, keepdim=True).detach()
    expected = ((q - tail * p) * head).sum(-1, keepdim=True) - tail * entropy
    return (expected - logp.gather(-1, tokens[..., None])).mean()


def forward_kl(x: Tensor, w: Tensor, teacher_x: Tensor, teacher_w: Tensor) -> Tensor:
    loss: Tensor = liger.liger_fused_linear_jsd(x, w, teacher_x, teacher_w, jsd_beta=0.0)
    return loss


def plain_forward_kl(x: Tensor, w: Tensor, teacher_x: Tensor, teacher_w: Tensor) -> Tensor:
    teacher = (teacher_x @ teacher_w.T).log_softmax(-1).detach()
    return (teacher.exp() * (teacher - (x @ w.T).log_softmax(-1))).sum(-1).mean()
