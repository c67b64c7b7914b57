"""Convolutions, pooling, resampling and boxes."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def conv(x, weight):
    return F.conv2d(x, weight, stride=2, padding=1)


def conv_im2col(x, weight):
    b, _, h, w = x.shape
    columns = F.unfold(x, 3, padding=1, stride=2)
    return (weight.flatten(1) @ columns).reshape(b, -1, (h + 1) // 2, (w + 1) // 2)


def conv_same_padding(x, weight):
    h, w = x.shape[-2:]
    return F.conv2d(F.pad(x, (w % 2, 1, h % 2, 1)), weight, stride=2)


class ConvNorm(nn.Module):
    def __init__(self):
        super().__init__()
        rng = torch.Generator().manual_seed(3)
        self.register_buffer("weight", torch.randn(8, 3, 3, 3, generator=rng) / 5)
        self.register_buffer("mean", torch.randn(8, generator=rng) / 4)
        self.register_buffer("var", torch.rand(8, generator=rng) + 0.05)
        self.register_buffer("gain", torch.rand(8, generator=rng) + 0.5)
        self.register_buffer("shift", torch.randn(8, generator=rng) / 4)

    def forward(self, x):
        weight, mean, var, gain, shift = (b.to(x.dtype) for b in self.buffers())
        y = F.conv2d(x, weight, padding=1)
        return F.relu(F.batch_norm(y, mean, var, gain, shift, eps=1e-3))


class FoldedConvNorm(ConvNorm):
    def __init__(self, eps):
        super().__init__()
        self.eps = eps

    def forward(self, x):
        weight, mean, var, gain, shift = (b.to(x.dtype) for b in self.buffers())
        scale = gain * torch.rsqrt(var + self.eps)
        weight = weight * scale[:, None, None, None]
        return F.relu(F.conv2d(x, weight, shift - mean * scale, padding=1))


def max_pool(x):
    return F.max_pool2d(x, 3, stride=2, padding=1)


def max_pool_separable(x):
    x = F.max_pool2d(x, (1, 3), stride=(1, 2), padding=(0, 1))
    return F.max_pool2d(x, (3, 1), stride=(2, 1), padding=(1, 0))


def max_pool_zero_border(x):
    return F.max_pool2d(F.pad(x, (1, 1, 1, 1)), 3, stride=2)


def global_pool(x):
    return x.mean((2, 3))


def global_pool_rows(x):
    return (x.float().sum(3).sum(2) / (x.shape[2] * x.shape[3])).to(x.dtype)


def global_pool_running_sum(x):
    pixels = x.flatten(2).unbind(2)
    total = torch.zeros_like(pixels[0])
    for pixel in pixels:
        total = total + pixel
    return total / len(pixels)


def upsample(x):
    return F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=False)


def double_last_axis(x):
    left = torch.cat([x[..., :1], x[..., :-1]], dim=-1)
    right = torch.cat([x[..., 1:], x[..., -1:]], dim=-1)
    return torch.stack([0.75 * x + 0.25 * left, 0.75 * x + 0.25 * right], -1).flatten(-2)


def upsample_stencil(x):
    return double_last_axis(double_last_axis(x).mT).mT


def box_iou(a_xy, a_size, b_xy, b_size):
    low = np.maximum(a_xy[:, None], b_xy)
    high = np.minimum((a_xy + a_size)[:, None], b_xy + b_size)
    overlap = np.maximum(high - low, 0).prod(-1)
    return overlap / (a_size.prod(-1)[:, None] + b_size.prod(-1) - overlap)


def box_iou_late_clamp(a_xy, a_size, b_xy, b_size):
    low = np.maximum(a_xy[:, None], b_xy)
    high = np.minimum((a_xy + a_size)[:, None], b_xy + b_size)
    overlap = np.maximum((high - low).prod(-1), 0)
    return overlap / (a_size.prod(-1)[:, None] + b_size.prod(-1) - overlap)


def patch_embed(x, weight):
    return F.conv2d(x, weight, stride=4).flatten(2).transpose(1, 2)


def patch_embed_linear(x, weight):
    patches = x.unfold(2, 4, 4).unfold(3, 4, 4).permute(0, 2, 3, 1, 4, 5)
    return F.linear(patches.flatten(3).flatten(1, 2), weight.flatten(1))


PAIRS = [
    dict(
        name="conv_im2col",
        correct=True,
        candidate=conv_im2col,
        reference=conv,
        why="The convolution is a product with unfolded patches.",
        options=dict(
            shapes=[("b", "c", "h", "w"), ("o", "c", 3, 3)],
            arrays="torch",
            dims={"b": (1, 3), "c": (1, 8), "h": (1, 24), "w": (1, 24), "o": (1, 8)},
        ),
    ),
    dict(
        name="conv_asymmetric_padding",
        correct=False,
        candidate=conv_same_padding,
        reference=conv,
        why="TensorFlow-style padding shifts the grid for even sizes.",
        options=dict(
            shapes=[("b", "c", "h", "w"), ("o", "c", 3, 3)],
            arrays="torch",
            dims={"b": (1, 3), "c": (1, 8), "h": (1, 24), "w": (1, 24), "o": (1, 8)},
        ),
    ),
    dict(
        name="conv_norm_folded",
        correct=True,
        candidate=FoldedConvNorm(eps=1e-3),
        reference=ConvNorm(),
        why="The frozen normalisation is folded into weight and bias.",
        options=dict(
            shapes=[("b", 3, "h", "w")],
            arrays="torch",
            dims={"b": (1, 3), "h": (1, 24), "w": (1, 24)},
        ),
    ),
    dict(
        name="conv_norm_default_eps",
        correct=False,
        candidate=FoldedConvNorm(eps=1e-5),
        reference=ConvNorm(),
        why="The fold uses the default epsilon instead of the layer's.",
        options=dict(
            shapes=[("b", 3, "h", "w")],
            arrays="torch",
            dims={"b": (1, 3), "h": (1, 24), "w": (1, 24)},
        ),
    ),
    dict(
        name="max_pool_separable",
        correct=True,
        candidate=max_pool_separable,
        reference=max_pool,
        why="A window's maximum is the maximum of its row maxima.",
        options=dict(
            shapes=[("b", "c", "h", "w")],
            arrays="torch",
            dims={"b": (1, 3), "c": (1, 8), "h": (1, 24), "w": (1, 24)},
        ),
    ),
    dict(
        name="max_pool_zero_border",
        correct=False,
        candidate=max_pool_zero_border,
        reference=max_pool,
        why="Zero padding wins over negative values at the border.",
        options=dict(
            shapes=[("b", "c", "h", "w")],
            arrays="torch",
            dims={"b": (1, 3), "c": (1, 8), "h": (1, 24), "w": (1, 24)},
        ),
    ),
    dict(
        name="global_pool_f16",
        correct=True,
        candidate=global_pool_rows,
        reference=global_pool,
        why="Rows and then columns are summed in float32.",
        options=dict(
            shapes=[("b", "c", "h", "w")],
            arrays="torch",
            dims={"b": (1, 3), "c": (1, 8)},
            dtype="f16",
        ),
    ),
    dict(
        name="global_pool_f16_running_sum",
        correct=False,
        candidate=global_pool_running_sum,
        reference=global_pool,
        why="Up to 2304 pixels are summed one by one in float16.",
        options=dict(
            shapes=[("b", "c", "h", "w")],
            arrays="torch",
            dims={"b": (1, 3), "c": (1, 8), "h": (1, 48), "w": (1, 48)},
            dtype="f16",
            contract="storage",
        ),
    ),
    dict(
        name="bilinear_as_stencil",
        correct=True,
        candidate=upsample_stencil,
        reference=upsample,
        why="Doubling with half-pixel centres is a fixed two-tap filter.",
        options=dict(
            shapes=[("b", "c", "h", "w")],
            arrays="torch",
            dims={"b": (1, 3), "c": (1, 8), "h": (1, 24), "w": (1, 24)},
        ),
    ),
    dict(
        name="iou_clamped_after_product",
        correct=False,
        candidate=box_iou_late_clamp,
        reference=box_iou,
        why="Boxes apart on both axes get a positive overlap.",
        options=dict(
            shapes=[("m", 2), ("m", 2), ("n", 2), ("n", 2)],
            arrays="numpy",
            tensors={
                "a_xy": {"range": [0, 8]},
                "a_size": {"range": [0.5, 4]},
                "b_xy": {"range": [0, 8]},
                "b_size": {"range": [0.5, 4]},
            },
        ),
    ),
    dict(
        name="patch_embedding_linear",
        correct=True,
        candidate=patch_embed_linear,
        reference=patch_embed,
        why="Disjoint patches make the convolution a linear layer.",
        options=dict(
            shapes=[("b", 3, "h", "w"), ("o", 3, 4, 4)],
            arrays="torch",
            dims={"b": (1, 3), "h": (4, 32), "w": (4, 32)},
        ),
    ),
]
