"""xFormers' Triton ops, beside the PyTorch code that their docstrings give."""

import torch
import xformers.ops
from xformers.ops import rmsnorm


def select_rows(source: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    out: torch.Tensor = xformers.ops.index_select_cat([source], [index])
    return out


def plain_select_rows(source: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return source[index].flatten()


def add_rows(
    x: torch.Tensor, index: torch.Tensor, source: torch.Tensor, scaling: torch.Tensor
) -> torch.Tensor:
    out: torch.Tensor = xformers.ops.scaled_index_add(x.clone(), index, source, scaling)
    return out


def plain_add_rows(
    x: torch.Tensor, index: torch.Tensor, source: torch.Tensor, scaling: torch.Tensor
) -> torch.Tensor:
    return torch.index_add(x, 0, index, scaling * source)


def add_and_norm(x: torch.Tensor, y: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    out: torch.Tensor = rmsnorm.rms_norm_add(x, y, weight)
    return out


def plain_add_and_norm(x: torch.Tensor, y: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x + y, weight.shape, weight, eps=1e-6)
