"""Compiles a Triton kernel through its own launch path, with a driver that has no GPU behind it."""

import dataclasses
import functools
import inspect
import re
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.runtime import JITFunction

from . import wire
from .absent_gpu import triton_driver
from .wire import Head, Refusal

_DTYPES = {"f8e4m3fn": "fp8e4nv", "f8e5m2": "fp8e5", "bf16": "bf16", "bool": "int1"}
_PREFIXES = {"f": "fp", "i": "int", "u": "uint"}
# LLVM counts each line of inline assembly as one more line of the source, which misplaces loads.
_INLINE_ASM = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_PLACE = re.compile(r"\.loc\s.*")


@dataclasses.dataclass
class _Tensor:
    """All that a launch asks of a tensor."""

    dtype: Any
    address: int

    def data_ptr(self) -> int:
        return self.address


def unwrap(function: Any) -> Any:
    """The kernel inside `triton.autotune`, `triton.heuristics` and their like, or None."""
    while function is not None and not isinstance(function, JITFunction):
        function = getattr(function, "fn", None) or getattr(function, "jit_function", None)
    return function


def handle(function: Any, head: Head) -> bytes:
    kernel = unwrap(function)
    if kernel is None:
        raise Refusal(
            f"{head['function']} is no @triton.jit function; name the kernel and not what launches"
            " it, and leave TRITON_INTERPRET unset"
        )
    return wire.pack(_compile(kernel, head) if "values" in head else _signature(kernel))


def _signature(kernel: Any) -> Head:
    parameters = []
    for given in kernel.params:
        default = getattr(given.default, "value", given.default)
        parameters.append(
            {
                "name": given.name,
                "constexpr": given.is_constexpr,
                "by_value": not given.do_not_specialize,
                "by_alignment": not (
                    given.do_not_specialize or given.do_not_specialize_on_alignment
                ),
                "type": given.annotation_type or "",
                "default": "" if default is inspect.Parameter.empty else repr(default),
            }
        )
    return {"parameters": parameters, "version": triton.__version__}


def _value(item: Any, kernel: Any) -> Any:
    if not isinstance(item, dict):
        return item
    if "real" in item:
        return float(item["real"])
    if "dtype" in item:
        name = item["dtype"]
        return _Tensor(tl.dtype(_DTYPES.get(name) or _PREFIXES[name[0]] + name[1:]), item["at"])
    first, *rest = item["name"].split(".")
    try:
        return functools.reduce(getattr, rest, ({"tl": tl} | kernel.fn.__globals__)[first])
    except (KeyError, AttributeError):
        raise Refusal(
            f"'{item['name']}' is no dimension, no tensor, and no name in the kernel's module"
        ) from None


def _compile(kernel: Any, head: Head) -> Head:
    values = {name: _value(item, kernel) for name, item in head["values"].items()}
    try:
        with triton_driver(head["arch"]):
            compiled = kernel.run(grid=(1,), warmup=True, **values)
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, triton.CompilationError) and cause.__cause__:
            cause = cause.__cause__
        said = str(error) if cause is error else f"{error}\n{type(cause).__name__}: {cause}"
        if not isinstance(error, triton.CompilationError):
            said += "; it gives no line, so check the dtypes of the tensors and arguments"
        raise Refusal(f"Triton cannot compile it: {said.strip()[-3000:]}") from error
    facts = compiled.metadata
    if getattr(facts, "global_scratch_size", 0) or getattr(facts, "num_ctas", 1) != 1:
        return {"unsupported": "the kernel needs tensor maps or clusters, which are not supported"}
    return {
        "ptx": _INLINE_ASM.sub(lambda found: _PLACE.sub("", found[0]), compiled.asm["ptx"]),
        "entry": facts.name,
        "shared": facts.shared,
        "warps": facts.num_warps,
        "types": compiled.src.signature,
        "library": str(Path(triton.__file__).resolve().parent) + "/",
    }
