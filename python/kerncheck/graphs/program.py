"""A random graph as the C++ core sends it, with what a spelling needs to know about each step."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import ml_dtypes

from .. import wire
from ..arrays import Array, numpy_dtype
from ..wire import Head
from .literals import number


class Step:
    """One value of a graph: the result of an op, or a leaf (an input, a constant or a weight).

    Spellings are templates that are filled from a step. There a step prints as its name, its
    options are attributes, and `a` to `d` are its inputs.
    """

    def __init__(self, item: Head, earlier: list["Step"]):
        self.name: str = item["name"]
        self.op: str = item.get("op", "")
        self.leaf: str = item.get("leaf", "")
        self.inputs = [earlier[i] for i in item.get("inputs", [])]
        self.dtype: str = item["dtype"]
        self.shape: tuple[int, ...] = tuple(item["shape"])
        self.spelling: str = item.get("spelling", "")
        self.context: str = item.get("context", "")
        self.returned: bool = item.get("returned", False)
        self.options: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in item.get("options", {}).items()
        } | dict(zip("abcd", self.inputs, strict=False))
        self.values: Array | None = None
        self.layout: tuple[int, tuple[int, ...]] = (0, ())  # The start and the strides.

    def __str__(self) -> str:
        return self.name

    def __getattr__(self, name: str) -> Any:
        if name not in self.options:
            raise AttributeError(f"{self.op} has no {name}")
        return self.options[name]

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def type(self) -> str:
        """The dtype, as NumPy, JAX and PyTorch name it."""
        return numpy_dtype(self.dtype).name

    @property
    def is_float(self) -> bool:
        return "f" in self.dtype

    @property
    def is_narrow(self) -> bool:
        """Whether the dtype is one for storage alone."""
        return self.dtype in ("i4", "u4", "f4e2m1", "f8e4m3fn", "f8e5m2")

    @property
    def all(self) -> str:
        return ", ".join(map(str, self.inputs))

    @property
    def aligned(self) -> bool:
        """Whether no input is broadcast."""
        return all(x.shape == self.shape for x in self.inputs)

    @property
    def n(self) -> int:
        """The first input's extent along the axis."""
        return int(self.a.shape[self.axis])

    @property
    def back(self) -> int:
        """The axis, counted from the end."""
        return int(self.axis - self.a.rank)

    @property
    def keep(self) -> bool:
        return bool(self.keepdims)

    @property
    def span(self) -> range:
        """The places that a slice or a split takes."""
        if self.op == "split":
            length = self.n // self.parts
            return range(self.part * length, (self.part + 1) * length)
        return range(*slice(self.start, self.stop, self.step).indices(self.n))

    @property
    def swapped(self) -> tuple[int, ...]:
        """The two axes that a transpose exchanges, if that is all it does."""
        moved = tuple(axis for axis, source in enumerate(self.perm) if axis != source)
        return moved if len(moved) == 2 else ()

    @property
    def reverses(self) -> bool:
        return bool(self.perm == tuple(reversed(range(self.rank))))

    @property
    def subscripts(self) -> str:
        """A transpose as einsum takes it."""
        return "abcdefgh"[: self.rank] + "->" + "".join("abcdefgh"[axis] for axis in self.perm)

    @property
    def grain(self) -> str:
        """What a quantize op has one scale for."""
        return "block" if "block" in self.options else "channel" if "axis" in self.options else ""

    @property
    def value(self) -> str:
        """A scalar constant as a Python number."""
        return "0" if self.values is None else number(self.values[()])

    @property
    def codes(self) -> tuple[float, float]:
        """The least and the greatest code that a quantize op can give."""
        dtype = numpy_dtype(self.to)
        if "f" in self.to:
            return -float(ml_dtypes.finfo(dtype).max), float(ml_dtypes.finfo(dtype).max)
        return int(ml_dtypes.iinfo(dtype).min), int(ml_dtypes.iinfo(dtype).max)

    def at(self, index: object) -> str:
        """A subscript with `index` at the axis."""
        return ", ".join([":"] * self.axis + [str(index)])

    def along(self, item: Any, others: Any) -> tuple[Any, ...]:
        """For each axis of the first input: `item` at the step's own, and else one of `others`."""
        rank = self.inputs[0].rank
        rest = others if isinstance(others, tuple) else (others,) * rank
        return tuple(item if axis == self.axis else rest[axis] for axis in range(rank))


# A template for str.format, or a function that gives something false where it does not apply. It
# must promise no less than its op does: a power may be a few ULP off, and so spells no square.
Spelling = str | Callable[[Step], object]
Spellings = dict[str, dict[str, Spelling]]


def write(spelling: Spelling, step: Step) -> str:
    if isinstance(spelling, str):
        return spelling.format_map(step)
    return str(spelling(step) or "")


def only(
    condition: Callable[[Step], object], spellings: Mapping[str, Spelling]
) -> dict[str, Spelling]:
    def limited(spelling: Spelling) -> Spelling:
        return lambda s: condition(s) and write(spelling, s)

    return {name: limited(spelling) for name, spelling in spellings.items()}


def calls(names: str, arguments: str = "{all}") -> dict[str, Spelling]:
    """Functions that all take the same arguments."""
    return {name: f"{name}({arguments})" for name in names.split()}


class Program:
    """A whole graph: its steps in order, the values of its leaves, and the mode in which the
    framework is to run it. `results` are the steps whose values go back to the core."""

    def __init__(self, head: Head, data: memoryview):
        graph = head["graph"]
        self.mode: str = graph["mode"]
        self.stepwise: bool = graph["stepwise"]
        self.steps: list[Step] = []
        for item in graph["steps"]:
            step = Step(item, self.steps)
            if leaf := head.get("leaves", {}).get(step.name):
                step.values = wire.contents(leaf, data)
                step.layout = leaf["start"], tuple(leaf["strides"])
            self.steps.append(step)
        self.ops = [step for step in self.steps if step.op]
        self.results = [step for step in self.ops if self.stepwise or step.returned]

    def leaves(self, kind: str) -> list[Step]:
        return [step for step in self.steps if step.leaf == kind]


def names(steps: list[Step]) -> str:
    return ", ".join(dict.fromkeys(map(str, steps)))
