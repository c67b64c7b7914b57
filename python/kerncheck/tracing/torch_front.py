"""Runs a PyTorch function on tensors that hold no data.

Under inference mode the dispatcher hands over composite ops such as softmax whole. Each op also
runs on meta tensors, which check its arguments and give its dtype, shape and aliasing.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from kerncheck.arrays import to_numpy, torch_dtype
from kerncheck.tracing import casts, ir, torch_ops
from kerncheck.tracing.aliasing import Cell
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import (
    Argument,
    Input,
    Untraceable,
    listed,
    reads_data,
    unsupported,
)

_META = torch.device("meta")
_OPERAND_TYPES = ("Tensor", "number")
_WITHOUT_EFFECT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}
_DETERMINISTIC = {"dropout", "scaled_dot_product_attention"}  # Their rules refuse any dropout.


def _mapped(function: Callable[[Any], Any], x: Any) -> Any:
    if isinstance(x, dict):
        return {key: _mapped(function, item) for key, item in x.items()}
    return [_mapped(function, item) for item in x] if isinstance(x, list | tuple) else function(x)


def _of_actual(method: str) -> Callable[[Any], Any]:
    return lambda x: getattr(_actual(x), method)()


def _tensors_in(x: Any) -> list[Any]:
    if isinstance(x, list | tuple):
        return [tensor for item in x for tensor in _tensors_in(item)]
    return [x] if isinstance(x, torch.Tensor) else []


class _Traced(torch.Tensor):  # type: ignore[misc]
    """One that depends on no input also has its real value, and works on if a cache keeps it."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    cell: Cell
    stand_in: Any
    actual: Any

    @staticmethod
    def of(cell: Cell, stand_in: Any, actual: Any = None) -> "_Traced":
        result: _Traced = torch.Tensor._make_wrapper_subclass(
            _Traced,
            stand_in.shape,
            strides=stand_in.stride(),
            storage_offset=stand_in.storage_offset(),
            dtype=stand_in.dtype,
        )
        result.cell, result.stand_in, result.actual = cell, stand_in, actual
        return result

    @classmethod
    def __torch_dispatch__(cls, op: Any, _types: Any, args: Any = (), options: Any = None) -> Any:
        if op._schema.is_mutable:
            raise unsupported("a write to a tensor that an earlier call made")
        return op(*_mapped(_actual, args), **_mapped(_actual, options or {}))

    def __repr__(self) -> str:
        return f"traced({list(self.shape)}, {self.dtype})"

    # torch.tensor([x]) calls these with dispatch switched off.
    item, tolist = _of_actual("item"), _of_actual("tolist")
    __bool__, __float__ = _of_actual("__bool__"), _of_actual("__float__")
    __int__, __index__ = _of_actual("__int__"), _of_actual("__index__")
    numpy = __array__ = __dlpack__ = data_ptr = untyped_storage = __reduce_ex__ = reads_data
    data = property(lambda self: self.detach(), reads_data)


def _is_constant(x: Any) -> bool:
    return not isinstance(x, _Traced) or (x.actual is not None and not x.cell.holds_inputs())


def _actual(x: Any) -> Any:
    if not _is_constant(x):
        reads_data()
    return x.actual if isinstance(x, _Traced) else x


def _stand_in(x: Any) -> Any:
    if isinstance(x, torch.Tensor):
        return _traced(x).stand_in
    return _META if isinstance(x, torch.device) else x


def _traced(x: Any) -> Any:
    if isinstance(x, _Traced) or not isinstance(x, torch.Tensor):
        return x
    casts.name_of(x.dtype)
    cell = Cell(ir.constant(to_numpy(x)))
    cell.writable = False
    return _Traced.of(cell, _like(x), x)


@cache
def _parameters(op: Any) -> dict[str, tuple[Any, bool]]:
    """The default of each parameter, and whether it takes an operand."""
    return {
        p.name: (
            p.default_value,
            p.name not in torch_ops.PLAIN_NUMBERS and any(t in str(p.type) for t in _OPERAND_TYPES),
        )
        for p in op._schema.arguments
    }


def _by_rule(op: Any, name: str, given: dict[str, Any], outs: Sequence[Any]) -> list[Value]:
    dtype = casts.name_of(outs[0].dtype)
    own = casts.name_of(given["self"].dtype) if isinstance(given.get("self"), _Traced) else dtype
    computed = own if dtype == "bool" else dtype

    def operand(x: Any) -> Any:
        if isinstance(x, _Traced):
            return x.cell.read()
        rounded = name not in torch_ops.UNROUNDED_SCALARS
        return None if x is None else casts.scalar(x, computed, rounded)

    values = {
        key: _mapped(operand, given.get(key, default)) if is_operand else given.get(key, default)
        for key, (default, is_operand) in _parameters(op).items()
    }
    if values.get("dtype") is not None and isinstance(given.get("self"), _Traced):
        if name == "view":
            raise unsupported("a view of a tensor's bits")
        values["self"], own = casts.cast(values["self"], own, dtype), dtype
    call = torch_ops.Call(
        values,
        lambda key: _mapped(lambda x: x if x is None else casts.name_of(x.dtype), given[key]),
        [tuple(out.shape) for out in outs],
        dtype,
    )
    results = listed(torch_ops.RULES[name](call))
    unread = given.keys() - call.read - _WITHOUT_EFFECT
    if unread and name not in torch_ops.BY_RESULT:
        raise unsupported(f"torch's {name} with {min(unread)}")
    if [v.shape for v in results] != call.shapes:
        raise unsupported(f"this form of torch's {name}")
    if name in torch_ops.BY_RESULT:
        return results
    return [casts.settled(v, casts.name_of(o.dtype)) for v, o in zip(results, outs, strict=True)]


def _shares_memory(a: Any, b: Any) -> bool:
    return bool(a.untyped_storage()._cdata == b.untyped_storage()._cdata)


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), options: Any = None) -> Any:
        options = options or {}
        name = op._schema.name.removeprefix("aten::")
        writes = op._schema.is_mutable
        if name in ("lift_fresh", "detach_"):
            result = _traced(args[0])
            result.cell.writable |= name == "lift_fresh" and not _is_shared(args[0])
            return result
        if writes and (not name.endswith("_") or torch.Tag.inplace_view in op.tags):
            raise unsupported(f"torch's {op.__name__}")
        name = torch_ops.base_name(name)
        if torch.Tag.nondeterministic_seeded in op.tags and name not in _DETERMINISTIC:
            raise Untraceable(f"The reference draws random numbers in {name}.")
        args, options = _mapped(_traced, args), _mapped(_traced, options)
        tensors = _tensors_in([*args, *options.values()])
        if writes and not args[0].cell.writable:
            raise Untraceable("The reference writes into a tensor that is not traced.")
        constant = all(map(_is_constant, tensors))
        if name == "index" and any(x.dtype == torch.bool for x in tensors[1:]):
            args[1] = _without_masks(args[1])
            tensors = _tensors_in(args)
        if name not in torch_ops.RULES:
            with self:
                result = op.decompose(*args, **options)
            if result is not NotImplemented:
                return result
            if not constant:
                if torch.Tag.data_dependent_output in op.tags:
                    reads_data()
                raise unsupported(f"torch's {name}")
        actual = op(*_mapped(_actual, args), **_mapped(_actual, options)) if constant else None
        if constant and not all(isinstance(x, torch.Tensor) for x in listed(actual)):
            return actual
        return self._record(op, name, args, options, tensors, actual)

    def _record(
        self, op: Any, name: str, args: Any, options: Any, tensors: list[_Traced], actual: Any
    ) -> Any:
        given = dict(zip(_parameters(op), args, strict=False)) | options
        if op._schema.is_mutable:
            out = args[0].stand_in
        elif actual is not None and not any(x.stand_in.numel() for x in tensors):
            out = _mapped(_like, actual)
        else:
            out = op(*_mapped(_stand_in, args), **_mapped(_stand_in, options))
        outs = listed(out)
        if name in torch_ops.RULES:
            values = _by_rule(op, name, given, outs)
        else:
            values = [_traced(x).cell.read() for x in listed(actual)]
        if op._schema.is_mutable:
            args[0].cell.write(values[0], from_inputs=actual is None)
            return args[0]
        results = []
        for i, (value, stand_in) in enumerate(zip(values, outs, strict=True)):
            base = next((x for x in tensors if _shares_memory(x.stand_in, stand_in)), None)
            write_back = torch_ops.write_back(name, given) if base is not None else None
            cell = Cell(value, base.cell if base is not None else None, write_back)
            results.append(
                _Traced.of(cell, stand_in, None if actual is None else listed(actual)[i])
            )
        return results if isinstance(out, list | tuple) else results[0]


def _without_masks(indices: list[Any]) -> list[Any]:
    """A meta tensor cannot say how many elements a mask keeps."""
    result = []
    for index in indices:
        if index is None or index.dtype != torch.bool:
            result.append(index)
        elif _is_constant(index) and index.dim():
            result += map(_traced, _actual(index).nonzero(as_tuple=True))
        else:
            raise unsupported("a boolean mask as a subscript")
    return result


def _like(x: Any) -> Any:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=_META)


def _is_shared(x: Any) -> bool:
    """Whether a fresh tensor is a window on a NumPy array."""
    return not isinstance(x, _Traced) and not x.untyped_storage().resizable()


def run(function: Callable[..., Any], arguments: Sequence[Argument]) -> list[tuple[Value, str]]:
    def given(x: Input) -> _Traced:
        stand_in = torch.empty(x.shape, dtype=torch_dtype(x.dtype), device=_META)
        return _Traced.of(Cell(ir.tensor(x)), stand_in)

    # The bookkeeping for a view of a captured tensor would reject the traced tensor that it gets.
    views = torch._C.DispatchKeySet(torch._C.DispatchKey.ADInplaceOrView)
    with torch.inference_mode(), torch._C._ExcludeDispatchKeyGuard(views):
        args = [given(x) if isinstance(x, Input) else x for x in arguments]
        with _Mode():
            results = listed(function(*args))
        if not all(isinstance(x, torch.Tensor) for x in results):
            raise Untraceable("The reference returns something other than tensors.")
        return [(_traced(x).cell.read(), casts.name_of(x.dtype)) for x in results]
