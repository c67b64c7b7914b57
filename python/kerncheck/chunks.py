"""Bounds the memory of a user's own oracle by running it in slices."""

import functools
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .functions import Function


def _join(parts: list[Any], axis: int) -> Any:
    first = parts[0]
    if isinstance(first, tuple | list):
        return tuple(_join(list(column), axis) for column in zip(*parts, strict=True))
    if hasattr(first, "__torch_function__"):
        return importlib.import_module("torch").cat(parts, axis)
    namespace = first.__array_namespace__() if hasattr(first, "__array_namespace__") else np
    return namespace.concatenate(parts, axis)


def chunk_callable(
    function: Function,
    axis: int = 0,
    *,
    chunks: int = 8,
    size: int | None = None,
    args: Sequence[int | str] | None = None,
    out_axis: int | None = None,
) -> Function:
    """`function`, run on slices along `axis` whose results are joined along `out_axis`.

    There are at most `chunks` slices, or they are `size` long. `args` are the positions and
    keywords to slice; by default, every array that has the axis. One that is 1 long there is
    passed whole, since it broadcasts. The slices must not depend on each other: heads and batches
    do not, but the queries of a causal attention do, through their positions.
    """
    if chunks < 1 or (size is not None and size < 1):
        raise ValueError("chunks and size must be 1 or more")

    @functools.wraps(function)
    def in_slices(*positional: Any, **named: Any) -> Any:
        given: dict[int | str, Any] = dict([*enumerate(positional), *named.items()])
        having = [
            key
            for key, value in given.items()
            if -(rank := getattr(value, "ndim", 0)) <= axis < rank
        ]
        chosen = having if args is None else [key for key in args if key in given]
        if not chosen or set(chosen) - set(having):
            raise ValueError(f"the arguments to slice must be arrays that have an axis {axis}")
        lengths = {given[key].shape[axis] for key in chosen} - {1} or {1}
        if len(lengths) > 1:
            raise ValueError(
                f"the arguments have sizes {sorted(lengths)} along axis {axis}; choose with args="
            )
        (length,) = lengths
        step = size or max(-(-length // chunks), 1)
        parts = []
        for start in range(0, max(length, 1), step):
            cut = dict(given)
            for key in chosen:
                if given[key].shape[axis] == length:
                    before = (slice(None),) * (axis % given[key].ndim)
                    cut[key] = given[key][(*before, slice(start, start + step))]
            parts.append(
                function(
                    *(cut[i] for i in range(len(positional))), **{key: cut[key] for key in named}
                )
            )
        return _join(parts, axis if out_axis is None else out_axis)

    return in_slices
