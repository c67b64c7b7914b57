"""SwiGLU's backward pass overwrites its operands, which tanh's backward pass then reads."""

import sys

import torch
import torch.nn.functional as F
from liger_kernel.transformers.functional import liger_swiglu

gate = torch.ones(1, 2, device="cuda")
up = torch.zeros(1, 2, device="cuda", requires_grad=True)
(expected,) = torch.autograd.grad((F.silu(gate) * up.tanh()).sum(), up)
(actual,) = torch.autograd.grad(liger_swiglu(gate, up.tanh()).sum(), up)
print(f"expected: {expected.tolist()}")
print(f"actual: {actual.tolist()}")
sys.exit(int(not torch.allclose(actual, expected, atol=1e-4)))
