"""Finds formulas for the shapes of a function's results, by calling it at a few sizes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .notation import Shape, least_size

Shapes = list[tuple[int, ...]]

# The dimensions get sizes this far above their least, so that no two formulas agree by chance.
_STEPS = (0, 1, 2, 5, 3, 8, 13, 4, 21, 6, 11, 34)
_TRIALS = 8


def _trial_sizes(dims: Mapping[str, Any], trial: int) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for place, (name, allowed) in enumerate(dims.items()):
        step = _STEPS[trial * (place + 1) % len(_STEPS)]
        if isinstance(allowed, Mapping) and "one_of" in allowed:
            sizes[name] = allowed["one_of"][step % len(allowed["one_of"])]
            continue
        unit = allowed.get("multiple_of", 1) if isinstance(allowed, Mapping) else 1
        ends = allowed["range"] if isinstance(allowed, Mapping) else allowed
        top = least_size(ends[-1] if isinstance(ends, list | tuple) else ends, sizes) // unit * unit
        is_last = trial == _TRIALS - 1 and top <= 1024  # It shows a size that levels off.
        sizes[name] = top if is_last else min(least_size(allowed, sizes) + step * unit, top)
    return sizes


def small_sizes(dims: Mapping[str, Any]) -> dict[str, int]:
    """Sizes a little above the least."""
    return _trial_sizes(dims, 1)


def fit(
    shapes_at: Callable[[Mapping[str, int]], Shapes | None],
    dims: Mapping[str, Any],
    input_shapes: Sequence[Shape],
) -> list[Shape | None]:
    """A shape over `dims` for each result, or None where no simple formula fits every trial.
    `shapes_at` gives the results' shapes for some sizes, or None if the function refuses those."""
    trials = [_trial_sizes(dims, trial) for trial in range(_TRIALS if dims else 1)]
    seen = [(sizes, shapes) for sizes in trials if (shapes := shapes_at(sizes))]
    named = list(
        dict.fromkeys([*dims, *(s for shape in input_shapes for s in shape if isinstance(s, str))])
    )
    products = [f"({a}) * ({b})" for a, b in itertools.combinations_with_replacement(named, 2)]

    def formula(result: int, axis: int) -> int | str | None:
        options: list[int | str] = [*named, seen[0][1][result][axis], *products]
        for option in options:
            if all(least_size(option, sizes) == shapes[result][axis] for sizes, shapes in seen):
                return option
        return None

    fitted: list[Shape | None] = []
    for result, first in enumerate(seen[0][1]):
        has_one_rank = all(len(shapes[result]) == len(first) for _, shapes in seen)
        sizes = [formula(result, axis) for axis in range(len(first))] if has_one_rank else [None]
        known = [size for size in sizes if size is not None]
        fitted.append(known if len(known) == len(sizes) else None)
    return fitted
