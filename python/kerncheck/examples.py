"""Turns example arguments into shapes that vary, for `check(like=...)`."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .arrays import dtype_name, to_numpy
from .functions import Function
from .notation import NAME
from .pairs import Pair
from .standalone.calls import example_arguments, is_tensor, leaves_of

_LEAST_TOP = 64


class Example:
    """One call's arguments. Each tensor among them becomes an input, and all else is passed as it
    is."""

    def __init__(self, like: Any, keywords: Mapping[str, Any], function: Function):
        args, keywords = example_arguments(like, keywords)
        try:
            given = list(
                inspect.signature(getattr(function, "forward", function)).parameters.values()
            )
        except (TypeError, ValueError):
            given = []
        names = [p.name for p in given if p.kind < p.VAR_POSITIONAL]
        self.tensors: dict[str, Any] = {}
        self._names: dict[int, str] = {}  # Of the dimensions, by their sizes in the example.
        for place, (name, value) in enumerate(
            [
                *zip([*names, *[""] * len(args)], args, strict=False),
                *keywords.items(),
            ]
        ):
            found = list(filter(is_tensor, leaves_of(value)))
            stem = name if re.fullmatch(NAME, name) and name[0] != "_" else f"x{place}"
            self.tensors |= {
                stem + (f"_{i}" if found[0] is not value else ""): x for i, x in enumerate(found)
            }
        if not self.tensors:
            raise ValueError("like must hold at least one tensor")

    def fill_in(self, pair: Pair) -> None:
        """Gives the pair its shapes and dtypes, and ranges and layouts where the caller has given
        none."""
        package = (
            type(next(iter(self.tensors.values()))).__module__.partition(".")[0].removesuffix("lib")
        )
        pair.hint = pair.hint or package
        pair.dtypes = {name: dtype_name(x.dtype) for name, x in self.tensors.items()}
        pair.shapes, dims = self._shapes(pair.accepts)
        pair.dims = dims | dict(pair.dims)
        pair.strides = pair.strides or ("" if package == "jax" else "any")
        keys = self._keys()
        pair.tensors = keys | {
            name: keys.get(name, {}) | dict(own) for name, own in pair.tensors.items()
        }

    def _shapes(
        self, accepts: Callable[[list[Sequence[int]]], bool]
    ) -> tuple[dict[str, list[int | str]], dict[str, Any]]:
        """The shapes, and the dimensions that they name. `accepts` says whether the reference takes
        some shapes.

        Axes of one size share a dimension. It stays fixed if it is 1, or if the reference takes no
        other size."""
        sizes = list(
            dict.fromkeys(size for x in self.tensors.values() for size in x.shape if size > 1)
        )
        current, dims, names = {size: size for size in sizes}, {}, {}

        def takes(size: int, other: int) -> bool:
            return accepts(
                [
                    [(current | {size: other}).get(own, own) for own in x.shape]
                    for x in self.tensors.values()
                ]
            )

        # The largest go first, and stay small, so that the other trials are quick.
        for size in sorted(sizes, reverse=True):
            for step in 1, 2, 4, 8, 16, 32, 64:
                if size % step == 0 and all(takes(size, step * count) for count in (1, 2, 3, 5)):
                    names[size] = f"n{sizes.index(size)}"
                    ends = (step, max(2 * size, _LEAST_TOP, 5 * step))
                    dims[names[size]] = ends if step == 1 else {"range": ends, "multiple_of": step}
                    current[size] = min(size, 3 * step)
                    break
        self._names = names
        return {
            name: [names.get(size, int(size)) for size in x.shape]
            for name, x in self.tensors.items()
        }, dict(sorted(dims.items()))

    def _keys(self) -> dict[str, dict[str, Any]]:
        """Integers keep to their example's range, and below each size that they were below."""
        keys = {}
        for name, x in self.tensors.items():
            if dtype_name(x.dtype)[0] not in "iu" or 0 in x.shape:
                continue
            values = to_numpy(x)
            low, high = int(values.min()), int(values.max())
            limits = [
                dim if size == high else f"{dim} - 1"
                for size, dim in self._names.items()
                if size >= high
            ]
            top = functools.reduce("min({}, {})".format, limits, str(high))
            is_sentinel = low < -1 and values[values != low].min(initial=0) >= 0
            keys[name] = {"range": [0 if is_sentinel else f"min({low}, {top})", top]} | (
                {"also": [low]} if is_sentinel else {}
            )
        return keys
