"""The operands of a form: a row for each thread, and a column for each input."""

import zlib
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.random import Generator

from bench.hardware.edges import edges
from bench.hardware.form import WARP
from bench.hardware.formats import FLOATS, Words, split, width

# In these first cases a matrix holds small integers, whose sums no order or rounding can change.
EXACT_CASES = 2 * WARP


def _bits(rng: Generator, cases: int, bits: int) -> Words:
    return rng.integers(0, 1 << bits, cases, np.uint64)


def _some_shift(rng: Generator, cases: int, bits: int) -> Words:
    return np.where(rng.random(cases) < 0.5, rng.integers(0, bits, cases, np.uint64), 0)


def _random(rng: Generator, cases: int, element: str) -> Words:
    if element in ("count", "field", "pred"):
        return rng.integers(0, 2 if element == "pred" else 70, cases, np.uint64)
    # Low zeros make ties and exact results, which uniform bits almost never give.
    if of := FLOATS.get(element):
        moderate = of.encode(rng.normal(size=cases) * 2.0 ** rng.integers(-4, 9, cases))
        words = np.where(rng.random(cases) < 0.6, moderate, _bits(rng, cases, of.bits))
        zeros = _some_shift(rng, cases, of.mantissa_bits)
        return words >> zeros << zeros
    bits = width(element)
    zeros = _some_shift(rng, cases, bits)
    words = _bits(rng, cases, bits) >> zeros << zeros >> _some_shift(rng, cases, bits)
    return np.where(rng.random(cases) < 0.25, ~words & ((1 << bits) - 1), words)


def _mixed(rng: Generator, cases: int, element: str, share_of_edges: float = 0.3) -> Words:
    chosen = rng.choice(edges(element), cases)
    return np.where(rng.random(cases) < share_of_edges, chosen, _random(rng, cases, element))


def _tile(rng: Generator, cases: int, element: str) -> Words:
    """Each warp has a regime of its own, since one NaN or huge term would hide a whole row."""
    of = FLOATS[element]
    normal = rng.normal(size=cases)
    small = of.encode(rng.integers(-3, 4, cases).astype(float))
    regimes = [small] * (EXACT_CASES // WARP) + [
        of.encode(normal),
        of.encode(np.abs(normal)),
        of.encode(normal * 2.0 ** rng.integers(-7, 6, cases)),
        of.encode(normal * 2.0 ** rng.choice([of.min_exponent, 0], cases)),
        np.where(rng.random(cases) < 0.05, rng.choice(edges(element)[:16], cases), small),
        np.where(rng.random(cases) < 0.1, _random(rng, cases, element), of.encode(normal * 0)),
    ]
    return np.asarray(np.choose(np.arange(cases) // WARP % len(regimes), regimes))


def _mostly_uniform(rng: Generator, cases: int, element: str) -> Words:
    """Votes and matches turn on whether a whole warp agrees."""
    pools = _mixed(rng, 3 * cases // WARP, element).reshape(-1, 3)
    strays = rng.random((len(pools), WARP)) < rng.choice([0, 0.04, 0.7], (len(pools), 1))
    return np.take_along_axis(pools, strays * rng.integers(1, 3, strays.shape), 1).ravel()


def _members(rng: Generator, cases: int) -> Words:
    """Splits each warp in two, and gives each lane the mask of its own part."""
    masks = _mixed(rng, cases // WARP, "b32").repeat(WARP)
    inside = masks >> (np.arange(cases, dtype=np.uint64) % WARP) & 1
    return np.where(inside, masks, masks ^ 0xFFFFFFFF)


def _lanes(rng: Generator, cases: int) -> Words:
    return np.argsort(rng.random((cases // WARP, WARP))).ravel().astype(np.uint64)


_SPECIAL: dict[str, Callable[[Generator, int], Words]] = {
    "bits": lambda rng, cases: _bits(rng, cases, 32),
    "control": lambda rng, cases: _bits(rng, cases, 13) & np.uint64(0x1F1F),
    "members": _members,
    "lane": _lanes,
}


def _column(rng: Generator, cases: int, kind: str) -> Words:
    if kind in _SPECIAL:
        return _SPECIAL[kind](rng, cases)
    if kind.startswith("warp_"):
        return _mostly_uniform(rng, cases, kind.removeprefix("warp_"))
    return (_tile if kind.startswith("tile_") else _mixed)(rng, cases, split(kind)[0])


def _one_element_each(rng: Generator, cases: int, kinds: tuple[str, ...]) -> Words:
    table = np.zeros((cases, len(kinds)), np.uint64)
    for i, kind in enumerate(kinds):
        table[:, i] = _column(rng, cases, kind)
    plain = [i for i, k in enumerate(kinds) if k not in (*_SPECIAL, "pred") and "_" not in k][:3]
    if not plain:
        return table
    most = int((0.625 * cases) ** (1 / len(plain)))
    grids = np.meshgrid(*(edges(split(kinds[i])[0])[:most] for i in plain))
    for i, grid in zip(plain, grids, strict=True):
        table[: grid.size, i] = grid.ravel()
    if len(plain) > 1 and kinds[a := plain[0]] == kinds[b := plain[1]]:
        # Equal, neighbouring and opposite operands, for comparisons and cancellation.
        sign = 1 << (width(kinds[a]) // split(kinds[a])[1] - 1)
        flips = rng.choice(np.array([0, 1, sign, sign | 1], np.uint64), cases // 16)
        table[-len(flips) :, b] = table[-len(flips) :, a] ^ flips
    return table


@cache
def operands(kinds: tuple[str, ...], cases: int) -> Words:
    """Forms with the same inputs share them, which keeps a recording small."""
    rng = np.random.default_rng(zlib.crc32(" ".join(kinds).encode()))
    table = _one_element_each(rng, cases, kinds)
    for position in range(1, max((split(kind)[1] for kind in kinds), default=1)):
        more = _one_element_each(rng, cases, kinds)
        for i, kind in enumerate(kinds):
            if position < (count := split(kind)[1]):
                # Otherwise both halves would hold the same edge, and a swap would not show.
                column = more[:, i] if kind.startswith("tile_") else more[::-1, i]
                table[:, i] |= column << (position * width(kind) // count)
    return table
