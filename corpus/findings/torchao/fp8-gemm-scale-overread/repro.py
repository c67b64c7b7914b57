"""The blockwise fp8 GEMM loads its scales with no mask, beyond their end unless M fills a tile."""

import os
import sys
from typing import Any

os.environ["TRITON_INTERPRET"] = "1"

import torch
from torchao.prototype.blockwise_fp8_training import kernels
from triton.runtime.interpreter import InterpreterBuilder

buffer = torch.ones(1024)
a_scale = buffer[:1].view(1, 1)
read: set[int] = set()
load = InterpreterBuilder.create_masked_load


def watched(self: Any, pointers: Any, mask: Any, *args: Any, **kwargs: Any) -> Any:
    offsets = (int(address) - buffer.data_ptr() for address in pointers.data[mask.data])
    read.update(offset // 4 for offset in offsets if 0 <= offset < buffer.nbytes)
    return load(self, pointers, mask, *args, **kwargs)


InterpreterBuilder.create_masked_load = watched
kernels.wrap_triton = lambda kernel: kernel  # It refuses interpreted kernels.
kernel = kernels.triton_fp8_gemm_1x128_128x128_kernel
kernel.configs = kernel.configs[:1]  # One configuration needs no timing on a GPU.
a, b = (torch.ones(rows, 128).to(torch.float8_e4m3fn) for rows in (1, 128))
kernels.triton_fp8_gemm_1x128_128x128(a, b.t(), a_scale, torch.ones(1, 1))
print("expected: 1 scale read")
print(f"actual: {len(read)} read")
sys.exit(int(len(read) > 1))
