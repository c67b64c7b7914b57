"""Answers many small requests at once, through memory that the C++ core shares.
targets/python/batch_memory.hpp has the layout."""

import mmap
import os
import time
from collections.abc import Callable

_HALF = 1 << 20
# A batch ends early after this long, so that a slow function keeps to the run's budget.
_SECONDS = 0.02


class BatchMemory:
    """The worker's end. It is made before any child is forked, and so serves them all."""

    def __init__(self) -> None:
        file = os.memfd_create("kerncheck-batches")
        os.ftruncate(file, 2 * _HALF)
        self.path = f"/proc/{os.getpid()}/fd/{file}"
        self._bytes = mmap.mmap(file, 2 * _HALF)

    def answer(self, handle: Callable[[bytes], bytes]) -> None:
        """A request that is left without a reply will be sent again on its own."""
        memory, asked, answered = self._bytes, 0, _HALF
        deadline = time.monotonic() + _SECONDS
        while (size := int.from_bytes(memory[asked : asked + 4], "little")) > 0:
            asked += 4 + size
            reply = handle(memory[asked - size : asked])
            end = answered + 4 + len(reply)
            if end + 4 > len(memory):
                return
            memory[answered + 4 : end + 4] = reply + bytes(4)
            memory[answered : answered + 4] = len(reply).to_bytes(4, "little")
            answered = end
            if time.monotonic() > deadline:
                return
