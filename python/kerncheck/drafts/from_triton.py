"""Reads the `@triton.jit` functions in a source text, which is not run."""

import ast
import re

from .signature import Parameter, Signature

_REAL = re.compile(r"eps|alpha|beta|scale|softcap|^lr$|temperature|^p$|offset$", re.IGNORECASE)
_FLAG = re.compile(r"^(has|use|is|store|return|with|apply|do|even)_|causal", re.IGNORECASE)
_LAUNCH_OPTIONS = {"num_warps": ["4", "8"], "num_stages": ["2", "4"]}


def signatures(text: str) -> list[Signature]:
    """The signature of each kernel. A `@triton.jit` function that returns a value is a helper, and
    is left out."""
    return [
        _signature(node)
        for node in ast.parse(text).body
        if isinstance(node, ast.FunctionDef)
        and any(re.match(r"(\w+\.)?jit\b", ast.unparse(mark)) for mark in node.decorator_list)
        and not any(isinstance(part, ast.Return) and part.value for part in ast.walk(node))
    ]


def _called(node: ast.AST) -> str:
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def _first_argument(call: ast.Call) -> ast.expr | None:
    named = [k.value for k in call.keywords if k.arg in ("base", "pointer", "axis")]
    return next(iter([*call.args, *named]), None)


def _base(node: ast.expr | None, derived: dict[str, str]) -> str:
    """The parameter that an address starts from."""
    if isinstance(node, ast.Name):
        return derived.get(node.id, "")
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return _base(node.left, derived) or _base(node.right, derived)
    if isinstance(node, ast.Subscript):
        return _base(node.value, derived)
    if isinstance(node, ast.Call) and _called(node).startswith(("make_", "advance", "multiple_of")):
        return _base(_first_argument(node), derived)
    return ""


def _pointers(function: ast.FunctionDef, names: list[str]) -> dict[str, bool]:
    """Whether each parameter that is used as an address is stored through."""
    derived = {name: name for name in names}
    stored: dict[str, bool] = {}
    parts = [part for part in ast.walk(function) if isinstance(part, ast.Assign | ast.Call)]
    for part in sorted(parts, key=lambda part: (part.lineno, -part.col_offset)):
        if isinstance(part, ast.Assign):
            if isinstance(part.targets[0], ast.Name):
                derived[part.targets[0].id] = _base(part.value, derived)
        elif _called(part).startswith(("load", "store", "atomic_")):
            base = _base(_first_argument(part), derived)
            stored[base] = stored.get(base, False) or _called(part) != "load"
    return stored


def _tuned(function: ast.FunctionDef, name: str) -> list[str]:
    """The numbers that its decorators' configurations give a constexpr or a launch option."""
    marks = " ".join(map(ast.unparse, function.decorator_list))
    return sorted(set(re.findall(rf"\b{name}(?:': |=)(\d+)\b", marks)), key=int)


def _signature(function: ast.FunctionDef) -> Signature:
    args = function.args.args
    defaults = [""] * (len(args) - len(function.args.defaults))
    defaults += map(ast.unparse, function.args.defaults)
    notes = {arg.arg: ast.unparse(arg.annotation) if arg.annotation else "" for arg in args}
    stored = _pointers(function, [name for name in notes if "constexpr" not in notes[name]])
    tests = [part.test for part in ast.walk(function) if isinstance(part, ast.If | ast.IfExp)]
    tested = {ast.unparse(test).removeprefix("not ") for test in tests}
    parameters = []
    for (name, note), default in zip(notes.items(), defaults, strict=True):
        found = Parameter(name, "integer", default=default, choices=_tuned(function, name))
        if name in stored or name.lower().endswith("_ptr"):
            found.kind = "output" if stored.get(name) else "input"
        elif name in tested or _FLAG.search(name):
            found.kind = "flag"
        elif "stride" not in name and (_REAL.search(name) or "float" in note):
            found.kind = "real"
        elif "constexpr" in note:
            found.kind = "option"
        parameters.append(found)
    for name, usual in _LAUNCH_OPTIONS.items():
        choices = _tuned(function, name)
        if name in notes or choices:
            parameters = [p for p in parameters if p.name != name]
            parameters.append(Parameter(name, "option", choices=choices or usual))
    axes = [
        ast.unparse(_first_argument(part) or part)
        for part in ast.walk(function)
        if isinstance(part, ast.Call) and _called(part) == "program_id"
    ]
    rank = max([int(axis) + 1 for axis in axes if axis in ("0", "1", "2")] or [1])
    return Signature(function.name, function.name, parameters, rank)
