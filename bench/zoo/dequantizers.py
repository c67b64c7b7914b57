"""Kernels that read quantized tensors: dequantization and quantized products."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .arithmetic import rounded, spans
from .model import Array, Problem, Shape, kernel


def problem(
    spec: str, out: str, reference: Callable[..., Any], **inputs: tuple[str, Shape]
) -> Problem:
    """Inputs are `(dtype, shape)`, and those whose names start with `s` are scales."""
    shapes = {name: shape for name, (_, shape) in inputs.items()}
    dtypes = {name: dtype for name, (dtype, _) in inputs.items()}
    named = sorted({d for shape in shapes.values() for d in shape if isinstance(d, str)})
    dims = {d: (1, 256 if d == "k" else 32) for d in named}
    size = {d: 128 if d == "k" else 32 for d in named}
    scales = {name: 0.03 for name in inputs if name.startswith("s")}
    # Calibration gives neither vanishing nor astronomical scales.
    tensors = {name: {"range": (2.0**-20, 2.0**10)} for name in scales}
    return Problem(spec, shapes, dims, dtypes, (out,), size, reference, tensors, scales=scales)


AFFINE = problem(
    "y = dequantize(q, scale=s, zero_point=z, axis=0)",
    "f32",
    lambda q, s, z: (q.astype(s.dtype) - z[:, None]) * s[:, None],
    q=("i8", ("m", "k")),
    s=("f32", ("m",)),
    z=("i8", ("m",)),
)
BLOCK_I4 = problem(
    "y = dequantize(q, scale=s, block=32)",
    "bf16",
    lambda q, s: q.astype(s.dtype) * np.repeat(s, 32, 1),
    q=("i4", ("m", 128)),
    s=("f32", ("m", 4)),
)
PRODUCT = {
    dtype: problem(
        "y = qmatmul(a, b, a_scale=sa, b_scale=sb)",
        out,
        lambda a, b, sa, sb: (a * sa[:, None]) @ (b * sb),
        a=(dtype, ("m", "k")),
        b=(dtype, ("k", "n")),
        sa=("f32", ("m",)),
        sb=("f32", ("n",)),
    )
    for dtype, out in (("i8", "f16"), ("f8e4m3fn", "bf16"))
}
AFFINE_PRODUCT = problem(
    "y = qmatmul(a, b, a_scale=sa, b_scale=sb, a_zero_point=z)",
    "f32",
    lambda a, b, sa, sb, z: ((a.astype(sa.dtype) - z[:, None]) * sa[:, None]) @ (b * sb),
    a=("u8", ("m", "k")),
    b=("i8", ("k", "n")),
    sa=("f32", ("m",)),
    sb=("f32", ("n",)),
    z=("u8", ("m",)),
)
WEIGHT_ONLY = problem(
    "y = qmatmul(a, b, b_scale=s, block=32)",
    "bf16",
    lambda a, b, s: a @ (b.astype(s.dtype) * np.repeat(s, 32, 0)),
    a=("bf16", ("m", 128)),
    b=("i4", (128, "n")),
    s=("f32", (4, "n")),
)


def dequantize(q: Array, s: Array, z: Array, difference: Any = np.int16) -> Any:
    return (q.astype(difference) - z.astype(difference)[:, None]) * s[:, None]


def unpack_nibbles(q: Array, s: Array, negative_from: int = 8) -> Any:
    nibbles = q.astype(np.int8) & 0xF
    codes = np.where(nibbles >= negative_from, nibbles - 16, nibbles)
    return (codes.reshape(len(q), -1, 32) * s[..., None]).reshape(q.shape)


def scale_after(a: Array, b: Array, sa: Array, sb: Array, staging: str = "f32") -> Any:
    # At these lengths sums of int8 products stay below 2^24, so f32 is an exact accumulator.
    return rounded(a.astype(np.float32) @ b.astype(np.float32), staging) * (sa[:, None] * sb)


def column_sum_correction(
    a: Array, b: Array, sa: Array, sb: Array, z: Array, unroll: int = 1
) -> Any:
    columns = b[: len(b) - len(b) % unroll].sum(0, dtype=np.int32)
    total = a.astype(np.int32) @ b.astype(np.int32) - z.astype(np.int32)[:, None] * columns
    return total.astype(np.float32) * sa[:, None] * sb


def scale_each_block(a: Array, b: Array, s: Array, scales: str = "f32") -> Array:
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for part, scale in zip(spans(len(b), 32), rounded(s, scales), strict=True):
        total += (a[:, part] @ b[part].astype(np.float32)) * scale
    return total


KERNELS = [
    kernel("dequantize_affine", AFFINE, dequantize),
    kernel("dequantize_nibbles", BLOCK_I4, unpack_nibbles),
    kernel("qmatmul_i8", PRODUCT["i8"], scale_after),
    kernel("qmatmul_e4m3", PRODUCT["f8e4m3fn"], scale_after),
    kernel("qmatmul_zero_point", AFFINE_PRODUCT, column_sum_correction),
    kernel("qmatmul_weight_only", WEIGHT_ONLY, scale_each_block),
    kernel("dequantize_wraps", AFFINE, dequantize, "q - z wraps in int8", difference=np.int8),
    kernel("dequantize_sign", BLOCK_I4, unpack_nibbles, "reads -8 as 8", negative_from=9),
    kernel(
        "qmatmul_f16_staging",
        PRODUCT["f8e4m3fn"],
        scale_after,
        "passes the unscaled sum through f16, where it overflows",
        staging="f16",
    ),
    kernel(
        "qmatmul_short_correction",
        AFFINE_PRODUCT,
        column_sum_correction,
        "the zero point's correction misses the tail of k",
        unroll=4,
    ),
    kernel(
        "qmatmul_bf16_scales", WEIGHT_ONLY, scale_each_block, "rounds scales to bf16", scales="bf16"
    ),
]
