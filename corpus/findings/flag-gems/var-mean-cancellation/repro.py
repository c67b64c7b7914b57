"""var_mean merges its partial results through sums of squares, which cancel."""

import importlib.util
import os
import sys
from unittest.mock import MagicMock

os.environ["TRITON_INTERPRET"] = "1"

import torch
import triton
import triton.language as tl

# Importing the package takes a GPU, so one file of it runs alone, in Triton's interpreter.
found = importlib.util.find_spec("flag_gems")
assert found and found.origin
sys.path.append(os.path.join(os.path.dirname(found.origin), "ops"))
rest = MagicMock(triton_lang_extension=tl, libentry=lambda: lambda kernel: kernel)
rest.dim_compress = lambda x, dims: x
rest.runtime.get_tuned_config.return_value = [triton.Config({"BLOCK_M": 1, "BLOCK_N": 1024})]
for part in ("", ".runtime", ".utils"):
    sys.modules["flag_gems" + part] = rest
launch = importlib.import_module("var_mean").var_mean

x = torch.tensor([[10000.0, 10001.0]])
expected, actual = x.var(1), launch(x, [1])[0]
print("expected:", expected.tolist())
print("actual:  ", actual.tolist())
sys.exit(0 if torch.allclose(actual, expected, rtol=1e-2) else 1)
