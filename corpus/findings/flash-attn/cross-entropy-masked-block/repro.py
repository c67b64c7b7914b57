"""CrossEntropyLoss gives NaN for a row whose first 16,384 logits are all -inf."""

import torch
from flash_attn.losses.cross_entropy import CrossEntropyLoss

logits = torch.zeros(1, 32000, device="cuda")
logits[:, :16384] = -torch.inf
labels = torch.tensor([20000], device="cuda")

expected = torch.nn.functional.cross_entropy(logits, labels)
actual = CrossEntropyLoss()(logits, labels)
print("expected:", expected.tolist())
print("actual:", actual.tolist())
raise SystemExit(not torch.allclose(actual, expected))
