"""Calls functions whose arguments or results are not just a row of arrays."""

import ctypes
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Function = Callable[..., Any]
FLAT_SUFFIX = re.compile(
    r"\[flat( copy)?((?: \d+)*)\]$"
)  # It asks for `flattened` in a target file.


def leaves_of(returned: Any) -> list[Any]:
    """What is in any nesting of tuples, lists and dicts, but for None."""
    if isinstance(returned, Mapping):
        returned = list(returned.values())
    if isinstance(returned, tuple | list):
        return [leaf for part in returned for leaf in leaves_of(part)]
    return [] if returned is None else [returned]


def is_tensor(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, np.generic)


def example_arguments(like: Any, keywords: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The positional and the keyword arguments that `check`'s `like` and `kwargs` stand for."""
    if isinstance(like, Mapping):
        return [], {**like, **keywords}
    return list(like) if isinstance(like, tuple | list) else [like], dict(keywords)


def _replace_tensors(value: Any, next_tensor: Callable[[], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _replace_tensors(part, next_tensor) for key, part in value.items()}
    if isinstance(value, tuple | list) and any(map(is_tensor, leaves_of(value))):
        parts = [_replace_tensors(part, next_tensor) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    return next_tensor() if is_tensor(value) else value


def taking_tensors(function: Function, like: Any, keywords: Mapping[str, Any] | None) -> Function:
    """A function of tensors alone, which gets its other arguments from `like` and `keywords`."""
    if like is None and not keywords:
        return function

    def call(*tensors: Any) -> Any:
        if like is None:
            return function(*tensors, **(keywords or {}))
        args, named = _replace_tensors(
            example_arguments(like, keywords or {}), iter(tensors).__next__
        )
        return function(*args, **named)

    return functools.update_wrapper(call, function, assigned=(), updated=())


def flattened(function: Function, changed: Sequence[int], copies: bool) -> Function:
    """Returns the function's results in one tuple, and after them the arguments at the places
    `changed`, which it works on in place.

    With `copies` it gets copies of those, as it also does where autograd would forbid the
    change."""

    def call(*args: Any) -> tuple[Any, ...]:
        own = [
            (x.clone() if hasattr(x, "clone") else x.copy())
            if place in changed and (copies or getattr(x, "requires_grad", False))
            else x
            for place, x in enumerate(args)
        ]
        return (*leaves_of(function(*own)), *(own[place] for place in changed))

    return functools.update_wrapper(call, function, assigned=(), updated=())


class HostValue(ctypes.Structure):
    """One argument of a host function, as targets/cuda/host_function.cpp takes it."""

    _fields_ = [
        ("address", ctypes.c_void_p),
        ("element_bytes", ctypes.c_int64),  # 0 for a number, and -1 for a stream.
        ("integer", ctypes.c_int64),
        ("real", ctypes.c_double),
        ("is_real", ctypes.c_int64),  # -1 for what is no number at all.
    ]

    @classmethod
    def of_number(cls, number: float, address: int = 0, element_bytes: int = 0) -> "HostValue":
        is_real = isinstance(number, float)
        return cls(address, element_bytes, 0 if is_real else int(number), number, is_real)

    @classmethod
    def of_tensor(cls, address: int, element_bytes: int) -> "HostValue":
        return cls(address, element_bytes, 0, 0, -1)


class HostFunction:
    """A function in a library that targets/cuda/host_function.cpp has built."""

    def __init__(self, path: str):
        self._library = ctypes.CDLL(path)
        self.stream_place = ctypes.c_int.in_dll(self._library, "kerncheck_stream_place").value

    def __call__(self, values: list[HostValue], stream: int) -> int:
        """Returns the function's cudaError_t, if it has one. Raises TypeError if the values do not
        suit its parameters."""
        if self.stream_place >= 0:
            values = [
                *values[: self.stream_place],
                HostValue.of_tensor(stream, -1),
                *values[self.stream_place :],
            ]
        error = ctypes.create_string_buffer(200)
        status: int = self._library.kerncheck_call((HostValue * len(values))(*values), error)
        if error.value:
            raise TypeError(error.value.decode())
        return status
