import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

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
