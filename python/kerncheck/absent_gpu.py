"""Lets a module of Triton kernels be imported, and compiled, where there is no GPU."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import TypeVar
from unittest import mock

from .wire import Refusal

T = TypeVar("T")


@contextlib.contextmanager
def triton_driver(arch: int) -> Iterator[None]:
    from triton.backends.compiler import GPUTarget
    from triton.runtime import driver

    before = getattr(driver, "_active", None)
    driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: f"sm_{arch}",
            get_active_torch_device=lambda: importlib.import_module("torch").device("cuda", 0),
            get_current_stream=lambda device: None,
            get_current_target=lambda: GPUTarget("cuda", arch, 32),
        )
    )
    try:
        yield
    finally:
        driver.set_active(before)


@contextlib.contextmanager
def _torch_device(arch: int) -> Iterator[None]:
    """Makes PyTorch report a GPU of this architecture, with the other figures of an A100."""
    properties = SimpleNamespace(
        name=f"NVIDIA sm_{arch}",
        major=arch // 10,
        minor=arch % 10,
        multi_processor_count=108,
        total_memory=80 << 30,
        L2_cache_size=40 << 20,
        warp_size=32,
    )
    with (
        mock.patch("torch.utils._triton.has_triton", return_value=True),
        mock.patch.multiple(
            "torch.cuda",
            is_available=lambda: True,
            get_device_properties=lambda device=None: properties,
            current_device=lambda: 0,
            device_count=lambda: 1,
        ),
    ):
        yield


@contextlib.contextmanager
def pretending(arch: int) -> Iterator[None]:
    """Makes Triton, and PyTorch if it has been imported, report a GPU."""
    torch_device = _torch_device(arch) if "torch" in sys.modules else contextlib.nullcontext()
    with triton_driver(arch), torch_device:
        yield


def imported(load: Callable[[], T], name: str, arch: int, env: Mapping[str, str]) -> T:
    """Imports a kernel with `load`. A module that fails to import, or lacks the kernel, may be
    asking about the GPU, so it is imported once more while there seems to be one."""
    os.environ.update(env)
    with contextlib.suppress(Refusal):
        return load()
    module = name.partition(":")[0]
    package = module.partition(".")[0]
    has_failed = package not in sys.modules
    for part in list(sys.modules):
        if part == module or (has_failed and part.startswith(package + ".")):
            del sys.modules[part]
    with pretending(arch):
        return load()
