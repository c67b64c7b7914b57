"""Roundings, tilings and approximations that the kernels share."""

from typing import Any

import numpy as np

from .model import DTYPES, Array

LOG2E = np.float32(1.4426950408889634)


def rounded(x: Array, to: str) -> Array:
    """f32 values rounded to the nearest of a float dtype or of `tf32`, still held as f32."""
    if to != "tf32":
        return x.astype(DTYPES[to]).astype(np.float32)
    bits: Array = x.view(np.uint32)
    bits = (bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFFE000
    return np.where(np.isnan(x), x, bits.view(np.float32))


def chopped_to_bf16(x: Array) -> Array:
    return np.where(np.isnan(x), x, (x.view(np.uint32) & 0xFFFF0000).view(np.float32))


def add_truncating(total: Array, wide: Array) -> Array:
    """Adds float64 terms to an f32 total and rounds towards zero, as a tensor core does."""
    exact = total + wide
    near = exact.astype(np.float32)
    too_far = (np.abs(near) > np.abs(exact)) & np.isfinite(near)
    return np.where(too_far, np.nextafter(near, np.float32(0)), near)


def round_half_away(x: Array) -> Any:
    whole = np.trunc(x)
    return whole + np.copysign(np.abs(x - whole) >= 0.5, x).astype(x.dtype)


def spans(n: int, width: int) -> list[slice]:
    return [slice(start, min(start + width, n)) for start in range(0, n, width)]


def tiled(x: Array, width: int, fill: float = 0) -> Array:
    """Splits the last axis into `[tiles, width]`, filling out the last tile."""
    padding = np.full((*x.shape[:-1], -x.shape[-1] % width), fill, x.dtype)
    return np.concatenate([x, padding], -1).reshape(*x.shape[:-1], -1, width)


def running_sum(x: Array, accumulator: str = "f32") -> Array:
    """Adds along the last axis strictly from left to right, rounding at every step."""
    return np.add.accumulate(x.astype(DTYPES[accumulator]), -1)[..., -1].astype(np.float32)


def exp_by_exp2(x: Array) -> Any:
    return np.exp2(x * LOG2E)


def sloppy_exp(x: Array) -> Any:
    """exp from a series that stops too early: off by up to 6e-5, or 500 ULP of f32."""
    t = np.clip(x, -110, 89) * LOG2E
    whole = np.rint(t)
    r = (t - whole) / LOG2E
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r / 24)))
    return np.ldexp(series, np.nan_to_num(whole).astype(np.int32))


def shift_for(peak: Array) -> Array:
    """What to subtract from logits, so that a row of only -inf does not give -inf - -inf."""
    return np.where(peak == -np.inf, np.float32(0), peak)
