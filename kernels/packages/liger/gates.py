"""Liger's gated activations, and plain forms of them."""

import torch.nn.functional as F
from liger_kernel.transformers.functional import liger_swiglu
from torch import Tensor


def capped_swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """The second operand comes from an op whose backward pass reads its own result."""
    y: Tensor = liger_swiglu(gate.clone(), up.tanh())
    return y


def plain_capped_swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up.tanh()
