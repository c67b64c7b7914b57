"""Writes a graph as the text of a spec."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kerncheck.arrays import Array
from kerncheck.tracing import ir, movement
from kerncheck.tracing.algebra import either_way
from kerncheck.tracing.casts import INDEX_OPS, is_whole
from kerncheck.tracing.elementwise import ELEMENTWISE, apply, number, rebuild
from kerncheck.tracing.ir import Value
from kerncheck.tracing.rows import along
from kerncheck.tracing.session import Untraceable, unsupported

_MAX_NODES = 1000
_MAX_RANK = 8
_MAX_PARTS = 64  # Of one concat.
_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "matmul": "@"}
_INFIX |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _on_one_axis(v: Value, args: list[Value]) -> Value:
    axes = v.options.get("axes", ())
    if len(axes) < 2:
        return rebuild(v, args)
    x = args[0]
    merged = []
    for arg in args:
        if arg.rank:
            own = ir.with_rank(arg, x.rank).shape
            arg = ir.broadcast(arg, [x.shape[i] if i in axes else n for i, n in enumerate(own)])
        merged.append(movement.merge(arg, axes) if arg.rank else arg)
    options = {name: value for name, value in v.options.items() if name != "axes"}
    result = along(v.op, merged[0], -1, *merged[1:], **options)
    order = [*(axis for axis in range(x.rank) if axis not in axes), *axes]
    result = ir.reshape(result, [v.shape[axis] for axis in order])
    return ir.transpose(result, map(order.index, range(x.rank)))


def _without_leading_ones(v: Value, args: list[Value]) -> Value:
    """Leaves to broadcasting what JAX does with a reshape."""
    if v.op not in (*ELEMENTWISE, "layernorm", "rmsnorm"):
        return rebuild(v, args)
    for i, arg in enumerate(args):
        if arg.op == "reshape" and arg.shape != v.shape and any(x.shape == v.shape for x in args):
            inner = arg.args[0]
            args[i] = inner if arg.shape == (1,) * (arg.rank - inner.rank) + inner.shape else arg
    return ir.node(v.op, args, v.shape, **v.options)


def _as_power(v: Value, args: list[Value]) -> Value:
    """A library's pow is less exact than the products that stand for it in the patterns."""

    def split(x: Value) -> tuple[Value, float]:
        exponent = number(x.args[1]) if x.op == "pow" else 2 if x.op == "square" else None
        return (x.args[0], exponent) if exponent and exponent % 1 == 0 else (x, 1)

    if v.op in ("mul", "square"):
        (base, left), (other, right) = split(args[0]), split(args[-1])
        if base is other and left + right > 2 and min(left, right) > 0 and not is_whole(base):
            return ir.node("pow", [base, ir.constant(left + right)], v.shape)
    return ir.node(v.op, args, v.shape, **v.options)


def _is_mask(v: Value) -> bool:
    v = ir.unmoved(v)
    parts = map(ir.unmoved, v.args[1:] if v.op == "where" else [v])
    return any(x.data is not None and bool((x.data == -math.inf).any()) for x in parts)


def _with_exact_mask(v: Value, args: list[Value]) -> Value:
    """A long sum with an infinite term may be NaN, so adding a mask of -inf to a matrix product
    would leave every masked row of a softmax open. Zero times the sum keeps only its real NaNs."""
    v = ir.node(v.op, args, v.shape, **v.options)
    for x, mask in either_way(v) if v.op == "add" else ():
        if _is_mask(mask) and x.args:
            hidden = apply("add", apply("mul", x, 0.0), mask)
            return apply("where", apply("eq", mask, -math.inf), hidden, v)
    return v


def _check_output(v: Value) -> None:
    while v.op == "reshape":
        v = v.args[0]
    moved = list(v.args) if v.op in (*ir.MOVES, "concat") else []
    for source in map(ir.unmoved, moved):
        if source.op in INDEX_OPS:
            raise Untraceable(f"The reference moves the result of {source.op}, hiding its ties.")


def _text(option: Any) -> str:
    if isinstance(option, tuple):
        return f"[{', '.join(map(_text, option))}]"
    return str(option).lower() if isinstance(option, bool) else repr(option)


class _Writer:
    """Collects the statements and the constant tensors of a spec, giving each value one name."""

    def __init__(self, wide: bool) -> None:
        self._wide = wide
        self.statements: list[tuple[str, str]] = []
        self.constants: dict[str, Array] = {}
        self.nodes = 0
        self._names: dict[Value, str] = {}

    def assign(self, expression: str) -> str:
        self.nodes += 1
        self.statements.append((f"_t{len(self.statements)}", expression))
        return self.statements[-1][0]

    def operand(self, v: Value) -> str:
        if v.data is not None and v.rank == 0 and not np.isnan(v.data):
            value: float = v.data.item()
            text = repr(int(value) if isinstance(value, bool) else value)
            self.nodes += 1 + text.startswith("-")
            return text
        if v.rank > _MAX_RANK:
            raise Untraceable(f"The reference needs more than the {_MAX_RANK} axes of a spec.")
        if v not in self._names:
            self._names[v] = self._leaf(v) if not v.args else self.assign(self._expression(v))
        return self._names[v]

    def _leaf(self, v: Value) -> str:
        self.nodes += 1
        if v.op == "input":
            return str(v.options["name"])
        if v.op == "unordered":
            raise Untraceable("The reference uses the values of an unsorted topk.")
        if v.op == "missing":
            raise unsupported(v.options["what"])
        if v.data is None:
            empty = math.prod(v.shape) == 0
            raise Untraceable(f"The reference reads {'an empty' if empty else 'an unset'} tensor.")
        narrows = v.data.dtype.kind == "f" and not self._wide
        narrow = v.data.astype(np.float32) if narrows else v.data
        name = f"_c{len(self.constants)}"
        exact = np.array_equal(narrow, v.data, equal_nan=True)
        self.constants[name] = np.array(narrow if exact else v.data, order="C")
        return name

    def _expression(self, v: Value) -> str:
        keepdims = v.op in ir.REDUCTIONS
        if _drops_axis(v):
            v, keepdims = v.args[0], False
        args, options = [self.operand(arg) for arg in v.args], dict(v.options)
        while len(args) > _MAX_PARTS:
            first = ", ".join(args[:_MAX_PARTS])
            args[:_MAX_PARTS] = [self.assign(f"concat({first}, axis={options['axis']})")]
        if v.op in _INFIX:
            return f" {_INFIX[v.op]} ".join(args)
        if v.op == "neg":
            return f"-{args[0]}"
        if v.op in ("reshape", "broadcast"):
            options["shape"] = v.shape
        if (picks := options.pop("picks", None)) is not None:
            options["start"] = picks.start
            options |= {"stop": picks.stop} if picks.stop >= 0 else {}
            options |= {"step": picks.step} if picks.step != 1 else {}
        if (axes := options.pop("axes", None)) and axes[0] != v.rank - 1:
            options["axis"] = axes[0]
        if keepdims:
            options["keepdims"] = True
        if options.pop("biased", False):
            args[-1] = f"bias={args[-1]}"
        if v.op == "quantize":
            args = [
                key + arg for key, arg in zip(("", "scale=", "zero_point="), args, strict=False)
            ]
        args += [f"{name}={_text(value)}" for name, value in options.items()]
        return f"{v.op}({', '.join(args)})"


def _drops_axis(v: Value) -> bool:
    if v.op != "reshape" or v.args[0].op not in ir.REDUCTIONS:
        return False
    return v.shape == ir.replaced(v.args[0].shape, v.args[0].options["axes"][0])


def emit(
    outputs: Sequence[Value], names: Sequence[str], wide: bool
) -> tuple[str, dict[str, Array]]:
    """The text of the spec, and its constant tensors. The constants are float64 if `wide`, since
    the oracle picks its precision by the dtypes that it sees."""
    outputs = ir.rewrite(ir.rewrite(outputs, _on_one_axis), _without_leading_ones)
    outputs = ir.rewrite(ir.rewrite(outputs, _as_power), _with_exact_mask)
    order = ir.in_order(outputs)
    used = {*outputs, *(arg for v in order if not _drops_axis(v) for arg in v.args)}
    writer = _Writer(wide)
    for v in order:
        if v.args and v in used:
            writer.operand(v)
    results = []
    for v in outputs:
        _check_output(v)
        # An output may have the name of an input that another output returns.
        results.append(writer.operand(v) if v.args else writer.assign(f"copy({writer.operand(v)})"))
    if writer.nodes > _MAX_NODES:
        raise Untraceable(f"The reference needs more than the {_MAX_NODES} nodes of a spec.")
    if len(results) == 1:
        results = [writer.statements.pop()[1]]
    statements = [*writer.statements, *zip(names, results, strict=False)]
    return "\n".join(f"{name} = {text}" for name, text in statements), writer.constants
