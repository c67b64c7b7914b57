"""Adds one ATen op to the graph, by its rule.

The op also runs on meta tensors, which check its arguments and give its dtype, shape and aliasing.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from kerncheck.tracing import casts, torch_indexing, torch_ops
from kerncheck.tracing.aliasing import Cell
from kerncheck.tracing.session import (
    MOST_GIANT_CONSTANTS,
    SESSION,
    Untraceable,
    listed,
    unsupported,
)
from kerncheck.tracing.torch_call import Call
from kerncheck.tracing.torch_tensor import (
    Traced,
    actual_of,
    is_constant,
    like,
    mapped,
    stand_in_of,
    tensors_in,
    traced,
)

_OPERAND_TYPES = ("Tensor", "number")
_WITHOUT_EFFECT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}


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


def _by_rule(op: Any, name: str, given: dict[str, Any], outs: Sequence[Any]) -> list[Any]:
    dtypes: list[Any] = [out if out is None else casts.name_of(out.dtype) for out in outs]
    dtype = next(filter(None, dtypes))
    own = casts.name_of(given["self"].dtype) if isinstance(given.get("self"), Traced) else dtype
    computed = own if dtype == "bool" else dtype

    def operand(x: Any) -> Any:
        if isinstance(x, Traced):
            return x.cell.read()
        rounded = name not in torch_ops.UNROUNDED_SCALARS
        return None if x is None else casts.scalar(x, computed, rounded)

    values = {
        key: mapped(operand, given.get(key, default)) if is_operand else given.get(key, default)
        for key, (default, is_operand) in _parameters(op).items()
    }
    if values.get("dtype") is not None and isinstance(given.get("self"), Traced):
        if name == "view":
            raise unsupported("a view of a tensor's bits")
        values["self"] = casts.cast(values["self"], own, dtype)
    call = Call(op, given, values, [x if x is None else tuple(x.shape) for x in outs], dtype)
    results = listed(torch_ops.RULES[name](call))
    unread = given.keys() - call.read - _WITHOUT_EFFECT
    if unread and name not in torch_ops.BY_RESULT:
        raise unsupported(f"torch's {name} with {min(unread)}")
    if [v and v.shape for v in results] != call.shapes:
        raise unsupported(f"this form of torch's {name}")
    if name in torch_ops.BY_RESULT:
        return results
    return [v and casts.settled(v, dtype) for v, dtype in zip(results, dtypes, strict=True)]


def memory_of(x: Any) -> int:
    return int(x.untyped_storage()._cdata)


def _is_alias(results: Any, x: Traced) -> bool:
    return any(torch._C._is_alias_of(result, x.actual) for result in listed(results))


def _without_masks(indices: list[Any]) -> list[Any]:
    """A meta tensor cannot say how many elements a mask keeps."""
    result = []
    for index in indices:
        if index is None or index.dtype != torch.bool:
            result.append(index)
        elif is_constant(index) and index.dim():
            result += map(traced, actual_of(index).nonzero(as_tuple=True))
        else:
            raise unsupported("a boolean mask as a subscript")
    return result


def _require_small(op: Any, args: Any, options: Any) -> None:
    placed = options | ({"device": torch.device("meta")} if "device" in _parameters(op) else {})
    try:
        results = listed(op(*mapped(stand_in_of, args), **mapped(stand_in_of, placed)))
    except (NotImplementedError, RuntimeError):
        return  # It needs values, and so gives no more than it takes.
    if not op.is_view and any(
        isinstance(x, torch.Tensor) and x.numel() > MOST_GIANT_CONSTANTS for x in results
    ):
        raise Untraceable("The reference builds a giant constant.")


def record(op: Any, name: str | None, args: Any, options: Any, decomposing: bool) -> Any:
    """The op's traced results. With no name of a rule, the arguments are constants, and so is the
    result. `decomposing` says that the op is a part of another op's formula."""
    writes = op._schema.is_mutable
    if writes and not args[0].cell.writable:
        raise Untraceable("The reference writes into a tensor that is not traced.")
    if name == "index" and any(x.dtype == torch.bool for x in tensors_in(args[1])):
        args[1] = _without_masks(args[1])
    tensors = tensors_in([*args, *options.values()])
    actual = None
    if all(map(is_constant, tensors)):
        if SESSION.get().is_giant:
            _require_small(op, args, options)
        actual = op(*mapped(actual_of, args), **mapped(actual_of, options))
        if not all(isinstance(x, torch.Tensor) and not x.is_complex() for x in listed(actual)):
            return actual
    if writes:
        out = args[0].stand_in
    elif actual is not None and not (op.is_view or any(_is_alias(actual, x) for x in tensors)):
        out = mapped(like, actual)
    else:
        out = op(*mapped(stand_in_of, args), **mapped(stand_in_of, options))
    given = dict(zip(_parameters(op), args, strict=False)) | options
    outs = listed(out)
    # The indices that a decomposition works out from sizes are part of the op's definition.
    counts = actual is not None and decomposing and not outs[0].is_floating_point()
    if name is None or counts:
        values = [traced(x).cell.read() for x in listed(actual)]
    else:
        values = _by_rule(op, name, given, outs)
    if writes:
        args[0].cell.write(values[0], from_inputs=actual is None)
        return args[0]
    results: list[Any] = []
    split = object()
    for i, (value, stand_in) in enumerate(zip(values, outs, strict=True)):
        if value is None:
            results.append(None)
            continue
        base = next((x for x in tensors if memory_of(x.stand_in) == memory_of(stand_in)), None)
        write_back = torch_indexing.write_back(name, given) if name and base is not None else None
        cell = Cell(value, base.cell if base is not None else None, write_back)
        if name in torch_ops.SPLITS:
            cell.parts[split] = i
        results.append(Traced.of(cell, stand_in, None if actual is None else listed(actual)[i]))
    return results if isinstance(out, list | tuple) else results[0]
