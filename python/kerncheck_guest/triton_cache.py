"""Keys Triton's cache on what its front end makes of a kernel.

Triton's own key is the kernel's text. That misses a constant which the kernel takes from another
module, so after an edit there the old PTX would be tested."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

from triton.compiler import ASTSource

T = TypeVar("T")


class _FrontEndDone(BaseException):
    """Carries the text of the kernel's first IR out of the compiler."""


@contextlib.contextmanager
def _writable_cache() -> Iterator[None]:
    home = Path(os.environ.get("TRITON_HOME", Path.home()))
    folder = Path(os.environ.get("TRITON_CACHE_DIR") or home / ".triton/cache")
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            spare = stack.enter_context(tempfile.TemporaryDirectory())
            stack.enter_context(mock.patch.dict(os.environ, TRITON_CACHE_DIR=spare))
        yield


def compile_by_content(compile_kernel: Callable[[], T]) -> T:
    """Calls `compile_kernel` once as far as the first IR, and then again with that in the key."""
    make_ir, usual_hash = ASTSource.make_ir, ASTSource.hash

    def stop(*arguments: Any, **options: Any) -> None:
        raise _FrontEndDone(str(make_ir(*arguments, **options)))

    with _writable_cache():
        try:
            with mock.patch.multiple(ASTSource, make_ir=stop, hash=lambda source: "never stored"):
                return compile_kernel()  # It returns only a kernel that this process has compiled.
        except _FrontEndDone as done:
            digest = hashlib.sha256(done.args[0].encode()).hexdigest()
        with mock.patch.object(ASTSource, "hash", lambda source: usual_hash(source) + digest):
            return compile_kernel()
