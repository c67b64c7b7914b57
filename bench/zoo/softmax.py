"""Softmax, its relatives, and attention."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .arithmetic import exp_by_exp2, rounded, running_sum, shift_for, sloppy_exp, spans, tiled
from .model import Array, Problem, Shape, kernel, row_problem

Function = Callable[[Array], Any]


def plain_softmax(x: Array) -> Any:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def plain_log_softmax(x: Array) -> Any:
    x = x - x.max(-1, keepdims=True)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def zero_if_masked(x: Array) -> Array:
    return np.where(x.max(-1, keepdims=True) == -np.inf, 0, plain_softmax(x))


def plain_attention(
    q: Array, k: Array, v: Array, mask: Array | None = None, causal: str | None = None
) -> Any:
    k, v = (np.repeat(x, len(q) // len(k), 0) for x in (k, v))
    logits = q @ k.swapaxes(1, 2) / q.shape[-1] ** 0.5
    if causal:
        t, s = logits.shape[1:]
        mask = np.tri(t, s, s - t if causal == "last" else 0, dtype=bool)
    if mask is not None:
        logits = np.where(mask, logits, -np.inf) if mask.dtype == bool else logits + mask
    return plain_softmax(logits) @ v


def attention_problem(
    dtype: str, causal: str | None = None, mask: str | None = None, grouped: bool = False
) -> Problem:
    keys: Shape = (2 if grouped else "h", "t" if causal == "first" else "s", "d")
    shapes: dict[str, Shape] = {"q": (4 if grouped else "h", "t", "d"), "k": keys, "v": keys}
    dtypes = dict.fromkeys(shapes, dtype)
    if mask:
        shapes["mask"], dtypes["mask"] = ("t", "s"), mask
    dims = {"h": (1, 2), "t": (1, 64), "s": (1, 96), "d": (1, 32)}
    if causal == "last":
        dims |= {"t": (1, 8), "s": (8, 96)}
    dims = {d: span for d, span in dims.items() if any(d in shape for shape in shapes.values())}
    size = {d: min(high, 64) for d, (_, high) in dims.items()}
    option = {None: "", "first": ", causal=true", "last": ", causal=true, align='last'"}[causal]
    spec = f"y = attention({', '.join(shapes)}{option})"
    reference = partial(plain_attention, causal=causal)
    return Problem(spec, shapes, dims, dtypes, (dtype,), size, reference)


SOFTMAX = {t: row_problem("y = softmax(x)", t, plain_softmax) for t in ("f32", "bf16", "f16")}
SOFTMAX_ZERO = row_problem("y = softmax(x, masked='zero')", "f32", zero_if_masked)
LOG_SOFTMAX = row_problem("y = log_softmax(x)", "f32", plain_log_softmax)
LOGSUMEXP = row_problem("y = logsumexp(x)", "f32", lambda x: np.logaddexp.reduce(x, -1))
ATTENTION = attention_problem("f32")
CAUSAL = attention_problem("bf16", causal="first")
DECODE = attention_problem("f16", causal="last")
MASKED = attention_problem("f16", mask="bool")
BIASED = attention_problem("f32", mask="f32")
GROUPED = attention_problem("bf16", grouped=True)


def softmax(x: Array, exp: Function = np.exp, accumulator: str = "f32", shift: bool = True) -> Any:
    e = exp(x - x.max(-1, keepdims=True) if shift else x)
    return e * (1 / running_sum(e, accumulator))[:, None]


def online_pass(
    x: Array, start: float = -np.inf, guard: Function = shift_for, fill: float = -np.inf
) -> tuple[Array, Array]:
    """Each row's maximum and its sum of exponentials, in one pass over tiles."""
    peak = np.full_like(x[:, :1], start)
    total = np.zeros_like(peak)
    for tile in tiled(x, 16, fill).swapaxes(0, 1):
        before, peak = peak, np.maximum(peak, tile.max(-1, keepdims=True))
        shift = guard(peak)
        total = total * np.exp(before - shift) + np.exp(tile - shift).sum(-1, keepdims=True)
    return peak, total


def online_softmax(x: Array, zero: bool = False, **options: Any) -> Any:
    peak, total = online_pass(x, **options)
    return np.where(zero & (peak == -np.inf), 0, np.exp(x - peak) / total)


def online_log_softmax(x: Array) -> Any:
    peak, total = online_pass(x)
    return (x - peak) - np.log(total)


def online_logsumexp(x: Array, **options: Any) -> Any:
    peak, total = online_pass(x, **options)
    return np.where(peak == np.inf, peak, peak + np.log(total))[:, 0]


def flash(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    *,
    visible: Callable[[int, int], Array] | None = None,
    probabilities: str = "f32",
    exp: Function = np.exp,
    backwards: bool = False,
    start: float = -np.inf,
    guard: Function = shift_for,
    operands: str = "f32",
    logits: str = "f32",
    accumulator: str = "f32",
    penalty: float | None = None,
    interleave: bool = False,
) -> Any:
    """Flash attention over tiles of 16 keys. The options from `start` on introduce faults."""
    heads = np.arange(len(q))
    heads = heads % len(k) if interleave else heads // (len(q) // len(k))
    q, k, v = rounded(q, operands), rounded(k[heads], operands), v[heads]
    if visible:
        mask = visible(q.shape[1], k.shape[1])
    if mask is not None and penalty:
        mask = np.where(mask, np.float32(0), np.float32(penalty))
    peak = np.full((*q.shape[:2], 1), start, np.float32)
    total, out = np.zeros_like(peak), np.zeros_like(q)
    for part in spans(k.shape[1], 16)[:: -1 if backwards else 1]:
        s = rounded(q @ k[:, part].swapaxes(1, 2), logits) * np.float32(q.shape[2] ** -0.5)
        if mask is not None:
            s = np.where(mask[:, part], s, -np.inf) if mask.dtype == bool else s + mask[:, part]
        before, peak = peak, np.maximum(peak, s.max(-1, keepdims=True))
        shift = guard(peak)
        p, decay = exp(s - shift), exp(before - shift)
        total = total * decay + p.sum(-1, keepdims=True)
        out = rounded(out * decay + rounded(p, probabilities) @ v[:, part], accumulator)
    return out * (1 / total)


def causal(t: int, s: int) -> Array:
    return np.tri(t, s, s - t, dtype=bool)


def causal_one_ahead(t: int, s: int) -> Array:
    return np.tri(t, s, s - t + 1, dtype=bool)


def causal_without_corner(t: int, s: int) -> Array:
    """A query that opens a tile skips that tile, and so its own key."""
    return np.asarray(causal(t, s) & ~np.diag((np.arange(t) % 32 == 0) & (np.arange(t) > 0)))


def unfused_attention(q: Array, k: Array, v: Array, shift: bool = True) -> Any:
    k, v = (np.repeat(x, len(q) // len(k), 0) for x in (k, v))
    s = q @ k.swapaxes(1, 2) / np.float32(q.shape[2] ** 0.5)
    p = softmax(s.reshape(-1, s.shape[2]), shift=shift).reshape(s.shape)
    return rounded(p, "bf16") @ v


def unguarded(peak: Array) -> Array:
    return peak


NO_MAX = "subtracts no maximum"
FROM_ZERO = "the running maximum starts at 0"
LEADING_NAN = "a leading tile of -inf gives NaN"
SLOPPY = "exp is off by 6e-5"

KERNELS = [
    kernel("softmax_reciprocal", SOFTMAX["f32"], softmax),
    kernel("softmax_exp2", SOFTMAX["f32"], softmax, exp=exp_by_exp2),
    kernel("softmax_exp2_f16", SOFTMAX["f16"], softmax, exp=exp_by_exp2),
    kernel("softmax_online", SOFTMAX["f32"], online_softmax),
    kernel("softmax_online_bf16", SOFTMAX["bf16"], online_softmax),
    kernel("softmax_masked_zero", SOFTMAX_ZERO, online_softmax, zero=True),
    kernel("log_softmax_online", LOG_SOFTMAX, online_log_softmax),
    kernel("logsumexp_online", LOGSUMEXP, online_logsumexp),
    kernel("flash", ATTENTION, flash),
    kernel("flash_causal", CAUSAL, flash, visible=causal, probabilities="bf16", exp=exp_by_exp2),
    kernel("flash_decode", DECODE, flash, visible=causal, probabilities="f16", backwards=True),
    kernel("flash_masked", MASKED, flash, probabilities="f16"),
    kernel("flash_biased", BIASED, flash, backwards=True),
    kernel("flash_grouped", GROUPED, flash, probabilities="bf16"),
    kernel("attention_unfused", GROUPED, unfused_attention),
    kernel("softmax_no_max", SOFTMAX["f32"], softmax, NO_MAX, shift=False),
    kernel("softmax_unguarded", SOFTMAX["bf16"], online_softmax, LEADING_NAN, guard=unguarded),
    kernel("softmax_from_zero", SOFTMAX["f16"], online_softmax, FROM_ZERO, start=0),
    kernel("softmax_sloppy_exp", SOFTMAX["f32"], softmax, SLOPPY, exp=sloppy_exp),
    kernel("softmax_in_f16", SOFTMAX["f16"], softmax, "adds in f16", accumulator="f16"),
    kernel("softmax_zero_fill", SOFTMAX["bf16"], online_softmax, "idle lanes hold 0", fill=0),
    kernel("softmax_masked_nan", SOFTMAX_ZERO, online_softmax, "a masked row gives NaN, not 0"),
    kernel("log_of_softmax", LOG_SOFTMAX, lambda x: np.log(softmax(x)), "underflows to -inf"),
    kernel("logsumexp_from_zero", LOGSUMEXP, online_logsumexp, FROM_ZERO, start=0),
    kernel("attention_no_max", GROUPED, unfused_attention, NO_MAX, shift=False),
    kernel("flash_unguarded", MASKED, flash, LEADING_NAN, guard=unguarded),
    kernel("flash_from_zero", ATTENTION, flash, FROM_ZERO, start=0),
    kernel("flash_sloppy_exp", BIASED, flash, SLOPPY, exp=sloppy_exp),
    kernel("flash_silent_tf32", ATTENTION, flash, "TF32 queries and keys", operands="tf32"),
    kernel("flash_bf16_logits", GROUPED, flash, "rounds the logits to bf16", logits="bf16"),
    kernel("flash_bf16_output", MASKED, flash, "accumulates in bf16", accumulator="bf16"),
    kernel("flash_finite_mask", MASKED, flash, "masks by adding -10,000", penalty=-1e4),
    kernel("flash_wrong_group", GROUPED, flash, "maps heads by remainder", interleave=True),
    kernel("flash_sees_ahead", DECODE, flash, "sees one key too many", visible=causal_one_ahead),
    kernel(
        "flash_skips_corner",
        CAUSAL,
        flash,
        "the causal bound is one short at the start of a tile",
        visible=causal_without_corner,
    ),
]
