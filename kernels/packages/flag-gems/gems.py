"""Imports FlagGems, which takes a GPU, and so must wait until a candidate is called."""

import functools
import importlib
from typing import Any


@functools.cache
def package() -> Any:
    flag_gems = importlib.import_module("flag_gems")
    # FlagGems remembers each launch, and repeats it with arguments that suit only Triton 3.6 and
    # older. That would also fix the autotuner's choice, so every launch is made to look new.
    importlib.import_module("flag_gems.utils.libentry").LibEntry.key = lambda *_: object()
    return flag_gems


@functools.cache
def enable(op: str) -> None:
    """Puts one of FlagGems' functions in place of PyTorch's, for CUDA tensors."""
    package().only_enable(include=[op])
