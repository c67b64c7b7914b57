"""Cross-entropy returns transposed logits as their own gradient."""

import sys

import torch
import torch.nn.functional as F
from liger_kernel.transformers import LigerCrossEntropyLoss

scores = torch.arange(6.0, device="cuda").reshape(3, 2).requires_grad_()
labels = torch.tensor([0, 2], device="cuda")
(expected,) = torch.autograd.grad(F.cross_entropy(scores.T, labels), scores)
(actual,) = torch.autograd.grad(LigerCrossEntropyLoss()(scores.T, labels), scores)
print(f"expected: {expected.tolist()}")
print(f"actual: {actual.tolist()}")
sys.exit(int(not torch.allclose(actual, expected, atol=1e-4)))
