import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import kerncheck


def test_one_line_with_lambdas_in_any_two_frameworks():
    report = kerncheck.check(
        lambda x: x.softmax(-1),
        reference=lambda x: jax.nn.softmax(x),
        shapes=[(4, 33)],
        dtype=torch.float32,
    )
    assert (report.verdict, report.details["oracle"]) == ("pass", "traced")
    kerncheck.check(
        lambda a, b: jnp.dot(a, b),
        reference=torch.matmul,
        shapes=[(3, 9), (9, 2)],
        dtype="bfloat16",
    )
    kerncheck.check(np.tanh, spec="tanh(x)", shapes=("n",), dtype=np.float64, tier="quick")


def test_a_failure_is_a_readable_assertion_with_its_inputs():
    with pytest.raises(
        AssertionError, match=r"(?s)wrong-value: out\[0, 0\] is nan.*regime.*meets  no contract"
    ) as caught:
        kerncheck.check(
            lambda x: x.exp() / x.exp().sum(-1, True),
            reference=torch.nn.Softmax(-1),
            shapes=[("m", "n")],
        )
    assert caught.value.report.inputs["x"].shape == (1, 1)
    assert abs(caught.value.report.inputs["x"][0, 0]) > 87


def test_an_exception_in_the_candidate_is_a_finding_with_its_line():
    def candidate(x):
        return np.abs(x) if len(x) < 3 else x[len(x)]

    with pytest.raises(
        kerncheck.CheckFailed, match=r"(?s)crash: it raised IndexError.*check_test.py:\d+"
    ):
        kerncheck.check(candidate, spec="abs(x)", shapes=[("n",)])


def test_a_run_that_zeros_would_pass_is_no_pass():
    with pytest.raises(kerncheck.Inconclusive, match="zeros would have passed"):
        kerncheck.check(np.zeros_like, spec="exp(x) - exp(x)", shapes=[(4,)], regimes=["normal"])


def test_a_lossy_reference_fails_only_with_the_candidate():
    def lossy(x):
        return x.half().float().sum(-1)

    with pytest.warns(UserWarning, match="reference is lossy"):
        kerncheck.check(lambda x: x.sum(-1), lossy, shapes=[(2, 9)], arrays="torch")
    with pytest.raises(kerncheck.CheckFailed, match="lossy-reference"):
        kerncheck.check(lossy, lossy, shapes=[(2, 9)])


@pytest.mark.parametrize("passes_it_on", [True, False])
def test_jax_shows_whether_a_precision_is_heeded(passes_it_on):
    def reference(a, b, precision=None):
        return jnp.dot(a, b, precision=precision if passes_it_on else None)

    with warnings.catch_warnings(record=True) as caught:
        kerncheck.check(jnp.dot, reference, shapes=[(2, 3), (3, 2)], tier="quick")
    assert any("pin-inert" in str(warning.message) for warning in caught) != passes_it_on


def test_indices_are_kept_in_bounds_with_no_spec():
    report = kerncheck.check(
        lambda x, i: np.take(x, i, 0),
        lambda x, i: x[i],
        shapes=[("n", 3), ("m",)],
        dtype=["f16", "i64"],
    )
    output = report.details["outputs"]["out"]
    assert (output["route"], output["unconstrained"]) == ("copy", 0)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"regimes": ["nothing"]}, "unknown regime"),
        ({"regimes": []}, "nothing would be checked"),
        ({"contract": "loose"}, "unknown contract"),
        ({"dims": {"N": (1, 9)}}, "no shape has the dimension"),
        ({"tier": "slow"}, "unknown tier"),
        ({"dtype": ["f32", "f32"]}, "1 inputs, but 2 dtypes"),
        ({"tensors": {"z": {"finite": True}}}, "no input 'z'"),
        ({"shapes": [(-1,)]}, "whole numbers from 0 up"),
        ({"spec": ""}, "give a reference, a spec or both"),
    ],
)
def test_a_mistake_is_a_value_error(options, cause):
    with pytest.raises(ValueError, match=cause):
        kerncheck.check(np.abs, **{"spec": "abs(x)", "shapes": [(3,)]} | options)


@pytest.mark.parametrize("make", [np.asarray, torch.as_tensor, jnp.asarray])
def test_chunk_callable_gives_the_whole_result_from_slices(make):
    seen = []

    def oracle(q, scale, *, bias):
        seen.append((len(q[0]), bias.shape))
        return q * scale + bias, -q

    q, bias = make(np.arange(14.0).reshape(2, 7)), make(np.ones((2, 1)))
    first, second = kerncheck.chunk_callable(oracle, axis=1, chunks=3)(q, 2, bias=bias)
    assert seen == [(3, (2, 1)), (3, (2, 1)), (1, (2, 1))]
    assert type(first) is type(q) and (first == q * 2 + 1).all() and (second == -q).all()
    with pytest.raises(ValueError, match=r"sizes \[3, 7\]"):
        kerncheck.chunk_callable(oracle, axis=-1)(q, 2, bias=make(np.ones(3)))


def test_code_that_names_no_framework_takes_its_partners():
    report = kerncheck.check(lambda x: torch.std(x, -1), lambda x: x.std(-1), shapes=[(4, 8)])
    assert "the reference got torch arrays" in report.text
    with pytest.raises(kerncheck.CheckFailed, match=r"(?s)wrong-value.*ran on .* torch"):
        kerncheck.check(
            lambda a, b: a[:, :4] @ b[:4] + a[:, 4:] @ b[4:],
            torch.matmul,
            shapes=[(4, 8), (8, 4)],
            dtype="bf16",
        )


def test_a_traced_quantizer_is_held_to_the_scale_that_it_returns():
    def quantizer(x, rounded=torch.round):
        scale = x.abs().amax(-1, keepdim=True).clamp(min=1e-8) / 127
        return rounded(x / scale).clamp(-127, 127).to(torch.int8), scale

    kerncheck.check(quantizer, quantizer, shapes=[(4, 16)])
    with pytest.raises(kerncheck.CheckFailed, match="tie rule"):
        kerncheck.check(
            lambda x: quantizer(x, lambda v: (v + 0.5).floor()),
            quantizer,
            shapes=[(4, 16)],
            regimes=["full-scale"],
        )


@pytest.mark.filterwarnings("ignore:kerncheck")
@pytest.mark.parametrize("fills", [True, False])
def test_a_finite_mask_is_taken_for_a_mask(fills):
    def eager(q, k, v):
        logits, ahead = q @ k.T * 8**-0.5, torch.ones(5, 5, dtype=torch.bool).triu(1)
        logits = logits.masked_fill(ahead, -65504) if fills else logits + ahead * -65504.0
        return logits.softmax(-1, dtype=torch.float32).half() @ v

    options = {"shapes": [(5, 8)] * 3, "dtype": "f16"}
    kerncheck.check(
        lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True), eager, **options
    )
    with pytest.raises(kerncheck.CheckFailed):
        kerncheck.check(F.scaled_dot_product_attention, eager, **options)


def test_labels_stay_in_bounds_and_take_a_sentinel_if_asked():
    def over_all(x, t):
        return F.cross_entropy(x, t, reduction="sum") / len(t)

    options = {"shapes": {"x": (8, 17), "t": (8,)}, "dtype": ["f32", "i64"]}
    assert "also = [-100]" in kerncheck.check(over_all, F.cross_entropy, **options).text
    options["tensors"] = {"t": {"also": [-100]}}
    kerncheck.check(F.cross_entropy, F.cross_entropy, **options)
    with pytest.raises(kerncheck.CheckFailed, match="-100"):
        kerncheck.check(over_all, F.cross_entropy, **options)


def test_an_input_that_both_refuse_is_no_finding():
    def one_hot(t):
        return F.one_hot(t, 7)

    with pytest.raises(kerncheck.Inconclusive, match="give the input a range"):
        kerncheck.check(one_hot, one_hot, shapes=[(3,)], dtype="i64")


def opaque(function):
    return lambda *args: function(*args) if args[0].isnan().any() else function(*args)


def rmsnorm(x, g):
    return g * (x.float() * x.float().square().mean(-1, True).add(1e-6).rsqrt()).to(x.dtype)


def softmax_backward(x, g):
    return torch.autograd.grad((x := x.clone().requires_grad_()).softmax(-1), x, g)[0]


@pytest.mark.filterwarnings("ignore:kerncheck")
@pytest.mark.parametrize(
    "candidate, reference, dtype",
    [
        (
            lambda x, g: F.layer_norm(x, x.shape[-1:]),
            lambda x, g: (x - x.mean(-1, True)) / (x.var(-1, False, True) + 1e-5).sqrt(),
            "f32",
        ),
        (lambda x, g: (p := x.softmax(-1)) * (g - (p * g).sum(-1, True)), softmax_backward, "f32"),
        (rmsnorm, rmsnorm, "bf16"),
    ],
)
def test_the_float64_estimate_accepts_sound_code_and_not_wrong_code(candidate, reference, dtype):
    options = {"shapes": [(4, "n")] * 2, "dtype": dtype, "arrays": "torch", "runs": 108}
    assert kerncheck.check(candidate, opaque(reference), **options).details["oracle"] == "float64"
    with pytest.raises(kerncheck.CheckFailed, match="wrong-value"):
        kerncheck.check(
            lambda x, g: candidate(x, g) * (1.1 if dtype == "bf16" else 1.001),
            opaque(reference),
            **options,
        )


def test_a_random_reference_gives_no_verdict():
    with pytest.raises(kerncheck.Inconclusive, match="different results"):
        kerncheck.check(torch.clone, F.dropout, shapes=[(64,)], runs=5)
