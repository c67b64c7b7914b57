"""index_select_cat stores its dense result with the strides of its source."""

import torch
import xformers.ops

source = torch.arange(32.0, device="cuda").view(4, 8)[:, :4]
index = torch.tensor([2, 0], device="cuda")
expected = source[index].flatten().tolist()
print("expected:", expected)
actual = xformers.ops.index_select_cat([source], [index]).tolist()
print("actual:", actual)
raise SystemExit(actual != expected)
