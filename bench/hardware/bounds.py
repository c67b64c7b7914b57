"""The error that the PTX ISA allows each approximate instruction."""

from collections.abc import Callable

import numpy as np

from bench.hardware.form import Form
from bench.hardware.formats import FLOATS, Flags, Float, Reals, Words, elements, split

_EXACT: dict[str, Callable[..., Reals]] = {
    "div": np.divide,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sin": np.sin,
    "cos": np.cos,
    "lg2": np.log2,
    "ex2": np.exp2,
    "tanh": np.tanh,
}
_ULPS = {"div.f32": 2, "rcp.f32": 1, "ex2.f32": 2}
# These three give powers of two.
_RELATIVE = {
    "sqrt.f32": -23,
    "rsqrt.f32": -22.9,
    "rsqrt.f64": -22.9,  # The ISA states none, so it gets that of f32.
    "tanh.f32": -11,
    "ex2.f16": -9.9,
    "ex2.bf16": -7,
}
_ABSOLUTE = {"tanh.f16": -10.987, "tanh.bf16": -8}
_WITHIN_A_TURN = {"sin.f32": -20.5, "cos.f32": -20.4}

# rcp and rsqrt with .ftz.f64 work in the upper word alone. The ISA states no bound for them.
_UPPER_WORD = Float(11, 20)
_UPPER_WORD_ULPS = 2
_UPPER_WORD_NAN = 0x7FFFFFFF


def is_approximate(form: Form) -> bool:
    return not {"approx", "full"}.isdisjoint(form.modifiers)


def _error(key: str, of: Float, a: Reals, exact: Reals) -> Reals | float:
    if key in _ULPS or of == _UPPER_WORD:
        # ULPs are counted from the correctly rounded result.
        return (_ULPS.get(key, _UPPER_WORD_ULPS) + 0.5) * of.ulp(exact)
    if key in _RELATIVE:
        # No subnormal result could keep a relative bound.
        return np.asarray(np.maximum(2.0 ** _RELATIVE[key] * np.abs(exact), of.ulp(0.0)))
    if key in _ABSOLUTE:
        return float(2.0 ** _ABSOLUTE[key])
    if key == "lg2.f32":
        return 2.0**-22 * np.where((a > 0.5) & (a < 2), 1, np.abs(exact))
    ranges = [np.abs(a) <= 2 * np.pi, np.abs(a) <= 100 * np.pi]
    return np.asarray(np.select(ranges, [2.0 ** _WITHIN_A_TURN[key], 2.0**-14.7], np.inf))


def _within(form: Form, of: Float, inputs: list[Words], answer: Words) -> Flags:
    flushes, normal = "ftz" in form.modifiers, 2.0**of.min_exponent
    values, got = [of.decode(words) for words in inputs], of.decode(answer)
    if flushes:
        values = [np.where(np.abs(value) < normal, value * 0, value) for value in values]
    exact = _EXACT[form.opcode](*values)
    # The ISA's tables of corner cases leave no room.
    corner = np.any([(value == 0) | ~np.isfinite(value) for value in values], 0) | np.isnan(exact)
    unbounded = np.zeros_like(corner)
    if form.opcode == "div" and "approx" in form.modifiers:
        a, b = values
        huge = np.abs(b) > 2.0**126
        exact, corner = np.where(huge, a * np.copysign(0, b), exact), corner | huge
        unbounded = (b != 0) & (np.abs(b) < normal)
    same = (got == exact) & (np.signbit(got) == np.signbit(exact)) | np.isnan(got) & np.isnan(exact)

    # An infinity counts as the step after the largest finite value.
    top = min(2 * 2.0 ** (1 - of.min_exponent), float(np.finfo(float).max))
    exact, got = np.clip(exact, -top, top), np.clip(got, -top, top)
    error = _error(f"{form.opcode}.{split(form.outputs[0])[0]}", of, values[0], exact)
    near = (np.abs(got - exact) <= error) | np.isinf(error)
    if flushes:
        near = np.where(np.abs(got) < normal, (got == 0) & (np.abs(exact) - error < normal), near)
    return np.asarray(np.where(corner, same, near) | unbounded)


def within_bound(form: Form, operands: Words, answers: Words) -> Flags:
    """For each case, whether the ISA allows that answer."""
    kind = form.outputs[0]
    inputs, answer = [elements(words, kind) for words in operands.T], elements(answers[:, 0], kind)
    with np.errstate(all="ignore"):
        if kind == "f64" and "ftz" in form.modifiers:
            a, upper = inputs[0] >> np.uint64(32), answer >> np.uint64(32)
            allowed = _within(form, _UPPER_WORD, [a], upper) & (answer << 32 == 0)
            allowed &= ~_UPPER_WORD.is_nan(a) | (upper == _UPPER_WORD_NAN)
        else:
            allowed = _within(form, FLOATS[split(kind)[0]], inputs, answer)
    return np.asarray(allowed.all(1))
