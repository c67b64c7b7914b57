"""Activations, arithmetic and casts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .arithmetic import chopped_to_bf16, round_half_away, rounded, sloppy_exp
from .model import Array, kernel, row_problem


def gelu(x: Array) -> Any:
    erf = np.asarray(np.frompyfunc(math.erf, 1, 1)(x * 0.5**0.5), x.dtype)
    return 0.5 * x * (1 + erf)


def gelu_tanh(x: Array, cubic: float = 0.044715) -> Any:
    return 0.5 * x * (1 + np.tanh((2 / math.pi) ** 0.5 * (x + cubic * x * x * x)))


def silu(x: Array, exp: Callable[[Array], Any] = np.exp) -> Any:
    return x / (1 + exp(-x))


def saturate_e4m3(x: Array) -> Any:
    return np.clip(x, -448, 448)


GELU = {t: row_problem("y = gelu(x)", t, gelu) for t in ("f32", "f16")}
GELU_TANH = row_problem("y = gelu(x, approximate='tanh')", "f32", gelu_tanh)
SIGMOID = row_problem("y = sigmoid(x)", "f32", lambda x: 1 / (1 + np.exp(-x)))
SILU = row_problem("y = silu(x)", "f32", silu)
SWIGLU = row_problem("y = silu(a) * b", "bf16", lambda a, b: silu(a) * b, matrices="ab")
TANH = row_problem("y = tanh(x)", "f16", np.tanh)
EXPM1 = row_problem("y = expm1(x)", "f32", np.expm1)
ADD = row_problem("y = a + b", "bf16", np.add, matrices="ab")
MULTIPLY_ADD = row_problem("y = a * b + c", "f32", lambda a, b, c: a * b + c, matrices="abc")
FMOD = row_problem("y = fmod(a, b)", "f32", np.fmod, matrices="ab")
REMAINDER = row_problem("y = remainder(a, b)", "f32", np.remainder, matrices="ab")
ROUND = row_problem("y = round(x)", "f32", np.rint)
ROUND_AWAY = row_problem("y = round(x, ties='away')", "f32", round_half_away)
TO_BF16 = row_problem("y = cast(x, to='bf16')", "f32", lambda x: x, out="bf16")
TO_E4M3 = row_problem(
    "y = cast(x, to='f8e4m3fn', overflow='saturate')", "f32", saturate_e4m3, out="f8e4m3fn"
)


def branching_sigmoid(x: Array) -> Any:
    e = np.exp(-np.abs(x))
    return np.where(x < 0, e, 1) / (1 + e)


def tanh_by_expm1(x: Array) -> Any:
    e = np.expm1(-2 * np.abs(x))
    return np.copysign(e / (e + 2), x)


def tanh_by_exp(x: Array) -> Any:
    e = np.expm1(2 * x)
    return e / (e + 2)


def fused_multiply_add(a: Array, b: Array, c: Array) -> Any:
    return (a.astype(np.float64) * b + c).astype(np.float32)


def remainder_by_fmod(a: Array, b: Array, spare_zero: bool = True) -> Array:
    r = np.fmod(a, b)
    differs = (r < 0) != (b < 0)
    return np.where(differs & (r != 0) if spare_zero else differs, r + b, r)


def round_by_magic_number(x: Array, guard: bool = True) -> Any:
    """Adding 2^23 pushes the fraction out of the mantissa; from 2^23 up there is none to push."""
    magic = np.copysign(np.float32(2**23), x)
    return np.where(guard & (np.abs(x) >= 2**23), x, np.copysign(x + magic - magic, x))


def bf16_by_bits(x: Array, to_even: bool = True, guard_nan: bool = True) -> Array:
    bits: Array = x.view(np.uint32)
    bits = (bits + 0x7FFF + (bits >> 16 & 1 if to_even else 1)) & 0xFFFF0000
    return np.where(guard_nan & np.isnan(x), x, bits.view(np.float32))


KERNELS = [
    kernel("gelu_erf", GELU["f32"], gelu),
    kernel("gelu_erf_f16", GELU["f16"], gelu),
    kernel("gelu_tanh", GELU_TANH, gelu_tanh),
    kernel("sigmoid_branching", SIGMOID, branching_sigmoid),
    kernel("silu_times_sigmoid", SILU, lambda x: x * branching_sigmoid(x)),
    kernel("swiglu", SWIGLU, lambda a, b: silu(a) * b),
    kernel("tanh_by_expm1", TANH, tanh_by_expm1),
    kernel("expm1", EXPM1, np.expm1),
    kernel("add_bf16", ADD, np.add),
    kernel("multiply_add_fused", MULTIPLY_ADD, fused_multiply_add),
    kernel("multiply_add_unfused", MULTIPLY_ADD, lambda a, b, c: a * b + c),
    kernel("fmod_of_magnitudes", FMOD, lambda a, b: np.copysign(np.abs(a) % np.abs(b), a)),
    kernel("remainder_by_fmod", REMAINDER, remainder_by_fmod),
    kernel("round_by_magic_number", ROUND, round_by_magic_number),
    kernel("round_away", ROUND_AWAY, round_half_away),
    kernel("to_bf16_by_bits", TO_BF16, bf16_by_bits),
    kernel("to_e4m3_saturating", TO_E4M3, saturate_e4m3),
    kernel("gelu_wrong_variant", GELU["f16"], gelu_tanh, "the tanh form where erf is asked for"),
    kernel("gelu_short_constant", GELU_TANH, gelu_tanh, "0.0447 for 0.044715", cubic=0.0447),
    kernel("silu_sloppy_exp", SILU, silu, "exp is off by 6e-5", exp=sloppy_exp),
    kernel("tanh_overflows", TANH, tanh_by_exp, "inf / inf above 44"),
    kernel("expm1_by_exp", EXPM1, lambda x: np.exp(x) - 1, "cancels near 0"),
    kernel("add_truncating", ADD, lambda a, b: chopped_to_bf16(a + b), "truncates to bf16"),
    kernel("fmod_wrong_sign", FMOD, np.remainder, "takes the sign of the divisor"),
    kernel("fmod_by_quotient", FMOD, lambda a, b: a - np.trunc(a / b) * b, "rounds the quotient"),
    kernel(
        "remainder_of_multiples",
        REMAINDER,
        remainder_by_fmod,
        "a multiple of a negative divisor gives the divisor",
        spare_zero=False,
    ),
    kernel("round_wrong_ties", ROUND, round_half_away, "halves go away from zero"),
    kernel("round_unguarded", ROUND, round_by_magic_number, "moves odd integers", guard=False),
    kernel(
        "round_away_by_half",
        ROUND_AWAY,
        lambda x: np.trunc(x + np.copysign(np.float32(0.5), x)),
        "adding 0.5 rounds, just below a half and above 2^23",
    ),
    kernel("to_bf16_truncating", TO_BF16, chopped_to_bf16, "truncates to bf16"),
    kernel("to_bf16_wrong_ties", TO_BF16, bf16_by_bits, "halves go away from zero", to_even=False),
    kernel(
        "to_bf16_loses_nan",
        TO_BF16,
        bf16_by_bits,
        "rounding carries some NaN payloads into zero or infinity",
        guard_nan=False,
    ),
    kernel("to_e4m3_overflows", TO_E4M3, lambda x: x, "gives NaN instead of saturating"),
    kernel(
        "to_e4m3_through_f16",
        TO_E4M3,
        lambda x: rounded(saturate_e4m3(x), "f16"),
        "rounds twice, through f16",
    ),
]
