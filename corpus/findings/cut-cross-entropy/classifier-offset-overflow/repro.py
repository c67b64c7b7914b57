"""The offset wraps in a classifier of over 2^31 elements. It needs a GPU with 7 GiB."""

import sys

import torch
from cut_cross_entropy import linear_cross_entropy

classes = int(sys.argv[1]) if len(sys.argv) > 1 else 256000
e = torch.zeros(1, 12288, dtype=torch.bfloat16, device="cuda")
c = torch.zeros(classes, 12288, dtype=torch.bfloat16, device="cuda")
# The last class has a logit of 64, and the target has 0.
e[0, 0] = c[-1, 0] = 8
actual = linear_cross_entropy(e, c, torch.tensor([0], device="cuda")).item()
print("expected: 64.0")
print(f"actual: {actual}")
sys.exit(int(not abs(actual - 64.0) < 0.01))
