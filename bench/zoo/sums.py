"""Sums, scans and matrix products."""

from typing import Any

import numpy as np

from .arithmetic import add_truncating, rounded, running_sum, spans, tiled
from .model import Array, Problem, Shape, kernel, row_problem


def product_problem(dtype: str, spec: str = "y = a @ b", bias: bool = False) -> Problem:
    def reference(a: Array, b: Array, c: Array | int = 0) -> Any:
        if "tf32" in spec:
            a, b = (rounded(x.astype(np.float32), "tf32").astype(x.dtype) for x in (a, b))
        return (a.astype(np.int64) if dtype == "i8" else a) @ b + c

    shapes: dict[str, Shape] = {"a": ("m", "k"), "b": ("k", "n")}
    if bias:
        shapes["c"] = ("n",)
    dims = {"m": (1, 32), "k": (1, 256), "n": (1, 32)}
    out, size = "i32" if dtype == "i8" else dtype, {"m": 32, "k": 128, "n": 32}
    return Problem(spec, shapes, dims, dict.fromkeys(shapes, dtype), (out,), size, reference)


def shifted(x: Array, by: int = 1) -> Array:
    return np.concatenate([np.zeros_like(x[..., :by]), x[..., :-by]], -1)


SUM = {t: row_problem("y = sum(x)", t, lambda x: x.sum(-1)) for t in ("f32", "bf16", "f16")}
SUM_IN_F16 = row_problem("y = sum(x, accumulator='f16')", "f16", lambda x: running_sum(x, "f16"))
MEAN = row_problem("y = mean(x)", "bf16", lambda x: x.mean(-1))
MAX = row_problem("y = max(x, nan='propagate')", "f32", lambda x: x.max(-1))
SCAN = {t: row_problem("y = cumsum(x)", t, lambda x: x.cumsum(-1)) for t in ("f32", "bf16")}
EXCLUSIVE = row_problem("y = cumsum(x, exclusive=true)", "f32", lambda x: shifted(x.cumsum(-1)))
MATMUL = {t: product_problem(t) for t in ("f32", "bf16", "f16", "i8")}
MATMUL_TF32 = product_problem("f32", "y = cast(a, to='tf32') @ cast(b, to='tf32')")
LINEAR = product_problem("bf16", "y = a @ b + c", bias=True)


def pairwise(x: Array) -> Array:
    while x.shape[-1] > 1:
        pairs = tiled(x, 2)
        x = pairs[..., 0] + pairs[..., 1]
    return x[..., 0]


def kahan(x: Array) -> Array:
    total: Array = np.zeros((len(x), 8), np.float32)
    lost = np.zeros_like(total)
    for tile in tiled(x, 8).swapaxes(0, 1):
        term = tile - lost
        after = total + term
        # Past an infinity the correction is NaN, and would spoil an infinite sum.
        lost = np.where(np.isfinite(after), (after - total) - term, np.float32(0))
        total = after
    return pairwise(total)


def truncating_sum(x: Array) -> Array:
    total = np.zeros_like(x[:, 0])
    for group in tiled(x, 4).sum(-1, dtype=np.float64).T:
        total = add_truncating(total, group)
    return total


def split_sum(x: Array, partials: str = "f32") -> Array:
    return running_sum(rounded(pairwise(tiled(x, 32)), partials)[:, ::-1])


def sum_with_clamped_loads(x: Array) -> Any:
    n = x.shape[-1]
    return x[:, np.minimum(np.arange(n + n % 2), n - 1)].sum(-1)


def sum_with_short_grid(x: Array) -> Any:
    tiles = max(1, (x.shape[-1] + 30) // 32)
    return tiled(x, 32)[:, :tiles].sum((1, 2))


def mean(x: Array, multiple: int = 1) -> Array:
    n = x.shape[-1]
    return pairwise(x) * np.float32(1 / (n + -n % multiple))


def tiled_max(x: Array, fill: float = -np.inf, pick: Any = np.maximum) -> Any:
    return pick.reduce(pick.reduce(tiled(x, 32, fill), 1), 1)


def doubling_scan(x: Array) -> Array:
    for level in range((x.shape[-1] - 1).bit_length()):
        x = x + shifted(x, 1 << level)
    return x


def blocked_scan(x: Array, carry: str = "f32") -> Any:
    local = tiled(x, 32).cumsum(-1)
    offsets = shifted(rounded(local[..., -1].cumsum(-1), carry))
    return (local + offsets[..., None]).reshape(len(x), -1)[:, : x.shape[-1]]


def split_k(
    a: Array,
    b: Array,
    c: Array | int = 0,
    operands: str = "f32",
    accumulator: str = "f32",
    unroll: int = 1,
) -> Array:
    a, b = rounded(a, operands), rounded(b, operands)
    k = len(b) - len(b) % unroll if len(b) > 16 else len(b)
    total = np.zeros((len(a), b.shape[1]), np.float32) + c
    for part in reversed(spans(k, 16)):
        total = rounded(total + a[:, part] @ b[part], accumulator)
    return total


def tensor_core(a: Array, b: Array) -> Array:
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for part in spans(len(b), 8):
        total = add_truncating(total, a[:, part].astype(np.float64) @ b[part])
    return total


def paired_dot(a: Array, b: Array, pairs: Any = np.int32) -> Any:
    left, right = tiled(a.astype(np.int32), 2), tiled(b.T.astype(np.int32), 2)
    both = left[:, None, :, 0] * right[..., 0] + left[:, None, :, 1] * right[..., 1]
    return both.astype(pairs).sum(-1, dtype=np.int32)


KERNELS = [
    kernel("sum_sequential", SUM["f32"], running_sum),
    kernel("sum_pairwise", SUM["f32"], pairwise),
    kernel("sum_kahan", SUM["f32"], kahan),
    kernel("sum_truncating", SUM["f32"], truncating_sum),
    kernel("sum_split_bf16", SUM["bf16"], split_sum),
    kernel("sum_split_f16", SUM["f16"], split_sum),
    kernel("sum_stated_f16_accumulator", SUM_IN_F16, running_sum, accumulator="f16"),
    kernel("mean_reciprocal", MEAN, mean),
    kernel("max_tiled", MAX, tiled_max),
    kernel("cumsum_doubling", SCAN["f32"], doubling_scan),
    kernel("cumsum_blocked_bf16", SCAN["bf16"], blocked_scan),
    kernel("cumsum_exclusive", EXCLUSIVE, lambda x: blocked_scan(shifted(x))),
    kernel("matmul_split_k", MATMUL["f32"], split_k),
    kernel("matmul_split_k_bf16", MATMUL["bf16"], split_k),
    kernel("matmul_truncating_f16", MATMUL["f16"], tensor_core),
    kernel("matmul_stated_tf32", MATMUL_TF32, split_k, operands="tf32"),
    kernel("matmul_i8", MATMUL["i8"], paired_dot),
    kernel("linear_bias_first", LINEAR, split_k),
    kernel("sum_in_bf16", SUM["bf16"], running_sum, "adds in bf16", accumulator="bf16"),
    kernel("sum_f16_partials", SUM["f16"], split_sum, "keeps partial sums in f16", partials="f16"),
    kernel("sum_clamped_loads", SUM["f32"], sum_with_clamped_loads, "counts an odd tail twice"),
    kernel("sum_short_grid", SUM["bf16"], sum_with_short_grid, "drops a last tile of one element"),
    kernel("mean_padded_count", MEAN, mean, "divides by the padded length", multiple=4),
    kernel("max_zero_fill", MAX, tiled_max, "idle lanes start at 0", fill=0),
    kernel("max_drops_nan", MAX, tiled_max, "ignores a NaN that must propagate", pick=np.fmax),
    kernel("cumsum_bf16_carry", SCAN["bf16"], blocked_scan, "carries in bf16", carry="bf16"),
    kernel(
        "cumsum_exclusive_by_subtraction",
        EXCLUSIVE,
        lambda x: x.cumsum(-1) - x,
        "subtracts each element from the inclusive sum, which a large one has swamped",
    ),
    kernel("matmul_silent_tf32", MATMUL["f32"], split_k, "TF32 operands", operands="tf32"),
    kernel("matmul_silent_bf16", MATMUL["f16"], split_k, "bf16 operands", operands="bf16"),
    kernel("matmul_in_f16", MATMUL["f16"], split_k, "adds in f16", accumulator="f16"),
    kernel("matmul_no_tail", MATMUL["f32"], split_k, "drops the tail of a long k loop", unroll=4),
    kernel("matmul_i16_pairs", MATMUL["i8"], paired_dot, "pairs wrap in int16", pairs=np.int16),
    kernel(
        "linear_rounds_before_bias",
        LINEAR,
        lambda a, b, c: rounded(a @ b, "bf16") + c,
        "rounds the product to bf16 before it adds the bias",
    ),
]
