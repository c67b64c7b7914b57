"""blockwise_fp8_gemm's offsets overflow 32 bits. At the default size this needs 5 GiB."""

# arch: sm_89

import sys

import torch
from torchao.kernel.blockwise_quantization import blockwise_fp8_gemm

m = int(sys.argv[1]) if len(sys.argv) > 1 else 116512
n = min(18432, 128 * m)
a, b = (torch.ones(rows, 128, device="cuda").to(torch.float8_e4m3fn) for rows in (m, n))
a_scales, b_scales = torch.ones(m, 1, device="cuda"), torch.ones(n // 128, 1, device="cuda")
print("expected:", 128.0)
try:
    actual = blockwise_fp8_gemm(a, a_scales, b, b_scales)[-1, -1].item()
except RuntimeError as error:
    actual = error
print("actual:  ", actual)
sys.exit(actual != 128)
