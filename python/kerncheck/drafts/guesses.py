"""Guesses dimensions, shapes and arguments from the parameters' names."""

import json
import re

from .signature import Parameter, Signature

_TILE = re.compile(r"block|tile|^b[a-z]$", re.IGNORECASE)


# The largest sizes that real models give a parameter, by its name. Any other may count a batch's
# tokens.
_TOPS = {
    "head": 256,
    "vocab|class": 1 << 18,
    "col|hidden|dim|width|feature|channel|^[dnk]$": 1 << 16,
}
_MOST_TOKENS, _MOST_ELEMENTS = 1 << 20, 1 << 32


def _range_of(name: str) -> str:
    tops = (top for pattern, top in _TOPS.items() if re.search(pattern, name, re.IGNORECASE))
    return f"[1, {next(tops, _MOST_TOKENS)}]"


def quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _is_stride(parameter: Parameter) -> bool:
    is_named = "stride" in parameter.name.lower() or re.fullmatch(r"ld\w{1,3}", parameter.name)
    return parameter.kind in ("integer", "option") and bool(is_named)


def _stem(name: str) -> str:
    return re.sub(r"_?ptr$|^d_|^p_", "", name.lower())


class Guesses:
    """The tables of a draft target file, guessed from a kernel's signature.

    `dims`, `tensors` and `args` map names to TOML values. A parameter that `args` lacks takes the
    tensor or dimension of its own name.
    """

    def __init__(self, signature: Signature):
        parameters = signature.flat()
        self.pointers = [p for p in parameters if p.kind in ("input", "output")]
        self.dims: dict[str, str] = {}
        self.args: dict[str, str] = {}
        self._strides: dict[str, list[str]] = {p.name: [] for p in self.pointers}
        for parameter in parameters:
            self._place(parameter)
        self.sizes = [name for name, value in self.dims.items() if value.startswith("[")]
        if len(self.sizes) < 2 and any(self._strides.values()):
            self._add_size("rows")
        if not self.sizes:
            self._add_size("n")
        if len(self.sizes) == 1 and self.dims[self.sizes[0]] != "[1, 256]":
            self.dims[self.sizes[0]] = f"[1, {_MOST_ELEMENTS}]"
        self.tensors = {p.name: self._tensor(p) for p in self.pointers}
        self.tile = next((name for name in self.dims if _TILE.search(name)), "")

    def _add_size(self, name: str) -> None:
        while name in self.dims or name in self._strides:
            name += "_"
        self.sizes.insert(0, name)
        self.dims = {name: _range_of(name)} | self.dims

    def _place(self, parameter: Parameter) -> None:
        name = parameter.name
        if _is_stride(parameter) and (owner := self._owner(name)):
            self.args[name] = quoted(f"{owner}.stride[{len(self._strides[owner])}]")
            self._strides[owner].append(name)
        elif parameter.default:
            return
        elif parameter.kind == "real":
            self.args[name] = "1e-5" if "eps" in name.lower() else "1.0"
        elif parameter.kind == "flag":
            self.args[name] = "false"
        elif parameter.choices or (parameter.kind == "option" and _TILE.search(name)):
            self.dims[name] = f"{{ one_of = [{', '.join(parameter.choices or ['64', '128'])}] }}"
        elif parameter.kind == "integer":
            self.dims[name] = _range_of(name)
        elif parameter.kind == "option":
            self.dims[name] = "[1, 256]"

    def _owner(self, stride: str) -> str:
        """The tensor that a stride's name points to, or else the only input."""
        rest = re.sub(r"_?strides?_?|^ld", "_", stride.lower()).strip("_")
        stems = sorted(self._strides, key=lambda name: -len(_stem(name)))
        named = [n for n in stems if rest.startswith(_stem(n)) or rest.endswith("_" + _stem(n))]
        named += [n for n in stems if rest and _stem(n).startswith(rest.partition("_")[0])]
        inputs = [p.name for p in self.pointers if p.kind == "input"]
        return next(iter(named or (inputs if len(inputs) == 1 else [])), "")

    def _tensor(self, pointer: Parameter) -> str:
        strides = self._strides[pointer.name]
        shape = self.sizes[: max(2, len(strides))]
        shape += ["1"] * (len(strides) - len(shape))
        # stride_am and stride_ak name the axes M and K.
        axes = [[size for size in self.sizes if size.lower() == s[-1].lower()] for s in strides]
        if len(strides) > 1 and all(axes):
            shape = [axis[0] for axis in axes]
        keys = f"dtype = {quoted(pointer.dtype or 'f32')}, shape = {quoted(shape)}"
        if strides:
            keys += f", strides = {quoted('any' if len(strides) == len(shape) else 'rows')}"
        return f"{{ {keys}{f', align = {pointer.align}' if pointer.align else ''} }}"
