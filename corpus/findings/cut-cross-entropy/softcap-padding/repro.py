"""A softcap turns the -inf of padded classes into a finite logit."""

import sys

import torch
import torch.nn.functional as F
from cut_cross_entropy import linear_cross_entropy

e, c = torch.zeros(2, 64, device="cuda"), torch.zeros(2, 64, device="cuda")
targets = torch.tensor([0, 1], device="cuda")
expected = F.cross_entropy(5 * torch.tanh(e @ c.T / 5), targets)
actual = linear_cross_entropy(e, c, targets, softcap=5.0)
print(f"expected: {expected.tolist()}")
print(f"actual: {actual.tolist()}")
sys.exit(int(not torch.allclose(actual, expected, atol=1e-4)))
