"""On an A100, a shipped configuration applies one block's scale to four blocks of inputs."""

import torch
from gemlite.helper import A8W8_int8_dynamic

codes = torch.ones(512, 3584, dtype=torch.int8, device="cuda")
scales = torch.arange(1.0, 29.0, device="cuda").repeat(4, 1) / 128
layer = A8W8_int8_dynamic(dtype=torch.float16, block_quant=True).from_weights(codes, scales=scales)
actual = layer(torch.ones(1, 3584, dtype=torch.float16, device="cuda"))[0, 0].item()
expected = sum(range(1, 29))
print("expected:", expected)
print("actual:", actual)
raise SystemExit(abs(actual - expected) > 1)
