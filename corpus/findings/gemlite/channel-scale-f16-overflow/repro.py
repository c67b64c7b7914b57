"""The sum of activations times int8 codes is cast to f16 before it is scaled down."""

import gemlite
import torch

gemlite.set_autotune(False)
codes = torch.full((32, 1024), 100, dtype=torch.int8, device="cuda")
scales = torch.full((32, 1), 0.0002, dtype=torch.float16, device="cuda")
layer = gemlite.GemLiteLinear(8, group_size=1024, in_features=1024, out_features=32)
layer.pack(codes, scales, None)
x = torch.zeros(1, 1024, dtype=torch.float16, device="cuda")
x[0, 0] = 1000
actual = layer(x)[0, 0].item()
print("expected:", 20)
print("actual:", actual)
raise SystemExit(not abs(actual - 20) < 0.1)
