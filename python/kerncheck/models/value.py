"""One tensor in a run of a model, and the copies that lead to it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from ..wire import Head
from . import probing
from .grid import Grid, floats


@dataclass
class Quantized:
    """How a tensor's elements were quantized."""

    grid: Grid
    source: "Value"  # The float tensor, or the stored codes.
    loss: Array | None = None  # The float values less the quantized ones, if those are known.
    clipped: float = 0


@dataclass(eq=False)
class Value:
    """`data` are the inputs that hold the same sort of number as the result, unlike an index or a
    shape. `replay` runs the op with other arrays in their place."""

    number: int
    name: str
    op: str
    shape: tuple[int, ...]
    dtype: str
    inputs: list["Value"] = field(default_factory=list)
    data: list["Value"] = field(default_factory=list)
    replay: probing.Replay | None = None
    site: Head = field(default_factory=dict)
    varies: bool = False  # It depends on the model's inputs.
    has_weight: bool = False  # It is a weight, or depends on one.
    is_understood: bool = False  # It is a product, or it quantizes or dequantizes.
    quantized: Quantized | None = None
    tags: dict[str, object] = field(default_factory=dict)
    extremes: tuple[float, float] = (0, 0)

    @property
    def role(self) -> str:
        return "activation" if self.varies else "weight" if self.has_weight else "constant"

    @property
    def is_matrix(self) -> bool:
        return self.role == "weight" and sum(n > 1 for n in self.shape) > 1

    @functools.cached_property
    def carriers(self) -> list["Value"]:
        """The inputs that it is a copy of. Probing takes time, so this is asked only as needed."""
        if not self.replay or not self.data or self.is_understood:
            return []
        shapes = [x.shape for x in self.data]
        return [self.data[i] for i in probing.copied_operands(self.replay, shapes)]

    def known_carriers(self) -> list["Value"]:
        return self.carriers if "carriers" in vars(self) else []

    def route(self) -> list["Value"]:
        """The copies that lead to it, from what made its elements. Where tensors are joined, it
        follows a float one, since that leaves the whole float."""
        if self.quantized or not self.carriers:
            return [self]
        real = [x for x in self.carriers if x.role != "constant"] or self.carriers
        routes = [x.route() for x in dict.fromkeys(real)]
        return [*min(routes, key=lambda route: route[0].quantized is not None), self]

    def carry(self, part: Callable[[Quantized], Array | None]) -> Array | None:
        """Moves an array that belongs to each quantized source as their elements were moved. It is
        0 where an element comes from elsewhere, and None if a source has no such array."""
        if self.quantized:
            own = part(self.quantized)
            return None if own is None else np.broadcast_to(own, self.shape)
        if not self.carriers or not self.replay:
            return np.zeros(self.shape, np.float32)
        zeros = [np.zeros(x.shape, np.float32) for x in self.data]
        moved = [
            x.carry(part) if x in self.carriers else zero
            for x, zero in zip(self.data, zeros, strict=True)
        ]
        arrays = [np.array(x, np.float32, order="C") for x in moved if x is not None]
        if len(arrays) < len(moved):
            return None
        # The op may fill in a constant of its own.
        return floats(np.nan_to_num(floats(self.replay(arrays)) - floats(self.replay(zeros))))
