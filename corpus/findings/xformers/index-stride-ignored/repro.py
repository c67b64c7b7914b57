"""scaled_index_add reads a strided index as if it were dense."""

import torch
import xformers.ops

x, source = torch.zeros(4, 1, 8, device="cuda"), torch.ones(2, 1, 8, device="cuda")
index = torch.arange(4, device="cuda")[::2]
expected = torch.index_add(x, 0, index, source)[:, 0, 0].tolist()
actual = xformers.ops.scaled_index_add(x, index, source)[:, 0, 0].tolist()
print("expected:", expected)
print("actual:", actual)
raise SystemExit(actual != expected)
