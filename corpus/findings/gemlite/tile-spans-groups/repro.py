"""A tile of 128 inputs takes one scale, although it spans two groups of 192."""

import gemlite
import torch

gemlite.set_autotune(False)
codes = torch.ones(32, 768, dtype=torch.uint8, device="cuda")
scales = torch.tensor([1, 2, 3, 4], dtype=torch.float16, device="cuda").repeat(32, 1)
layer = gemlite.GemLiteLinear(4, group_size=192, in_features=768, out_features=32)
layer.pack(codes, scales, torch.zeros_like(scales))
actual = layer(torch.ones(16, 768, dtype=torch.float16, device="cuda"))[0, 0].item()
print("expected:", 192 * 10)
print("actual:", actual)
raise SystemExit(actual != 192 * 10)
