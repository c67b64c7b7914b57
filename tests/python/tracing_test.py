import functools
import random
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from references import EXPECTED, REFERENCES

from kerncheck.tracing import Input, Trace, Untraceable, trace

Function = Callable[..., Any]
OUTPUTS = [f"y{i}" for i in range(8)]


def traced(function: Function, arrays: str, dtype: str = "f32", **options: Any) -> Trace:
    return trace(function, arrays, [Input("x", (3, 8), dtype)], OUTPUTS, **options)


@pytest.mark.parametrize("reference", REFERENCES, ids=[row[0] for row in REFERENCES])
def test_reference_has_the_expected_op(reference: Any) -> None:
    name, arrays, function, shapes, dtypes = reference
    inputs = [Input(f"x{i}", *pair) for i, pair in enumerate(zip(shapes, dtypes, strict=True))]
    assert EXPECTED[name] in trace(function, arrays, inputs, OUTPUTS).spec


@pytest.mark.parametrize(
    ("function", "composite"),
    [
        (lambda x: np.exp(x) / np.exp(x + 1).sum(-1, keepdims=True), "softmax"),
        (lambda x: np.exp(x[:, :3]) / np.exp(x[:, :3]).sum(-1), "softmax"),
        (lambda x: x / (np.sqrt((x * x).mean(-1, keepdims=True)) + 1e-6), "eps=1e-06"),
        (lambda x: (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True, ddof=1), "norm"),
        (lambda x: (x - x.mean(0, keepdims=True)) / x.std(-1, keepdims=True), "norm"),
        (lambda x: x / (1 + np.exp(-1.702 * x)), "silu"),
        (lambda x: 0.5 * x * (1 + np.tanh(0.8 * (x + 0.044715 * x**3))), "gelu"),
        (lambda x: np.clip(np.round(x), -100, 100).astype(np.int8), "quantize"),
        (lambda x: np.clip(np.round(x) + 0.5, -128, 127).astype(np.int8), "quantize"),
    ],
)
def test_a_near_miss_stays_a_formula(function: Function, composite: str) -> None:
    assert composite not in traced(function, "numpy").spec


def test_attention_keeps_a_rounding_that_it_does_not_allow() -> None:
    spec = traced(lambda x: (x @ x.T).softmax(-1).bfloat16().float() @ x, "torch").spec
    assert "attention" not in spec
    assert "to='bf16', optional=true" in spec


def write_to_plain(x: Any) -> Any:
    out = np.zeros(x.shape)
    out += x
    return out


def write_to_captured(x: Any, captured: Any = torch.zeros(3, 8)) -> Any:  # noqa: B008
    captured[0] = x[0]
    return captured


def write_through_transpose(x: Any) -> Any:
    view = x.T
    view += 1
    return x


def read_stale_view(x: Any) -> Any:
    row = x[0]
    x += 1
    return row


def catch_refusal(x: Any) -> Any:
    try:
        return x * float(x.sum())
    except Exception:  # noqa: BLE001
        return x


def many_ops(x: Any) -> Any:
    return functools.reduce(lambda y, _: y * 2 + 1, range(300), x)


@pytest.mark.parametrize(
    ("arrays", "function", "reason"),
    [
        *((arrays, write_through_transpose, "view") for arrays in ("numpy", "torch")),
        *((arrays, read_stale_view, "view") for arrays in ("numpy", "torch")),
        *((arrays, catch_refusal, "plain number") for arrays in ("numpy", "torch")),
        *((arrays, lambda x: x[x > 0], "mask") for arrays in ("numpy", "torch")),
        *((arrays, lambda x: x if x.sum() > 0 else -x, "") for arrays in ("numpy", "torch", "jax")),
        *((arrays, np.asarray, "") for arrays in ("numpy", "torch", "jax")),
        ("numpy", write_to_plain, "not traced"),
        ("numpy", lambda x: x + np.random.default_rng().normal(), "each time"),
        ("numpy", np.arctan, "arctan"),
        ("numpy", lambda x: x.sum(where=x > 0), "where"),
        ("numpy", lambda x: x.view(np.int32), "view"),
        ("numpy", np.empty_like, "unset"),
        ("numpy", lambda x: np.argsort(x)[:, -2:], "ties"),
        ("numpy", many_ops, "1000 nodes"),
        ("numpy", lambda x: 1 / 0, "ZeroDivisionError"),
        ("numpy", lambda x: None, "other than arrays"),
        ("torch", write_to_captured, "not traced"),
        ("torch", lambda x: x * x.max().item(), "plain number"),
        ("torch", lambda x: torch.tensor(x.tolist()), "plain number"),
        ("torch", lambda x: torch.tensor([x[0, 0], x[0, 1]]), "plain number"),
        ("torch", lambda x: torch.from_numpy(x.numpy()), "plain number"),
        ("torch", lambda x: x + torch.randn(8), "random"),
        ("torch", lambda x: x + random.random(), "random"),
        ("torch", lambda x: F.dropout(x, 0.5), "random"),
        ("torch", lambda x: x.view(torch.int32), "bits"),
        ("torch", lambda x: x.lgamma(), "torch's lgamma,"),
        ("torch", lambda x: x.mvlgamma(2), r"lgamma \(within mvlgamma\)"),
        ("torch", lambda x: x.cummax(0).indices, "indices of torch's cummax"),
        ("torch", lambda x: torch.fft.rfft(x).abs(), "_fft_r2c"),
        ("torch", lambda x: x.topk(2, sorted=False).values, "unsorted"),
        ("jax", lambda x: x + jax.random.normal(jax.random.key(0)), "random"),
        ("jax", lambda x: jax.lax.while_loop(jnp.any, jnp.zeros_like, x), "while"),
        ("jax", jnp.arctan, "JAX's atan"),
    ],
)
def test_untraceable(arrays: str, function: Function, reason: str) -> None:
    with pytest.raises(Untraceable, match=reason or None):
        traced(function, arrays)


def test_a_tensor_kept_from_an_earlier_call_is_refused() -> None:
    kept: dict[str, Any] = {}

    def first_seen(x: Any) -> Any:
        return kept.setdefault("x", x) + 1

    traced(first_seen, "torch")
    with pytest.raises(Untraceable, match="earlier call"):
        traced(first_seen, "torch")


def test_a_cached_constant_works_after_tracing() -> None:
    table = functools.cache(lambda: torch.arange(8.0).cos())

    def scaled(x: Any) -> Any:
        return x * table()

    assert traced(scaled, "torch").spec == traced(scaled, "torch").spec
    assert torch.equal(scaled(torch.ones(8)), torch.arange(8.0).cos())


def test_outputs_are_assigned_last() -> None:
    x = Input("x", (4,), "f32")
    result = trace(lambda x, step: (x + step, x), "numpy", [x, 2], ["x", "old", "spare"])
    assert result.spec == "_t0 = x + 2.0\n_t1 = copy(x)\nx = _t0\nold = _t1"
    assert result.outputs == [x, Input("old", (4,), "f32")]


def test_too_many_results() -> None:
    with pytest.raises(ValueError, match="2 arrays"):
        trace(lambda x: (x, x), "numpy", [Input("x", (4,), "f32")], ["y"])


def test_constants_are_named() -> None:
    result = traced(lambda x: x * np.arange(8, dtype=np.float32), "numpy")
    assert result.spec == "y0 = x * _c0"
    assert result.constants["_c0"].tolist() == list(range(8))


def test_a_lossy_cast_is_dropped_only_on_request() -> None:
    def lossy(x: Any) -> Any:
        return x.half().float().exp()

    assert "cast(x, to='f16', optional=true)" in traced(lossy, "torch").spec
    assert traced(lossy, "torch", narrowest="f16").dropped_casts == []
    assert traced(lossy, "torch", "bf16", narrowest="f32").dropped_casts == []
    result = traced(lossy, "torch", narrowest="f32")
    assert (result.spec, result.dropped_casts) == ("y0 = exp(x)", ["f16"])


@pytest.mark.parametrize("arrays", ["torch", "jax"])
def test_a_rounded_scalar_keeps_its_written_value(arrays: str) -> None:
    assert "cast(0.1, to='bf16', optional=true)" in traced(lambda x: x + 0.1, arrays, "bf16").spec
