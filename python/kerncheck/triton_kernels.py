"""Compiles a Triton kernel through its own launch path, with a driver that has no GPU behind it."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.runtime import Heuristics, JITFunction

from kerncheck_guest.triton_cache import compile_by_content

from . import wire
from .absent_gpu import pretending, triton_driver
from .arrays import numpy_dtype, torch_dtype
from .functions import describe_error
from .wire import Head, Refusal

_DTYPES = {"f8e4m3fn": "fp8e4nv", "f8e5m2": "fp8e5", "bf16": "bf16", "bool": "int1"}
_PREFIXES = {"f": "fp", "i": "int", "u": "uint"}


@dataclasses.dataclass
class _Tensor:
    """Stands in for a tensor, with all that a launch or a heuristic may ask but its contents."""

    dtype_name: str
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_for_heuristics: bool

    @property
    def dtype(self) -> Any:
        name = self.dtype_name
        if self.is_for_heuristics:
            return torch_dtype(name)
        return tl.dtype(_DTYPES.get(name) or _PREFIXES[name[0]] + name[1:])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def data_ptr(self) -> int:
        return self.address

    def size(self, axis: int | None = None) -> Any:
        return self.shape if axis is None else self.shape[axis]

    def stride(self, axis: int | None = None) -> Any:
        return self.strides if axis is None else self.strides[axis]

    def numel(self) -> int:
        return math.prod(self.shape)

    def element_size(self) -> int:
        return numpy_dtype(self.dtype_name).itemsize


def _layers(function: Any) -> Iterator[Any]:
    """The wrappers around a kernel, the outermost first, and then the kernel if there is one."""
    while function is not None:
        yield function
        if isinstance(function, JITFunction):
            return
        function = getattr(function, "fn", None) or getattr(function, "jit_function", None)


def _heuristics(function: Any) -> Iterator[tuple[str, Callable[..., Any]]]:
    for layer in _layers(function):
        if isinstance(layer, Heuristics):
            yield from layer.values.items()


def unwrap(function: Any) -> Any:
    """The kernel inside `triton.autotune`, `triton.heuristics` and their like, or None."""
    return next((layer for layer in _layers(function) if isinstance(layer, JITFunction)), None)


def handle(function: Any, head: Head) -> bytes:
    kernel = unwrap(function)
    if kernel is None:
        raise Refusal(
            f"{head['function']} is no @triton.jit function; name the kernel and not what launches"
            " it, and leave TRITON_INTERPRET unset"
        )
    if "step" not in head:
        return wire.pack(_signature(function, kernel))
    supplied = _supplied(function, kernel, head)
    if head["step"] == "heuristics":
        return wire.pack({"supplied": {name: repr(value) for name, value in supplied.items()}})
    return wire.pack(_compile(kernel, _values(kernel, head, False) | supplied, head["arch"]))


def _signature(function: Any, kernel: Any) -> Head:
    configs = [config for layer in _layers(function) for config in getattr(layer, "configs", ())]
    suppliers = {name: "autotune" for config in configs for name in config.kwargs}
    suppliers |= {name: "heuristics" for name, _ in _heuristics(function)}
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
                "supplier": suppliers.get(given.name, ""),
                "type": given.annotation_type or "",
                "default": "" if default is inspect.Parameter.empty else repr(default),
            }
        )
    return {
        "parameters": parameters,
        "has_heuristics": "heuristics" in suppliers.values(),
        "version": triton.__version__,
    }


def _value(item: Any, kernel: Any, for_heuristics: bool) -> Any:
    if not isinstance(item, dict):
        return item
    if "real" in item:
        return float(item["real"])
    if "dtype" in item:
        return _Tensor(
            item["dtype"], item["at"], tuple(item["shape"]), tuple(item["strides"]), for_heuristics
        )
    first, *rest = item["name"].split(".")
    try:
        return functools.reduce(getattr, rest, ({"tl": tl} | kernel.fn.__globals__)[first])
    except (KeyError, AttributeError):
        raise Refusal(
            f"'{item['name']}' is no dimension, no tensor, and no name in the kernel's module"
        ) from None


def _values(kernel: Any, head: Head, for_heuristics: bool) -> dict[str, Any]:
    return {name: _value(item, kernel, for_heuristics) for name, item in head["values"].items()}


def _supplied(function: Any, kernel: Any, head: Head) -> dict[str, Any]:
    """What the kernel's heuristics give for the parameters that the target file leaves out."""
    given = _values(kernel, head, True)
    defaults = {p.name: p.default for p in kernel.params if p.has_default}
    supplied: dict[str, Any] = {}
    for name, rule in _heuristics(function):
        if name in given:
            continue
        try:
            with pretending(head["arch"]):
                supplied[name] = rule(defaults | supplied | given)
        except Exception as error:
            raise Refusal(
                f"the heuristic for {name} raised {describe_error(error)}; give {name} in args"
            ) from error
    return supplied


def _compile(kernel: Any, values: dict[str, Any], arch: int) -> Head:
    # The launch method has keywords of its own, so parameters with those names go by position.
    count = max((p.num + 1 for p in kernel.params if p.name in ("grid", "warmup")), default=0)
    first = [values.pop(p.name, p.default) for p in kernel.params[:count]]
    try:
        with triton_driver(arch):
            compiled = compile_by_content(
                lambda: kernel.run(*first, grid=(1,), warmup=True, **values)
            )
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
        return {
            "unsupported": "the kernel needs tensor maps or clusters, which a [triton] target"
            " cannot give it; check its launcher with --device virtual --arch sm_90"
        }
    return {
        "ptx": compiled.asm["ptx"],
        "entry": facts.name,
        "shared": facts.shared,
        "warps": facts.num_warps,
        "types": compiled.src.signature,
        "library": str(Path(triton.__file__).resolve().parent) + "/",
    }
