"""Ordering, indexing and convolution."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .arithmetic import rounded, tiled
from .model import DTYPES, Array, Problem, Shape, kernel, row_problem

K, SEGMENTS = 4, 8


def descending(x: Array) -> Array:
    """Indices from the largest down; NaN counts as largest, and later equals come first."""
    return np.argsort(x, -1, kind="stable")[:, ::-1]


def add_rows(x: Array, i: Array, u: Array) -> Array:
    x = x.copy()
    np.add.at(x, i, u)
    return x


def put_rows(x: Array, i: Array, u: Array) -> Array:
    x = x.copy()
    x[i] = u
    return x


def plain_conv(x: Array, w: Array, stride: int = 1) -> Any:
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.einsum("bchwij,ocij->bohw", windows[:, :, ::stride, ::stride], w)


def plain_causal_conv(x: Array, w: Array) -> Any:
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (3, 0)]), 4, 2)
    return np.einsum("bctj,cj->bct", windows, w[:, 0])


def scatter_problem(op: str, dtype: str) -> Problem:
    return Problem(
        f"y = {op}(x, i, u, axis=0)",
        {"x": ("n", "d"), "i": ("k",), "u": ("k", "d")},
        {"n": (1, 64), "k": (1, 64), "d": (1, 16)},
        {"x": dtype, "i": "i32", "u": dtype},
        (dtype,),
        {"n": 64, "k": 48, "d": 16},
        put_rows if op == "scatter" else add_rows,
        indices={"i": "n"},
        free_ties=op == "scatter",
    )


def conv_problem(dtype: str, stride: int) -> Problem:
    return Problem(
        f"y = conv(x, w, stride=[{stride}, {stride}], padding=[1, 1])",
        {"x": ("b", "c", "rows", "cols"), "w": ("o", "c", 3, 3)},
        {"b": (1, 2), "c": (1, 8), "rows": (1, 12), "cols": (1, 12), "o": (1, 8)},
        {"x": dtype, "w": dtype},
        (dtype,),
        {"b": 2, "c": 8, "rows": 12, "cols": 12, "o": 8},
        lambda x, w: plain_conv(x, w, stride),
        {"w": {"finite": True}},
    )


def gather_problem(rows: int | str, **extra: Any) -> Problem:
    shapes: dict[str, Shape] = {"x": (rows, "d"), "i": ("k",)}
    dims = {"k": (1, 64), "d": (1, 16)} | ({rows: (1, 512)} if isinstance(rows, str) else {})
    size = {d: high for d, (_, high) in dims.items()}
    spec, dtypes = "y = gather(x, i, axis=0)", {"x": "bf16", "i": "i32"}
    return Problem(spec, shapes, dims, dtypes, ("bf16",), size, lambda x, i: x[i], **extra)


ARGMAX = row_problem("y = argmax(x)", "bf16", lambda x: x.argmax(-1), out="i32", free_ties=True)
FIRST_ARGMAX = row_problem("y = argmax(x, ties='first')", "bf16", lambda x: x.argmax(-1), out="i32")
ARGSORT = row_problem("y = argsort(x)", "f32", np.argsort, out="i32", free_ties=True)
SORT = row_problem("y = sort(x, descending=true)", "f16", lambda x: np.sort(x)[:, ::-1])
TOPK = row_problem(f"y = topk(x, k={K})", "f32", lambda x: np.sort(x)[:, ::-1][:, :K], n=(K, 512))
ARGTOPK = row_problem(
    f"y = argtopk(x, k={K})",
    "bf16",
    lambda x: np.argsort(-x, kind="stable")[:, :K],
    out="i32",
    n=(K, 512),
    free_ties=True,
)
GATHER = gather_problem("n", indices={"i": "n"})
SIGNED_GATHER = gather_problem(16, tensors={"i": {"range": (-16, 15)}})
SCATTER = scatter_problem("scatter", "f32")
SCATTER_ADD = {t: scatter_problem("scatter_add", t) for t in ("f32", "bf16")}
SEGMENT_SUM = Problem(
    f"y = segment_sum(x, ids, segments={SEGMENTS}, axis=0)",
    {"x": ("n", "d"), "ids": ("n",)},
    {"n": (1, 128), "d": (1, 16)},
    {"x": "f32", "ids": "i32"},
    ("f32",),
    {"n": 128, "d": 16},
    lambda x, ids: add_rows(np.zeros((SEGMENTS, x.shape[1]), x.dtype), ids, x),
    {"ids": {"range": (0, SEGMENTS - 1), "sorted": True}},
)
CONV, STRIDED_CONV = conv_problem("f32", 1), conv_problem("bf16", 2)
CAUSAL_CONV = Problem(
    "y = conv(x, w, padding=[3, 0], groups=4)",
    {"x": ("b", 4, "t"), "w": (4, 1, 4)},
    {"b": (1, 4), "t": (1, 128)},
    {"x": "f16", "w": "f16"},
    ("f16",),
    {"b": 4, "t": 128},
    plain_causal_conv,
    {"w": {"finite": True}},
)


def tiled_argmax(x: Array, last_tile_wins: bool = False) -> Any:
    tiles = tiled(x, 32, -np.inf)
    peaks = tiles.max(-1)
    best = descending(peaks)[:, 0] if last_tile_wins else peaks.argmax(-1)
    return best * 32 + tiles[np.arange(len(x)), best].argmax(-1)


def merged_topk(x: Array, per_tile: int = K) -> Array:
    finalists = np.sort(tiled(x, 32, -np.inf))[..., -per_tile:].reshape(len(x), -1)
    return np.sort(x if x.shape[-1] <= 32 else finalists)[:, ::-1][:, :K]


def argtopk_by_lookup(x: Array) -> Any:
    top = merged_topk(x)[..., None]
    return ((x[:, None] == top) | (np.isnan(x[:, None]) & np.isnan(top))).argmax(-1)


def argtopk_by_masking(x: Array) -> Array:
    picks = []
    for _ in range(K):
        picks.append(x.argmax(-1))
        x[np.arange(len(x)), picks[-1]] = -np.inf
    return np.stack(picks, -1)


def gather_with_bf16_index(x: Array, i: Array) -> Any:
    return x[np.minimum(rounded(i, "bf16").astype(np.int32), len(x) - 1)]


def atomic_add(x: Array, i: Array, u: Array, accumulator: str = "f32") -> Array:
    order = np.argsort(np.arange(len(i)) % 5, kind="stable")[::-1]
    wide = DTYPES[accumulator]
    return add_rows(x.astype(wide), i[order], u[order].astype(wide))


def sum_runs(x: Array, ids: Array, clear_empty: bool = True) -> Array:
    edges = ids.searchsorted(np.arange(SEGMENTS + 1))
    sums = np.add.reduceat(np.concatenate([x, np.zeros_like(x[:1])]), edges[:-1])
    return np.where((clear_empty & (np.diff(edges) == 0))[:, None], 0, sums)


def sum_by_prefix_differences(x: Array, ids: Array) -> Array:
    prefix = np.concatenate([np.zeros_like(x[:1]), x.cumsum(0)])
    return np.diff(prefix[ids.searchsorted(np.arange(SEGMENTS + 1))], axis=0)


def im2col(
    x: Array, w: Array, stride: int = 1, same: bool = False, mode: Any = "constant", to: str = "f32"
) -> Any:
    # TensorFlow's SAME puts less padding in front when the stride divides the length.
    before = [0 if same and n % stride == 0 else 1 for n in x.shape[2:]]
    padded = np.pad(x, [(0, 0), (0, 0), *((p, 2 - p) for p in before)], mode)
    windows = sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::stride, ::stride]
    columns = windows.transpose(0, 2, 3, 1, 4, 5).reshape(-1, w[0].size)
    y = rounded(columns, to) @ rounded(w.reshape(len(w), -1), to).T
    return y.reshape(len(x), *windows.shape[2:4], len(w)).transpose(0, 3, 1, 2)


def causal_taps(x: Array, w: Array, halo: int = 3) -> Array:
    y, t = np.zeros_like(x), np.arange(x.shape[-1])
    for lag in range(4):
        loaded = (t >= lag) & (t % 64 + halo >= lag)
        y += np.where(loaded, np.roll(x, lag, -1), 0) * w[:, :, 3 - lag]
    return y


KERNELS = [
    kernel("argmax_last", ARGMAX, lambda x: x.shape[-1] - 1 - x[:, ::-1].argmax(-1)),
    kernel("argmax_first_tiled", FIRST_ARGMAX, tiled_argmax),
    kernel("argsort_unstable", ARGSORT, lambda x: x.shape[-1] - 1 - np.argsort(x[:, ::-1])),
    kernel("sort_descending", SORT, lambda x: np.take_along_axis(x, descending(x), -1)),
    kernel("topk_merged", TOPK, merged_topk),
    kernel("argtopk_last_first", ARGTOPK, lambda x: descending(x)[:, :K]),
    kernel(
        "gather_flat", GATHER, lambda x, i: x.take(i[:, None] * x.shape[1] + np.arange(x.shape[1]))
    ),
    kernel("gather_wrapping", SIGNED_GATHER, lambda x, i: x[i % len(x)]),
    kernel("scatter_first_wins", SCATTER, lambda x, i, u: put_rows(x, i[::-1], u[::-1])),
    kernel("scatter_add_shuffled", SCATTER_ADD["f32"], atomic_add),
    kernel(
        "scatter_add_updates_first",
        SCATTER_ADD["bf16"],
        lambda x, i, u: atomic_add(np.zeros_like(x), i, u) + x,
    ),
    kernel("segment_sum_runs", SEGMENT_SUM, sum_runs),
    kernel("conv_im2col", CONV, im2col),
    kernel("conv_strided_bf16", STRIDED_CONV, im2col, stride=2),
    kernel("conv_causal_depthwise", CAUSAL_CONV, causal_taps),
    kernel(
        "argmax_wrong_ties",
        FIRST_ARGMAX,
        tiled_argmax,
        "a later tile wins a tie",
        last_tile_wins=True,
    ),
    kernel(
        "argmax_from_zero",
        ARGMAX,
        lambda x: np.maximum(x, 0).argmax(-1),
        "the running maximum starts at 0",
    ),
    kernel(
        "argsort_short_keys",
        ARGSORT,
        lambda x: np.argsort((x.view(np.uint32) & 0xFFFFFE00).view(np.float32), kind="stable"),
        "packs the index over the low bits of the key",
    ),
    kernel("topk_few_finalists", TOPK, merged_topk, "keeps k - 1 from each tile", per_tile=K - 1),
    kernel("argtopk_by_lookup", ARGTOPK, argtopk_by_lookup, "repeats an index under ties"),
    kernel("argtopk_by_masking", ARGTOPK, argtopk_by_masking, "repeats an index among -inf"),
    kernel("gather_bf16_index", GATHER, gather_with_bf16_index, "passes the index through bf16"),
    kernel(
        "gather_clamping",
        SIGNED_GATHER,
        lambda x, i: x[np.maximum(i, 0)],
        "clamps negative indices",
    ),
    kernel(
        "scatter_add_racing",
        SCATTER_ADD["f32"],
        lambda x, i, u: put_rows(x, i, x[i] + u),
        "drops all but one of the updates to a row",
    ),
    kernel(
        "scatter_add_in_bf16", SCATTER_ADD["bf16"], atomic_add, "adds in bf16", accumulator="bf16"
    ),
    kernel(
        "segment_sum_empty",
        SEGMENT_SUM,
        sum_runs,
        "an empty segment gets the next one's first row",
        clear_empty=False,
    ),
    kernel(
        "segment_sum_by_prefixes",
        SEGMENT_SUM,
        sum_by_prefix_differences,
        "a large segment swamps those after it",
    ),
    kernel("conv_edge_padding", CONV, im2col, "clamps reads instead of padding", mode="edge"),
    kernel("conv_silent_tf32", CONV, im2col, "TF32 operands", to="tf32"),
    kernel("conv_same_padding", STRIDED_CONV, im2col, "pads on one side", stride=2, same=True),
    kernel("conv_short_halo", CAUSAL_CONV, causal_taps, "drops a tap at each tile's start", halo=2),
]
