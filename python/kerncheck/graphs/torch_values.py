"""The `torch` and `torch-compile` targets, which check the values that PyTorch computes for random
graphs."""

import math
import sys
from typing import Any

import torch

from ..arrays import Array, from_numpy
from .adapter import mode
from .literals import assignment
from .program import Step
from .torch_arithmetic import ARITHMETIC
from .torch_movement import MOVEMENT
from .values import ValueAdapter

_IMPORTS = """
import numpy as np
import torch
import torch.nn.functional as F
"""
_DECOMPOSED = "import torch.ao.quantization.fx._decomposed\n"
_AROUND = 77  # What a view's buffer holds elsewhere. Every dtype has something like it.

_CONTEXTS = {
    "vmap": """
def under_vmap(f, *xs):
    return torch.vmap(f)(*(torch.stack([x, x]) for x in xs))[1]
""",
    "cond": """
def under_cond(f, *xs):
    def branch(*xs):
        return f(*xs).clone(memory_format=torch.contiguous_format)
    return torch.cond(torch.ones((), dtype=torch.bool), branch, branch, xs)
""",
    "remat": """
import torch.utils.checkpoint
def under_remat(f, *xs):
    return torch.utils.checkpoint.checkpoint(f, *xs, use_reentrant=False)
""",
    "custom_vjp": """
class Custom(torch.autograd.Function):
    @staticmethod
    def forward(context, f, *xs):
        return f(*xs)
def under_custom_vjp(f, *xs):
    return Custom.apply(f, *xs)
""",
}


def _dense(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _buffer(step: Step) -> int:
    """The length of the buffer that a leaf is a view into, or 0 if it is plain."""
    start, strides = step.layout
    span = 1 + sum((n - 1) * s for n, s in zip(step.shape, strides, strict=False))
    is_plain = start == 0 and (not strides or strides == _dense(step.shape))
    return 0 if is_plain or not step.elements else start + span


class Torch(ValueAdapter):
    """Runs a graph in eager PyTorch. Its inputs may be strided views into larger buffers."""

    packages: tuple[str, ...] = ("torch",)
    spellings = MOVEMENT | ARITHMETIC
    dtypes = "f32 f64 f16 bf16 f8e4m3fn f8e5m2 i64 i32 i16 i8 u8 bool"
    modes = [mode("eager")]
    contexts = _CONTEXTS
    has_strides = True
    no_kernel = "not implemented for|does not support|is not supported|[Uu]nsupported"

    def spell(self, step: Step) -> list[str]:
        lacks_dtype = any(x.dtype in ("i4", "u4", "u16") for x in (step, *step.inputs))
        return [] if lacks_dtype or (step.context and not step.inputs) else super().spell(step)

    def prelude(self, steps: list[Step], mode: str) -> str:
        quantizes = any(step.op in ("quantize", "dequantize") for step in steps)
        return _IMPORTS + (_DECOMPOSED if quantizes else "")

    def compiler(self, mode: str) -> str:
        return "torch.compile" if mode == "compiled" else ""

    def before_build(self) -> None:
        if "torch._dynamo" in sys.modules:  # Importing it takes seconds.
            torch._dynamo.reset()

    def tensor(self, step: Step, values: Array) -> Any:
        dense = from_numpy(values.copy(), "torch")
        if not _buffer(step):
            return dense
        start, strides = step.layout
        buffer = torch.full([_buffer(step)], _AROUND, dtype=dense.dtype)
        return buffer.as_strided(step.shape, strides, start).copy_(dense)

    def literal(self, step: Step, values: Array) -> str:
        dense = assignment(str(step), values, f"torch.tensor({{}}, dtype=torch.{step.type})")
        if not _buffer(step):
            return dense
        start, strides = step.layout
        buffer = f"torch.full([{_buffer(step)}], {_AROUND}, dtype={step}.dtype)"
        return (
            f"{dense}\n{step} = {buffer}.as_strided({step.shape}, {strides}, {start}).copy_({step})"
        )


class TorchCompile(Torch):
    """Runs a graph under `torch.compile`. Compiling takes seconds, so each graph is given many
    inputs, and shrinking tries few graphs."""

    modes = [mode("compiled", fuses=True)]
    inputs_per_graph = 60
    builds_per_shrink = 30
