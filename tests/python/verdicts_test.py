"""Verdicts on whole functions: equal formulas, deep blocks, large sizes, and what reports claim."""

import contextlib
import functools
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import kerncheck


def failure(candidate, **options):
    with pytest.raises(kerncheck.CheckFailed) as caught:
        kerncheck.check(candidate, **options)
    assert caught.value.report.verdict == "fail", caught.value
    return caught.value.report


class Layers(nn.Module):
    """Three residual layers, each of attention and then an MLP."""

    def __init__(self, dtype, sharpness=1.0, activation=F.silu):
        super().__init__()
        generator = torch.Generator().manual_seed(3)
        self.weights = (torch.randn(3, 5, 32, 32, generator=generator) / 32**0.5).to(dtype)
        self.scale, self.activation = sharpness / 32**0.5, activation

    def forward(self, x):
        for q, k, v, up, down in self.weights:
            h = F.layer_norm(x, (32,))
            x = x + ((h @ q) @ (h @ k).T * self.scale).softmax(-1) @ (h @ v)
            x = x + self.activation(F.layer_norm(x, (32,)) @ up) @ down
        return x


def untraceable(function):
    return lambda x: function(x) if x.abs().sum().item() != -1 else x


DEEP = {"shapes": [(6, 32)], "arrays": "torch", "tier": "quick"}
HALF = DEEP | {"dtype": "bf16", "contract": "storage"}


@pytest.mark.filterwarnings("ignore:kerncheck")
@pytest.mark.parametrize("wrap", [lambda function: function, untraceable])
def test_a_deep_block_in_bf16_is_judged_beside_simulated_rounding(wrap):
    reference = wrap(Layers(torch.bfloat16))
    in_f32 = Layers(torch.float32)
    in_f32.weights = Layers(torch.bfloat16).weights.float()
    for correct in Layers(torch.bfloat16), lambda x: in_f32(x.float()).bfloat16():
        report = kerncheck.check(correct, reference=reference, **HALF)
        [power] = report.details["power"]["out"]
        assert power["statistical"] and 0.01 < power["error"] < 0.5
        assert "(by simulated rounding)" in report.text
    for faulty in lambda x: x.clone(), Layers(torch.bfloat16, sharpness=2):
        [finding] = failure(faulty, reference=reference, **HALF).details["findings"]
        assert finding["kind"] == "wrong-value"
    assert finding["judge"] == "simulated rounding"


def test_a_deep_block_in_f32_shows_a_scale_that_is_a_thousandth_off():
    reference = Layers(torch.float32)
    kerncheck.check(Layers(torch.float32), reference=reference, **DEEP)
    report = failure(Layers(torch.float32, sharpness=1.001), reference=reference, **DEEP)
    assert report.text.startswith("FAIL  Layers  wrong-value")
    assert report.details["findings"][0]["source"]["file"] == __file__


def test_a_step_that_rounding_can_flip_is_no_false_alarm():
    weights = Layers(torch.bfloat16).weights[0]

    def mixture(x):
        scores = F.layer_norm(x @ weights[0], (32,)) @ weights[1]
        return torch.where(scores >= scores.amax(-1, keepdim=True), scores, 0) @ weights[2]

    for seed in range(4):
        with contextlib.suppress(kerncheck.Inconclusive):
            kerncheck.check(mixture, reference=mixture, **HALF | {"shapes": [("n", 32)]}, seed=seed)


def test_the_stated_power_is_real():
    options = {"spec": "softmax(x)", "shapes": [(3, 50)], "arrays": "torch", "regimes": ["normal"]}
    report = kerncheck.check(lambda x: x.softmax(-1), **options)
    [power] = report.details["power"]["out"]
    assert 1e-6 < power["error"] < 1e-4 and "would have caught a relative error of" in report.text
    failure(lambda x: x.softmax(-1) * (1 + 1.5 * power["error"]), **options)
    kerncheck.check(lambda x: x.softmax(-1) * (1 + power["error"] / 2), **options)


def test_one_tight_element_does_not_vouch_for_the_rest():
    x = np.random.default_rng(1).normal(size=(5, 300_000)).astype(np.float32)
    x[2] = 2
    y = np.zeros(5, np.float32)
    y[2] = 600_000
    with pytest.raises(kerncheck.Inconclusive, match="zeros would have passed for most"):
        kerncheck.judge("y = sum(x)", {"x": x}, {"y": y})


def test_a_tail_that_is_dropped_only_when_two_sizes_are_large_is_found():
    def tiled(a, b):
        m, k = a.shape
        return a[:, : k // 128 * 128] @ b[: k // 128 * 128] if m > 128 and k > 128 else a @ b

    dims = {"m": (1, 300), "k": (1, 300)}
    report = failure(tiled, spec="a @ b", shapes=[("m", "k"), ("k", 2)], dims=dims, arrays="numpy")
    assert report.details["findings"][0]["dims"] == {"m": 129, "k": 129}


def test_sizes_that_were_never_large_together_are_a_note():
    dims = {"m": (1, 3000), "n": (1, 3000)}
    report = kerncheck.check(np.negative, spec="-x", shapes=[("m", "n")], dims=dims, runs=150)
    assert re.search(r"largest sizes tried together were m=\d+, n=\d+, not m=3000", report.text)


def test_a_stride_of_zero_is_tried_only_where_it_is_declared():
    def assumes_rows(x):
        return 3 * torch.as_strided(x, x.shape, (x.stride(0) or x.shape[1], x.stride(1)))

    options = {"spec": "3 * x", "shapes": [("m", 4)], "dims": {"m": (1, 6)}, "arrays": "torch"}
    kerncheck.check(assumes_rows, strides="any", **options)
    kerncheck.check(lambda x: 3 * x, strides="expanded", **options)
    [finding] = failure(assumes_rows, strides="expanded", **options).details["findings"]
    assert (finding["dims"], finding["strides"]["x"]) == ({"m": 2}, [0, 1])


def test_an_output_cannot_be_expanded(cli):
    tensors = """
        x = { dtype = "f32", shape = [2] }
        y = { dtype = "f32", shape = [2], strides = "expanded" }"""
    cli.write("k.toml", f'spec = "y = x"\n[tensors]\n{tensors}')
    cli(2, "fuzz", "k.toml", says="y is written, so its elements cannot share memory")


def test_a_finding_has_the_exact_value_and_the_error_before_shrinking():
    report = failure(lambda x: np.exp(x) * np.float32(1.25), spec="exp(x)", shapes=[(5,)])
    [finding] = report.details["findings"]
    assert (finding["exact"], finding["judge"]) == ("out[0] = 1", "intervals")
    assert "(off by 25%), with 5 of 5 elements wrong" in finding["first_error"]
    assert report.text.startswith("FAIL  test_a_finding_has_the_exact_value_and")


@pytest.mark.parametrize(
    "candidate, name",
    [
        (nn.Tanh(), "Tanh"),
        (torch.sigmoid, "sigmoid"),
        (functools.partial(F.softmax, dim=0), "softmax"),
    ],
)
def test_a_library_function_is_placed_at_the_users_own_line(candidate, name):
    report = failure(candidate, reference=torch.relu, shapes=[(3,)], arrays="torch")
    assert report.text.startswith(f"FAIL  {name}  wrong-value")
    assert report.details["findings"][0]["source"]["file"] == __file__


def test_a_contract_is_not_suggested_for_leaving_the_element_open():
    def wrong_past_f16(a, b):
        product = a.float() * b.float()
        return (torch.where(product.abs() > 1e5, 0, product) * 1e-4).half()

    options = {"spec": "a * b * 1e-4", "shapes": [(1,), (1,)], "dtype": "f16", "arrays": "torch"}
    assert "storage" not in failure(wrong_past_f16, **options).text
    eager = failure(lambda a, b: a * b + a, **options | {"spec": "a * b + a"}, regimes=["normal"])
    assert "meets  storage" in eager.text


def test_a_wrong_candidate_is_a_wrong_value_and_an_older_baseline_still_knows_it(cli):
    cli.write("k.py", "def f(x): return x.astype('f2').astype('f4') * 3\n")
    words = "verify", "--candidate", "k.py:f", "--reference", "k.py:f", "--shapes", "[(4,)]"
    [finding] = cli(1, *words, "--tier", "quick", says="agrees, and is wrong too")["findings"]
    assert (finding["signature"], finding["also_seen_as"]) == (
        "wrong-value:out",
        ["lossy-reference:out"],
    )
    entry = 'target = "f"\nsignature = "lossy-reference:out"\nanchors = ["lossy-reference:out"]'
    cli.write("known.toml", f"format = 1\n[[known]]\n{entry}\n")
    cli(0, *words, "--tier", "quick", "--baseline", "known.toml", says="KNOWN")


def test_an_integer_result_that_overflows_is_a_note():
    report = kerncheck.check(
        lambda x: x.sum(-1, dtype=np.int32), spec="sum(x)", shapes=[(2, "n")], dtype="i32"
    )
    assert "could have had any value" in report.text


def test_time_is_a_budget_also_within_one_case():
    assert kerncheck.check(np.negative, spec="-x", shapes=[(2,)], time=1).details["seconds"] >= 1
    with pytest.raises(
        kerncheck.Inconclusive, match="the time ran out while a case was being judged"
    ):
        kerncheck.check(np.sum, spec="sum(tile(x, reps=[2000000000]))", shapes=[(3,)], time=0.1)
    with pytest.raises(ValueError, match="seconds above zero"):
        kerncheck.check(np.negative, spec="-x", shapes=[(2,)], time=0)


def test_progress_is_shown_on_a_terminal_only(capsys, monkeypatch):
    kerncheck.check(np.negative, spec="-x", shapes=[(2,)], tier="quick")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    kerncheck.check(np.negative, spec="-x", shapes=[(2,)], tier="quick")
    assert re.search(r"\rnegative  .* 54 cases", capsys.readouterr().err)


def test_a_traced_copy_may_be_computed_and_a_specs_may_not():
    def adds_zero(x):
        return x.flip(0) + 0.0

    options = {"shapes": [("n",)], "arrays": "torch"}
    kerncheck.check(adds_zero, reference=lambda x: x.flip(0), **options)
    assert (
        "is 0, but must be -0 bit for bit" in failure(adds_zero, spec="y = x[::-1]", **options).text
    )
    assert failure(
        lambda x: x.flip(0) * (x.abs() > 1e-30), reference=lambda x: x.flip(0), **options
    )


class Normed(nn.Module):
    def __init__(self, eps=1e-5):
        super().__init__()
        self.layers, self.eps = Layers(torch.bfloat16), eps

    def forward(self, x):
        return self.layers(F.layer_norm(x, (32,), eps=self.eps))


def test_a_wrong_epsilon_shows_behind_a_deep_block_in_bf16():
    kerncheck.check(Normed(), reference=Normed(), **HALF)
    [finding] = failure(Normed(1e-3), reference=Normed(), **HALF).details["findings"]
    assert finding["kind"] == "wrong-value"


def test_a_candidate_may_round_between_steps_if_its_reference_does():
    def eager(a, b):
        return a * b * a + b

    def reordered(a, b):
        return a * a * b + b

    def fused(a, b):
        return eager(a.float(), b.float()).to(a.dtype)

    options = {"shapes": [("n",)] * 2, "dtype": "bf16", "arrays": "torch", "tier": "quick"}
    assert "as the reference does" in kerncheck.check(reordered, eager, **options).text
    assert "meets  storage" in failure(reordered, reference=fused, **options).text
    assert failure(reordered, reference=eager, contract="standard", **options)
    assert failure(lambda a, b: eager(a, b) * 1.05, reference=eager, **options)


class TransposedWeightGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x @ w.T

    @staticmethod
    def backward(ctx, dy):
        x, w = ctx.saved_tensors
        return dy @ w, x.T @ dy


def test_the_gradients_of_a_modules_weights_are_judged_or_named():
    class Fast(nn.Linear):
        def forward(self, x):
            return TransposedWeightGradient.apply(x, self.weight) + self.bias

    plain, fast = nn.Linear(8, 8), Fast(8, 8)
    fast.load_state_dict(plain.state_dict())
    options = {"shapes": [("n", 8)], "grad": True, "tier": "quick"}
    report = kerncheck.check(plain, plain, **options)
    assert {"d_weight", "d_bias"} <= set(report.details["power"])
    assert "wrong-value: d_weight" in failure(fast, reference=plain, **options).text
    with pytest.warns(match="gradients of captured tensors went unjudged"):
        kerncheck.check(lambda x: fast(x), lambda x: plain(x), arrays="torch", **options)


@pytest.mark.parametrize("wrong", [0.125, -0.2, float("nan")])
def test_a_cube_of_a_negative_number_is_judged_under_fast(wrong):
    def judge(y):
        x = {"x": np.float32([-0.5])}
        kerncheck.judge(lambda x: x * x * x, x, {"y": np.float32([y])}, contract="fast")

    judge(-0.125)
    with pytest.raises(kerncheck.CheckFailed, match="wrong-value"):
        judge(wrong)
