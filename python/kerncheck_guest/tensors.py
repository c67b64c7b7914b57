"""Reaches the bytes of a CUDA tensor from the CPU, and which of its elements are defined."""

import ctypes
import enum

import torch

from . import control

CPU = torch.device("cpu")


class Use(enum.IntEnum):
    READS = 0
    UPDATES = 1
    OVERWRITES = 2


class State(enum.IntEnum):
    """Of one element. The highest is a finding if it reaches the host."""

    DEFINED = 0
    UNWRITTEN = 1
    COMPUTED_FROM_UNDEFINED = 2


def describe(tensor: torch.Tensor) -> bytes:
    return control.describe(tensor.data_ptr(), tensor.element_size(), tensor.shape, tensor.stride())


def on_cpu(tensor: torch.Tensor, use: Use, op: bytes) -> tuple[torch.Tensor, bool]:
    """A CPU tensor on the same bytes, and whether any of them is undefined.

    It counts as an access by `op` on the current stream."""
    shape, strides = tensor.shape, tensor.stride()
    if tensor.numel() == 0:
        return torch.empty_strided(shape, strides, dtype=tensor.dtype, device=CPU), False
    has_undefined = ctypes.c_bool()
    stream = ctypes.c_void_p(torch._C._cuda_getCurrentRawStream(0))
    first = control.library().kerncheck_open_tensor(
        describe(tensor), int(use), stream, op, ctypes.byref(has_undefined)
    )
    if not first:
        error = control.library().cudaGetLastError()
        raise RuntimeError(f"CUDA error: {torch.cuda.CudaError(error)}")
    span = tensor.untyped_storage().nbytes() - tensor.storage_offset() * tensor.element_size()
    storage = torch._C._construct_storage_from_data_pointer(first, CPU, span)
    twin = torch.empty(0, dtype=tensor.dtype, device=CPU).set_(storage, 0, shape, strides)
    if tensor.is_conj():
        torch._C._set_conj(twin, True)
    if tensor.is_neg():
        torch._C._set_neg(twin, True)
    return twin, has_undefined.value


def fill_giant(tensor: torch.Tensor, value: float = 0) -> bool:
    """Fills a tensor of a giant case at no cost, if it is large and has its storage to itself."""
    if (
        tensor.numel() < 1 << 20
        or not tensor.is_contiguous()
        or tensor.nbytes != tensor.untyped_storage().nbytes()
        or tensor.element_size() > 8
    ):
        return False
    element = bytes(
        torch.full([1], value, dtype=tensor.dtype, device=CPU).view(torch.uint8).tolist()
    )
    control.repeat(describe(tensor), f"u{8 * len(element)}", element, 1)
    return True


def states_of(tensor: torch.Tensor) -> torch.Tensor:
    states = torch.empty(tensor.shape, dtype=torch.uint8, device=CPU)
    control.library().kerncheck_read_definedness(
        describe(tensor), ctypes.c_void_p(states.data_ptr())
    )
    return states


def set_states(tensor: torch.Tensor, states: torch.Tensor) -> None:
    if tensor.numel() > 0:
        dense = states.expand(tensor.shape).contiguous()
        control.library().kerncheck_write_definedness(
            describe(tensor), ctypes.c_void_p(dense.data_ptr())
        )


def reach_host(tensor: torch.Tensor) -> None:
    """The host is about to see the tensor's values, or something that depends on them."""
    control.library().kerncheck_reach_host(describe(tensor))


def wait_for_stream() -> None:
    control.library().cudaStreamSynchronize(ctypes.c_void_p(torch._C._cuda_getCurrentRawStream(0)))
