"""With seven groups and a split of two, scales and zeros of an eighth group are loaded."""

import gemlite
import torch

gemlite.set_autotune(False)
codes = torch.ones(32, 896, dtype=torch.uint8, device="cuda")
scales = torch.ones(32, 7, dtype=torch.float16, device="cuda")
layer = gemlite.GemLiteLinear(4, group_size=128, in_features=896, out_features=32)
layer.pack(codes, scales, torch.zeros_like(scales))
# The value is right unless the split wins the tuning and the bytes after the scales are not finite.
# compute-sanitizer or `kerncheck run` shows the stray read.
actual = layer(torch.ones(8, 896, dtype=torch.float16, device="cuda"))[0, 0].item()
print("expected:", 896)
print("actual:", actual)
raise SystemExit(actual != 896)
