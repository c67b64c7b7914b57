"""Makes JAX's GPU interpreter able to run a pipeline that has outputs. The emitter is untouched."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

from jax._src.pallas.mosaic.interpret.shared_memory import Buffer
from jax._src.pallas.mosaic_gpu.interpret import gpu_callbacks
from jax._src.pallas.mosaic_gpu.interpret.gpu_callbacks import copy_smem_to_gmem
from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams
from jax._src.pallas.mosaic_gpu.interpret.shared_memory import Barrier

from . import interpreters
from .remarks import note

# What an edge block reads outside its array is padding.
PARAMS = InterpretGPUParams(out_of_bounds_reads="uninitialized")

_NOTES = (
    "the emitters ran on the CPU in JAX's GPU interpreter, and were not lowered by Mosaic",
    "the interpreter's copy from SMEM to GMEM was wrapped to honour its predicate, which it"
    " refuses, and to store the inside of an edge block, which it drops",
    "the interpreter copies at once and ignores commits and waits for stores, so a store still"
    " in flight is not covered",
)


def _store(*, token: Any, predicate: Any, **arguments: Any) -> Any:
    if predicate is not None and not predicate:
        return token
    with mock.patch.object(Buffer, "__setitem__", Buffer.set_in_bounds_portion):
        return copy_smem_to_gmem(token=token, predicate=None, **arguments)


@contextlib.contextmanager
def interpreting(threads: int) -> Iterator[None]:
    """Patches the interpreter while the block runs. The kernel must be both traced and run
    inside."""
    note(*_NOTES)
    with (
        mock.patch.object(gpu_callbacks, "copy_smem_to_gmem", _store),
        interpreters.watched(Barrier, threads, gpu_callbacks.reset_gpu_interpret_mode_state),
    ):
        yield
