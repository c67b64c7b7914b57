"""Parses and writes the small notations around a target file: shapes, sizes, specs and TOML."""

import ast
import json
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .wire import Refusal

Shape = Sequence[int | str]
Shapes = Sequence[Shape] | Mapping[str, Shape]

NAME = r"[A-Za-z_][A-Za-z_0-9]*"
_OPERATORS: dict[Any, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    "cdiv": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
}


def parse_shapes(text: str) -> Shapes:
    """Parses shapes in Python's notation, in which a bare name is a dimension."""

    def value(node: ast.expr | None) -> Any:
        if isinstance(node, ast.Tuple | ast.List):
            return [value(item) for item in node.elts]
        if isinstance(node, ast.Dict):
            return {value(k): value(v) for k, v in zip(node.keys, node.values, strict=True)}
        return node.id if isinstance(node, ast.Name) else ast.literal_eval(node or "")

    try:
        shapes: Shapes = value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise Refusal(
            f"--shapes takes a list such as '[(16,64),(64,8)]', not '{text[:80]}'"
        ) from error
    return shapes


def parse_dims(items: Sequence[str]) -> dict[str, Any]:
    dims = {}
    for item in items:
        match = re.fullmatch(rf"\s*({NAME})\s*=\s*(\d+)\s*(?:\.\.\s*(\d+)\s*)?", item)
        if not match:
            raise Refusal(f"--dim takes a range such as m=1..256, not '{item}'")
        dims[match[1]] = (int(match[2]), int(match[3] or match[2]))
    return dims


def least_size(size: Any, dims: Mapping[str, Any]) -> int:
    """The smallest value of a size, which is a number, a dimension, or a dimension's definition."""
    if isinstance(size, Mapping):
        step = size.get("multiple_of", 1)
        return int(
            min(size["one_of"])
            if "one_of" in size
            else -(-least_size(size["range"], dims) // step) * step
        )
    if isinstance(size, list | tuple):
        return least_size(size[0], dims)
    if not isinstance(size, str):
        return int(size)

    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name(id=name) if name in dims:
                return least_size(dims[name], {k: v for k, v in dims.items() if k != name})
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.Call(func=ast.Name(id=name), args=[left, right]) if name in _OPERATORS:
                return _OPERATORS[name](value(left), value(right))
        raise Refusal(f"cannot work out the size '{size}'; the dimensions are {', '.join(dims)}")

    try:
        return value(ast.parse(size.strip(), mode="eval").body)
    except (SyntaxError, ZeroDivisionError) as error:
        raise Refusal(f"cannot work out the size '{size}'") from error


def toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{toml(k)} = {toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml, value)) + "]"
    value = value.item() if isinstance(value, np.generic) else value
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def document(top: Mapping[str, Any], tables: Mapping[str, Mapping[str, Any]]) -> str:
    def lines(table: Mapping[str, Any]) -> str:
        return "".join(
            f"{key if re.fullmatch(NAME, key) else toml(key)} = {toml(value)}\n"
            for key, value in table.items()
        )

    return lines(top) + "".join(
        f"\n[{name}]\n{lines(table)}" for name, table in tables.items() if table
    )


def spec_names(spec: str) -> tuple[list[str], list[str]]:
    """The names that a spec reads before assigning them, and the names that it assigns, in
    order."""
    free: list[str] = []
    assigned: list[str] = []
    for statement in re.split(r"[;\n]", re.sub(r"#.*|'.*?'|\".*?\"", "", spec)):
        target, _, formula = statement.partition("=")
        for name in re.findall(rf"(?<![\w.])({NAME})\b(?!\s*(?:\(|=(?!=)))", formula):
            if name not in (*free, *assigned, "true", "false", "True", "False", "inf", "None"):
                free.append(name)
        if formula:
            assigned = [name for name in assigned if name != target.strip()] + [target.strip()]
    return free, assigned


def as_statements(spec: str, output: str = "out") -> str:
    """The spec as assignments. A spec that is one bare expression is assigned to `output`."""
    return (
        spec if not spec or re.search(rf"^\s*{NAME}\s*=(?!=)", spec, re.M) else f"{output} = {spec}"
    )
