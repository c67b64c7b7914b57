"""What can be told about a weight that a model holds only as codes."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from .grid import Grid, floats

_LEAST_CHANNELS = 8
_SAMPLE = 4096
_LEAST_CODES = 64


def true_axis(codes: Array, grid: Grid) -> int | None:
    """The axis along which codes were scaled, if that is clearly not the grid's. A quantizer gives
    each channel the scale that takes its largest value to the last code."""
    if len(grid.axes) != 1 or np.ptp(grid.scale) == 0:
        return None
    [declared] = grid.axes
    if grid.blocks[declared] > 1 or codes.shape[declared] < _LEAST_CHANNELS:
        return None
    rivals = [i for i, n in enumerate(codes.shape) if n == codes.shape[declared] and i != declared]
    if not rivals:
        return None
    middle = grid.zero.flat[0] if np.ptp(grid.zero) == 0 else (grid.least + grid.most) / 2
    reach = np.abs(floats(codes) - middle)
    last = reach.max() * 0.99

    def full(axis: int) -> float:
        peaks = reach.max(tuple(i for i in range(reach.ndim) if i != axis))
        return float(np.mean(peaks[peaks > 0] >= last)) if last else 0

    best = max(rivals, key=full)
    return best if full(best) >= 0.98 and full(declared) <= 0.85 else None


def original(rounded: Array, codes: Array, weights: Sequence[Array]) -> Array | None:
    """The float weight that was quantized. If the scale or the zero point is so wrong that the
    signs have changed, the codes still show them."""
    found = _with_signs_of(rounded, weights)
    if found is None and codes.size >= _LEAST_CODES:
        found = _with_signs_of(floats(codes) - np.median(floats(codes)), weights, 0.95)
    return found


def _with_signs_of(rounded: Array, weights: Sequence[Array], share: float = 0.97) -> Array | None:
    """It may be stored transposed. Names change when a model is quantized, so it is known by its
    signs."""
    places = np.unravel_index(
        np.random.default_rng(0).integers(0, rounded.size, _SAMPLE), rounded.shape
    )
    sample = rounded[places]

    def agreement(weight: Array) -> float:
        return float(np.mean((np.sign(floats(weight[places])) == np.sign(sample))[sample != 0]))

    forms = [form for weight in weights for form in (weight, weight.T)]
    fitting = [form for form in forms if form.shape == rounded.shape and sample.any()]
    alike = [floats(form) for form in fitting if agreement(form) > share]
    return min(alike, key=lambda form: np.abs(form[places] - sample).sum(), default=None)


def folded(weight: Array, gain: Array, variance: Array, epsilon: float) -> Array:
    """A weight with the batch norm after it folded in."""
    factor = floats(gain) / np.sqrt(floats(variance) + epsilon)
    return floats(weight * factor.reshape(-1, *[1] * (weight.ndim - 1)))
