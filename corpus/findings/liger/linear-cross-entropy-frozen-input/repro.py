"""Fused linear cross-entropy gives the head no gradient if the hidden states are frozen."""

import sys

import torch
import torch.nn.functional as F
from liger_kernel.transformers import LigerFusedLinearCrossEntropyLoss

hidden = torch.ones(1, 2, device="cuda")
head = torch.zeros(3, 2, device="cuda", requires_grad=True)
labels = torch.tensor([0], device="cuda")
(expected,) = torch.autograd.grad(F.cross_entropy(hidden @ head.T, labels), head)
LigerFusedLinearCrossEntropyLoss()(head, hidden, labels).backward()
print(f"expected: {expected}")
print(f"actual: {head.grad}")
sys.exit(int(head.grad is None or not torch.allclose(head.grad, expected)))
