"""Finds out what an op does by running it on made-up operands, so that no op is known by name.

An op only moves elements if it commutes with any function of them. So it is run on random values,
and again on a fixed permutation of those values, and the two results are compared."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Array
from .grid import floats

# Runs an op again, with these float32 arrays in place of the operands that hold its data.
Replay = Callable[[list[Array]], Array]
Shapes = Sequence[tuple[int, ...]]

# Every float of 16 bits holds these exactly, and they differ in their upper 16 bits.
_VALUES = floats(
    [s * (1 + m / 8) * 2.0**e for s in (1, -1) for e in range(-6, 10) for m in range(8)]
)
_OTHERS = np.random.default_rng(0).permutation(_VALUES)
_PLACES = np.full(1 << 16, -1, np.int16)
_PLACES[_VALUES.view(np.uint32) >> 16] = np.arange(_VALUES.size)
# A few elements may pass by luck, so a small result is probed several times.
_LEAST_ELEMENTS = 24


def copied_operands(replay: Replay, shapes: Shapes) -> list[int]:
    """Which operands an op copies its elements from. None, if it computes any element."""
    random = np.random.default_rng(1)
    # Each operand draws from its own share of the values, so a copy tells where it came from.
    count = min(len(shapes), _VALUES.size // 4)
    used: set[int] = set()
    seen = 0
    while seen < _LEAST_ELEMENTS:
        places = [
            random.integers(0, _VALUES.size // count, shape, np.uint8) * np.uint8(count)
            + np.uint8(which % count)
            for which, shape in enumerate(shapes)
        ]
        try:
            first, second = (
                floats(replay([np.asarray(table[place]) for place in places])).ravel()
                for table in (_VALUES, _OTHERS)
            )
        except Exception:
            return []  # A copy would not mind what the values are.
        if first.shape != second.shape or not first.size:
            return []
        place = _PLACES[first.view(np.uint32) >> 16]
        is_copy = (place >= 0) & (_VALUES[place] == first) & (_OTHERS[place] == second)
        # What stays the same is a fill, such as padding. A maximum with zero fails below, since it
        # is zero at other places in the second run.
        if not np.all(is_copy | (first == second) | (np.isnan(first) & np.isnan(second))):
            return []
        used |= set(np.flatnonzero(np.bincount(place[is_copy] % count)).tolist())
        seen += first.size
    return [which for which in range(len(shapes)) if which % count in used]


def mixes(replay: Replay, shapes: Shapes, which: int) -> bool:
    """Whether one element of an operand reaches more results than broadcasting explains, as in a
    product. It is true of an op that cannot be probed."""
    random = np.random.default_rng(2)
    # They are small, since a saturated tanh after the product would hide the change.
    operands = [floats(random.uniform(0.01, 0.02, shape)) for shape in shapes]
    try:
        before = np.array(replay([x.copy() for x in operands]))
        operands[which].flat[operands[which].size // 2] = 1
        changed = np.count_nonzero(replay(operands) != before)
    except Exception:
        return True
    size = math.prod(shapes[which])
    return bool(before.size < size or changed > before.size // size)
