"""With 3 channels in a group, group_norm also takes in the first of the next group."""

import importlib.util
import os
import sys
from unittest.mock import MagicMock

os.environ["TRITON_INTERPRET"] = "1"

import torch
import triton.language as tl

# Importing the package takes a GPU, so one file of it runs alone, in Triton's interpreter.
found = importlib.util.find_spec("flag_gems")
assert found and found.origin
sys.path.append(os.path.join(os.path.dirname(found.origin), "ops"))
rest = MagicMock(triton_lang_extension=tl, libentry=lambda: lambda kernel: kernel)
rest.tl_extra_shim = MagicMock(rsqrt=lambda x: 1 / tl.sqrt(x))
for part in ("", ".runtime", ".utils"):
    sys.modules["flag_gems" + part] = rest
launch = importlib.import_module("groupnorm").group_norm

# The interpreter ignores half of the kernel's mask, so the last group needs a spare element.
x = torch.arange(7.0)
expected = torch.nn.functional.group_norm(x[:6].view(1, 6, 1), 2).flatten()[:3]
actual = launch(x, None, None, N=1, C=6, HxW=1, group=2)[0][:3]
print("expected:", expected.tolist())
print("actual:  ", actual.tolist())
sys.exit(0 if torch.allclose(actual, expected, atol=1e-3) else 1)
