"""Measures the error of one quantized tensor or one layer, beside what the step sizes predict."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..wire import Head
from .grid import Grid, floats
from .probing import Replay

_HUGE = 1e30  # JSON has no infinity.


def finite(number: Any) -> float:
    return _HUGE if math.isnan(number) else max(min(float(number), _HUGE), -_HUGE)


def rms(array: Array) -> float:
    flat = array.ravel()
    return math.sqrt(np.einsum("i,i->", flat, flat, dtype=np.float64) / max(flat.size, 1))


def share(part: float, whole: float) -> float:
    return finite(part / whole) if whole else 0 if part == 0 else _HUGE


def distance(got: Array, wanted: Array) -> float:
    """Equal infinities, and two NaNs, do not differ."""
    is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    return rms(np.where(is_same, 0, got - wanted))


def size_of(array: Array) -> float:
    return rms(np.where(np.isfinite(array), array, 0))


def float_noise(dtype: str) -> float:
    """The relative error that a few roundings to a float dtype leave."""
    return {"bfloat16": 2.0**-7, "float16": 2.0**-10}.get(dtype, 1e-5)


def rounding(exact: Array, rounded: Array, grid: Grid, dtype: str) -> Head:
    """The fields of the core's TracedRounding, but for those that name values."""
    low, high = grid.ends()
    inside = np.clip(exact, low, high)
    exact = np.where(np.isfinite(exact), exact, inside)  # A mask's infinity is meant to be clipped.
    step = grid.step(exact)
    beyond = exact - inside
    signal = rms(exact)
    worst = np.unravel_index(np.abs(beyond).argmax(), exact.shape)
    reach = (np.maximum(inside, 0) / (high - low)).max() - (
        np.minimum(inside, 0) / (high - low)
    ).min()
    return {
        "format": grid.format,
        "low": finite(np.broadcast_to(low, exact.shape)[worst]),
        "high": finite(np.broadcast_to(high, exact.shape)[worst]),
        "peak": finite(exact[worst]),
        "clipped": float(np.mean(np.abs(beyond) > step * 0.51)),
        "clipping_error": share(rms(beyond), signal),
        "error": share(distance(rounded, exact), signal),
        "predicted": share(rms(step[exact != 0]) * math.sqrt(np.mean(exact != 0) / 12), signal)
        + float_noise(dtype),
        "span": 1 if grid.is_natural() or grid.is_dynamic else finite(reach),
        "is_one_row": exact.size == max(exact.shape, default=1),
    }


def layer(
    apply: Replay,
    operands: Sequence[Array],
    losses: Sequence[Array | None],
    steps: Sequence[Array | None],
    actual: Array | None,
) -> tuple[float, float, float]:
    """A product's error, the error that noise of the step sizes gives it, and how far the actual
    result is from the product of the quantized operands."""
    random = np.random.default_rng(0)

    def with_noise(x: Array, step: Array) -> Array:
        # A zero is on every grid.
        return floats(x + (random.random(x.shape, np.float32) - 0.5) * step * (x != 0))

    got = floats(apply(list(operands)))
    noisy = [x if s is None else with_noise(x, s) for x, s in zip(operands, steps, strict=True)]
    predicted = distance(floats(apply(noisy)), got)
    del noisy
    ideal = got
    if any(loss is not None for loss in losses):
        exact = [x if d is None else floats(x + d) for x, d in zip(operands, losses, strict=True)]
        ideal = floats(apply(exact))
    result = got if actual is None else floats(actual)
    signal = size_of(ideal)
    return (
        share(distance(result, ideal), signal),
        share(predicted, signal),
        share(distance(result, got), signal),
    )
