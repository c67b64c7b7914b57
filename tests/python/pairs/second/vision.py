"""Convolutions, pooling, resampling and detection geometry."""

import jax
import jax.numpy as jnp
import torch
import torch.nn.functional as F
from torch import nn


class ConvNorm(nn.Module):
    def __init__(self):
        super().__init__()
        gen = torch.Generator().manual_seed(21)
        self.register_buffer("weight", torch.randn(6, 3, 3, 3, generator=gen) / 5)
        self.register_buffer("mean", torch.randn(6, generator=gen))
        self.register_buffer("var", torch.rand(6, generator=gen) + 0.2)
        self.register_buffer("gamma", torch.rand(6, generator=gen) + 0.5)
        self.register_buffer("beta", torch.randn(6, generator=gen))

    def cast(self, x):
        return [t.to(x.dtype) for t in (self.weight, self.mean, self.var, self.gamma, self.beta)]

    def forward(self, x):
        weight, mean, var, gamma, beta = self.cast(x)
        h = F.conv2d(x, weight, padding=1)
        return F.relu(F.batch_norm(h, mean, var, gamma, beta, eps=1e-3))


STEM = ConvNorm()


def stem(x):
    return STEM(x)


def folded_stem(x, eps):
    weight, mean, var, gamma, beta = STEM.cast(x)
    scale = gamma * torch.rsqrt(var + eps)
    return F.conv2d(x, weight * scale[:, None, None, None], beta - mean * scale, padding=1).relu()


def stem_folded_norm(x):
    return folded_stem(x, 1e-3)


def stem_folded_default_epsilon(x):
    return folded_stem(x, 1e-5)


def patch_embed(image, w):
    return F.conv2d(image, w, stride=4).flatten(2).mT


def patch_embed_as_linear(image, w):
    return F.linear(F.unfold(image, 4, stride=4).mT, w.flatten(1))


def smooth(x):
    return F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)


def smooth_separable(x):
    rows = F.avg_pool2d(F.pad(x, (1, 1)), (1, 3), 1, divisor_override=1)
    total = F.avg_pool2d(F.pad(rows, (0, 0, 1, 1)), (3, 1), 1, divisor_override=1)
    ones = F.pad(torch.ones_like(x), (1, 1, 1, 1))
    return total / F.avg_pool2d(ones, 3, 1, divisor_override=1)


def downsample_max(x):
    return F.max_pool2d(x, 3, 2, 1)


def downsample_max_zero_padded(x):
    return F.pad(x, (1, 1, 1, 1)).unfold(2, 3, 2).unfold(3, 3, 2).amax((-1, -2))


def shrink_nearest(x):
    return F.interpolate(x, size=(x.shape[-2] // 3, x.shape[-1] // 3), mode="nearest")


def shrink_by_striding(x):
    return x[..., :-2:3, :-2:3]


def box_iou(xy_a, wh_a, xy_b, wh_b):
    low = torch.maximum(xy_a[:, None], xy_b)
    high = torch.minimum((xy_a + wh_a)[:, None], xy_b + wh_b)
    inter = (high - low).clamp_min(0).prod(-1)
    return inter / (wh_a.prod(-1)[:, None] + wh_b.prod(-1) - inter)


def box_iou_clamps_area(xy_a, wh_a, xy_b, wh_b):
    low = torch.maximum(xy_a[:, None], xy_b)
    high = torch.minimum((xy_a + wh_a)[:, None], xy_b + wh_b)
    inter = (high - low).prod(-1).clamp_min(0)
    return inter / (wh_a.prod(-1)[:, None] + wh_b.prod(-1) - inter)


def squeeze_excite(x, w1, w2):
    gate = torch.sigmoid(F.relu(x.mean((2, 3)) @ w1.T) @ w2.T)
    return x * gate[:, :, None, None]


def squeeze_excite_pointwise_convs(x, w1, w2):
    h = F.conv2d(F.adaptive_avg_pool2d(x, 1), w1[:, :, None, None]).relu()
    return x * F.conv2d(h, w2[:, :, None, None]).sigmoid()


def global_pool(x):
    return x.mean(-1)


def global_pool_whole_tiles(x):
    tile = min(49, x.shape[-1])
    return x.unfold(-1, tile, tile).sum(-1).sum(-1) / x.shape[-1]


def instance_norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(jnp.mean(centred**2, -1, keepdims=True) + 1e-5)


def instance_norm_frozen_variance(x):
    var = jax.lax.stop_gradient(x.var(-1, keepdims=True))
    return (x - x.mean(-1, keepdims=True)) / jnp.sqrt(var + 1e-5)


def depth_to_space(x):
    return F.pixel_shuffle(x, 2)


def depth_to_space_permuted(x):
    b, c, h, w = x.shape
    blocks = x.reshape(b, c // 4, 2, 2, h, w)
    return blocks.permute(0, 1, 4, 2, 5, 3).reshape(b, c // 4, 2 * h, 2 * w)


def dice_loss(p, y):
    return 1 - (2 * (p * y).sum(-1) + 1) / (p.sum(-1) + y.sum(-1) + 1)


class Dice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, p, y):
        den = (p + y).sum(-1) + 1
        score = (2 * torch.einsum("bn,bn->b", p, y) + 1) / den
        ctx.save_for_backward(p, y, score, den)
        return 1 - score

    @staticmethod
    def backward(ctx, g):
        p, y, score, den = ctx.saved_tensors
        scale = (g / den)[:, None]
        return scale * (score[:, None] - 2 * y), scale * (score[:, None] - 2 * p)


def dice_loss_fused_backward(p, y):
    return Dice.apply(p, y)


def depthwise(x, w):
    return F.conv2d(F.pad(x, (1, 1, 1, 1)), w, groups=x.shape[1])


def depthwise_channels_last(x, w):
    rows, cols = x.shape[-2:]
    padded = F.pad(x, (1, 1, 1, 1)).permute(0, 2, 3, 1)
    taps = (
        padded[:, i : i + rows, j : j + cols] * w[:, 0, i, j] for i in range(3) for j in range(3)
    )
    return sum(taps).permute(0, 3, 1, 2)


PAIRS = [
    dict(
        name="stem_folded_norm",
        correct=True,
        candidate=stem_folded_norm,
        reference=stem,
        why="Inference batch norm folds into the convolution's weight and bias.",
        options=dict(
            shapes=[("b", 3, "h", "w")],
            dims={"b": (1, 2), "h": (1, 20), "w": (1, 20)},
            arrays="torch",
        ),
    ),
    dict(
        name="stem_folded_default_epsilon",
        correct=False,
        candidate=stem_folded_default_epsilon,
        reference=stem,
        why="The fold uses an epsilon of 1e-5 where the layer has 1e-3.",
        options=dict(
            shapes=[("b", 3, "h", "w")],
            dims={"b": (1, 2), "h": (1, 20), "w": (1, 20)},
            arrays="torch",
        ),
    ),
    dict(
        name="patch_embed_as_linear",
        correct=True,
        candidate=patch_embed_as_linear,
        reference=patch_embed,
        why="A convolution whose stride equals its kernel is a linear map of patches.",
        options=dict(
            shapes=[(2, 3, "h", "v"), ("d", 3, 4, 4)],
            dims={"h": (4, 32), "v": (4, 32), "d": (1, 16)},
            dtype="bf16",
            contract="storage",
            arrays="torch",
        ),
    ),
    dict(
        name="smooth_separable",
        correct=True,
        candidate=smooth_separable,
        reference=smooth,
        why="The box sum is separable and is divided by the count of real pixels.",
        options=dict(
            shapes=[(1, "c", "h", "w")],
            dims={"c": (1, 4), "h": (3, 24), "w": (3, 24)},
            arrays="torch",
        ),
    ),
    dict(
        name="downsample_max_zero_padded",
        correct=False,
        candidate=downsample_max_zero_padded,
        reference=downsample_max,
        why="Zero padding wins over negative pixels at the border.",
        options=dict(
            shapes=[(1, "c", "h", "w")],
            dims={"c": (1, 4), "h": (2, 32), "w": (2, 32)},
            dtype="f16",
            arrays="torch",
        ),
    ),
    dict(
        name="shrink_by_striding",
        correct=False,
        candidate=shrink_by_striding,
        reference=shrink_nearest,
        why="Striding drifts from nearest-neighbour resizing when a size leaves remainder two.",
        options=dict(shapes=[(1, 3, "h", "w")], dims={"h": (3, 50), "w": (3, 50)}, arrays="torch"),
    ),
    dict(
        name="box_iou_clamps_area",
        correct=False,
        candidate=box_iou_clamps_area,
        reference=box_iou,
        why="Boxes apart on both axes get a positive intersection.",
        options=dict(
            shapes=[("m", 2), ("m", 2), ("n", 2), ("n", 2)],
            tensors={
                "xy_a": {"range": [0, 100]},
                "wh_a": {"range": [1, 50]},
                "xy_b": {"range": [0, 100]},
                "wh_b": {"range": [1, 50]},
            },
            arrays="torch",
        ),
    ),
    dict(
        name="squeeze_excite_pointwise_convs",
        correct=True,
        candidate=squeeze_excite_pointwise_convs,
        reference=squeeze_excite,
        why="Pointwise convolutions of a pooled map are linear layers.",
        options=dict(
            shapes=[(2, "c", "h", "w"), ("r", "c"), ("c", "r")],
            dims={"c": (1, 16), "r": (1, 4), "h": (1, 12), "w": (1, 12)},
            arrays="torch",
        ),
    ),
    dict(
        name="global_pool_whole_tiles",
        correct=False,
        candidate=global_pool_whole_tiles,
        reference=global_pool,
        why="Pixels after the last whole tile of 49 are dropped.",
        options=dict(
            shapes=[("c", "n")],
            dims={"c": (1, 16), "n": (1, 256)},
            dtype="bf16",
            contract="storage",
            arrays="torch",
        ),
    ),
    dict(
        name="instance_norm_frozen_variance",
        correct=False,
        candidate=instance_norm_frozen_variance,
        reference=instance_norm,
        why="No gradient flows through the variance.",
        options=dict(shapes=[("c", "n")], dims={"n": (2, 256)}, arrays="jax", grad=True),
    ),
    dict(
        name="depth_to_space_permuted",
        correct=True,
        candidate=depth_to_space_permuted,
        reference=depth_to_space,
        why="The permutation interleaves channels as pixel shuffle does.",
        options=dict(
            shapes=[("b", 12, "h", "w")],
            dims={"b": (1, 3), "h": (1, 16), "w": (1, 16)},
            dtype="f16",
            grad=True,
            arrays="torch",
        ),
    ),
    dict(
        name="dice_loss_fused_backward",
        correct=True,
        candidate=dice_loss_fused_backward,
        reference=dice_loss,
        why="The backward is the quotient rule for both masks.",
        options=dict(
            shapes=[("b", "n")] * 2,
            dims={"b": (1, 8), "n": (1, 512)},
            grad=True,
            tensors={"p": {"range": [0, 1]}, "y": {"range": [0, 1]}},
            arrays="torch",
        ),
    ),
    dict(
        name="depthwise_channels_last",
        correct=True,
        candidate=depthwise_channels_last,
        reference=depthwise,
        why="Shifted products add up the same nine taps as the grouped convolution.",
        options=dict(
            shapes=[(1, "c", "h", "v"), ("c", 1, 3, 3)],
            dims={"c": (1, 8), "h": (1, 16), "v": (1, 16)},
            arrays="torch",
        ),
    ),
]
