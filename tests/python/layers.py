"""The layers that models are made of, in PyTorch and JAX, and their gradients."""

import jax
import jax.numpy as jnp
import torch
import torch.ao.quantization.fx._decomposed  # noqa: F401 (Registers quantized_decomposed.)
import torch.nn.functional as F
from jax import lax
from torch import nn

torch.manual_seed(0)
X, IMAGE = [(3, 8)], [(2, 4, 5, 6)]
CHANNELS = [*IMAGE, (4,), (4,)]
QKV = [(2, 2, 5, 8)] * 3
IDS = torch.tensor([2, 0, 2])
QUANTIZED = torch.ops.quantized_decomposed
SCALES, ZEROS = torch.tensor([0.01, 0.02, 0.5]), torch.tensor([0, 3, -2], dtype=torch.int32)
FUTURE = torch.full((5, 5), -torch.inf).triu(1)
LSTM = nn.LSTM(2, 3)
TURNS = torch.polar(torch.ones(3, 4), torch.outer(torch.arange(3.0), torch.rand(4)))


def trained(module):
    """In eval mode, with statistics and gains that are not the neutral ones."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for values in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                nn.init.uniform_(values, 0.5, 1.5)
    return module.eval()


class BasicBlock(nn.Module):
    """A block of ResNet-18 that halves the image."""

    def __init__(self, before, after):
        super().__init__()
        self.main = nn.Sequential(
            nn.Conv2d(before, after, 3, 2, 1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(inplace=True),
            nn.Conv2d(after, after, 3, 1, 1, bias=False),
            nn.BatchNorm2d(after),
        )
        self.skip = nn.Sequential(nn.Conv2d(before, after, 1, 2, bias=False), nn.BatchNorm2d(after))

    def forward(self, x):
        out = self.main(x)
        out += self.skip(x)
        return out.relu_()


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.floor()

    @staticmethod
    def setup_context(context, inputs, output):
        pass

    @staticmethod
    def backward(context, grad):
        return 3 * grad


def rotary(x, turns=TURNS):
    return torch.view_as_real(torch.view_as_complex(x.clone().view(3, 4, 2)) * turns).flatten(1)


def write_to_slice(x):
    y = x.exp().clone()
    y[:, 1:3] *= x[:, :2]
    y[0] = 0
    return y


def int8_and_back(x):
    codes = QUANTIZED.quantize_per_tensor(x, 0.05, 3, -128, 127, torch.int8)
    return QUANTIZED.dequantize_per_tensor(codes, 0.05, 3, -128, 127, torch.int8)


def int8_rows_and_back(x):
    options = (SCALES, ZEROS, 0, -128, 127, torch.int8)
    return QUANTIZED.dequantize_per_channel(QUANTIZED.quantize_per_channel(x, *options), *options)


def sdpa(**options):
    return lambda *args: F.scaled_dot_product_attention(*args, **options)


# By name: the function, and its inputs' shapes.
TORCH = {
    "softmax": (lambda x: x.softmax(0), X),
    "log-softmax": (lambda x: x.log_softmax(-1), X),
    "layer-norm": (lambda x, g, b: F.layer_norm(x, (8,), g, b), [*X, (8,), (8,)]),
    "rms-norm": (lambda x, g: F.rms_norm(x, (8,), g, 1e-6), [*X, (8,)]),
    "group-norm": (lambda x, g, b: F.group_norm(x, 2, g, b), CHANNELS),
    "batch-norm": (lambda x, g, b: F.batch_norm(x, None, None, g, b, True), CHANNELS),
    "batch-norm-module": (nn.BatchNorm2d(4), IMAGE),
    "batch-norm-eval": (trained(nn.BatchNorm2d(4)), IMAGE),
    "instance-norm": (nn.InstanceNorm2d(4, affine=True), IMAGE),
    "gelu": (F.gelu, X),
    "silu": (F.silu, X),
    "softplus": (F.softplus, X),
    "kinks": (lambda x: F.relu(x) + F.hardswish(x) + F.relu6(x) + F.softshrink(x), X),
    "hyperbolic": (lambda x: torch.stack([x.sinh(), x.cosh(), x.asinh(), x.tan()]), X),
    "inverse-hyperbolic": (lambda x: torch.stack([x.atanh(), (x.abs() + 2).acosh()]), X),
    "pairs": (lambda a, b: torch.stack([a.hypot(b), a.logaddexp(b), a.fmax(b)]), X * 2),
    "lerp": (torch.lerp, X * 3),
    "conv": (
        lambda x, w, b: F.conv2d(x, w, b, (2, 1), (1, 0), (1, 2), 2),
        [*IMAGE, (6, 2, 2, 3), (6,)],
    ),
    "conv-transpose": (
        lambda x, w, b: F.conv_transpose2d(x, w, b, (2, 3), (2, 0), (1, 2), 2, (1, 2)),
        [(2, 4, 3, 2), (4, 3, 2, 3), (6,)],
    ),
    "max-pool": (lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True), IMAGE),
    "max-pool-1d": (lambda x: F.max_pool1d(x, 2, 1, dilation=2), X),
    "avg-pool": (lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), IMAGE),
    "avg-pool-inside": (lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), IMAGE),
    "adaptive-avg-pool": (lambda x: F.adaptive_avg_pool2d(x, (3, 4)), IMAGE),
    "adaptive-max-pool": (lambda x: F.adaptive_max_pool2d(x, (3, 4)), IMAGE),
    "nearest": (lambda x: F.interpolate(x, scale_factor=1.7), [(1, 2, 3, 4)]),
    "bilinear": (lambda x: F.interpolate(x, (4, 3), mode="bilinear"), [(1, 2, 3, 4)]),
    "bicubic": (lambda x: F.interpolate(x, (4, 3), None, "bicubic", True), [(1, 1, 3, 4)]),
    "reflect": (lambda x: F.pad(x, (2, 1), "reflect"), X),
    "unfold": (lambda x: F.unfold(x, 2, padding=1, stride=2), IMAGE),
    "diagonal": (lambda x: torch.diag_embed(x.diagonal(1), -1), X),
    "attention": (sdpa(is_causal=True), QKV),
    "attention-shared": (sdpa(enable_gqa=True, scale=0.2), [(1, 4, 3, 8), *[(1, 2, 5, 8)] * 2]),
    "attention-by-hand": (lambda q, k, v: (q @ k.mT * 0.3 + FUTURE).softmax(-1) @ v, QKV),
    "attention-mask": (sdpa(attn_mask=FUTURE.T == 0), QKV),
    "attention-bias": (sdpa(), [*QKV, (5, 5)]),
    "embedding": (lambda w: F.embedding(IDS, w, padding_idx=0), X),
    "index": (lambda x: x[IDS, IDS + 3] + x.gather(1, IDS[:, None]).T, X),
    "take-flat": (lambda x: x.take_along_dim(IDS * 7), X),
    "scatter-mean": (lambda x, y: x.scatter_reduce(0, IDS, y, "mean"), [(4,), (3,)]),
    "cross-entropy": (lambda x: F.cross_entropy(x, IDS, torch.arange(8.0), ignore_index=0), X),
    "smoothed": (lambda x: F.cross_entropy(x, IDS, label_smoothing=0.1), X),
    "mse": (F.mse_loss, X * 2),
    "huber": (F.huber_loss, X * 2),
    "bce": (F.binary_cross_entropy_with_logits, X * 2),
    "bilinear-form": (F.bilinear, [(3, 4), (3, 2), (5, 4, 2)]),
    "rotary": (rotary, X),
    "rotary-polar": (lambda x, a: rotary(x, torch.polar(torch.ones_like(a), a)), [*X, (3, 4)]),
    "fake-quantize": (lambda x: torch.fake_quantize_per_tensor_affine(x, 0.01, 2, -128, 127), X),
    "write-to-slice": (write_to_slice, X),
    "custom-backward": (StraightThrough.apply, X),
    "mlp": (nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 6), nn.GELU()), [(2, 3, 8)]),
    "lstm": (lambda x: LSTM(x)[0], [(2, 1, 2)]),
    "resnet-block": (trained(BasicBlock(2, 3)), [(1, 2, 4, 4)]),
}
TORCH_FORWARD_ONLY = {
    "prod": (lambda x: x.prod(1), [(3, 7)]),
    "cumprod": (lambda x: x.cumprod(0), [(7, 3)]),
    "cummax": (lambda x: x.cummax(1).values, X),
    "logcumsumexp": (lambda x: x.logcumsumexp(1), X),
    "truncated-quotient": (lambda a, b: a.div(b, rounding_mode="trunc"), X * 2),
    "distances": (lambda x: torch.cdist(x, x.flip(1), 3), X),
    "grid-sample": (
        lambda x, grid: F.grid_sample(x, grid, align_corners=False),
        [(1, 1, 3, 4), (1, 2, 3, 2)],
    ),
    "int8": (int8_and_back, X),
    "int8-rows": (int8_rows_and_back, X),
}


def recurrence(gates, xs, reverse=False):
    def step(state, pair):
        return pair[0] * state + pair[1], state

    last, earlier = lax.scan(step, xs[0], (gates, xs), reverse=reverse)
    return earlier + last


def jax_pool(start, op):
    return lambda x: lax.reduce_window(x, start, op, (1, 1, 3, 2), (1, 1, 2, 2), "SAME")


JAX = {
    "softmax": (jax.nn.softmax, X),
    "log-softmax": (jax.nn.log_softmax, X),
    "gelu": (jax.nn.gelu, X),
    "scan": (recurrence, [(4, 3)] * 2),
    "scan-reversed": (lambda a, b: recurrence(a, b, reverse=True), [(4, 3)] * 2),
    "cond": (lambda x: lax.cond(x[0, 0] > 0, jnp.sin, jnp.square, x), X),
    "conv": (
        lambda x, w: lax.conv_general_dilated(x, w, (2, 1), "SAME", None, (1, 2), None, 2),
        [*IMAGE, (6, 2, 2, 3)],
    ),
    "conv-transpose": (
        lambda x, w: lax.conv_transpose(x, w, (2, 2), "SAME"),
        [(1, 3, 2, 2), (3, 3, 2, 4)],
    ),
    "max-pool": (jax_pool(-jnp.inf, lax.max), IMAGE),
    "sum-pool": (jax_pool(0.0, lax.add), IMAGE),
    "strided": (lambda x: x[::2, 1::3], X),
    "take-along": (lambda x: jnp.take_along_axis(x, jnp.array([[2], [0], [2]]), 1), X),
    "cumprod": (lambda x: jnp.cumprod(x, 1), [(3, 5)]),
    "prod": (lambda x: x.prod(1), [(3, 5)]),
}


def torch_gradients(function, count):
    """Takes an upstream gradient after the `count` inputs, and returns the inputs' gradients."""

    def gradients(*args):
        leaves = [x.detach().requires_grad_() for x in args[:count]]
        with torch.enable_grad():
            return torch.autograd.grad(function(*leaves), leaves, args[count].clone())

    return gradients


def jax_gradients(function, count):
    return lambda *args: jax.vjp(function, *args[:count])[1](*args[count:])
