"""scaled_int8_mm promises the compiler that wrapped indices are contiguous, which they are not."""

import os
import sys
from typing import Any

os.environ["TRITON_INTERPRET"] = "1"

import torch
import triton.language as tl
from torchao.prototype.quantized_training import int8_mm
from triton.runtime import interpreter

# The compiler trusts the hint and makes wide loads, which are misaligned or out of bounds. The
# interpreter ignores it, so this checks the promise itself.
broken = []
patch_core = interpreter._patch_lang_core


def checked(indices: Any, run: Any) -> Any:
    for row in indices.handle.data.reshape(-1, int(run)).tolist():
        if row != list(range(row[0], row[0] + len(row))):
            broken.append(row[:8])
    return indices


def patch(*args: Any) -> None:
    patch_core(*args)
    tl.max_contiguous = checked


interpreter._patch_lang_core = patch
kernel = int8_mm._scaled_int8_mm_kernel
kernel.configs = kernel.configs[7:8]  # One configuration needs no timing on a GPU.
a, b = torch.ones(32, 32, dtype=torch.int8), torch.ones(32, 16, dtype=torch.int8)[:, :3]
int8_mm.scaled_int8_mm_cuda(a, b, torch.ones(32), torch.ones(3))
print("expected: hinted indices that rise by 1")
print(f"actual: {broken or 'the same'}")
sys.exit(int(bool(broken)))
