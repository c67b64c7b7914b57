"""Two devices' answers must have the same bits, except where the PTX ISA leaves room."""

import numpy as np

from bench.hardware.bounds import is_approximate, within_bound
from bench.hardware.driver import MODELS
from bench.hardware.form import Form
from bench.hardware.formats import FLOATS, Flags, Words, elements, split, width
from bench.hardware.operands import EXACT_CASES

SHOWN = 3
_F64_PAYLOAD = (1 << 51) - 1


def _nans_agree(form: Form, operands: Words, ours: Words, theirs: Words) -> Flags | bool:
    """Whether two NaNs in the same place are as good as one another."""
    if "NaN" in form.modifiers or "relu" in form.modifiers or form.name == "abs.f64":
        return False  # These give the canonical NaN, or the operand unchanged.
    if set(form.inputs + form.outputs) != {"f64"} or form.opcode in ("neg", "cvt", "red"):
        return True
    # Doubles carry payloads, but the ISA does not say which of several, or what a new NaN holds.
    carried = FLOATS["f64"].is_nan(operands).sum(1, keepdims=True) == 1
    return np.asarray(~carried | ((ours ^ theirs) & _F64_PAYLOAD == 0))


def _unspecified(form: Form, operands: Words, architecture: str) -> Flags | bool:
    if form.opcode in ("div", "rem") and form.inputs[0] not in FLOATS:
        return np.asarray(operands[:, 1] == 0)
    # Each generation of tensor cores sums in an order and a precision of its own.
    if form.outputs[0].startswith("tile_") and architecture not in MODELS:
        return np.arange(form.cases) >= EXACT_CASES
    return False


def differing(form: Form, operands: Words, ours: Words, theirs: Words, architecture: str) -> Flags:
    """For each case, whether the answers differ by more than the ISA allows."""
    unequal: Flags = np.asarray((ours != theirs).any(1))
    if not unequal.any():
        return unequal
    if is_approximate(form):
        return unequal & ~(
            within_bound(form, operands, ours) & within_bound(form, operands, theirs)
        )
    wrong = np.zeros(form.cases, bool)
    for column, kind in enumerate(form.outputs):
        a, b = elements(ours[:, column], kind), elements(theirs[:, column], kind)
        same = a == b
        if of := FLOATS.get(split(kind)[0]):
            same |= of.is_nan(a) & of.is_nan(b) & _nans_agree(form, operands, a, b)
        wrong |= ~same.all(1)
    return np.asarray(wrong & np.logical_not(_unspecified(form, operands, architecture)))


def _show(kinds: tuple[str, ...], words: Words) -> str:
    shown = []
    for kind, word in zip(kinds, words, strict=True):
        value = f" ({FLOATS[kind].decode(np.asarray(word)):.9g})" if kind in FLOATS else ""
        shown.append(f"0x{word:0{width(kind) // 4}x}{value}")
    return ", ".join(shown)


def describe(form: Form, operands: Words, ours: Words, theirs: Words, wrong: Flags) -> str:
    lines = [f"{form.name}: {wrong.sum()} of {form.cases} cases differ"]
    for case in np.flatnonzero(wrong)[:SHOWN]:
        lines.append(f"  case {case}: {_show(form.inputs, operands[case])}")
        lines.append(f"    hardware {_show(form.outputs, theirs[case])}")
        lines.append(f"    executor {_show(form.outputs, ours[case])}")
    return "\n".join(lines)
