"""`grad=True` and `verify --grad`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import kerncheck

QUICK = {"grad": True, "tier": "quick"}


def scaled_tanh(backward):
    class ScaledTanh(torch.autograd.Function):
        @staticmethod
        def forward(context, x, gain):
            context.save_for_backward(x.tanh(), gain)
            return x.tanh() * gain

        @staticmethod
        def backward(context, dy):
            t, gain = context.saved_tensors
            return backward(dy, t, gain), (dy * t).sum(0)

    return ScaledTanh.apply


def findings_of(backward):
    try:
        options = {
            "reference": lambda x, gain: torch.tanh(x) * gain,
            "shapes": [("m", "n"), ("n",)],
        }
        report = kerncheck.check(scaled_tanh(backward), **options, **QUICK)
    except kerncheck.CheckFailed as failure:
        assert failure.report.text.startswith("FAIL  ScaledTanh")
        return failure.report.details["findings"]
    assert set(report.details["outputs"]) == {"out", "d_x", "d_gain"}
    assert report.details["oracle"] == "traced"
    return []


def test_a_right_backward_pass_passes_and_a_wrong_one_is_named():
    assert findings_of(lambda dy, t, gain: dy * gain - dy * gain * t * t) == []
    [finding] = findings_of(lambda dy, t, gain: dy * gain * (1 - t))
    assert finding["signature"] == "wrong-value:d_x"


def test_the_upstream_gradient_may_be_expanded():
    def steps_by_rows(dy, t, gain):
        strides = dy.stride(0) or dy.shape[1], dy.stride(1)
        return torch.as_strided(dy, dy.shape, strides) * gain * (1 - t * t)

    [finding] = findings_of(steps_by_rows)
    assert finding["strides"]["d_out"][0] == 0


def test_a_result_whose_shape_has_no_simple_formula():
    def pairs(x):
        return x[:-1] * x[1:]

    options = {"reference": pairs, "shapes": [("n",)], "dims": {"n": (2, 30)}, "arrays": "torch"}
    kerncheck.check(pairs, **options, **QUICK)
    with pytest.raises(kerncheck.CheckFailed, match=r"wrong-value: d_x\["):
        kerncheck.check(lambda x: x[:-1] * x[1:].detach(), **options, **QUICK)


def test_an_index_has_no_gradient():
    options = {"shapes": [(5, 3), (4,)], "dtype": ["f32", "i64"], "arrays": "torch"}
    report = kerncheck.check(
        lambda w, i: F.embedding(i, w), reference=lambda w, i: w[i], **options, **QUICK
    )
    assert set(report.details["outputs"]) == {"out", "d_w"}


def test_jax():
    options = {"reference": lambda x: jnp.sin(x) * x, "shapes": [(3,)]}
    kerncheck.check(lambda x: x * jnp.sin(x), **options, **QUICK)
    with pytest.raises(kerncheck.CheckFailed, match=r"wrong-value: d_x\["):
        kerncheck.check(lambda x: jax.lax.stop_gradient(x) * jnp.sin(x), **options, **QUICK)


def test_what_cannot_have_gradients_is_refused():
    with pytest.raises(ValueError, match="NumPy has none"):
        kerncheck.check(np.tanh, reference=np.tanh, shapes=[(3,)], arrays="numpy", grad=True)
    with pytest.raises(ValueError, match="taken from the reference"):
        kerncheck.check(torch.tanh, spec="tanh(x)", shapes=[(3,)], grad=True)


@pytest.mark.nightly
def test_a_finding_of_verify_replays(cli):
    cli.write(
        "k.py", "import torch\nright = lambda x: torch.square(x)\nhalf = lambda x: x * x.detach()\n"
    )
    words = "--candidate", "k.py:half", "--reference", "k.py:right", "--shapes", "[(3,)]"
    [finding] = cli(1, "verify", *words, "--grad", "--tier", "quick")["findings"]
    cli(1, "repro", f"out/{finding['file']}", says="wrong-value: d_x[")


def test_a_backward_pass_may_mask_by_multiplying():
    class Squared(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.relu().square()

        @staticmethod
        def backward(ctx, dy):
            return dy * 2 * ctx.saved_tensors[0].relu()

    kerncheck.check(Squared.apply, lambda x: x.relu().square(), shapes=[("n",)], grad=True)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_gradient_that_cancels_to_zero_may_keep_its_rounding_errors(dtype):
    """Under an upstream gradient that is constant along a row, softmax's own is exactly zero."""

    class Softmax(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(y := x.softmax(-1))
            return y

        @staticmethod
        def backward(ctx, dy):
            y = ctx.saved_tensors[0].float()
            return (y * (dy - (dy * y).sum(-1, keepdim=True))).to(dy.dtype)

    kerncheck.check(
        Softmax.apply,
        lambda x: x.softmax(-1),
        shapes=[(2, "n")],
        regimes=["normal"],
        dtype=dtype,
        contract="fast" if dtype == "f32" else "storage",
        grad=True,
        runs=3000,
    )


@pytest.mark.parametrize(("name", "status"), [("right", 0), ("halved", 1)])
def test_a_target_file_needs_no_args_for_its_upstream_gradient(cli, name, status):
    cli.write("k.py", "import torch\nright = lambda x: x * x\nhalved = lambda x: x * x.detach()\n")
    cli.write(
        "k.toml",
        f"""
        reference = "k.py:right[grad of 1]"
        [tensors]
        x = {{ dtype = "f32", shape = [3] }}
        d_out = {{ dtype = "f32", shape = [3], range = [-9, 9] }}
        out = {{ dtype = "f32" }}
        d_x = {{ dtype = "f32" }}
        [python]
        function = "k.py:{name}[grad of 1]"
        arrays = "torch"
        """,
    )
    cli(status, "fuzz", "k.toml", "--runs", "20", says="d_x" * status)
