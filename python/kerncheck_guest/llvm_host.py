"""Runs the host code that Mosaic GPU writes for a kernel.

That code is LLVM IR with no branches. It works out addresses, fills a few arrays, and calls
Mosaic's runtime to encode the tensor maps and to launch."""

import ctypes
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_CASTS = {"ptrtoint", "inttoptr", "zext"}
_FLOAT_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8}
# What may come between an opcode and its operands, or after them, and changes no value.
_REMARKS = re.compile(r", !\w+ !\d+|, align \d+|\b(inbounds|nuw|nsw|nusw) ")


def _split(text: str) -> list[str]:
    """At the commas that no bracket encloses."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "{[(<") - (letter in "}])>")
        if letter == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts]


def _layout(kind: str) -> tuple[int, int, list[tuple[int, str]]]:
    """A type's size and alignment, and for a structure the offset and type of each field."""
    if array := re.fullmatch(r"\[(\d+) x (.*)\]", kind):
        size, alignment, _ = _layout(array[2])
        return int(array[1]) * size, alignment, []
    if not kind.startswith("{"):
        size = _FLOAT_BYTES.get(kind) or (int(kind.removeprefix("i")) + 7) // 8
        return size, size, []
    end, widest, fields = 0, 1, []
    for field in _split(kind[1:-1]):
        size, alignment, _ = _layout(field)
        end += -end % alignment
        fields.append((end, field))
        end, widest = end + size, max(widest, alignment)
    return end + -end % widest, widest, fields


class HostCode:
    """The functions of one module. `outside` gives the value of each global, and a callable for
    each function that the module only declares."""

    def __init__(self, text: str, outside: Mapping[str, Any]):
        self._outside = outside
        self.functions = {
            name: [_REMARKS.sub("", line.strip()) for line in body.splitlines()]
            for name, body in re.findall(
                r"^define \S+ @([\w.]+)\(.*?\{\n(.*?)^\}", text, re.M | re.S
            )
        }

    def call(self, name: str, *arguments: int) -> None:
        frame = _Frame(self._outside, arguments)
        for line in self.functions[name]:
            frame.run(line)


class _Frame:
    """The values and the stack of one call. An aggregate is a dict, by each member's indices."""

    def __init__(self, outside: Mapping[str, Any], arguments: tuple[int, ...]):
        self.values: dict[str, Any] = {f"%{i}": value for i, value in enumerate(arguments)}
        self.outside = outside
        self.stack: list[Any] = []

    def value(self, operand: str) -> Any:
        word = operand.split()[-1]
        if word.startswith("@"):
            return self.outside[word[1:]]
        if word in ("undef", "poison"):
            return {}
        return self.values[word] if word.startswith("%") else 0 if word == "null" else int(word)

    def run(self, line: str) -> None:
        result, _, instruction = line.rpartition(" = ")
        opcode, _, rest = instruction.partition(" ")
        if opcode in _ARITHMETIC:
            self.values[result] = _ARITHMETIC[opcode](*map(self.value, _split(rest)))
        elif opcode in _CASTS:
            self.values[result] = self.value(rest.partition(" to ")[0])
        elif step := getattr(self, "_" + opcode, None):
            self.values[result] = step(*_split(rest))
        elif opcode != "ret":
            raise NotImplementedError(f"its host code has the instruction `{line}`")

    def _alloca(self, kind: str, count: str = "1") -> int:
        alignment = 128
        self.stack.append(
            ctypes.create_string_buffer(_layout(kind)[0] * self.value(count) + alignment)
        )
        address = ctypes.addressof(self.stack[-1])
        return address + -address % alignment

    def _getelementptr(self, kind: str, pointer: str, first: str, *inner: str) -> int:
        address: int = self.value(pointer) + _layout(kind)[0] * self.value(first)
        for index in map(self.value, inner):
            if kind.startswith("{"):
                offset, kind = _layout(kind)[2][index]
            else:
                kind = kind[:-1].partition(" x ")[2]
                offset = index * _layout(kind)[0]
            address += offset
        return address

    def _load(self, kind: str, pointer: str) -> int:
        return int.from_bytes(ctypes.string_at(self.value(pointer), _layout(kind)[0]), "little")

    def _store(self, operand: str, pointer: str) -> None:
        size = _layout(operand.rpartition(" ")[0])[0]
        data = (self.value(operand) % 256**size).to_bytes(size, "little")
        ctypes.memmove(self.value(pointer), data, size)

    def _insertvalue(self, aggregate: str, member: str, *indices: str) -> Any:
        return self.value(aggregate) | {indices: self.value(member)}

    def _extractvalue(self, aggregate: str, *indices: str) -> Any:
        return self.value(aggregate)[indices]

    def _call(self, call: str) -> Any:
        name, _, arguments = call.partition("@")[2].partition("(")
        function: Callable[..., Any] = self.outside[name]
        return function(*map(self.value, _split(arguments.rpartition(")")[0])))
