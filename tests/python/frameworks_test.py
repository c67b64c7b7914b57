"""A part of the survey that scripts/nightly runs whole, and its findings without kerncheck."""

import math

import jax
import numpy as np
import pytest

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
    x = np.array([1000, 1000.5, 1000, 1000], np.float32)
    two_pass = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
    assert two_pass[1] == pytest.approx(math.sqrt(3), rel=1e-3)
    assert abs(jax.nn.standardize(x)[1] - two_pass[1]) > 0.1
    assert np.isnan(jax.nn.standardize(np.array([500, 500, 500, 400], np.float16))).all()
