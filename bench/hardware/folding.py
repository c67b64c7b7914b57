"""ptxas's constant folder as a witness to what scalar instructions give. It needs no GPU.

Each case of a form is written with constant operands. Where ptxas works the result out itself, the
machine code only stores a constant, which is read from nvdisasm's listing."""

import dataclasses
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bench.hardware import assembler
from bench.hardware.compare import describe, differing
from bench.hardware.device import Device, Job
from bench.hardware.form import Dialect, Form
from bench.hardware.formats import Words, width
from bench.hardware.forms import floating, integer
from bench.hardware.operands import operands

DIALECT = Dialect("sm_90", "8.4")
CASES = 96
_BATCH = 100

# An instruction, and the upper half of its first word, which holds any immediate operand.
_INSTRUCTION = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(.*?)\s*;\s*/\* 0x([0-9a-f]{8})")
_STORE = re.compile(r"STG\.E(\.64)?\S* .*\[R\d+\.64(?:\+(0x\w+))?\], (R\w+)")
_MOVE = re.compile(r"(?:U?MOV (U?R\d+),|IMAD\.(?:MOV\.U32|MOV|U32) (R\d+), RZ, RZ,) (-?\w+)")
_HALVES = re.compile(r"HFMA2\.MMA (R\d+), -RZ, RZ, ")


@dataclasses.dataclass
class Comparison:
    """How many forms and cases ptxas folded, and each form on which the executor disagrees."""

    forms: int = 0
    cases: int = 0
    differences: list[str] = dataclasses.field(default_factory=list)


def scalar_forms() -> list[Form]:
    forms = [f for f in (*integer.forms(), *floating.forms()) if f.inputs]
    return assembler.accepted(DIALECT, forms)


def _job(form: Form) -> Job:
    table = operands(form.inputs, form.cases)
    rows = np.random.default_rng(0).permutation(form.cases)[:CASES]
    return dataclasses.replace(form, cases=len(rows)), table[rows]


def _case(form: Form, row: Words, first_slot: int) -> Iterator[str]:
    for i, (kind, word) in enumerate(zip(form.inputs, row, strict=True)):
        kind = "pred" if width(kind) == 1 else f"b{width(kind)}"
        yield f".reg .{kind} %a{i}; mov.{kind} %a{i}, {word:#x};"
    for i, kind in enumerate(form.outputs):
        yield f".reg .{'pred' if width(kind) == 1 else f'b{width(kind)}'} %d{i};"
    yield form.body
    for i, kind in enumerate(form.outputs):
        bits, value = max(width(kind), 32), f"%d{i}"
        if width(kind) < 32:
            yield (
                f"selp.b32 %word, 1, 0, {value};"
                if width(kind) == 1
                else f"cvt.u32.u{width(kind)} %word, {value};"
            )
            value = "%word"
        yield f"st.volatile.global.b{bits} [%out+{8 * (first_slot + i)}], {value};"


def _kernel(name: str, form: Form, table: Words) -> str:
    cases = (" ".join(_case(form, row, i * len(form.outputs))) for i, row in enumerate(table))
    start = ".reg .b32 %word; .reg .b64 %out; ld.param.u64 %out, [outs];"
    return f".visible .entry {name}(.param .u64 outs) {{ {start} {{{'}{'.join(cases)}}} ret; }}"


def _following(register: str) -> str:
    return re.sub(r"\d+", lambda number: str(int(number[0]) + 1), register)


def stored_constants(listing: str) -> dict[int, int]:
    """By the 8-byte slot of the output: the constant that a kernel's machine code stores there."""
    known, stored = {"RZ": 0, "URZ": 0}, {}
    for text, immediate in _INSTRUCTION.findall(listing):
        text = text.replace(".reuse", "")
        written = re.search(r"\bU?R\d+", text)
        if text == "EXIT" or re.search(r"\b(BRA|CALL|BSSY)", text):
            break
        if store := _STORE.fullmatch(text):
            parts = [store[3], _following(store[3])][: 2 if store[1] else 1]
            if all(part in known for part in parts):
                value = sum(known[part] << 32 * i for i, part in enumerate(parts))
                stored[int(store[2] or "0", 16) // 8] = value
        elif (move := _MOVE.fullmatch(text)) and (move[3] in known or "0x" in move[3]):
            known[move[1] or move[2]] = (
                known[move[3]] if move[3] in known else int(move[3], 16) % 2**32
            )
        elif halves := _HALVES.match(text):
            known[halves[1]] = int(immediate, 16)
        elif written and re.fullmatch(r"CS2R R\d+, SRZ", text):
            known[written[0]] = known[_following(written[0])] = 0
        elif written:  # It may write a pair.
            known.pop(written[0], None)
            known.pop(_following(written[0]), None)
    return stored


def _nvdisasm() -> str | Path:
    """The toolkit's, or else the one that scripts/test installs."""
    pattern = ".venv/cuda/lib/*/site-packages/nvidia/cu13/bin/nvdisasm"
    return shutil.which("nvdisasm") or next(Path(__file__).parents[2].glob(pattern))


def _listings(jobs: Sequence[Job]) -> dict[str, str]:
    kernels = [_kernel(f"k{i}", *job) for i, job in enumerate(jobs)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text("\n".join([DIALECT.module([]), *kernels]))
        subprocess.run(
            ["ptxas", f"-arch={DIALECT.target}", "k.ptx", "-o", "k.cubin"],
            cwd=folder,
            check=True,
        )
        listing = subprocess.check_output(
            [_nvdisasm(), "-c", "-hex", "k.cubin"], cwd=folder, text=True
        )
    parts = re.split(r"^\.text\.(k\d+):$", listing, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def compare(forms: Sequence[Form], stand_in: str) -> Comparison:
    """Runs the forms on the executor, through the stand-in driver, and through ptxas."""
    result = Comparison()
    for start in range(0, len(forms), _BATCH):
        jobs = [_job(form) for form in forms[start : start + _BATCH]]
        listings = _listings(jobs)
        for i, ours in enumerate(Device(stand_in, "h100").run(DIALECT, jobs)):
            if isinstance(ours, str):
                continue  # The executor lacks the form, and says so when it meets one.
            (form, table), theirs = jobs[i], ours.copy()
            stored = stored_constants(listings[f"k{i}"])
            for slot, value in stored.items():
                theirs.flat[slot] = value
            result.forms += bool(stored)
            result.cases += len({slot // len(form.outputs) for slot in stored})
            if (wrong := differing(form, table, ours, theirs, DIALECT.architecture)).any():
                result.differences.append(
                    describe(form, table, ours, theirs, wrong).replace("hardware", "ptxas   ")
                )
    return result
