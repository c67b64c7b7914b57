"""Cross-entropy is NaN if a row's first block of logits is all -inf."""

import sys

import torch
import torch.nn.functional as F
from liger_kernel.transformers import LigerCrossEntropyLoss

logits = torch.zeros(1, 32768 + 1024, device="cuda")
logits[:, :32768] = -torch.inf
labels = torch.tensor([33000], device="cuda")
expected = F.cross_entropy(logits, labels)
actual = LigerCrossEntropyLoss()(logits, labels)
print(f"expected: {expected.tolist()}")
print(f"actual: {actual.tolist()}")
sys.exit(int(not torch.allclose(actual, expected, atol=1e-4)))
