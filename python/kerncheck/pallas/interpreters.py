"""Runs JAX's TPU or GPU interpreter so that a deadlock or an error costs one case and no time."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax._src import callback, dispatch
from jax._src.pallas.mosaic.interpret import thread_map

from .remarks import Deadlock

# An interpreted kernel spends its time in callbacks, so optimising it only slows the compile.
QUICKLY = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
_evaluate = jax.jit(jax.core.eval_jaxpr, static_argnums=0, compiler_options=QUICKLY)


class _Watch(threading.Condition):
    """Detects a deadlock in the interpreter, by standing in for the condition variable of all its
    barriers or semaphores.

    An interpreter thread waits here only after finding that it cannot go on and has no copy left to
    make, and every arrival or signal notifies. So once all threads wait, none can wake.
    """

    def __init__(self, threads: int, awaited: str):
        super().__init__()
        self._running = threads
        self._waiting = 0
        self._awaited = awaited

    def wait(self, timeout: float | None = None) -> bool:
        self._waiting += 1
        if self._waiting < self._running:
            return super().wait()
        raise Deadlock(f"it waits on a {self._awaited} that nothing is left to complete")

    def notify_all(self) -> None:
        self._waiting = 0  # Each that still cannot go on will be counted again.
        super().notify_all()

    def run_thread(self, jaxpr: Any, *args: Any) -> None:
        """Replaces JAX's own thread body, which compiles at every launch and gives no sign of
        ending."""
        try:
            # A plain first call would keep the other threads out until it had returned.
            jax.block_until_ready(_evaluate.lower(jaxpr, *args).compile()(*args))
        finally:
            with self:
                self._running -= 1
                self.notify_all()


@contextlib.contextmanager
def watched(awaited: Any, threads: int, reset: Callable[[], None]) -> Iterator[None]:
    """`awaited` is the interpreter's class of barriers or semaphores, and `reset` clears its state.

    The results must be ready before the block ends.
    """
    watch = _Watch(threads, awaited.__name__.lower())
    create = awaited.__init__
    cpu = jax.devices("cpu")[0]
    mesh = jax.sharding.get_abstract_mesh()
    failures: list[Exception] = []

    def create_watched(self: Any, *args: Any, **options: Any) -> None:
        create(self, *args, **options)
        self.cv = watch

    def call_back(*args: Any, callback: Any, **_: Any) -> list[Any]:
        try:
            # XLA may call from a thread of its own, which knows nothing of the simulated chip.
            with jax.default_device(cpu), jax.sharding.use_abstract_mesh(mesh):
                # Making JAX arrays of the arguments would take most of a case's time.
                return [np.asarray(result) for result in callback(*map(np.array, args))]
        except Exception as error:
            failures.append(error)
            raise

    try:
        with (
            mock.patch.object(awaited, "__init__", create_watched),
            mock.patch.object(callback, "io_callback_impl", call_back),
            mock.patch.object(thread_map, "_run_jaxpr", watch.run_thread),
        ):
            yield
    except Exception as error:
        reset()
        # The token that orders callbacks has failed too, and would fail every later call.
        dispatch.runtime_tokens.clear()
        # XLA hides an exception's type, and one thread's error may strand another thread.
        if failures:
            raise failures[0] from error
        raise
