"""An array that records what NumPy is asked to do with it."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from kerncheck.tracing import casts, elementwise, indexing, ir, rows
from kerncheck.tracing.aliasing import Cell, WriteBack
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import Untraceable, reads_data, unsupported

FUNCTIONS: dict[str, Callable[..., Any]] = {}  # By name; numpy_front fills it.

_SAME_NAME = (*elementwise.FUNCTIONS, *elementwise.STEPS, *elementwise.LOGIC, *elementwise.DERIVED)
_SAME_NAME += ("add", "square", "reciprocal", "maximum", "minimum", "fmod", "remainder", "erf")
_UFUNCS = {name: name for name in _SAME_NAME} | {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "absolute": "abs",
    "fabs": "abs",
    "power": "pow",
    "rint": "round",
    "expit": "sigmoid",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "equal": "eq",
    "not_equal": "ne",
}
_BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "invert": "not"}
_FOLDS = {"add": "sum", "maximum": "max", "minimum": "min"}
_METHODS = {"sum", "mean", "max", "min", "argmax", "argmin", "any", "all", "var", "std", "cumsum"}
_METHODS |= {"clip", "round", "dot", "squeeze", "swapaxes", "ravel", "repeat", "take", "argsort"}
_METHODS |= {"copy"}


def _is_python(x: Any) -> bool:
    return type(x) in (bool, int, float)


def probe(x: Any) -> Any:
    """Something small that NumPy promotes as it does `x`."""
    return x if _is_python(x) else np.ones(1, wrap(x).dtype)


def wrap(x: Any) -> "Traced":
    if isinstance(x, Traced):
        return x
    if isinstance(x, np.ndarray) and type(x) is not np.ndarray:
        raise unsupported(f"a {type(x).__name__}")
    data = np.asarray(x)
    result = Traced(ir.constant(data), data.dtype)
    result.cell.writable = False
    return result


def value(x: Any, dtype: Any = None) -> Value:
    """`x` as an operand of arithmetic in `dtype`."""
    if _is_python(x) and dtype is not None:
        return casts.scalar(x, casts.name_of(dtype))
    return wrap(x).cell.read()


def converted(x: Any, dtype: Any) -> Value:
    name = casts.name_of(np.dtype(dtype))
    if _is_python(x) and name in casts.MANTISSA:
        return casts.scalar(x, name)
    return casts.cast(value(x), casts.name_of(wrap(x).dtype), name)


def computed(result: Value, dtype: Any) -> "Traced":
    return Traced(casts.settled(result, casts.name_of(dtype)), dtype)


def _subscript(key: Any) -> list[Any]:
    def item(x: Any) -> Any:
        if isinstance(x, slice):
            parts = (x.start, x.stop, x.step)
            return slice(*(None if part is None else operator.index(part) for part in parts))
        if x is None or x is ...:
            return x
        if isinstance(x, int | np.integer) and not isinstance(x, bool):
            return int(x)
        if casts.name_of(wrap(x).dtype) not in casts.LIMITS:
            raise IndexError("an index must be an integer or a boolean")
        return indexing.Mask(value(x)) if wrap(x).dtype == bool else value(x)

    return [item(x) for x in (key if isinstance(key, tuple) else (key,))]


def _call_ufunc(ufunc: Any, inputs: tuple[Any, ...], dtype: Any) -> "Traced":
    name = ufunc.__name__
    if name not in (*_UFUNCS, *_BITWISE, "matmul", "positive"):
        raise unsupported(f"NumPy's {name}")
    probes = [probe(x) for x in inputs]
    result = ufunc(*probes, dtype=dtype).dtype
    if dtype is not None and result.kind != "b":
        args = [converted(x, result) for x in inputs]
    else:
        common = next(wrap(x).dtype for x in inputs if not _is_python(x))
        args = [value(x, common if result.kind == "b" else result) for x in inputs]
    if name == "reciprocal" and result.kind in "iu":
        raise unsupported("the reciprocal of an integer")
    if name in _BITWISE:
        return computed(elementwise.bitwise(_BITWISE[name], casts.name_of(result), *args), result)
    if name == "matmul":
        return computed(rows.matmul(*args), result)
    return computed(
        args[0] if name == "positive" else elementwise.call(_UFUNCS[name], *args), result
    )


class Traced(NDArrayOperatorsMixin):
    """Stands in for a NumPy array while a reference is traced. It has a shape and a dtype but no
    data, and each operation on it adds to the graph."""

    def __init__(
        self,
        held: Value,
        dtype: Any,
        base: "Traced | None" = None,
        write_back: WriteBack | None = None,
    ) -> None:
        casts.name_of(np.dtype(dtype))
        cell = Cell(held, base.cell if base is not None else None, write_back)
        vars(self).update(cell=cell, dtype=np.dtype(dtype), shape=held.shape, ndim=held.rank)

    cell: Cell
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    ndim: int
    size = property(lambda self: int(np.prod(self.shape)))
    itemsize = property(lambda self: self.dtype.itemsize)
    T = property(lambda self: self.transpose())
    mT = property(lambda self: self.swapaxes(-1, -2))

    __array__ = __bool__ = __int__ = __float__ = __index__ = __complex__ = reads_data
    item = tolist = __reduce_ex__ = reads_data

    def __setattr__(self, name: str, _: Any) -> None:
        raise unsupported(f"an assignment to an array's {name}")

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return lambda *args, **options: FUNCTIONS[name](self, *args, **options)
        if not name.startswith("_") and hasattr(np.ndarray, name):
            raise unsupported(f"an array's {name}")
        raise AttributeError(name)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> "Traced":
        items = _subscript(key)
        result = indexing.subscript(self.cell.read(), items)
        if any(isinstance(item, indexing.Mask | Value) for item in items):
            return Traced(result, self.dtype)
        if result.rank == 0 and ... not in items:
            return Traced(result, self.dtype)
        return Traced(result, self.dtype, self, lambda x, new: indexing.assign(x, items, new))

    def __setitem__(self, key: Any, new: Any) -> None:
        items = _subscript(key)
        self.cell.write(indexing.assign(self.cell.read(), items, converted(new, self.dtype)))

    def __array_function__(self, function: Any, _types: Any, args: Any, options: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        if name not in FUNCTIONS:
            raise unsupported(f"NumPy's {name}")
        return FUNCTIONS[name](*args, **options)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method == "reduce" and name in _FOLDS:
            return FUNCTIONS[_FOLDS[name]](*inputs, **{"axis": 0} | options)
        [out] = options.pop("out", [None])
        dtype = options.pop("dtype", None)
        target: Any = inputs[0] if method == "at" else out
        if target is not None and not isinstance(target, Traced):
            raise Untraceable("The reference writes into an array that is not traced.")
        if method == "at" and name == "add" and target is not None:
            key, added = _subscript(inputs[1]), value(inputs[2], target.dtype)
            if not any(isinstance(item, Value) for item in key):
                raise unsupported("add.at without an array of indices")
            total = indexing.assign(target.cell.read(), key, added, "scatter_add")
            return target.cell.write(value(computed(total, target.dtype)))
        if method != "__call__" or options:
            raise unsupported(f"NumPy's {name} with {min(options, default=method)}")
        result = _call_ufunc(ufunc, inputs, dtype)
        if out is None:
            return result
        if out.ndim == 0:
            # It may stand for a scalar, which `+=` leaves alone, or for an array, which it changes.
            out.cell.write(None)
            return result
        out.cell.write(ir.broadcast(converted(result, out.dtype), out.shape))
        return out

    def astype(self, dtype: Any, *, copy: bool = True) -> "Traced":
        if not copy and self.dtype == dtype:
            return self
        return Traced(converted(self, dtype), dtype)

    def reshape(self, *shape: Any) -> Any:
        return FUNCTIONS["reshape"](self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return FUNCTIONS["transpose"](self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> Any:
        return self.reshape(-1).copy()

    def fill(self, new: Any) -> None:
        self[...] = new
