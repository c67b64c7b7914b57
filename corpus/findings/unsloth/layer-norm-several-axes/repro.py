"""fast_layernorm normalises only the last axis of a LayerNorm over several."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from unittest.mock import Mock

import torch

# Skip the packages' __init__.py files, which load and patch Transformers, PEFT and TRL.
for name in "unsloth", "unsloth.kernels", "unsloth_zoo", "unsloth_zoo.temporary_patches":
    sys.modules[name] = module_from_spec(find_spec(name))
sys.modules["unsloth_zoo.patching_utils"] = Mock()
fast_layernorm = import_module("unsloth.kernels.layernorm").fast_layernorm

norm = torch.nn.LayerNorm((2, 2), device="cuda")
x = torch.arange(4.0, device="cuda").reshape(1, 2, 2)
expected, actual = norm(x), fast_layernorm(norm, x)
print(f"expected: {expected.tolist()}")
print(f"actual: {actual.tolist()}")
sys.exit(int(not torch.allclose(actual, expected, atol=1e-4)))
