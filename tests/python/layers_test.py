"""The traced graph of a layer must accept the layer itself, and reject a result that is 1% off."""

import jax
import jax.numpy as jnp
import layers
import pytest
import torch
import torch.nn.functional as F
from layers import JAX, TORCH, TORCH_FORWARD_ONLY

import kerncheck
from kerncheck.tracing import Input, Untraceable, trace


def assert_traced_rightly(function, shapes, arrays="torch", **options):
    def results(*args):
        returned = function(*args)
        return list(returned) if isinstance(returned, tuple) else [returned]

    def check(candidate, **more):
        named = {f"x{i}": shape for i, shape in enumerate(shapes)}
        return kerncheck.check(
            candidate, results, shapes=named, arrays=arrays, tier="quick", **options, **more
        )

    def off_at(which):
        return lambda *args: [y * 1.01 if i == which else y for i, y in enumerate(results(*args))]

    report = check(results)
    assert report.details["oracle"] == "traced"
    ones = torch.ones if arrays == "torch" else jnp.ones
    for which in range(len(results(*map(ones, shapes))) if "dtype" not in options else 1):
        with pytest.raises(kerncheck.CheckFailed, match="wrong-value"):
            check(off_at(which), regimes=["normal"])


@pytest.mark.parametrize("name", TORCH | TORCH_FORWARD_ONLY)
def test_torch_layer(name):
    assert_traced_rightly(*(TORCH | TORCH_FORWARD_ONLY)[name])


def fake_quantize_rows(x):
    return torch.fake_quantize_per_channel_affine(x, layers.SCALES, layers.ZEROS, 0, -128, 127)


def test_fake_quantize_by_channel():
    # PyTorch's kernel casts to int64 before it clamps, and so is wrong from 2^63 steps up.
    within = {"x0": {"range": (-1e15, 1e15)}}
    assert_traced_rightly(fake_quantize_rows, [(3, 8)], tensors=within)
    gradients = layers.torch_gradients(fake_quantize_rows, 1)
    assert_traced_rightly(gradients, [(3, 8)] * 2, tensors=within)


@pytest.mark.parametrize("name", TORCH)
def test_torch_gradients(name):
    function, shapes = TORCH[name]
    upstream = tuple(function(*map(torch.ones, shapes)).shape)
    assert_traced_rightly(layers.torch_gradients(function, len(shapes)), [*shapes, upstream])


@pytest.mark.parametrize("name", JAX)
def test_jax_layer(name):
    function, shapes = JAX[name]
    assert_traced_rightly(jax.jit(function), shapes, "jax")


@pytest.mark.parametrize("name", JAX)
def test_jax_gradients(name):
    function, shapes = JAX[name]
    upstream = function(*map(jnp.ones, shapes)).shape
    gradients = jax.jit(layers.jax_gradients(function, len(shapes)))
    assert_traced_rightly(gradients, [*shapes, upstream], "jax")


@pytest.mark.parametrize("name", ["softmax", "layer-norm", "gelu", "conv", "attention", "mse"])
def test_torch_gradients_in_bf16(name):
    function, shapes = TORCH[name]
    upstream = tuple(function(*map(torch.ones, shapes)).shape)
    gradients = layers.torch_gradients(function, len(shapes))
    options = dict(shapes=[*shapes, upstream], dtype="bf16", contract="storage", tier="quick")
    report = kerncheck.check(gradients, gradients, arrays="torch", **options)
    assert report.details["oracle"] == "traced"


def by_backward(x, dy):
    x = x.detach()
    x.requires_grad = True
    x.sin().backward(dy)
    return x.grad


@pytest.mark.parametrize(
    "gradient",
    [
        by_backward,
        lambda x, dy: torch.func.vjp(torch.sin, x)[1](dy)[0],
        lambda x, dy: torch.func.grad(lambda x: (x.sin() * dy).sum())(x),
        lambda x, dy: torch.func.jvp(torch.sin, (x,), (dy,))[1],
    ],
    ids=["backward", "vjp", "grad", "jvp"],
)
def test_each_way_to_differentiate(gradient):
    report = kerncheck.check(
        lambda x, dy: dy * x.cos(), gradient, shapes=[(8,)] * 2, arrays="torch", regimes=["normal"]
    )
    assert report.details["oracle"] == "traced"


@pytest.mark.parametrize(
    "function, shapes",
    [
        (lambda w, ids: F.embedding(ids, w), [(5, 4), (3,), (3, 4)]),
        (F.cross_entropy, [(3, 5), (3,), ()]),
        (lambda x, ids: x[torch.arange(3), ids], [(3, 5), (3,), (3,)]),
        (lambda x, ids: x[ids, ids], [(3, 5), (4,), (4,)]),
        (lambda x, ids: x.gather(1, ids), [(3, 5), (2, 4), (2, 4)]),
    ],
    ids=["embedding", "cross-entropy", "pick", "two-indices", "gather"],
)
def test_an_input_that_indexes_a_gradient_is_generated_within_bounds(function, shapes):
    def gradient(x, ids, dy):
        return layers.torch_gradients(lambda x: function(x, ids), 1)(x, dy)

    assert_traced_rightly(gradient, shapes, dtype=["f32", "i64", "f32"])


def traced(function, *shapes):
    inputs = [Input(f"x{i}", shape, "f32") for i, shape in enumerate(shapes)]
    return trace(function, "torch", inputs, list("abcd"))


def test_backward_leaves_the_real_gradients_of_weights_alone():
    module = torch.nn.Linear(4, 2)

    def weight_gradient(x):
        module.zero_grad()
        module(x).square().sum().backward()
        return module.weight.grad

    def input_gradient(x):
        x = x.detach().requires_grad_()
        module(x).sum().backward()
        return x.grad

    assert_traced_rightly(weight_gradient, [(3, 4)])
    module.weight.grad = kept = torch.ones(2, 4)
    traced(input_gradient, (3, 4))
    assert module.weight.grad is kept
    assert kept.eq(1).all()


def test_attention_stays_whole_beside_its_gradient():
    def both(q, k, v, dy):
        q = q.detach().requires_grad_()
        y = (q @ k.mT / 8**0.5).softmax(-1) @ v
        return y.detach(), *torch.autograd.grad(y, q, dy)

    assert "attention(x0, x1, x2)" in traced(both, *[(2, 3, 5, 8)] * 4).spec


def test_tracing_does_not_train_a_batch_norm():
    module = torch.nn.BatchNorm1d(4)
    traced(module, (3, 4))
    assert module.num_batches_tracked == 0
    assert not module.running_mean.any()


def test_statistics_that_are_inputs_are_updated():
    def updated(x, mean, variance):
        mean, variance = mean.clone(), variance.clone()
        F.batch_norm(x, mean, variance, training=True, momentum=0.25)
        return mean, variance

    assert_traced_rightly(updated, [(5, 3), (3,), (3,)])


def test_state_that_is_both_written_and_read_is_refused():
    module = torch.nn.BatchNorm1d(4)
    with pytest.raises(Untraceable, match="not traced"):
        traced(lambda x: module(x) + module.running_mean, (3, 4))


def test_a_write_to_a_complex_view_is_refused():
    def write(x):
        pairs = torch.view_as_complex(x)
        torch.view_as_real(pairs).zero_()
        return x

    with pytest.raises(Untraceable, match="not traced"):
        traced(write, (3, 2))
