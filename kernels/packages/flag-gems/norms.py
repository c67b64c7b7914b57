"""PyTorch's norms with FlagGems enabled, and plain references."""

import torch
from gems import enable
from torch import Tensor
from torch.nn import functional


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    enable("layer_norm")
    enable("layer_norm_backward")
    return plain_layer_norm(x, weight, bias)


def plain_layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    enable("rms_norm")
    return functional.rms_norm(x, weight.shape, weight, 1e-5)


def plain_rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-5) * weight).to(x.dtype)


def instance_norm(x: Tensor) -> Tensor:
    """What `nn.InstanceNorm1d` does by default. PyTorch makes it a batch norm."""
    enable("batch_norm")
    return functional.instance_norm(x)


def plain_instance_norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


def frozen_batch_norm(x: Tensor, weight: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """A batch norm in evaluation mode, as in fine-tuning, without cuDNN."""
    enable("batch_norm")
    enable("batch_norm_backward")
    with torch.backends.cudnn.flags(enabled=False):
        return functional.batch_norm(x, mean.detach(), variance.detach(), weight)


def plain_frozen_batch_norm(x: Tensor, weight: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    scale = weight * torch.rsqrt(variance.detach() + 1e-5)
    return (x - mean.detach()[:, None]) * scale[:, None]
