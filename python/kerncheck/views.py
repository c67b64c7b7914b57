"""Hands a function real views into larger buffers, and detects stores outside them."""

import ctypes
from typing import Any

import numpy as np

from .arrays import Array, from_numpy, numpy_dtype, to_numpy
from .wire import Head

_GUARD = 256  # Bytes on each side, and the buffer's alignment.
# Each is a NaN in every float format of 16 bits or more, and they share no byte.
_PATTERNS = (b"\xf1\x7f", b"\xf2\xff")


class View:
    """One tensor argument, placed in a buffer whose margins and gaps hold a known pattern. After
    the call, the pattern shows stray stores, and elements of an output that were never written."""

    def __init__(self, item: Head, values: Array | None, arrays: str, device: str, attempt: int):
        self.name: str = item["name"]
        self._may_change: bool = item["may_change"]
        self._is_blank = values is None
        self._dtype = numpy_dtype(item["dtype"])
        self._shape, self._strides = item["shape"], item["strides"]
        width = self._dtype.itemsize
        self._first: int = _GUARD // width + item["start"]
        span = 1
        for extent, stride in zip(self._shape, self._strides, strict=True):
            span += (extent - 1) * stride if extent else 0
        size = ((self._first + span) * width + _GUARD + 7) // 8 * 8
        room = bytearray(_PATTERNS[attempt]) * ((size + _GUARD) // 2)
        aligned = -ctypes.addressof(ctypes.c_char.from_buffer(room)) % _GUARD
        self._buffer: Any = np.frombuffer(room, np.uint8, size, aligned)
        self.array: Any = self._elements(self._buffer)
        if values is not None:
            self.array[...] = values
        self._before: Array = self._buffer.copy()
        if arrays == "jax":
            self.array = from_numpy(self.array.copy(), arrays, device)
        elif arrays == "torch":
            self._buffer = from_numpy(self._buffer.view(self._dtype), arrays, device)
            self.array = self._buffer.as_strided(self._shape, self._strides, self._first)

    def result(self) -> Array:
        return self._elements(self._now())

    def untouched(self) -> Array:
        """Which elements of an output that came uninitialised still hold the pattern."""
        same: Array = self._bits(self._now()) == self._bits(self._before)
        return np.asarray(same & self._is_blank)

    def damage(self) -> Head | None:
        """The defect, if the function stored where it must not."""
        now = self._now()
        if now.tobytes() == self._before.tobytes():
            return None
        outside = now.copy()
        self._bits(outside)[...] = self._bits(self._before)
        for stray in np.flatnonzero(outside != self._before)[:1]:
            element = stray // self._dtype.itemsize - self._first
            summary = f"a store at element {element} from the start of {self.name} is not inside it"
            return {"defect": "out-of-bounds", "summary": summary, "tensor": self.name}
        if self._may_change:
            return None
        summary = f"{self.name} is only an input, but has changed"
        return {"defect": "write-to-input", "summary": summary, "tensor": self.name}

    def _now(self) -> Array:
        if isinstance(self._buffer, np.ndarray):
            return self._buffer
        return to_numpy(self._buffer).view(np.uint8)

    def _bits(self, buffer: Array) -> Array:
        return self._elements(buffer).view(f"u{self._dtype.itemsize}")

    def _elements(self, buffer: Array) -> Array:
        width = self._dtype.itemsize
        strides = [stride * width for stride in self._strides]
        return np.ndarray(self._shape, self._dtype, buffer, self._first * width, strides)
