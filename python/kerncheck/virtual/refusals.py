"""Tells a launcher's own refusal of its arguments from a crash."""

import dis
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from .. import functions

_FRAMEWORKS = (
    "torch",
    "triton",
    "numpy",
    "einops",
    "jax",
    "jaxlib",
    "kerncheck",
    "kerncheck_guest",
)


def _package_of(frame: FrameType) -> str:
    module = str(frame.f_globals.get("__name__", ""))
    # The ops that Pallas ships are launchers like any other.
    return module if module.startswith("jax.experimental.pallas.ops.") else module.partition(".")[0]


def _comes_from_an_extension(call: Callable[[], object]) -> bool:
    """Makes the call again, to see which compiled function raises."""
    raisers: list[Any] = []
    before = sys.getprofile()
    sys.setprofile(
        lambda frame, event, callee: raisers.append(callee) if event == "c_exception" else None
    )
    try:
        call()
    except Exception:
        # A context manager on the way out throws the error into its generator.
        raisers = [one for one in raisers if getattr(one, "__name__", "") != "throw"]
        module = getattr(raisers[-1], "__module__", None) if raisers else None
        return module is not None and module.partition(".")[0] not in (
            *_FRAMEWORKS,
            *sys.stdlib_module_names,
        )
    finally:
        sys.setprofile(before)
    return False


def _is_deliberate(error: BaseException, call: Callable[[], object]) -> bool:
    if type(error).__name__ == "CompileTimeAssertionFailure":
        return True
    last = error.__traceback__
    assert last
    while last.tb_next:
        last = last.tb_next
    frame = last.tb_frame
    # A launcher that makes a descriptor has Triton check the tensor's alignment for it.
    if frame.f_globals.get("__name__") == "triton.tools.tensor_descriptor":
        return isinstance(error, AssertionError)
    if frame.f_code.co_name == "__getattr__":
        return False
    if dis.opname[frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS":
        is_python_s = (
            frame.f_code.co_filename.startswith("<frozen")
            or _package_of(frame) in sys.stdlib_module_names
            and not functions.is_users(frame.f_code.co_filename)
        )
        return frame.f_code.co_name in ("_check_with", "_assert") or not (
            _package_of(frame) in _FRAMEWORKS or is_python_s
        )
    # TORCH_CHECK raises these.
    if (
        not isinstance(error, RuntimeError | ValueError | TypeError)
        or "CUDA error" in str(error)
        or "incompatible function arguments" in str(error)
    ):
        return False
    if frame.f_globals.get("__name__") == "torch._ops":
        op = frame.f_locals.get("self")
        return not str(
            getattr(op, "_qualified_op_name", getattr(op, "_name", "aten::"))
        ).startswith("aten::")
    return _comes_from_an_extension(call)


def describe_refusal(error: BaseException, call: Callable[[], object]) -> str | None:
    """Its place and its words, if an `assert`, a `raise` or a `TORCH_CHECK` of the function's own
    raised the error.

    `call` raised it before any launch."""
    if "not supported in this architecture" in (said := functions.describe_error(error)):
        return f"Triton needs a later GPU for it, which --arch gives: {said}"
    if not _is_deliberate(error, call):
        return None
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    lines = [
        line
        for frame, line in zip(frames, traceback.extract_tb(error.__traceback__), strict=True)
        if _package_of(frame) not in _FRAMEWORKS
    ]
    if not lines:
        return said
    place = f"{Path(lines[-1].filename).name}:{lines[-1].lineno}".replace(" ", "_")
    return f"{place} {lines[-1].line if (lines[-1].line or '').startswith('assert ') else said}"
