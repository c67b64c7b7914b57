"""Runs a PyTorch function on tensors that hold no data.

An op with a rule is added to the graph. Any other op is decomposed, and its parts are traced.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from kerncheck.arrays import torch_dtype
from kerncheck.tracing import casts, ir, torch_complex, torch_formulas, torch_ops
from kerncheck.tracing.aliasing import Cell
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import (
    Argument,
    Input,
    Unsupported,
    Untraceable,
    listed,
    reads_data,
    unsupported,
)
from kerncheck.tracing.torch_autograd import NeedsAutograd, with_autograd, without_autograd
from kerncheck.tracing.torch_record import memory_of, record
from kerncheck.tracing.torch_tensor import (
    META,
    Hollow,
    Traced,
    actual_of,
    is_constant,
    mapped,
    stand_in_of,
    tensors_in,
    traced,
)

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


@cache
def _is_composite(op: Any) -> bool:
    """Whether PyTorch itself runs the op by calling others."""
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), _COMPOSITE))


def _is_random(op: Any) -> bool:
    """A composite op such as dropout may draw nothing, and attention's rule refuses dropout."""
    seeded = torch.Tag.nondeterministic_seeded in op.tags
    return seeded and not _is_composite(op) and "scaled_dot_product" not in op.name()


def _out_of_place(op: Any) -> Any:
    """The op that returns what an op such as `lerp_` writes to its first argument."""
    name = op._schema.name.removeprefix("aten::").removesuffix("_")
    packet = getattr(torch.ops.aten, name, None)
    if packet is None or packet is op.overloadpacket:
        raise unsupported(f"torch's {op.__name__}")
    return packet


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    """Intercepts each ATen op that a traced function runs, and adds the op to the graph."""

    def __init__(self) -> None:
        super().__init__()
        self._decomposing: list[Any] = []
        # The memory of captured tensors. A write that nothing reads, such as batch norm's to its
        # running statistics, changes no result, and is left out.
        self._read: set[int] = set()
        self._written: set[int] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def lifted(self, x: Any) -> Any:
        if isinstance(x, torch.Tensor) and not isinstance(x, Hollow) and x.layout == torch.strided:
            self._read.add(memory_of(x))
        return traced(x)

    def check_writes(self) -> None:
        if self._read & self._written:
            raise Untraceable("The reference writes into a tensor that is not traced.")

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), options: Any = None) -> Any:
        options = options or {}
        name = op._schema.name.removeprefix("aten::")
        if name == "detach_" or (name == "lift_fresh" and args[0].is_complex()):
            return args[0]
        if name in ("is_same_size", "_has_same_storage_numel"):
            return op(*(stand_in_of(traced(x)) for x in args))
        if name == "lift_fresh":
            result = traced(args[0])
            result.cell.writable |= not _is_shared(args[0])
            return result
        if op._schema.is_mutable and name.endswith("_") and isinstance(args[0], torch.Tensor):
            if torch.Tag.inplace_view in op.tags:
                return self._reshaped_in_place(op, args, options)
            if not isinstance(args[0], Hollow) and not _is_random(op):
                self._written.add(memory_of(args[0]))
                return args[0]
        elif op._schema.is_mutable and name not in torch_formulas.FORMULAS:
            raise unsupported(f"torch's {op.__name__}")
        name = torch_ops.base_name(name)
        if _is_random(op):
            raise Untraceable(f"The reference draws random numbers in {name}.")
        if torch_complex.involves(name, args, options):
            return self._of_complex(op, name, args, options)
        if name not in torch_ops.RULES:
            return self._without_rule(op, name, args, options)
        try:
            return self._record(op, name, args, options)
        except Unsupported as refusal:
            refusal.withdraw()
            try:
                return self._without_rule(op, name, args, options)
            except Unsupported as second:
                second.withdraw()
                raise unsupported(refusal.what) from None

    def _reshaped_in_place(self, op: Any, args: Any, options: Any) -> Any:
        if not isinstance(args[0], Traced) or "resize" in op.__name__ or "set_" in op.__name__:
            raise unsupported(f"torch's {op.__name__}")
        with self:
            view = _out_of_place(op)(*args, **options)
        args[0].become(view)
        return args[0]

    def _of_complex(self, op: Any, name: str, args: Any, options: Any) -> Any:
        args, options = mapped(torch_complex.lifted, args), mapped(torch_complex.lifted, options)
        with self:
            result = torch_complex.run(op, name, args, options)
            if result is NotImplemented and _is_composite(op):
                result = op._op_dk(_COMPOSITE, *args, **options)
        if result is not NotImplemented:
            return result
        if op._schema.is_mutable or not all(
            map(is_constant, tensors_in([*args, *options.values()]))
        ):
            raise unsupported(f"torch's {name} of complex numbers")
        return op(*mapped(actual_of, args), **mapped(actual_of, options))

    def _without_rule(self, op: Any, name: str, args: Any, options: Any) -> Any:
        if _is_composite(op):
            with self:
                return op._op_dk(_COMPOSITE, *args, **options)
        changes = op._schema.is_mutable or "batch_norm" in name
        if all(map(is_constant, tensors_in([*args, *options.values()]))) and not changes:
            return self._record(op, None, args, options)
        if op._schema.is_mutable and op._schema.name.endswith("_"):
            with self:
                return args[0].copy_(_out_of_place(op)(*args, **options))
        formula = torch_formulas.find(op, name)
        # PyTorch defines some ops by a primitive, and the primitive by the op.
        if formula and self._decomposing.count(op) < 2:
            return self._decomposed(op, name, formula, args, options)
        if torch.Tag.data_dependent_output in op.tags:
            reads_data()
        raise unsupported(f"torch's {name}")

    def _decomposed(self, op: Any, name: str, formula: Any, args: Any, options: Any) -> Any:
        self._decomposing.append(op)
        try:
            with self:
                result = formula(*args, **options)
                if result is NotImplemented:
                    raise unsupported(f"torch's {name}")
                # A formula may hand back its argument where the op makes a copy.
                return result if op.is_view else _like_results(_copied, result)
        except Unsupported as refusal:
            if len(self._decomposing) > 1 or name in refusal.what.split():
                raise
            refusal.withdraw()
            raise unsupported(f"{refusal.what} (within {name})") from None
        finally:
            self._decomposing.pop()

    def _record(self, op: Any, name: str | None, args: Any, options: Any) -> Any:
        args, options = mapped(self.lifted, args), mapped(self.lifted, options)
        return record(op, name, args, options, bool(self._decomposing))


def _copied(x: Any) -> Any:
    return x.clone() if isinstance(x, torch.Tensor) else x


def _like_results(function: Callable[[Any], Any], results: Any) -> Any:
    return (
        tuple(map(function, results)) if isinstance(results, tuple) else mapped(function, results)
    )


def _is_shared(x: Any) -> bool:
    """Whether a fresh tensor is a window on a NumPy array."""
    return not isinstance(x, Traced) and not x.untyped_storage().resizable()


def _run(function: Callable[..., Any], arguments: Sequence[Argument]) -> list[tuple[Value, str]]:
    def given(x: Input) -> Traced:
        stand_in = torch.empty(x.shape, dtype=torch_dtype(x.dtype), device=META)
        return Traced.of(Cell(ir.tensor(x)), stand_in)

    args = [given(x) if isinstance(x, Input) else x for x in arguments]
    with _Mode() as mode:
        results = listed(function(*args))
    if not all(isinstance(x, torch.Tensor) for x in results):
        raise Untraceable("The reference returns something other than tensors.")
    values = [(mode.lifted(x).cell.read(), casts.name_of(x.dtype)) for x in results]
    mode.check_writes()
    return values


def run(function: Callable[..., Any], arguments: Sequence[Argument]) -> list[tuple[Value, str]]:
    # With oneDNN on, an LSTM is one opaque op.
    had_onednn = torch._C._get_mkldnn_enabled()
    torch._C._set_mkldnn_enabled(False)
    try:
        with without_autograd():
            return _run(function, arguments)
    except NeedsAutograd:
        with with_autograd():
            return _run(function, arguments)
    finally:
        torch._C._set_mkldnn_enabled(had_onednn)
