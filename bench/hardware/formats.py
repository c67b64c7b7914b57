"""PTX's types, as bit patterns in 64-bit words."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

Words = NDArray[np.uint64]
Reals = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Float:
    exponent_bits: int
    mantissa_bits: int
    has_infinity: bool = True

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.mantissa_bits

    @property
    def sign(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def min_exponent(self) -> int:
        return 2 - (1 << (self.exponent_bits - 1))

    @property
    def largest(self) -> int:
        """The bits of the largest finite value."""
        return self.sign - 1 - (1 << self.mantissa_bits if self.has_infinity else 1)

    def is_nan(self, words: Words) -> Flags:
        return (words & (self.sign - 1)) > self.largest + self.has_infinity

    def ulp(self, values: ArrayLike) -> Reals:
        normal = np.maximum(np.abs(values), 2.0**self.min_exponent)
        return np.asarray(np.ldexp(1.0, np.frexp(normal)[1] - 1 - self.mantissa_bits))

    def decode(self, words: Words) -> Reals:
        magnitude = (words & (self.sign - 1)).astype(np.int64)
        binade = np.maximum(np.minimum(magnitude, self.largest) >> self.mantissa_bits, 1) - 1
        steps = np.minimum(magnitude, self.largest) - (binade << self.mantissa_bits)
        values = np.ldexp(steps, binade + self.min_exponent - self.mantissa_bits)
        values = np.where(magnitude > self.largest, np.inf, values)
        values = np.where(self.is_nan(words), np.nan, values)
        return np.where(words & self.sign, -values, values)

    def encode(self, values: ArrayLike) -> Words:
        """Rounds finite values toward zero."""
        ulp = self.ulp(values)
        binade = np.frexp(ulp)[1].astype(np.int64) - 1 + self.mantissa_bits - self.min_exponent
        magnitude = (binade << self.mantissa_bits) + (np.abs(values) / ulp).astype(np.int64)
        signs = np.signbit(values).astype(np.uint64) * self.sign
        return np.asarray(np.minimum(magnitude, self.largest).astype(np.uint64) | signs)


FLOATS = {
    "e4m3": Float(4, 3, has_infinity=False),
    "e5m2": Float(5, 2),
    "f16": Float(5, 10),
    "bf16": Float(8, 7),
    "tf32": Float(8, 23),  # It lies in a register as an f32 does.
    "f32": Float(8, 23),
    "f64": Float(11, 52),
}


@cache
def split(kind: str) -> tuple[str, int]:
    """An operand's element type, and how many elements its register holds."""
    element, _, count = kind.removeprefix("tile_").partition("x")
    return (element, int(count)) if count.isdigit() else (kind.removeprefix("tile_"), 1)


@cache
def width(kind: str) -> int:
    """The bits in an operand's register. Bytes take 16, and kinds that name no size take 32."""
    element, count = split(kind)
    if element in FLOATS:
        return FLOATS[element].bits * count
    size = re.search(r"\d+$", element)
    return max(16, int(size[0]) * count) if size else 1 if kind.endswith("pred") else 32


def elements(words: Words, kind: str) -> Words:
    """A column of registers, as one column for each element."""
    count = split(kind)[1]
    bits = width(kind) // count
    shifts = np.arange(count, dtype=np.uint64) * np.uint64(bits)
    return (words[:, None] >> shifts) & np.uint64((1 << bits) - 1)
