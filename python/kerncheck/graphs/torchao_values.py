"""The `torchao` target. A quantized tensor of torchao's holds codes and scales, and an op that
moves it must move both alike."""

import importlib
from typing import Any

import torch

from ..arrays import torch_dtype
from ..wire import Head
from .adapter import QDQ_TAGS, Namespace, mode
from .program import Program, Spelling, Step, write
from .torch_movement import MOVEMENT
from .torch_values import Torch

_HELPERS = """
from torchao.quantization import Float8Tensor, Int8Tensor, IntxUnpackedToInt8Tensor

def blocked(codes, scale, zero, blocks):
    counts = [n // block for n, block in zip(codes.shape, blocks)]
    zero = torch.zeros(counts, dtype=torch.int8) if zero is None else zero.reshape(counts)
    return scale.reshape(counts), zero

def int8(codes, scale, zero, blocks):
    scale, zero = blocked(codes, scale, zero, blocks)
    return Int8Tensor(codes, scale, blocks, torch.float32, zero_point=zero)

def intx(codes, scale, zero, blocks):
    scale, zero = blocked(codes, scale, zero, blocks)
    return IntxUnpackedToInt8Tensor(codes, scale, zero, torch.int8, blocks, torch.float32, None)

def float8(codes, scale, zero, blocks):
    scale, _ = blocked(codes, scale, zero, blocks)
    return Float8Tensor(codes, scale, block_size=blocks, dtype=torch.float32)

def real(x):
    return x.dequantize() if hasattr(x, "qdata") else x

def move(f, *xs):  # What torchao refuses to do to codes is done to their values.
    try:
        return f(*xs)
    except Exception:
        return f(*map(real, xs))

def dequantizing(f):
    return lambda *xs: [real(y) for y in f(*xs)]
"""


def _blocks(s: Step) -> list[int]:
    """Nothing if the axis is no whole number of blocks."""
    if s.grain == "block":
        return [] if s.n % s.block else list(s.along(s.block, 1))
    return list(s.along(1, s.shape) if s.grain else s.shape)


def _tensor(maker: str, codes: str) -> Spelling:
    return (
        lambda s: (
            s.a.dtype == codes
            and s.elements
            and s.rank in (2, 3)  # As weights have, and those of several experts.
            and _blocks(s)
            and f"{maker}({s.a}, {s.b}, {s.c if s.inputs[2:] else None}, {_blocks(s)})"
        )
    )


# By class: the helper that makes one, and the dtype of its codes.
_KINDS = {
    "Int8Tensor": ("int8", "i8"),
    "IntxUnpackedToInt8Tensor": ("intx", "i8"),
    "Float8Tensor": ("float8", "f8e4m3fn"),
}
_TENSORS = {kind: _tensor(*how) for kind, how in _KINDS.items()}


class Torchao(Torch):
    """`dequantize` makes one of torchao's tensors, which stays quantized for as long as it can."""

    family = "qdq"
    packages = ("torch", "torchao")
    spellings = {op: ways for op, ways in MOVEMENT.items() if op != "cast"} | {
        "dequantize": _TENSORS
    }
    dtypes = "i8 f8e4m3fn"
    modes = [mode("eager", fuses=True)]
    tags = QDQ_TAGS
    sources = ("dequantize",)
    contexts = {}
    has_strides = False
    most_ops = 4
    inputs_per_graph = 3

    def __init__(self) -> None:
        super().__init__()
        importlib.import_module("torchao")
        self._lacking: set[tuple[str, str, str]] = set()
        self._namespace: Namespace = {}
        exec(self.prelude([], ""), self._namespace)

    def spell(self, step: Step) -> list[str]:
        """Moving bare codes would only test PyTorch."""
        return super().spell(step) if step.dtype == "f32" else []

    def prelude(self, steps: list[Step], mode: str) -> str:
        return super().prelude([], mode) + _HELPERS

    def compiler(self, mode: str) -> str:
        return "dequantizing"

    def expression(self, step: Step) -> str:
        if step.op == "dequantize":
            return self.plain(step)
        inputs = ", ".join(dict.fromkeys(map(str, step.inputs)))
        return f"move(lambda {inputs}: {self.plain(step)}, {inputs})"

    def has_kernel(self, step: Step, spelling: str) -> bool:
        """An op straight after `dequantize` is left out if that kind of tensor has no such op."""
        if not any(x.op == "dequantize" for x in step.inputs):
            return True
        chosen = [x.spelling for x in step.inputs if x.op == "dequantize" and x.spelling]
        return any(self._can_move(step, spelling, kind) for kind in chosen[:1] or _KINDS)

    def _can_move(self, step: Step, spelling: str, kind: str) -> bool:
        def operand(x: Step) -> Any:
            if x.op != "dequantize":
                return torch.zeros(x.shape, dtype=getattr(torch, x.type))
            maker, codes = _KINDS[kind]
            zeros = torch.zeros(x.shape, dtype=torch_dtype(codes))
            return self._namespace[maker](zeros, torch.ones(()), None, list(x.shape))

        if (step.op, spelling, kind) in self._lacking:
            return False
        text = write(self.spellings[step.op][spelling], step)
        try:
            eval(text, self._namespace | {str(x): operand(x) for x in step.inputs})
        except Exception as error:
            if "unimplemented operator" in str(error):
                self._lacking.add((step.op, spelling, kind))
            return False
        return True

    def remarks(self, program: Program, namespace: Namespace) -> Head:
        is_moved = any(x.op == "dequantize" for step in program.ops for x in step.inputs)
        return {"changed": ["scale"] if is_moved and not program.stepwise else []}
