"""An instruction form, and the kernel that runs it once in each thread."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from bench.hardware.formats import width

WARP = 32
WARPGROUP = 4 * WARP
SCRATCH_BYTES = 2048
_OPERAND = re.compile(r"([<>])([a-z]\w*)")
_TYPE = re.compile(r"\.(pred|[bsuf]\d+(?:x2)?|bf16(?:x2)?|tf32|e\dm\d(?:x2)?)\b")


@dataclass(frozen=True)
class Form:
    """`text` is PTX in which `<kind` is the next input and `>kind` the next output.

    They are the registers %a0, %a1, ... and %d0, %d1, ... A block is one warp, or for `wgmma` four.
    It may also use %lane, %row (the address of the thread's inputs, 8 bytes each) and %scratch (the
    address of the block's own global memory).
    """

    name: str
    text: str
    cases: int

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(kind for way, kind in _OPERAND.findall(self.text) if way == "<")

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(kind for way, kind in _OPERAND.findall(self.text) if way == ">")

    @property
    def body(self) -> str:
        """The text with its registers filled in."""
        registers = {"<": map("%a{}".format, itertools.count())}
        registers[">"] = map("%d{}".format, itertools.count())
        return _OPERAND.sub(lambda found: next(registers[found[1]]), self.text)

    @property
    def opcode(self) -> str:
        return self.name.partition(".")[0]

    @property
    def threads(self) -> int:
        return WARPGROUP if self.opcode == "wgmma" else WARP

    @property
    def modifiers(self) -> list[str]:
        return self.name.partition(" ")[0].split(".")[1:]


def spellings(pattern: str) -> list[str]:
    """Every choice among the `(a|b)` in a pattern, which do not nest."""
    parts = [part.split("|") for part in re.split(r"[()]", pattern)]
    return ["".join(choice) for choice in itertools.product(*parts)]


def expand(pattern: str, text: str, cases: int = 1024) -> Iterator[Form]:
    """A form for each spelling, with a note after a space if one spelling has several forms.

    In `text`, $op is the spelling, $D the first type in it and $T the last.
    """
    for name in spellings(pattern):
        instruction = name.partition(" ")[0]
        types = _TYPE.findall(instruction) or [""]
        filled = text.replace("$op", instruction).replace("$D", types[0]).replace("$T", types[-1])
        yield Form(name, filled, cases)


def vector(operand: str, count: int) -> str:
    return "{" + ", ".join([operand] * count) + "}"


def _kernel(form: Form, name: str) -> str:
    before, after = [], []
    for i, kind in enumerate(form.inputs):
        if (bits := width(kind)) == 1:
            before.append(f".reg .pred %a{i}; ld.global.b32 %word, [%row+{8 * i}];")
            before.append(f"setp.ne.b32 %a{i}, %word, 0;")
        else:
            before.append(f".reg .b{bits} %a{i}; ld.global.b{bits} %a{i}, [%row+{8 * i}];")
    for i, kind in enumerate(form.outputs):
        if (bits := width(kind)) == 1:
            before.append(f".reg .pred %d{i};")
            after.append(f"selp.b32 %word, 1, 0, %d{i}; st.global.b32 [%out+{8 * i}], %word;")
        else:
            before.append(f".reg .b{bits} %d{i};")
            after.append(f"st.global.b{bits} [%out+{8 * i}], %d{i};")
    if "%scratch" in form.text:
        before.append(".reg .b64 %scratch; ld.param.u64 %scratch, [scratch];")
        before.append(f"mad.wide.u32 %scratch, %block, {SCRATCH_BYTES}, %scratch;")
    cluster = ".explicitcluster .reqnctapercluster 2 " if "%cluster_ctarank" in form.text else ""
    return (
        f".visible .entry {name}(.param .u64 ins, .param .u64 outs, .param .u64 scratch)"
        f" {cluster}{{.reg .b32 %lane, %block, %word; .reg .b64 %row, %out;"
        "mov.u32 %lane, %tid.x; mov.u32 %block, %ctaid.x;"
        f"mad.lo.u32 %word, %block, {form.threads}, %lane;"
        f"ld.param.u64 %row, [ins]; mad.wide.u32 %row, %word, {8 * len(form.inputs)}, %row;"
        f"ld.param.u64 %out, [outs]; mad.wide.u32 %out, %word, {8 * len(form.outputs)}, %out;"
        f"{''.join(before)} {form.body} {''.join(after)} ret; }}"
    )


@dataclass(frozen=True)
class Dialect:
    architecture: str
    version: str

    @property
    def target(self) -> str:
        """An H100 has some instructions only under a name of its own."""
        return "sm_90a" if self.architecture == "sm_90" else self.architecture

    def module(self, forms: Sequence[Form]) -> str:
        """Kernels k0, k1, ... on lines 4, 5, ..., so that an error's line names its form."""
        lines = [f".version {self.version}", f".target {self.target}", ".address_size 64"]
        return "\n".join([*lines, *(_kernel(form, f"k{i}") for i, form in enumerate(forms)), ""])
