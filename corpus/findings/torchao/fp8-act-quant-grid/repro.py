"""The transposing blockwise fp8 quantizer puts too many blocks on grid.y for Qwen's logits."""

# arch: sm_89

import sys

import torch
from torchao.prototype.blockwise_fp8_training import kernels

x = torch.ones(128, 151936, dtype=torch.bfloat16, device="cuda")
# Tuning starts with this configuration. Leaving out the other 44 saves compiling them.
tuner = kernels.triton_fp8_blockwise_act_quant_transposed_lhs_kernel
tuner.configs = tuner.configs[:1]
print("expected:", 448.0)
try:
    actual = kernels.triton_fp8_blockwise_act_quant_transposed_lhs(x)[0][-1, -1].item()
except RuntimeError as error:
    actual = error
print("actual:  ", actual)
sys.exit(actual != 448)
