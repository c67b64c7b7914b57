"""The blockwise fp8 quantizer's offsets overflow 32 bits. At the default size this needs 7 GiB."""

# arch: sm_89

import sys

import torch
from torchao.prototype.blockwise_fp8_training import kernels

tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 116512
x = torch.ones(tokens, 18432, dtype=torch.bfloat16, device="cuda")
# The first configuration will do, and saves compiling the other 44.
tuner = kernels.triton_fp8_blockwise_act_quant_lhs_kernel
tuner.configs = tuner.configs[:1]
print("expected:", 448.0)
try:
    actual = kernels.triton_fp8_blockwise_act_quant_lhs(x)[0][-1, -1].item()
except RuntimeError as error:
    actual = error
print("actual:  ", actual)
sys.exit(actual != 448)
