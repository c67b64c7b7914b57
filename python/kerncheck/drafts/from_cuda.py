"""Reads the `__global__` functions in a source text. Nothing is included or preprocessed, so a type
from another file stays unknown; the compiler checks the finished target file."""

import itertools
import re

from .signature import Parameter, Signature

_DTYPES = {
    "f64": "double",
    "f32": "float",
    "f16": "half, __half, Half",
    "bf16": "__nv_bfloat16, nv_bfloat16, __nv_bfloat, nv_bfloat, BFloat16",
    "f8e4m3fn": "__nv_fp8_e4m3",
    "f8e5m2": "__nv_fp8_e5m2",
    "i64": "long, long long, longlong, int64_t, ptrdiff_t, ssize_t",
    "i32": "int, int32_t",
    "i16": "short, int16_t",
    "i8": "char, int8_t",
    "u64": "unsigned long, unsigned long long, ulong, ulonglong, uint64_t, size_t",
    "u32": "unsigned, uint, uint32_t",
    "u16": "unsigned short, ushort, uint16_t",
    "u8": "unsigned char, uchar, uint8_t",
    "bool": "bool",
}
_BY_SPELLING = {name: dtype for dtype, names in _DTYPES.items() for name in names.split(", ")}
_NOISE = re.compile(
    r"\b(const|volatile|signed|struct|__restrict(__)?|__grid_constant__)\b|\w*::|[*&]|\[.*?\]"
)
_IGNORED = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_CALL = re.compile(r"(\w+)\s*\(")
_MAX_NESTING = 8


def signatures(text: str) -> list[Signature]:
    source = _Source(text)
    found = [source.kernel_at(mark.start()) for mark in re.finditer(r"\b__global__\b", source.text)]
    return [kernel for kernel in found if kernel]


def _closing(text: str, at: int) -> int:
    """Where the bracket at `at` is closed."""
    pair = "()" if text[at] == "(" else "{}"
    depth = 0
    for mark in re.compile(f"[{pair}]").finditer(text, at):
        depth += 1 if mark[0] == pair[0] else -1
        if depth == 0:
            return mark.start()
    return len(text)


def _split(text: str) -> list[str]:
    """Splits the text at the commas that are outside all brackets."""
    parts, depth = [""], 0
    for char in text:
        depth += (char in "(<[{") - (char in ")>]}")
        if char == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += char
    return [part.strip() for part in parts if part.strip() not in ("", "void")]


class _Source:
    """A CUDA source text without its comments and directives, and the type aliases that it
    defines."""

    def __init__(self, text: str):
        text = _IGNORED.sub(" ", text)
        self.aliases = dict(re.findall(r"#[ \t]*define[ \t]+(\w+)[ \t]+([\w: ]+)\n", text))
        self.text = _DIRECTIVE.sub(" ", text)
        self.aliases |= dict(re.findall(r"\busing\s+(\w+)\s*=\s*([\w: ]+);", self.text))
        self.aliases |= {b: a for a, b in re.findall(r"\btypedef ([\w: ]+) (\w+);", self.text)}

    def kernel_at(self, mark: int) -> Signature | None:
        """The signature of the kernel whose `__global__` is at `mark`, or None if it has no
        body."""
        text, at = self.text, mark
        while call := _CALL.search(text, at):
            at = _closing(text, call.end() - 1)
            if not re.fullmatch(r"__\w+__", call[1]):
                break
        opening = re.compile("[{;]").search(text, at)
        if not call or not opening or opening[0] == ";":
            return None
        body = text[opening.start() : _closing(text, opening.start())]
        before = text[max(text.rfind(char, 0, mark) for char in ";{}") + 1 : mark]
        header = re.search(r"\btemplate\s*<(.*)>", before, re.DOTALL)
        guesses = dict(_template_argument(item) for item in _split(header[1] if header else ""))
        symbol = "::".join([*self._namespaces(mark), call[1]])
        names = self.aliases | guesses
        return Signature(
            call[1],
            symbol + (f"<{', '.join(guesses.values())}>" if guesses else ""),
            [
                self._parameter(item, f"arg{i + 1}", names, 0)
                for i, item in enumerate(_split(text[call.end() : at]))
            ],
            max(["xyz".index(axis) + 1 for axis in re.findall(r"blockIdx\.([xyz])", body)] or [1]),
            bool(re.search(r"\bextern\s+(__align__\(\w+\)\s+)?__shared__", body)),
        )

    def _namespaces(self, at: int) -> list[str]:
        opened = re.finditer(r"\bnamespace\s+([\w:]+)\s*\{", self.text[:at])
        return [found[1] for found in opened if _closing(self.text, found.end() - 1) > at]

    def _parameter(self, text: str, unnamed: str, names: dict[str, str], depth: int) -> Parameter:
        text = text.partition("=")[0]
        words = _NOISE.sub(" ", re.sub("<.*>", " ", text)).split()
        is_named = len(words) > 1 and words[-1] not in _BY_SPELLING
        name = words.pop() if is_named else unnamed
        spelling = " ".join(words)
        for _ in range(_MAX_NESTING):
            spelling = " ".join(_NOISE.sub(" ", names.get(spelling, spelling)).split())
        spelling = spelling.removesuffix(" int")
        dtype = _BY_SPELLING.get(spelling, "")
        if "*" in text or "[" in text:
            is_read_only = re.search(r"\bconst\b", text.partition("*")[0])
            found = Parameter(name, "input" if is_read_only else "output", dtype)
            vector = re.fullmatch(r"(\w+)([24])", spelling)
            if not dtype and vector and vector[1] in _BY_SPELLING:
                found.dtype = _BY_SPELLING[vector[1]]
                found.align = min(16, int(vector[2]) * int(re.findall(r"\d+", found.dtype)[0]) // 8)
            return found
        struct = re.search(rf"\bstruct\s+{re.escape(spelling)}\s*\{{([^{{}}]*)\}}", self.text)
        if struct and depth < _MAX_NESTING:
            members = itertools.chain.from_iterable(map(_declarations, struct[1].split(";")))
            fields = [self._parameter(item, name, names, depth + 1) for item in members]
            return Parameter(name, "struct", fields=fields)
        if dtype == "bool":
            return Parameter(name, "flag")
        return Parameter(name, "real" if "f" in dtype else "integer", dtype)


def _declarations(member: str) -> list[str]:
    """`float *a, *b` as `float *a` and `float *b`."""
    first, *rest = _split(member) or [""]
    base = re.sub(r"[\s*]*(__restrict(__)?\s+)?\w+\s*(=.*)?$", "", first)
    return [first, *(f"{base} {item}" for item in rest)] if first else []


def _template_argument(text: str) -> tuple[str, str]:
    declared, _, default = text.partition("=")
    words = declared.split() or [""]
    usual = {"typename": "float", "class": "float", "bool": "false"}.get(words[0], "128")
    return words[-1], " ".join(default.split()) or usual
