"""Imports torchao's kernels for mixtures of experts."""

import functools
import importlib
from typing import Any
from unittest import mock

import triton


@functools.cache
def kernels() -> Any:
    # One kernel there is tuned by an argument that it lacks, which Triton 3.9 refuses on import.
    usual = triton.autotune

    def autotune(configs: Any, key: list[str], **options: Any) -> Any:
        return usual(configs, [name for name in key if name != "num_elements"], **options)

    with mock.patch.object(triton, "autotune", autotune):
        importlib.import_module("torchao.prototype.moe_training.kernels.mxfp8")
    return importlib.import_module("torchao.prototype.moe_training.kernels")
