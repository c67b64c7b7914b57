"""flash-linear-attention's public ops and layers, forwards and backwards, against its own PyTorch
references."""

import pytest
import torch
import torch.nn.functional as F
from fla import modules
from fla.ops import gated_delta_rule, gla, hgrn, retention, simple_gla
from fla.ops.gated_delta_rule.naive import naive_recurrent_gated_delta_rule
from fla.ops.gla.naive import naive_recurrent_gla
from fla.ops.hgrn.naive import naive_recurrent_hgrn
from fla.ops.retention.naive import naive_retention
from fla.ops.simple_gla.naive import naive_recurrent_simple_gla

B, T, H, D = 1, 70, 2, 32


def values(*shape):
    return torch.randn(shape, device="cuda")


def gates(*shape):
    return F.logsigmoid(values(*shape))


def qkv():
    return [
        F.normalize(values(B, T, H, D), dim=-1),
        F.normalize(values(B, T, H, D), dim=-1),
        values(B, T, H, D),
    ]


PAIRS = {
    "recurrent_gla": (
        gla.fused_recurrent_gla,
        naive_recurrent_gla,
        lambda: [*qkv(), gates(B, T, H, D)],
    ),
    "chunk_simple_gla": (
        simple_gla.chunk_simple_gla,
        naive_recurrent_simple_gla,
        lambda: [*qkv(), gates(B, T, H)],
    ),
    "recurrent_hgrn": (
        hgrn.fused_recurrent_hgrn,
        naive_recurrent_hgrn,
        lambda: [values(B, T, D), gates(B, T, D)],
    ),
    "chunk_retention": (
        retention.chunk_retention,
        lambda *x: naive_retention(*(t.transpose(1, 2) for t in x)).transpose(1, 2),
        qkv,
    ),
    "chunk_gated_delta_rule": (
        gated_delta_rule.chunk_gated_delta_rule,
        lambda q, k, v, g, beta: naive_recurrent_gated_delta_rule(q, k, v, beta, g),
        lambda: [*qkv(), gates(B, T, H), values(B, T, H).sigmoid()],
    ),
    "rms_norm": (
        lambda x: modules.RMSNorm(D).cuda()(x),
        lambda x: F.rms_norm(x, [D], eps=1e-5),
        lambda: [values(T, D)],
    ),
    "layer_norm": (
        lambda x: modules.LayerNorm(D).cuda()(x),
        lambda x: F.layer_norm(x, [D]),
        lambda: [values(T, D)],
    ),
    "gated_norm": (
        lambda x, g: modules.FusedRMSNormGated(D).cuda()(x, g),
        lambda x, g: F.rms_norm(x, [D], eps=1e-5) * F.silu(g),
        lambda: [values(T, D), values(T, D)],
    ),
    "cross_entropy": (
        lambda x, y: modules.FusedCrossEntropyLoss()(x, y),
        F.cross_entropy,
        lambda: [values(T, D), torch.randint(D, (T,), device="cuda")],
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_it_matches_its_reference(name):
    torch.manual_seed(0)
    *functions, make = PAIRS[name]
    inputs, results = make(), []
    for function in functions:
        own = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
        y = function(*own)
        y = y[0] if isinstance(y, tuple) else y
        torch.manual_seed(1)
        results.append(
            [y, *torch.autograd.grad(y, [x for x in own if x.requires_grad], values(*y.shape))]
        )
    # The package's own tests allow this share, since its products are in tf32.
    for got, expected in zip(*results, strict=True):
        assert (got - expected).norm() <= 0.005 * expected.norm()
