"""DeepSpeed's FusedAdam, which it builds when first used, and the same in plain PyTorch."""

import torch
from deepspeed.ops.adam import FusedAdam
from torch import Tensor

RATE, EPS = 0.125, 1e-8


def _first_step(gradients: list[Tensor]) -> list[Tensor]:
    weights = [torch.zeros_like(gradient, requires_grad=True) for gradient in gradients]
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.grad = gradient
    FusedAdam(weights, lr=RATE, betas=(0.5, 0.9375), eps=EPS).step()
    return [weight.detach() for weight in weights]


def adam(first: Tensor, last: Tensor) -> Tensor:
    """The weights after one step from zero, given two parameters' gradients."""
    return torch.cat([weight.float() for weight in _first_step([first, last])])


def plain_adam(first: Tensor, last: Tensor) -> Tensor:
    steps = [(-RATE * g.float() / (g.float().abs() + EPS)).to(g.dtype) for g in (first, last)]
    return torch.cat([step.float() for step in steps])
