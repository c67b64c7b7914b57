"""A part of the survey that scripts/nightly runs whole, and one of its findings."""

import jax
import numpy as np
import pytest

import kerncheck
from bench.frameworks.expected import DTYPES, expected
from bench.frameworks.ops import OPS
from bench.frameworks.survey import strictest

KERNELS = [("torch", name) for name in OPS] + [("jax", "softmax"), ("jax", "matmul")]


@pytest.mark.parametrize("framework, name", KERNELS)
def test_each_keeps_its_stated_contract(framework, name):
    for dtype in DTYPES if framework == "torch" else ["bf16"]:
        kept, found = strictest(framework, name, dtype, runs=104)
        assert kept == expected(framework, name, dtype), found


def test_jax_standardize_cancels():
    def check(function):
        return kerncheck.check(
            function, spec="layernorm(x, eps=1e-5)", shapes={"x": (2, 33)}, arrays="jax"
        )

    def two_pass(x):
        centred = x - x.mean(-1, keepdims=True)
        return centred / ((centred * centred).mean(-1, keepdims=True) + 1e-5) ** 0.5

    with pytest.raises(kerncheck.CheckFailed) as failure:
        check(jax.nn.standardize)
    report = failure.value.report
    assert [finding["kind"] for finding in report.details["findings"]] == ["wrong-value"]

    # On the finding's own input, JAX is far from float64 where two passes in float32 are close.
    x = report.inputs["x"]
    exact = two_pass(x.astype(np.float64))
    assert x.dtype == np.float32 and np.isfinite(exact).all()
    assert np.abs(two_pass(x) - exact).max() < 1e-3
    assert np.abs(np.asarray(jax.nn.standardize(x)) - exact).max() > 1e-2
    assert check(two_pass).verdict == "pass"
