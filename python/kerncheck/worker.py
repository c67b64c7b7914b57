"""The process that the kerncheck command starts. It never runs users' code itself: it forks a child
for that, and forks another after a crash or a hang. Frameworks are imported before the fork, so a
new child costs milliseconds."""

import contextlib
import ctypes
import faulthandler
import importlib
import math
import mmap
import multiprocessing
import os
import re
import select
import signal
import socket
import tempfile
import time
import warnings
from typing import IO

from kerncheck_guest import control

from . import functions, sources, wire
from .batches import BatchMemory
from .server import Server
from .wire import Head, Link

_PR_SET_PDEATHSIG = 1
_GLANCE = 10  # Milliseconds between looks at a running case.


def _serve(pipe: Link, log: IO[bytes], batches: BatchMemory) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for stream in (1, 2):
        os.dup2(log.fileno(), stream)
    faulthandler.enable(log, all_threads=False)
    warnings.simplefilter("ignore")
    sources.watch()
    if control.is_active():
        control.hold(True)
    server = Server()
    while True:
        request = pipe.receive()
        if request.startswith(b'{"action":"batch"'):
            batches.answer(server.handle)
            pipe.send(wire.pack({}))
        else:
            pipe.send(server.handle(request))


class _Child:
    """A forked process that runs users' code. `ask` sends it one request, and turns a crash, a hang
    or too much memory into a reply that says so."""

    def __init__(self, batches: BatchMemory) -> None:
        self._log = tempfile.TemporaryFile("a+b", buffering=0)
        self._pipe, theirs = map(Link, socket.socketpair())
        self._process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(theirs, self._log, batches)
        )
        self._process.start()
        theirs.close()
        self._replies = select.poll()
        self._replies.register(self._pipe, select.POLLIN)
        self.is_alive = True
        self._statm = os.open(f"/proc/{self._process.pid}/statm", os.O_RDONLY)
        self.settled_size: int | None = None

    def size(self) -> int:
        """The child's resident memory, in bytes."""
        return int(os.pread(self._statm, 100, 0).split()[1]) * mmap.PAGESIZE

    def ask(self, request: bytes, seconds: float = math.inf, room: float = math.inf) -> bytes:
        if self._log.seek(0, os.SEEK_END):
            self._log.truncate(0)
        try:
            most, deadline = self.size() + room, time.monotonic() + seconds
            self._pipe.send(request)
            defect: Head = {}
            while not defect:
                if self._replies.poll(_GLANCE):
                    return self._pipe.receive()
                if self.size() > most:
                    defect = {"too_large": True}
                elif time.monotonic() > deadline:
                    summary = f"it has not returned after {seconds:.3g} s"
                    defect = {"defect": "hang", "summary": summary}
        except (EOFError, OSError):
            self._process.join()
            defect = self._crash()
        self.stop()
        return wire.pack(defect)

    def stop(self) -> None:
        self.is_alive = False
        self._process.kill()
        self._process.join()
        self._pipe.close()
        self._log.close()
        os.close(self._statm)

    def _crash(self) -> Head:
        code = self._process.exitcode or 0
        self._log.seek(0)
        said = self._log.read()[-20_000:].decode(errors="replace")
        if code < 0:
            summary = f"the process ended with signal {-code} ({signal.strsignal(-code)})"
        else:
            last = said.strip().rpartition("\n")[2][:300]
            summary = f"the process exited with status {code}" + (f": {last}" if last else "")
        frames = re.findall(r'File "(.*)", line (\d+) in', said)
        sites = [{"file": file, "line": int(n)} for file, n in frames if functions.is_users(file)]
        defect: Head = {"defect": "crash", "summary": summary, "signal": max(-code, 0)}
        return defect | (sites[0] if sites else {})


class _Supervisor:
    """Passes the core's requests to a child. When the child has died, it forks another and loads
    the user's functions there again."""

    def __init__(self) -> None:
        self.child: _Child | None = None
        self.batches = BatchMemory()
        self._loads: dict[str, bytes] = {}
        self._frameworks: set[str] = set()

    def _renew(self, growth: float | None) -> bool:
        """Stops the child if it has grown by more than `growth` bytes, or in any case for None.
        Growth counts from the first call, when the imports are done."""
        child = self.child
        if not child or not child.is_alive:
            return False
        child.settled_size = child.settled_size or child.size()
        if growth is None or child.size() - child.settled_size > growth:
            child.stop()
        return not child.is_alive

    def answer(self, request: bytes) -> bytes:
        head = wire.unpack(request)[0]
        if head["action"] == "renew":
            if head.get("forgets"):
                self._loads.clear()
            return wire.pack({"renewed": self._renew(head["bytes"])})
        self._frameworks.add(head.get("arrays") or "numpy")
        if not self.child or not self.child.is_alive:
            for name in self._frameworks:
                with contextlib.suppress(ModuleNotFoundError):  # The child reports that.
                    importlib.import_module(name)
            self.child = _Child(self.batches)
            # Outside any time limit, since a user's module may be slow to import.
            for load in self._loads.values():
                if self.child.is_alive:
                    self.child.ask(load)
            if not self.child.is_alive:
                return wire.pack({"unsupported": "importing the function again ended the process"})
        reply = self.child.ask(request, head.get("seconds", math.inf), head.get("bytes", math.inf))
        if head["action"] == "load" and self.child.is_alive:
            self._loads[head["function"]] = request
        # A fault on a GPU ruins the context for the whole process.
        if (
            head.get("device") == "gpu"
            and self.child.is_alive
            and reply.startswith(b'{"defect": "crash"')
        ):
            self.child.stop()
        return reply


def main(descriptor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    supervisor = _Supervisor()
    link = Link(socket.socket(fileno=descriptor))
    link.send(supervisor.batches.path.encode())
    with contextlib.suppress(EOFError):
        while True:
            link.send(supervisor.answer(link.receive()))
    if supervisor.child and supervisor.child.is_alive:
        supervisor.child.stop()
