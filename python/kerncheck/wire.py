"""The format of requests and replies: a line of JSON, then the bytes of the tensors it lists."""

import json
import socket
from collections.abc import Mapping
from typing import Any

import numpy as np

from .arrays import Array, dtype_name, numpy_dtype

Head = dict[str, Any]

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class Refusal(ValueError):
    """A mistake in what the user asked for. The message names the cause."""


class Link:
    """Sends and receives whole messages on a socket, between the C++ core and the worker or the
    worker and its child. Each message follows eight bytes that hold its length times 256."""

    def __init__(self, own: socket.socket):
        self._socket = own
        self._incoming = own.makefile("rb")

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, message: bytes) -> None:
        self._socket.sendall((len(message) << 8).to_bytes(8, "little") + message)

    def receive(self) -> bytes:
        header = self._incoming.read(8)
        size = int.from_bytes(header, "little") >> 8
        message = self._incoming.read(size)
        if len(header) < 8 or len(message) < size:
            raise EOFError
        return message

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()


def unpack(message: bytes) -> tuple[Head, memoryview]:
    end = message.index(b"\n")
    return json.loads(message[:end].decode()), memoryview(message)[end + 1 :]


def pack(head: Head, tensors: Mapping[str, Array] | None = None) -> bytes:
    listed, parts, at = {}, [], 0
    for name, array in (tensors or {}).items():
        dtype, shape, data = flatten(array)
        listed[name] = {"dtype": dtype, "shape": shape, "at": at, "size": len(data)}
        parts.append(data)
        at += len(data)
    line = _encode(head | {"tensors": listed})
    return b"".join([line.encode(errors="replace"), b"\n", *parts])


def flatten(array: Array) -> tuple[str, tuple[int, ...], bytes]:
    """An array's dtype, shape and bytes in row-major order, with the unused bits of a byte
    cleared."""
    name = dtype_name(array.dtype)
    if name == "bool":
        array = np.asarray(array.view(np.uint8) != 0)
    if name in ("i4", "u4", "f4e2m1"):
        array = np.asarray(array.view(np.uint8) & 15)
    return name, array.shape, array.tobytes()


def inflate(dtype: str, shape: tuple[int, ...], data: bytes | memoryview) -> Array:
    return np.frombuffer(data, numpy_dtype(dtype)).reshape(shape)


def contents(item: Head, data: memoryview) -> Array | None:
    """A listed tensor, or None if only its shape was sent."""
    if item["size"] == 0 and 0 not in item["shape"]:
        return None
    return inflate(item["dtype"], item["shape"], data[item["at"] : item["at"] + item["size"]])
