"""Layer and RMS normalisation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .arithmetic import chopped_to_bf16, rounded, running_sum, spans, tiled
from .model import Array, kernel, row_problem

EPS = 1e-5
Moments = tuple[Array, Array]


def plain_layernorm(x: Array, g: Array | int = 1, b: Array | int = 0) -> Any:
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPS) * g + b


def plain_rmsnorm(x: Array, g: Array | int = 1) -> Any:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPS) * g


LAYERNORM = {
    t: row_problem("y = layernorm(x, g, b, eps=1e-5)", t, plain_layernorm, vectors="gb")
    for t in ("f32", "bf16", "f16")
}
BARE_LAYERNORM = row_problem("y = layernorm(x, eps=1e-5)", "f32", plain_layernorm, n=(1, 128))
RMSNORM = {
    t: row_problem("y = rmsnorm(x, g, eps=1e-5)", t, plain_rmsnorm, vectors="g")
    for t in ("f32", "bf16", "f16")
}
CAST_RMSNORM = row_problem(
    "y = cast(rmsnorm(x, eps=1e-5), to='bf16') * g",
    "bf16",
    lambda x, g: rounded(plain_rmsnorm(x), "bf16") * g,
    vectors="g",
)
RESIDUAL_RMSNORM = row_problem(
    "y = rmsnorm(x + r, g, eps=1e-5)",
    "bf16",
    lambda x, r, g: plain_rmsnorm(x + r, g),
    matrices="xr",
    vectors="g",
)


def two_pass(x: Array, lost_degrees: int = 0) -> Moments:
    n = x.shape[-1]
    mean = running_sum(x) / n
    return mean, running_sum(np.square(x - mean[:, None])) / max(1, n - lost_degrees)


def welford(x: Array) -> Moments:
    mean = squares = np.zeros_like(x[:, 0])
    for count, column in enumerate(x.T, 1):
        delta = column - mean
        mean = mean + delta / count
        squares = squares + delta * (column - mean)
    return mean, squares / x.shape[-1]


def merged_tiles(x: Array, cross_term: bool = True) -> Moments:
    """Chan's merge of the moments of each tile."""
    mean, squares = x[:, :32].mean(-1), x[:, :32].var(-1) * min(32, x.shape[-1])
    for part in spans(x.shape[-1], 32)[1:]:
        count = part.stop - part.start
        delta = x[:, part].mean(-1) - mean
        mean = mean + delta * (count / part.stop)
        squares = squares + x[:, part].var(-1) * count
        if cross_term:
            squares = squares + delta * delta * (part.start * count / part.stop)
    return mean, squares / x.shape[-1]


def raw_moments(x: Array, least: float = -np.inf) -> Moments:
    mean = x.mean(-1)
    return mean, np.maximum((x * x).mean(-1) - mean * mean, least)


def padded_moments(x: Array) -> Moments:
    mean = x.mean(-1)
    return mean, np.square(tiled(x, 8) - mean[:, None, None]).sum((1, 2)) / x.shape[-1]


def rsqrt(variance: Array) -> Any:
    return 1 / np.sqrt(variance + EPS)


def rsqrt_eps_outside(variance: Array) -> Any:
    return 1 / (np.sqrt(variance) + EPS)


def rsqrt_eps_as_floor(variance: Array) -> Any:
    return 1 / np.sqrt(np.maximum(variance, EPS))


def rsqrt_estimate(variance: Array) -> Array:
    """The 11 bits of a hardware estimate, without the Newton step that should follow."""
    return rounded(rsqrt(variance), "tf32")


def layernorm(
    x: Array,
    g: Array | int = 1,
    b: Array | int = 0,
    moments: Callable[..., Moments] = two_pass,
    inverse: Callable[[Array], Any] = rsqrt,
    **options: Any,
) -> Any:
    mean, variance = moments(x, **options)
    return (x - mean[:, None]) * inverse(variance)[:, None] * g + b


def rmsnorm(
    x: Array,
    g: Array,
    inverse: Callable[[Array], Any] = rsqrt,
    squares: str = "f32",
    accumulator: str = "f32",
    before_gain: str = "f32",
) -> Any:
    lanes = running_sum(tiled(rounded(x * x, squares), 8).swapaxes(1, 2), accumulator)
    factor = inverse(lanes.sum(-1) * np.float32(1 / x.shape[-1]))
    return rounded(x * factor[:, None], before_gain) * g


ONE_PASS = "variance as E[x^2] - E[x]^2"

KERNELS = [
    kernel("layernorm_two_pass", LAYERNORM["f32"], layernorm),
    kernel("layernorm_two_pass_f16", LAYERNORM["f16"], layernorm),
    kernel("layernorm_welford", BARE_LAYERNORM, layernorm, moments=welford),
    kernel("layernorm_merged_bf16", LAYERNORM["bf16"], layernorm, moments=merged_tiles),
    kernel("rmsnorm_lanes", RMSNORM["f32"], rmsnorm),
    kernel("rmsnorm_lanes_bf16", RMSNORM["bf16"], rmsnorm),
    kernel("rmsnorm_divide_f16", RMSNORM["f16"], plain_rmsnorm),
    kernel("rmsnorm_cast_before_gain", CAST_RMSNORM, rmsnorm, before_gain="bf16"),
    kernel("rmsnorm_residual", RESIDUAL_RMSNORM, lambda x, r, g: rmsnorm(x + r, g)),
    kernel("layernorm_raw_moments", BARE_LAYERNORM, layernorm, ONE_PASS, moments=raw_moments),
    kernel(
        "layernorm_raw_moments_f16",
        LAYERNORM["f16"],
        layernorm,
        f"{ONE_PASS}, clamped at 0",
        moments=raw_moments,
        least=0,
    ),
    kernel("layernorm_unbiased", LAYERNORM["bf16"], layernorm, "divides by n - 1", lost_degrees=1),
    kernel(
        "layernorm_counts_padding",
        LAYERNORM["f32"],
        layernorm,
        "idle lanes add the squared mean to the variance",
        moments=padded_moments,
    ),
    kernel(
        "layernorm_no_cross_term",
        LAYERNORM["bf16"],
        layernorm,
        "merges tiles without the spread of their means",
        moments=merged_tiles,
        cross_term=False,
    ),
    kernel(
        "layernorm_eps_as_floor",
        LAYERNORM["f16"],
        layernorm,
        "eps is a floor, not a term",
        inverse=rsqrt_eps_as_floor,
    ),
    kernel(
        "rmsnorm_eps_outside",
        RMSNORM["bf16"],
        rmsnorm,
        "adds eps after the root",
        inverse=rsqrt_eps_outside,
    ),
    kernel("rmsnorm_estimate", RMSNORM["f32"], rmsnorm, "11-bit rsqrt", inverse=rsqrt_estimate),
    kernel("rmsnorm_f16_squares", RMSNORM["f16"], rmsnorm, "squares in f16", squares="f16"),
    kernel("rmsnorm_in_bf16", RMSNORM["bf16"], rmsnorm, "adds in bf16", accumulator="bf16"),
    kernel(
        "rmsnorm_truncating_store",
        RMSNORM["bf16"],
        lambda x, g: chopped_to_bf16(rmsnorm(x, g)),
        "truncates to bf16",
    ),
]
