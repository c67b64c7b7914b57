"""Hand-written backward passes against automatic differentiation."""

import jax
import jax.numpy as jnp
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint


def swiglu(gate, up):
    return F.silu(gate) * up


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up):
        ctx.save_for_backward(gate, up)
        return F.silu(gate) * up

    @staticmethod
    def backward(ctx, grad):
        gate, up = ctx.saved_tensors
        s = torch.sigmoid(gate)
        return grad * up * s * (1 + gate * (1 - s)), grad * (gate * s)


def swiglu_custom(gate, up):
    return SwiGLU.apply(gate, up)


class SwiGLUFrozenSigmoid(SwiGLU):
    @staticmethod
    def backward(ctx, grad):
        gate, up = ctx.saved_tensors
        s = torch.sigmoid(gate)
        return grad * up * s, grad * (gate * s)


def swiglu_frozen_sigmoid(gate, up):
    return SwiGLUFrozenSigmoid.apply(gate, up)


def rms_norm(x, weight):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5) * weight


class RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        inv = torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5)
        ctx.save_for_backward(x, weight, inv)
        return x * inv * weight

    @staticmethod
    def backward(ctx, grad):
        x, weight, inv = ctx.saved_tensors
        unit, g = x * inv, grad * weight
        dx = inv * (g - unit * (g * unit).mean(-1, keepdim=True))
        return dx, (grad * unit).sum(0)


def rms_norm_custom(x, weight):
    return RMSNorm.apply(x, weight)


class RMSNormFirstRows(RMSNorm):
    @staticmethod
    def backward(ctx, grad):
        x, weight, inv = ctx.saved_tensors
        unit, g = x * inv, grad * weight
        dx = inv * (g - unit * (g * unit).mean(-1, keepdim=True))
        partial = x.new_zeros(32, x.shape[1])
        for rows in (grad * unit).split(32):
            partial[: len(rows)] = rows
        return dx, partial.sum(0)


def rms_norm_first_rows(x, weight):
    return RMSNormFirstRows.apply(x, weight)


def tempered_softmax(x):
    return torch.softmax(x / 2, dim=-1)


class TemperedSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        p = torch.softmax(x * 0.5, dim=-1)
        ctx.save_for_backward(p)
        return p

    @staticmethod
    def backward(ctx, grad):
        (p,) = ctx.saved_tensors
        return 0.5 * p * (grad - (grad * p).sum(-1, keepdim=True))


def tempered_softmax_custom(x):
    return TemperedSoftmax.apply(x)


def linear(x, weight, bias):
    return F.linear(x, weight, bias)


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias):
        ctx.save_for_backward(x, weight)
        return x @ weight.T + bias

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        return grad @ weight, torch.einsum("btn,btk->nk", grad, x), grad.sum((0, 1))


def linear_custom(x, weight, bias):
    return Linear.apply(x, weight, bias)


class LinearCompressed(Linear):
    @staticmethod
    def forward(ctx, x, weight, bias):
        ctx.save_for_backward(x.bfloat16(), weight)
        return x @ weight.T + bias

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        dw = torch.einsum("btn,btk->nk", grad, x.to(grad.dtype))
        return grad @ weight, dw, grad.sum((0, 1))


def linear_compressed(x, weight, bias):
    return LinearCompressed.apply(x, weight, bias)


def token_ids(table):
    return torch.arange(24) ** 2 % len(table)


def embed(table):
    return F.embedding(token_ids(table), table)


class Embed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, table):
        ctx.ids, ctx.size = token_ids(table), table.shape
        return table[ctx.ids]

    @staticmethod
    def backward(ctx, grad):
        return grad.new_zeros(ctx.size).index_add_(0, ctx.ids, grad)


def embed_custom(table):
    return Embed.apply(table)


class EmbedOverwrite(Embed):
    @staticmethod
    def backward(ctx, grad):
        out = grad.new_zeros(ctx.size)
        out[ctx.ids] += grad
        return out


def embed_overwrite(table):
    return EmbedOverwrite.apply(table)


def token_losses(logits):
    target = torch.arange(len(logits)) % logits.shape[1]
    return F.cross_entropy(logits, target, reduction="none")


class TokenLossesUnscaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits):
        ctx.save_for_backward(logits)
        return token_losses(logits)

    @staticmethod
    def backward(ctx, grad):
        (logits,) = ctx.saved_tensors
        rows = torch.arange(len(logits))
        out = logits.softmax(-1)
        out[rows, rows % logits.shape[1]] -= 1
        return out * grad[0]


def token_losses_unscaled(logits):
    return TokenLossesUnscaled.apply(logits)


def residual_mlp(x, w1, w2):
    return x + torch.tanh(x @ w1) @ w2


def residual_mlp_checkpointed(x, w1, w2):
    parts = [checkpoint(residual_mlp, rows, w1, w2, use_reentrant=False) for rows in x.split(16)]
    return torch.cat(parts)


def centre_and_scale(x):
    centred = x - x.mean(-1, keepdim=True)
    return centred * torch.rsqrt(centred.square().mean(-1, keepdim=True) + 1e-5)


def centre_and_scale_detached(x):
    centred = x - x.mean(-1, keepdim=True).detach()
    return centred * torch.rsqrt(centred.square().mean(-1, keepdim=True) + 1e-5)


def logsumexp(x):
    return jax.nn.logsumexp(x, axis=-1)


@jax.custom_vjp
def logsumexp_custom(x):
    return logsumexp(x)


def logsumexp_forward(x):
    return logsumexp(x), jax.nn.softmax(x, axis=-1)


def logsumexp_backward(p, grad):
    return (grad[:, None] * p,)


logsumexp_custom.defvjp(logsumexp_forward, logsumexp_backward)


def scaled_prefix(x, scale):
    return jnp.cumsum(x * scale, axis=0)


def scaled_prefix_with(tail_sums):
    def forward(x, scale):
        return scaled_prefix(x, scale), (x, scale)

    def backward(saved, grad):
        x, scale = saved
        tail = tail_sums(grad)
        return tail * scale, (tail * x).sum(0)

    wrapped = jax.custom_vjp(scaled_prefix)
    wrapped.defvjp(forward, backward)
    return wrapped


def reverse_cumsum(grad):
    return jnp.cumsum(grad[::-1], axis=0)[::-1]


def flipped_cumsum(grad):
    return jnp.cumsum(grad, axis=0)[::-1]


PAIRS = [
    dict(
        name="swiglu_backward",
        correct=True,
        candidate=swiglu_custom,
        reference=swiglu,
        why="The backward is the product rule with a recomputed sigmoid.",
        options=dict(shapes=[("m", "n"), ("m", "n")], arrays="torch", grad=True),
    ),
    dict(
        name="swiglu_backward_missing_term",
        correct=False,
        candidate=swiglu_frozen_sigmoid,
        reference=swiglu,
        why="The derivative of the sigmoid is left out.",
        options=dict(shapes=[("m", "n"), ("m", "n")], arrays="torch", grad=True),
    ),
    dict(
        name="rms_norm_backward",
        correct=True,
        candidate=rms_norm_custom,
        reference=rms_norm,
        why="The backward is the closed form of the same derivative.",
        options=dict(shapes=[("m", "n"), ("n",)], arrays="torch", dims={"n": (2, 128)}, grad=True),
    ),
    dict(
        name="rms_norm_backward_overwrites",
        correct=False,
        candidate=rms_norm_first_rows,
        reference=rms_norm,
        why="Partial weight gradients are overwritten beyond 32 rows.",
        options=dict(shapes=[("m", "n"), ("n",)], arrays="torch", dims={"n": (2, 128)}, grad=True),
    ),
    dict(
        name="softmax_backward",
        correct=True,
        candidate=tempered_softmax_custom,
        reference=tempered_softmax,
        why="The backward applies the softmax Jacobian and the temperature.",
        options=dict(shapes=[("m", "n")], arrays="torch", grad=True),
    ),
    dict(
        name="linear_backward",
        correct=True,
        candidate=linear_custom,
        reference=linear,
        why="All three gradients are the usual contractions.",
        options=dict(
            shapes=[("b", "t", "k"), ("n", "k"), ("n",)],
            arrays="torch",
            dims={"b": (1, 4)},
            grad=True,
        ),
    ),
    dict(
        name="linear_backward_bf16_activations",
        correct=False,
        candidate=linear_compressed,
        reference=linear,
        why="The float32 weight gradient is computed from activations saved in bfloat16.",
        options=dict(
            shapes=[("b", "t", "k"), ("n", "k"), ("n",)],
            arrays="torch",
            dims={"b": (1, 4)},
            grad=True,
        ),
    ),
    dict(
        name="embedding_backward",
        correct=True,
        candidate=embed_custom,
        reference=embed,
        why="Rows of repeated tokens are accumulated with index_add_.",
        options=dict(shapes=[("v", "d")], arrays="torch", grad=True),
    ),
    dict(
        name="embedding_backward_repeats",
        correct=False,
        candidate=embed_overwrite,
        reference=embed,
        why="Indexed addition keeps only one gradient for a repeated token.",
        options=dict(shapes=[("v", "d")], arrays="torch", grad=True),
    ),
    dict(
        name="token_loss_uniform_upstream",
        correct=False,
        candidate=token_losses_unscaled,
        reference=token_losses,
        why="The first token's upstream gradient is used for all tokens.",
        options=dict(shapes=[("m", "c")], arrays="torch", dims={"c": (2, 64)}, grad=True),
    ),
    dict(
        name="checkpointed_mlp",
        correct=True,
        candidate=residual_mlp_checkpointed,
        reference=residual_mlp,
        why="Chunks of rows are recomputed in the backward pass.",
        options=dict(shapes=[("m", "d"), ("d", "h"), ("h", "d")], arrays="torch", grad=True),
    ),
    dict(
        name="layer_norm_detached_mean",
        correct=False,
        candidate=centre_and_scale_detached,
        reference=centre_and_scale,
        why="No gradient flows through the mean.",
        options=dict(shapes=[("m", "n")], arrays="torch", grad=True),
    ),
    dict(
        name="logsumexp_vjp",
        correct=True,
        candidate=logsumexp_custom,
        reference=logsumexp,
        why="The gradient of logsumexp is the softmax.",
        options=dict(shapes=[("m", "n")], arrays="jax", grad=True),
    ),
    dict(
        name="cumsum_vjp",
        correct=True,
        candidate=scaled_prefix_with(reverse_cumsum),
        reference=scaled_prefix,
        why="The transpose of a prefix sum is a suffix sum.",
        options=dict(shapes=[("t", "d"), ("d",)], arrays="jax", grad=True),
    ),
    dict(
        name="cumsum_vjp_one_flip",
        correct=False,
        candidate=scaled_prefix_with(flipped_cumsum),
        reference=scaled_prefix,
        why="The upstream gradient is not reversed before it is summed.",
        options=dict(shapes=[("t", "d"), ("d",)], arrays="jax", grad=True),
    ),
]
