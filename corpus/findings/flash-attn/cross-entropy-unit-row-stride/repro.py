"""CrossEntropyLoss fails to compile for a transposed column of logits, whose row stride is 1."""

import torch
from flash_attn.losses.cross_entropy import CrossEntropyLoss
from triton import CompilationError

logits = torch.zeros(1000, 1, device="cuda").T
labels = torch.tensor([0], device="cuda")

expected = torch.nn.functional.cross_entropy(logits, labels).item()
print("expected:", expected)
try:
    actual = CrossEntropyLoss()(logits, labels).item()
except CompilationError as error:
    print("actual:", error)
    raise SystemExit(1) from None
print("actual:", actual)
raise SystemExit(abs(actual - expected) > 1e-3)
