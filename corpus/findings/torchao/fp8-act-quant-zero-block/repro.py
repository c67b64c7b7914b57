"""fp8_blockwise_act_quant divides a block of zeros by a scale of zero."""

import os
import sys
from unittest import mock

os.environ["TRITON_INTERPRET"] = "1"

import torch
from torchao.kernel.blockwise_quantization import fp8_blockwise_act_quant

with mock.patch("torch.utils._triton.has_triton", return_value=True):
    codes, scale = fp8_blockwise_act_quant(torch.zeros(128))
# The interpreter's cast to fp8 may turn the NaN into a number, where a GPU keeps it.
actual = codes[0].float().item()
print("expected: code 0.0")
print(f"actual: code {actual}, with scale {scale.item()}")
sys.exit(int(actual != 0))
