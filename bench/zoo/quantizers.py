"""Quantizers, with given scales and with their own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .arithmetic import round_half_away, rounded
from .model import FLOATS, Array, Kernel, Problem, Shape, kernel

CODES = {
    "i8": (-128, 127),
    "u8": (0, 255),
    "i4": (-8, 7),
    "f8e4m3fn": (-448, 448),
    "f8e5m2": (-57344, 57344),
    "f4e2m1": (-6, 6),
}
FLOOR = 1e-8  # Keeps the scale of an all-zero block above zero.
Function = Callable[[Array], Any]


def spread(s: Array, x: Array) -> Array:
    """One entry for each element of `x`, from one for the tensor, each row or each block."""
    s = s.reshape(len(s), -1)
    return np.repeat(s, x.shape[1] // s.shape[1], 1)


def encode(
    x: Array,
    s: Array,
    z: Array | None = None,
    *,
    to: str,
    limits: tuple[float, float] | None = None,
    snap: Function | None = None,
    reciprocal: bool = False,
) -> Any:
    """Saturated codes. Float codes are left for the store to round."""
    v = x * (1 / spread(s, x)) if reciprocal else x / spread(s, x)
    if snap or to not in FLOATS:
        v = (snap or np.rint)(v)
    return np.clip(v if z is None else v + spread(z, x), *(limits or CODES[to]))


def peaks(x: Array, block: int | None = None) -> Any:
    return np.abs(x.reshape(len(x), -1, block) if block else x).max(-1)


def dynamic(
    x: Array,
    to: str,
    block: int | None = None,
    peak: Callable[[Array, int | None], Any] = peaks,
    floor: float = FLOOR,
    **options: Any,
) -> tuple[Array, Array]:
    s = np.maximum(peak(x, block), floor) / CODES[to][1]
    return s, encode(x, s, to=to, **options)


def tensor_peak(x: Array, _: int | None) -> Any:
    return peaks(x.reshape(1, -1))


def affine(x: Array, snap: Function = np.rint, span_zero: bool = True) -> tuple[Array, ...]:
    low, high = x.min(-1), x.max(-1)
    if span_zero:
        low, high = np.minimum(low, 0), np.maximum(high, 0)
    # Dividing first keeps the width of a huge row finite.
    s = np.maximum(high / 255 - low / 255, FLOOR / 255)
    z = np.clip(snap(-low / s), 0, 255)
    return s, z, encode(x, s, z, to="u8")


def mxfp4(x: Array, bump_above: float = 1, clamp: bool = True) -> tuple[Array, Array]:
    """The exponent goes up by one where the peak's mantissa, in [0.5, 1), passes `bump_above`."""
    mantissa, exponent = np.frexp(peaks(x, 32))
    e = np.where(mantissa == 0, -127, exponent - 1) - 2 + (mantissa > bump_above) + 127
    e = np.clip(e, 0, 254) if clamp else e & 0xFF
    return e, np.clip(np.ldexp(x, 127 - spread(e, x)), -6, 6)


def nvfp4(x: Array, g: Array, most: float = 448, as_stored: bool = True) -> tuple[Array, Array]:
    wanted = np.clip(peaks(x, 16) / g / 6, 2.0**-9, most)
    s = rounded(wanted, "f8e4m3fn")
    return s, encode(x, (s if as_stored else wanted) * g, to="f4e2m1")


def problem(
    spec: str,
    dtype: str,
    outputs: tuple[str, ...],
    reference: Callable[..., Any],
    width: int | str = "n",
    scale: float = 0.03,
    **inputs: Shape,
) -> Problem:
    """A problem on a finite matrix `x`. `z` is a zero point, and other inputs are scales."""
    dims = {"m": (1, 16)} | ({"n": (1, 256)} if width == "n" else {})
    size = {d: high for d, (_, high) in dims.items()}
    shapes: dict[str, Shape] = {"x": ("m", width), **inputs}
    dtypes = {"x": dtype} | {name: "u8" if name == "z" else "f32" for name in inputs}
    scales = {name: scale for name in inputs if name != "z"}
    # Calibration gives neither vanishing nor astronomical scales.
    tensors: dict[str, dict[str, Any]] = {name: {"range": (2.0**-20, 2.0**10)} for name in scales}
    tensors["x"] = {"finite": True}
    return Problem(spec, shapes, dims, dtypes, outputs, size, reference, tensors, scales=scales)


def static_problem(to: str, dtype: str, option: str = "", **how: Any) -> Problem:
    spec, reference = f"q = quantize(x, scale=s{option})", partial(encode, to=to, **how)
    return problem(spec, dtype, (to,), reference, scale=4 / CODES[to][1], s=(1,))


def dynamic_problem(to: str, dtype: str, block: int | None = None) -> Problem:
    option = f", block={block}" if block else ""
    spec = f"s = scale_for(x, to='{to}'{option}); q = quantize(x, scale=s{option or ', axis=0'})"
    reference = partial(dynamic, to=to, block=block)
    return problem(spec, dtype, ("f32", to), reference, 128 if block else "n")


def mx_problem(rule: str, bump_above: float) -> Problem:
    spec = (
        f"e = mx_exponent(x, to='f4e2m1', block=32, rule='{rule}');"
        " q = quantize(x, scale=e8m0(e), block=32)"
    )
    return problem(spec, "bf16", ("u8", "f4e2m1"), partial(mxfp4, bump_above=bump_above), 128)


I8, I4 = static_problem("i8", "f32"), static_problem("i4", "f16")
E4M3, E2M1 = static_problem("f8e4m3fn", "bf16"), static_problem("f4e2m1", "f32")
NARROW = static_problem("i8", "bf16", ", narrow=true", limits=(-127, 127))
AWAY = static_problem("i8", "f32", ", ties='away'", snap=round_half_away)
U8 = problem(
    "q = quantize(x, scale=s, zero_point=z, axis=0)",
    "f32",
    ("u8",),
    partial(encode, to="u8"),
    s=("m",),
    z=("m",),
)
ROW_I8, ROW_E4M3 = dynamic_problem("i8", "f32"), dynamic_problem("f8e4m3fn", "bf16")
BLOCK_I4, BLOCK_E5M2 = dynamic_problem("i4", "f16", 32), dynamic_problem("f8e5m2", "f32", 32)
TENSOR_E4M3 = problem(
    "s = scale_for(reshape(x, shape=[-1]), to='f8e4m3fn'); q = quantize(x, scale=s)",
    "f32",
    ("f32", "f8e4m3fn"),
    partial(dynamic, to="f8e4m3fn", peak=tensor_peak),
)
AFFINE = problem(
    "s = scale_for(x, to='u8', affine=true); z = quantize(-minimum(min(x), 0), scale=s);"
    " q = quantize(x, scale=s, zero_point=z, axis=0)",
    "f32",
    ("f32", "u8", "u8"),
    affine,
)
MX_FLOOR, MX_CEIL = mx_problem("floor", 1), mx_problem("ceil", 0.75)
NVFP4 = problem(
    "s = scale_for(x / g, to='f4e2m1', block=16); q = quantize(x, scale=s * g, block=16)",
    "bf16",
    ("f8e4m3fn", "f4e2m1"),
    nvfp4,
    128,
    0.01,
    g=(1,),
)


def wrapping(x: Array, s: Array, bits: int) -> Any:
    half = 1 << bits - 1
    return (np.clip(np.rint(x / s), -(2**30), 2**30).astype(np.int32) + half) % (2 * half) - half


def x86_convert(v: Array) -> Array:
    """cvtps2dq, which gives the least int32 for whatever does not fit."""
    return np.where(np.abs(v) < 2**31, np.rint(v), np.float32(-(2**31)))


def e2m1_by_table(v: Array, table: tuple[float, ...] = (0, 0.5, 1, 1.5, 2, 3, 4, 6)) -> Any:
    # Which comparisons are strict is what sends each tie to the even code.
    size = np.abs(v)[..., None]
    code = (size > [0.25, 1.25, 2.5, 5]).sum(-1) + (size >= [0.75, 1.75, 3.5]).sum(-1)
    return np.copysign(np.array(table, np.float32)[code], v)


def static(name: str, on: Problem, fault: str | None = None, **options: Any) -> Kernel:
    return kernel(f"quantize_{name}", on, encode, fault, to=on.outputs[0], **options)


def scaled(name: str, on: Problem, fault: str | None = None, **options: Any) -> Kernel:
    return kernel(f"quantize_{name}", on, on.reference, fault, **options)


UNBOUNDED = (-np.inf, np.inf)
ZERO_SCALE = "an all-zero block gets a zero scale and NaN codes"

KERNELS = [
    static("i8", I8),
    static("i8_reciprocal", I8, reciprocal=True),
    static("i8_narrow", NARROW, limits=(-127, 127)),
    static("i8_ties_away", AWAY, snap=round_half_away),
    static("u8_per_channel", U8),
    static("i4", I4),
    static("e4m3_reciprocal", E4M3, reciprocal=True),
    static("e2m1_by_table", E2M1, snap=e2m1_by_table),
    scaled("row_i8", ROW_I8, floor=1e-5, reciprocal=True),
    scaled("row_e4m3", ROW_E4M3, floor=1e-6),
    scaled("block_i4", BLOCK_I4),
    scaled("block_e5m2", BLOCK_E5M2, floor=1e-12),
    scaled("tensor_e4m3", TENSOR_E4M3, reciprocal=True),
    scaled("affine", AFFINE),
    scaled("mxfp4", MX_FLOOR),
    scaled("mxfp4_ceil", MX_CEIL),
    scaled("nvfp4", NVFP4),
    kernel("quantize_i8_wraps", I8, wrapping, "wraps instead of saturating", bits=8),
    kernel("quantize_i4_wraps", I4, wrapping, "wraps instead of saturating", bits=4),
    static("e4m3_overflows", E4M3, "gives NaN instead of saturating", limits=UNBOUNDED),
    static("i8_not_narrow", NARROW, "uses the code -128, which is out of range"),
    static("i8_stops_short", I8, "saturates at -127", limits=(-127, 127)),
    static("i8_wrong_ties", I8, "halves go away from zero", snap=round_half_away),
    static("i4_wrong_ties", I4, "halves go up", snap=lambda v: np.floor(v + 0.5)),
    static("i8_through_i32", I8, "not monotonic: a huge value gives -128", snap=x86_convert),
    static(
        "e2m1_swapped_table",
        E2M1,
        "not monotonic: two codes are swapped",
        snap=partial(e2m1_by_table, table=(0, 0.5, 1, 1.5, 2, 3, 6, 4)),
    ),
    static(
        "i8_f16_quotient",
        I8,
        "divides in f16, so a round trip is off by more than half a step",
        snap=lambda v: np.rint(rounded(v, "f16")),
    ),
    kernel(
        "quantize_u8_zero_point_first",
        U8,
        lambda x, s, z: np.clip(np.rint(x / s[:, None] + z[:, None]), 0, 255),
        "adds the zero point before it rounds, so an odd one flips ties",
    ),
    static(
        "u8_clamps_first",
        U8,
        "clamps to the signed range before it adds the zero point",
        snap=lambda v: np.clip(np.rint(v), -128, 127),
    ),
    scaled("row_e4m3_zero_scale", ROW_E4M3, ZERO_SCALE, floor=0),
    scaled("block_e5m2_zero_scale", BLOCK_E5M2, ZERO_SCALE, floor=0),
    scaled(
        "row_i8_skips_tail",
        ROW_I8,
        "the scale does not cover an odd last element",
        peak=lambda x, _: peaks(x[:, : max(1, x.shape[1] & ~1)]),
    ),
    scaled(
        "block_i4_signed_peak",
        BLOCK_I4,
        "the scale covers the maximum, not the largest magnitude",
        peak=lambda x, block: np.abs(x.reshape(len(x), -1, block).max(-1)),
    ),
    scaled(
        "tensor_e4m3_infinite_scale",
        TENSOR_E4M3,
        "keeps the peak in f16, where it overflows",
        peak=lambda x, block: rounded(tensor_peak(x, block), "f16"),
    ),
    scaled("affine_truncated_zero", AFFINE, "truncates the zero point", snap=np.trunc),
    scaled("affine_without_zero", AFFINE, "the range need not include 0", span_zero=False),
    scaled("mxfp4_rounded_log", MX_FLOOR, "rounds log2 of the peak", bump_above=0.5**0.5),
    scaled("mxfp4_exponent_wraps", MX_FLOOR, "a zero block's exponent wraps", clamp=False),
    scaled("nvfp4_unrounded_scale", NVFP4, "divides by a scale it does not store", as_stored=False),
    scaled("nvfp4_nan_scale", NVFP4, "the block scale overflows to NaN", most=np.inf),
]
