"""fp8_linear ignores its bias when the weight has block scales."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

import torch

# Skip the packages' __init__.py files, which load and patch Transformers, PEFT and TRL.
for name in "unsloth", "unsloth.kernels", "unsloth_zoo", "unsloth_zoo.temporary_patches":
    sys.modules[name] = module_from_spec(find_spec(name))
fp8_linear = import_module("unsloth.kernels.fp8").fp8_linear

x = torch.zeros(1, 256, dtype=torch.bfloat16, device="cuda")
weight = torch.zeros(16, 256, device="cuda").to(torch.float8_e4m3fn)
bias = torch.ones(16, dtype=torch.bfloat16, device="cuda")
actual = fp8_linear(x, weight, torch.ones(1, 2, device="cuda"), bias)[0, 0].item()
print("expected: 1.0")
print(f"actual: {actual}")
sys.exit(int(not abs(actual - 1.0) < 0.01))
