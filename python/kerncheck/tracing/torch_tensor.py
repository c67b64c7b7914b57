"""The tensor that stands in for a PyTorch tensor while a reference is traced."""

from collections.abc import Callable
from typing import Any

import torch

from kerncheck.arrays import to_numpy
from kerncheck.tracing import casts, ir
from kerncheck.tracing.aliasing import Cell
from kerncheck.tracing.session import reads_data, unsupported

META = torch.device("meta")


def mapped(function: Callable[[Any], Any], x: Any) -> Any:
    if isinstance(x, dict):
        return {key: mapped(function, item) for key, item in x.items()}
    return [mapped(function, item) for item in x] if isinstance(x, list | tuple) else function(x)


def tensors_in(x: Any) -> list[Any]:
    if isinstance(x, list | tuple):
        return [tensor for item in x for tensor in tensors_in(item)]
    return [x] if isinstance(x, torch.Tensor) else []


def _of_actual(method: str) -> Callable[[Any], Any]:
    return lambda x: getattr(actual_of(x), method)()


class Hollow(torch.Tensor):  # type: ignore[misc]
    """A tensor with no data of its own. One that depends on no input also knows its real value,
    and so still works if the user's code caches it beyond the trace."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def real_value(self) -> Any:
        """None if the tensor depends on an input."""
        raise NotImplementedError

    @classmethod
    def __torch_dispatch__(cls, op: Any, _types: Any, args: Any = (), options: Any = None) -> Any:
        if op._schema.is_mutable:
            raise unsupported("a write to a tensor that an earlier call made")
        return op(*mapped(actual_of, args), **mapped(actual_of, options or {}))

    def __repr__(self) -> str:
        return f"traced({list(self.shape)}, {self.dtype})"

    # torch.tensor([x]) calls these with dispatch switched off.
    item, tolist = _of_actual("item"), _of_actual("tolist")
    __bool__, __float__ = _of_actual("__bool__"), _of_actual("__float__")
    __int__, __index__ = _of_actual("__int__"), _of_actual("__index__")
    numpy = __array__ = __dlpack__ = data_ptr = untyped_storage = __reduce_ex__ = reads_data
    data = property(lambda self: self.detach(), reads_data)


class Traced(Hollow):
    """Stands in for a tensor of real numbers. `cell` has its traced value, `stand_in` is a meta
    tensor of its shape, and `actual` is its real value if that was known when it was made."""

    cell: Cell
    stand_in: Any
    actual: Any

    @staticmethod
    def of(cell: Cell, stand_in: Any, actual: Any = None) -> "Traced":
        result: Traced = torch.Tensor._make_wrapper_subclass(
            Traced,
            stand_in.shape,
            strides=stand_in.stride(),
            storage_offset=stand_in.storage_offset(),
            dtype=stand_in.dtype,
        )
        result.cell, result.stand_in, result.actual = cell, stand_in, actual
        return result

    def real_value(self) -> Any:
        return None if self.cell.holds_inputs() else self.actual

    def become(self, view: "Traced") -> None:
        """Takes the shape and the value of a view of this tensor, as `squeeze_` does."""
        self.cell, self.stand_in, self.actual = view.cell, view.stand_in, view.actual
        with torch._C._DisableTorchDispatch():
            self.as_strided_(view.shape, view.stride(), view.storage_offset())


def is_constant(x: Any) -> bool:
    return not isinstance(x, Hollow) or x.real_value() is not None


def actual_of(x: Any) -> Any:
    if not is_constant(x):
        reads_data()
    return x.real_value() if isinstance(x, Hollow) else x


def stand_in_of(x: Any) -> Any:
    if isinstance(x, Traced):
        return x.stand_in
    return META if isinstance(x, torch.device) else x


def widened(x: Any) -> Any:
    """`x` in the dtype that kernels compute in, which is at least float32."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def like(x: Any) -> Any:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=META)


def traced(x: Any) -> Any:
    """A tensor that the reference captured, as a constant that may not be written to."""
    if isinstance(x, Traced) or not isinstance(x, torch.Tensor):
        return x
    casts.name_of(x.dtype)
    if x.layout != torch.strided:
        raise unsupported("a sparse tensor")
    cell = Cell(ir.constant(to_numpy(x)))
    cell.writable = False
    return Traced.of(cell, like(x), x)
