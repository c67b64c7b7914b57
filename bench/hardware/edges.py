"""The values of each type at which instructions tend to go wrong, the likeliest first."""

import math
from functools import cache

import numpy as np

from bench.hardware.formats import FLOATS, Float, Words, width


def _integer_edges(bits: int) -> list[int]:
    top = 1 << (bits - 1)
    # 2^k + 1 and 2^k + 3 are ties for a float of k digits.
    powers = [1 << k for k in (8, 7, 15, 16, 23, 24, 31, 32, 11, 53) if k < bits]
    near = [sign * (p + step) for step in (0, -1, 1, 3) for sign in (1, -1) for p in powers]
    return [value % (2 * top) for value in (0, 1, -1, top, top - 1, 2, -2, top + 1, 3, *near)]


def _landmarks() -> list[float]:
    """Where a conversion ties, overflows or underflows, and where an approximation changes."""
    values = [0.5, 1.5, 2.5, math.pi, 126, 128, 149, 150, 2.0**126]
    values += [2.0**k for k in (7, 8, 15, 16, 31, 32, 63, 64)]
    for to in (*map(FLOATS.__getitem__, ("e4m3", "e5m2", "f16", "bf16", "f32")), Float(8, 10)):
        least, normal, most = to.decode(np.array([1, 1 << to.mantissa_bits, to.largest], np.uint64))
        tie = 2.0 ** -(to.mantissa_bits + 1)
        values += [1 + tie, 1 + 3 * tie, least / 2, least * 1.5, normal - least / 2]
        values += [most, most + float(to.ulp(most)) / 2]
    return values


def _float_edges(of: Float) -> list[int]:
    one, half, three = map(int, of.encode([1.0, 0.5, 3.0]))
    normal, infinity, minus = 1 << of.mantissa_bits, of.largest + 1, of.sign
    tie = int(of.encode(2.0 ** -(of.mantissa_bits + 1)))
    quiet, signalling = infinity | normal >> 1, infinity | 1
    first = [0, minus, one, minus | one, infinity, quiet, minus | 1, of.largest, minus | infinity]
    first += [1, normal, normal - 1, minus | signalling, one + 1, one - 1, tie, half]
    first += [minus | of.largest, minus | normal, minus | tie, three, minus | (one + 1), minus - 1]
    marks = map(int, of.encode(_landmarks()))
    return first + [
        max(0, mark + step) | sign for mark in marks for step in (0, -1, 1) for sign in (0, minus)
    ]


@cache
def edges(element: str) -> Words:
    if element in FLOATS:
        values = _float_edges(FLOATS[element])
    elif element == "pred":
        values = [0, 1]
    elif element in ("count", "field"):
        values = [0, 1, 31, 32, 63, 64, 255, 16, 33, 15, 17, 65, 8, 128]
        if element == "count":  # The ISA restricts a bit field's start and length to a byte.
            values += [256, 257, 1 << 16, 1 << 31, (1 << 32) - 1]
    else:
        values = _integer_edges(width(element))
    return np.array(list(dict.fromkeys(values)), np.uint64)
