"""The GEMM computes offsets into its result in 32 bits. The default size needs 5 GiB."""

import sys

import gemlite
import torch

gemlite.set_autotune(False)
rows = int(sys.argv[1]) if len(sys.argv) > 1 else 37504
outputs = 57344 if rows > 64 else 128
codes = torch.ones(outputs, 128, dtype=torch.int8, device="cuda")
layer = gemlite.GemLiteLinear(8, group_size=128, in_features=128, out_features=outputs)
layer.pack(codes, torch.ones(outputs, 1, dtype=torch.float16, device="cuda"), None)
print("expected:", 128)
try:
    x = torch.ones(rows, 128, dtype=torch.float16, device="cuda")
    actual = layer.forward_manual(x, "GEMM")[-1, -1].item()
except RuntimeError as error:
    actual = error
print("actual:", actual)
raise SystemExit(actual != 128)
