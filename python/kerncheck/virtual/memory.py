"""Puts a case's tensors in the virtual GPU's memory, and reads results from there."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kerncheck_guest import control

from ..arrays import Array, dtype_name, numpy_dtype, torch_dtype
from ..wire import Head

_READS, _OVERWRITES = 0, 2
_UNWRITTEN = 1


class Stopped(Exception):
    """The virtual GPU has had a finding or a fault, and does no more."""


class Elements:
    """A strided tensor in the virtual GPU's memory."""

    def __init__(
        self, address: int, dtype: str, shape: Sequence[int], strides: Sequence[int], stream: int
    ):
        self.address, self.dtype, self.shape, self.stream = (
            address,
            numpy_dtype(dtype),
            tuple(shape),
            stream,
        )
        self.strides = [stride * self.dtype.itemsize for stride in strides]
        self.described = control.describe(address, self.dtype.itemsize, shape, strides)
        self.has_undefined = ctypes.c_bool()

    @classmethod
    def of_tensor(cls, tensor: Any, stream: int) -> "Elements":
        return cls(
            tensor.data_ptr(), dtype_name(tensor.dtype), tensor.shape, tensor.stride(), stream
        )

    def span(self) -> int:
        """In bytes."""
        reach = sum(
            (size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)
        )
        return 0 if 0 in self.shape else reach + self.dtype.itemsize

    def is_dense(self) -> bool:
        steps = [
            self.dtype.itemsize * math.prod(self.shape[axis + 1 :])
            for axis in range(len(self.shape))
        ]
        return 0 not in self.shape and all(
            size == 1 or stride == step
            for size, stride, step in zip(self.shape, self.strides, steps, strict=True)
        )

    def open(self, use: int = _READS) -> Array:
        """An array on the same bytes. It counts as an access by the caller, on the caller's
        stream."""
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        label = (
            b"the caller's copy of a result" if use == _READS else b"the caller's copy of an input"
        )
        first = control.library().kerncheck_open_tensor(
            self.described,
            use,
            ctypes.c_void_p(self.stream),
            label,
            ctypes.byref(self.has_undefined),
        )
        if not first:
            raise Stopped
        return np.ndarray(
            self.shape,
            self.dtype,
            memoryview((ctypes.c_char * self.span()).from_address(first)),
            0,
            self.strides,
        )

    def first_unwritten(self) -> list[int] | None:
        """For a result that has been opened. An element that was computed from undefined ones is
        the virtual GPU's own finding."""
        if not self.has_undefined:
            return None
        states = np.empty(self.shape, np.uint8)
        control.library().kerncheck_read_definedness(
            self.described, states.ctypes.data_as(ctypes.c_void_p)
        )
        control.library().kerncheck_reach_host(self.described)
        return next((place.tolist() for place in np.argwhere(states == _UNWRITTEN)), None)

    def last_store(self) -> Head:
        place = control.last_store(self.address)
        return {"file": place[0], "line": place[1]} if place else {}


class Argument(Elements):
    """One tensor of a case, in an allocation of which kernels may reach only its elements."""

    def __init__(self, item: Head, values: Array | None, arrays: str, stream: int):
        self.name, self.may_change, self.values = item["name"], item["may_change"], values
        layout = item["dtype"], item["shape"], item["strides"], stream
        width = numpy_dtype(item["dtype"]).itemsize
        count = max(item["start"] + Elements(0, *layout).span() // width, 1)
        self.tensor, self._owned = None, ctypes.c_void_p()
        if arrays == "torch":
            import torch

            buffer = torch.empty(count, dtype=torch_dtype(item["dtype"]), device="cuda")
            self.tensor = buffer.as_strided(item["shape"], item["strides"], item["start"])
        else:
            control.library().cudaMalloc(ctypes.byref(self._owned), ctypes.c_size_t(count * width))
        super().__init__((self._owned.value or buffer.data_ptr()) + item["start"] * width, *layout)
        self._bytes = self.open(_OVERWRITES) if values is not None else None
        if self._bytes is not None:
            self._bytes[...] = values
        control.set_view(self.described, self.name)

    def has_changed(self) -> bool:
        return (
            self._bytes is not None
            and self.values is not None
            and self._bytes.tobytes() != self.values.tobytes()
        )

    def free(self) -> None:
        """PyTorch frees its own."""
        if self._owned:
            control.library().cudaFree(self._owned)
