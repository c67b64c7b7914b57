"""topk hides elements behind the lowest finite float, which is above -inf."""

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
rest.HAS_TLE = False
for part in ("", ".runtime", ".utils", ".utils.limits", ".utils.triton_version_utils"):
    sys.modules["flag_gems" + part] = rest
launch = importlib.import_module("topk").topk

x = torch.tensor([[1.0, -torch.inf, -torch.inf, -torch.inf]])
expected, actual = x.topk(2).values, launch(x, 2)[0]
print("expected:", expected.tolist())
print("actual:  ", actual.tolist())
sys.exit(0 if torch.equal(actual, expected) else 1)
