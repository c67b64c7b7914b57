"""What the ATen ops for gathering and scattering compute, and what a write to a view does."""

from typing import Any

import numpy as np

from kerncheck.tracing import indexing, ir
from kerncheck.tracing.aliasing import WriteBack
from kerncheck.tracing.ir import Value
from kerncheck.tracing.torch_call import Call, Rule, each, scaled


def write_back(name: str, given: dict[str, Any]) -> WriteBack | None:
    """How a write to the view that an op returned changes the tensor that it views."""
    key: list[Any]
    if name == "select":
        key = [given["index"]]
    elif name == "slice":
        key = [slice(given.get("start"), given.get("end"), given.get("step"))]
    elif name == "diagonal":
        options = [
            given.get(k, default) for k, default in (("offset", 0), ("dim1", 0), ("dim2", 1))
        ]
        return lambda whole, part: indexing.scatter_flat(
            "scatter",
            whole,
            ir.constant(np.arange(np.prod(whole.shape)).reshape(whole.shape).diagonal(*options)),
            part,
        )
    elif name in ("alias", "detach", "view", "unsqueeze"):
        return lambda whole, part: ir.reshape(part, whole.shape)
    else:
        return None
    key = [slice(None)] * (given.get("dim", 0) % given["self"].dim()) + key
    return lambda whole, part: indexing.assign(whole, key, part)


def _key(a: Call) -> list[Any]:
    return [
        slice(None) if index is None else indexing.Mask(index) if dtype in ("bool", "u8") else index
        for index, dtype in zip(a.indices, a.dtype_of("indices"), strict=True)
    ]


def _scatter(op: str) -> Rule:
    return lambda a: indexing.scatter_along(
        op, a.self, a.index, indexing.corner(a.src or a.value, a.index.shape), a.dim
    )


def _flat(x: Value) -> Value:
    return ir.reshape(x, [-1])


def _vector(x: Value) -> Value:
    """PyTorch lets a scalar be indexed as if it had one axis."""
    return x if x.rank else _flat(x)


def _by_index(op: str) -> Rule:
    def rule(a: Call) -> Value:
        updates = scaled(a.source, a.alpha)
        return ir.reshape(
            indexing.scatter(op, _vector(a.self), _flat(a.index), updates, a.dim), a.shapes[0]
        )

    return rule


def _gather(a: Call) -> Value:
    a.ignore("sparse_grad")
    x = indexing.corner(a.self, a.index.shape, ir.axis_of(a.self, a.dim))
    return indexing.take_along(x, a.index, a.dim)


def _take_along_dim(a: Call) -> Value:
    if a.dim is None:
        return indexing.gather(_flat(a.self), _flat(a.indices), 0)
    return indexing.take_along(a.self, a.indices, a.dim)


def _put(a: Call) -> Value:
    a.ignore("unsafe")
    return indexing.assign(a.self, _key(a), a.values, "scatter_add" if a.accumulate else "scatter")


RULES: dict[str, Rule] = {
    "index": lambda a: indexing.subscript(a.self, _key(a)),
    **each("index_put _index_put_impl", _put),
    "index_select": lambda a: ir.reshape(
        indexing.gather(_vector(a.self), _flat(a.index), a.dim), a.shapes[0]
    ),
    "index_copy": _by_index("scatter"),
    "index_add": _by_index("scatter_add"),
    "put": lambda a: indexing.scatter_flat(
        "scatter_add" if a.accumulate else "scatter", a.self, _flat(a.index), _flat(a.source)
    ),
    "gather": _gather,
    "take_along_dim": _take_along_dim,
    "scatter": _scatter("scatter"),
    "scatter_add": _scatter("scatter_add"),
}
