"""CrossEntropyLoss ignores the stride of its labels."""

import torch
from flash_attn.losses.cross_entropy import CrossEntropyLoss

logits = torch.tensor([[20.0, 0.0, 0.0], [0.0, 20.0, 0.0]], device="cuda")
labels = torch.tensor([[2, 2, 0], [2, 2, 1]], device="cuda")[:, -1]

expected = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
actual = CrossEntropyLoss(reduction="none")(logits, labels)
print("expected:", expected.tolist())
print("actual:", actual.tolist())
raise SystemExit(not torch.allclose(actual, expected, atol=1e-4))
