"""What the ATen ops of neural networks compute."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kerncheck.tracing import casts, elementwise, indexing, ir, movement, rows
from kerncheck.tracing.attention import attention
from kerncheck.tracing.elementwise import apply
from kerncheck.tracing.ir import Shape, Value
from kerncheck.tracing.session import Untraceable, unsupported


class Call:
    """An op's arguments by name, with None for those that its overload lacks.

    It notes which were read, so that an option that a rule does not know is never ignored.
    """

    def __init__(
        self,
        values: dict[str, Any],
        dtype_of: Callable[[str], Any],
        shapes: list[Shape],
        dtype: str,
    ) -> None:
        self._values = values
        self.dtype_of = dtype_of
        self.shapes = shapes
        self.result_dtype = dtype
        self.read: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        self.read.add(name)
        return self._values.get(name)

    def ignore(self, *names: str) -> None:
        self.read.update(names)


Rule = Callable[[Call], Any]


def _layer_norm(a: Call) -> Value:
    a.ignore("cudnn_enable")
    axes = range(-len(a.normalized_shape), 0)
    return rows.affine(rows.along("layernorm", a.input, axes, eps=a.eps), a.weight, a.bias)


def _rms_norm(a: Call) -> Value:
    eps = a.eps
    if eps is None:
        eps = 2.0 ** -max(casts.MANTISSA[a.result_dtype], casts.MANTISSA["f32"])
    axes = range(-len(a.normalized_shape), 0)
    return rows.affine(rows.along("rmsnorm", a.input, axes, eps=eps), a.weight, None)


def _by_channel(x: Value | None, rank: int) -> Value | None:
    return x and ir.reshape(x, x.shape + (1,) * (rank - 2))


def _group_norm(a: Call) -> Value:
    a.ignore("cudnn_enabled")
    x = a.input
    groups = ir.reshape(x, (x.shape[0], a.num_groups, -1))
    normed = ir.reshape(rows.along("layernorm", groups, -1, eps=a.eps), x.shape)
    return rows.affine(normed, _by_channel(a.weight, x.rank), _by_channel(a.bias, x.rank))


def _refuse_dropout(probability: float) -> None:
    if probability:
        raise Untraceable("The reference draws random numbers in dropout.")


def _dropout(a: Call) -> Any:
    _refuse_dropout(a.p * a.train)
    return a.input


def _attention(a: Call) -> Value:
    _refuse_dropout(a.dropout_p)
    a.ignore("enable_gqa")
    extra = [a.attn_mask] if a.attn_mask else []
    masks, biases = (extra, []) if extra and a.dtype_of("attn_mask") == "bool" else ([], extra)
    return attention([a.query, a.key, a.value], a.scale, masks, biases, a.is_causal)


def _conv(a: Call) -> Value:
    w = a.weight
    spatial = w.rank - 2

    def each(option: list[int]) -> list[int]:
        return option * spatial if len(option) == 1 else option

    dilation = each(a.dilation)
    if isinstance(a.padding, str):
        reach = [
            d * (k - 1) * (a.padding == "same") for d, k in zip(dilation, w.shape[2:], strict=True)
        ]
        padding = [(n // 2, n - n // 2) for n in reach]
    else:
        padding = [(n, n) for n in each(a.padding)]
    args = [ir.with_rank(a.input, w.rank), w, *filter(None, [a.bias])]
    result = rows.conv(args, each(a.stride), padding, dilation, a.groups)
    return ir.reshape(result, result.shape[w.rank - a.input.rank :])


def _linear(a: Call) -> Value:
    weight = movement.swap(a.weight) if a.weight.rank == 2 else a.weight
    return rows.affine(rows.matmul(a.input, weight), None, a.bias)


def _add_product(left: str, right: str) -> Rule:
    def rule(a: Call) -> Value:
        product = rows.matmul(getattr(a, left), getattr(a, right))
        terms = [
            x if c == 1 else apply("mul", x, c) for x, c in ((product, a.alpha), (a.self, a.beta))
        ]
        return terms[0] if a.beta == 0 else apply("add", *terms)

    return rule


def _softplus(a: Call) -> Value:
    x = a.self if a.beta == 1 else apply("mul", a.self, float(a.beta))
    smooth = elementwise.logaddexp(x, 0.0)
    smooth = smooth if a.beta == 1 else apply("div", smooth, float(a.beta))
    return apply("where", apply("gt", x, float(a.threshold)), a.self, smooth)


def _hard_gate(x: Value) -> Value:
    return apply("div", elementwise.clamp(apply("add", x, 3.0), 0.0, 6.0), 6.0)


def _glu(a: Call) -> Value:
    value, gate = movement.split(a.self, a.dim, [a.shapes[0][a.dim]] * 2)
    return apply("mul", value, apply("sigmoid", gate))


def _embedding(a: Call) -> Value:
    a.ignore("padding_idx", "scale_grad_by_freq", "sparse")
    return indexing.gather(a.weight, a.indices, 0)


def _nll_loss(a: Call, logs: Value) -> Value:
    if a.dtype_of("target") not in casts.LIMITS:
        raise unsupported("a cross entropy with probabilities as targets")
    if a.weight or a.label_smoothing or a.ignore_index != -100:
        raise unsupported("a cross entropy with weights, smoothing or an ignore_index")
    axis = min(logs.rank - 1, 1)
    target = movement.unsqueeze(a.target, axis)
    picked = movement.squeeze(indexing.take_along(logs, target, axis), [axis])
    counts = apply("ne", a.target, a.ignore_index)
    losses = apply("where", counts, apply("neg", picked), 0.0)
    if a.reduction == 0:
        return losses
    total = rows.reduce("sum", losses, None)
    return total if a.reduction == 2 else apply("div", total, rows.reduce("sum", counts, None))


def _one_hot(a: Call) -> Value:
    if a.num_classes < 0:
        raise unsupported("one_hot without num_classes")
    return apply("eq", movement.unsqueeze(a.self, -1), np.arange(a.num_classes))


def _einsum(a: Call) -> Value:
    a.ignore("path")
    return rows.einsum(a.equation, a.tensors)


RULES: dict[str, Rule] = {
    "softmax": lambda a: rows.along("softmax", a.self, a.dim),
    "log_softmax": lambda a: rows.along("log_softmax", a.self, a.dim),
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "group_norm": _group_norm,
    "gelu": lambda a: apply(
        "gelu", a.self, **({"approximate": "tanh"} if a.approximate == "tanh" else {})
    ),
    "leaky_relu": lambda a: apply(
        "where", apply("gt", a.self, 0.0), a.self, apply("mul", a.self, a.negative_slope)
    ),
    "softplus": _softplus,
    "log_sigmoid": lambda a: apply("neg", elementwise.logaddexp(apply("neg", a.self), 0.0)),
    "mish": lambda a: apply("mul", a.self, apply("tanh", elementwise.logaddexp(a.self, 0.0))),
    "hardsigmoid": lambda a: _hard_gate(a.self),
    "hardswish": lambda a: apply("mul", a.self, _hard_gate(a.self)),
    "elu": lambda a: apply(
        "where",
        apply("gt", a.self, 0.0),
        a.self,
        apply("mul", apply("expm1", a.self), float(a.alpha)),
    ),
    "glu": _glu,
    "dropout": _dropout,
    "scaled_dot_product_attention": _attention,
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), _conv),
    "linear": _linear,
    "matmul": lambda a: rows.matmul(a.self, a.other),
    **dict.fromkeys(("mm", "bmm", "_int_mm"), lambda a: rows.matmul(a.self, a.mat2)),
    "mv": lambda a: rows.matmul(a.self, a.vec),
    "dot": lambda a: rows.matmul(a.self, a.tensor),
    "addmm": _add_product("mat1", "mat2"),
    "addmv": _add_product("mat", "vec"),
    "baddbmm": _add_product("batch1", "batch2"),
    "einsum": _einsum,
    "tensordot": lambda a: rows.tensordot(a.self, a.other, a.dims_self, a.dims_other),
    "embedding": _embedding,
    "one_hot": _one_hot,
    "nll_loss_nd": lambda a: _nll_loss(a, a.self),
    "cross_entropy_loss": lambda a: _nll_loss(
        a, rows.along("log_softmax", a.self, min(a.self.rank - 1, 1))
    ),
}
