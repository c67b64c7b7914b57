"""Steers the virtual GPU of this process."""

import ctypes
import functools
import json
import os
import struct
from collections.abc import Sequence
from typing import Any

SETTINGS = "KERNCHECK_VIRTUAL_GPU"
is_sampling = False  # See `sample`.


def is_active() -> bool:
    """Whether this process is on the virtual GPU."""
    return SETTINGS in os.environ


@functools.cache
def library() -> Any:
    """The functions of runtime/api/control.cpp and tensors.cpp."""
    gpu = ctypes.PyDLL(json.loads(os.environ[SETTINGS])["control_library"])
    for name in "take_findings", "hold", "read_coverage", "last_store", "sample":
        getattr(gpu, "kerncheck_" + name).restype = ctypes.c_char_p
    gpu.kerncheck_milliseconds.restype = ctypes.c_double
    gpu.kerncheck_open_tensor.restype = ctypes.c_void_p
    return gpu


def doubt(reason: str) -> None:
    """Says that something could not be checked, so that the run is no pass."""
    library().kerncheck_doubt(reason.encode())


def explain_idleness(reason: str) -> None:
    """Gives a reason, to be shown if the whole command launches no kernel."""
    library().kerncheck_explain_idleness(reason.encode())


def take_findings() -> str:
    """The findings since the last call that the baseline does not have, as a user reads them."""
    return str(library().kerncheck_take_findings().decode(errors="replace"))


def reset() -> None:
    """Clears the error that a fault leaves, and waits for every stream. Memory stays as it is."""
    library().kerncheck_reset()


def milliseconds() -> float:
    """The GPU's clock. It follows from the work done, and so is the same in every run."""
    return float(library().kerncheck_milliseconds())


def launches() -> int:
    """How many launches this process has made."""
    return int(library().kerncheck_launches())


def arch() -> int:
    """The architecture, such as 80 for sm_80."""
    return int(json.loads(os.environ[SETTINGS])["arch"])


def set_schedule(schedule: int | None) -> None:
    """Gives every later launch this schedule, or with None the one that `--seed` gives it."""
    library().kerncheck_set_schedule(ctypes.c_int64(-1 if schedule is None else schedule))


def count_coverage(counts: bool) -> None:
    """Starts to count what kernels cover, from zero, or stops."""
    library().kerncheck_count_coverage(counts)


def read_coverage() -> Any:
    """The counters that are not zero, each as 256 times its number plus its count, and the latest
    launch's comparisons."""
    return json.loads(library().kerncheck_read_coverage())


def hold(from_now_on: bool) -> Any:
    """Keeps findings, doubts and notes from `kerncheck run`, or stops that. Returns the events held
    since the last call.

    While they are held, a finding stops the GPU until `reset`."""
    return json.loads(library().kerncheck_hold(from_now_on))


def sample(from_now_on: bool) -> Any:
    """Starts a giant case, whose launches run only some blocks, or ends one. Returns what the last
    one ran."""
    global is_sampling
    is_sampling = from_now_on
    return json.loads(library().kerncheck_sample(from_now_on))


def spoil_results(from_now_on: bool) -> None:
    """Makes all that kernels store count as undefined, or stops that."""
    library().kerncheck_spoil_results(from_now_on)


def unguard_host() -> None:
    """The caller is about to use pinned memory on a stream's behalf, which is no race."""
    library().kerncheck_unguard_host()


def repeat(tensor: bytes, dtype: str, values: bytes, period: int) -> None:
    """In a giant case: makes a tensor that fills its allocation hold these values over and over."""
    library().kerncheck_repeat(tensor, dtype.encode(), values, ctypes.c_int64(period))


def pass_on(finding: str) -> None:
    """Gives `kerncheck run` a finding, in the form in which findings are saved."""
    library().kerncheck_pass_on(finding.encode())


def describe(
    address: int, element_bytes: int, shape: Sequence[int], strides: Sequence[int]
) -> bytes:
    """A tensor as the functions of runtime/api/tensors.cpp take it."""
    return struct.pack(
        f"{3 + 2 * len(shape)}q", address, element_bytes, len(shape), *shape, *strides
    )


def set_view(tensor: bytes, name: str) -> None:
    """From now on kernels may reach only this tensor's elements within its allocation."""
    if library().kerncheck_set_view(tensor, name.encode()) != 0:
        raise ValueError(f"{name} is no view of the virtual GPU's memory, or its strides overlap")


def last_store(address: int) -> tuple[str, int] | None:
    """The file and line of the latest store that a kernel made to the allocation."""
    line = ctypes.c_int()
    file = library().kerncheck_last_store(ctypes.c_uint64(address), ctypes.byref(line))
    return (os.fsdecode(file), line.value) if file else None
