"""What the ATen ops of neural networks compute."""

from typing import Any

import numpy as np

from kerncheck.tracing import casts, elementwise, indexing, ir, movement, rows
from kerncheck.tracing.attention import attention
from kerncheck.tracing.elementwise import apply
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import Untraceable, unsupported
from kerncheck.tracing.torch_call import Call, Rule, each


def _normalised(a: Call, x: Value, axes: Any, affine: Any) -> list[Value]:
    """A layer norm of `x`, which is the input reshaped, and then any statistics that the op saves
    for its gradient. The gain and the bias take the shape `affine`."""
    a.ignore("cudnn_enable", "cudnn_enabled")
    gain, bias = (y and ir.reshape(y, affine) for y in (a.weight, a.bias))
    spread = rows.variance(x, axes, 0, keepdims=True)
    results = [
        rows.layernorm(x, axes, a.eps, gain, bias),
        rows.along("mean", x, axes),
        apply("rsqrt", apply("add", spread, a.eps)),
    ]
    return [ir.reshape(y, shape) for y, shape in zip(results, a.shapes, strict=False)]


def _layer_norm(a: Call) -> list[Value]:
    return _normalised(a, a.input, range(-len(a.normalized_shape), 0), a.normalized_shape)


def _group_norm(a: Call) -> list[Value]:
    a.ignore("N", "C", "HxW")
    (batch, channels), groups = a.input.shape[:2], a.num_groups or a.group
    x = ir.reshape(a.input, (batch, groups, channels // groups, -1))
    return _normalised(a, x, (2, 3), (groups, -1, 1))


def _batch_norm(a: Call) -> list[Value]:
    if a.running_mean or not a.training:
        raise unsupported("this form of batch norm")
    a.ignore("momentum")
    return _normalised(a, ir.reshape(a.input, (*a.input.shape[:2], -1)), (0, 2), (-1, 1))


def _rms_norm(a: Call) -> Value:
    eps = a.eps
    if eps is None:
        eps = 2.0 ** -max(casts.MANTISSA[a.result_dtype], casts.MANTISSA["f32"])
    axes = range(-len(a.normalized_shape), 0)
    return rows.affine(rows.along("rmsnorm", a.input, axes, eps=eps), a.weight, None)


def _refuse_dropout(probability: float) -> None:
    if probability:
        raise Untraceable("The reference draws random numbers in dropout.")


def _dropout(a: Call) -> Any:
    _refuse_dropout(a.p * a.train)
    return a.input


def _attention(a: Call) -> list[Value]:
    _refuse_dropout(a.dropout_p)
    a.ignore("enable_gqa")
    extra = [a.attn_mask] if a.attn_mask else []
    masks, biases = (extra, []) if extra and a.dtype_of("attn_mask") == "bool" else ([], extra)
    result = attention([a.query, a.key, a.value], a.scale, masks, biases, a.is_causal)
    return [result, *(ir.missing("attention's logsumexp", shape) for shape in a.shapes[1:])]


def _softmax(op: str) -> Rule:
    def rule(a: Call) -> Value:
        a.ignore("half_to_float")
        return rows.along(op, a.self, a.dim)

    return rule


def _unfolded(a: Value, b: Value) -> Value:
    """A product with the batch axes that `matmul` merges for autograd, which would hide attention.
    The result has those axes too."""
    for x in (a, b) if a.rank == b.rank == 3 else ():
        if x.op == "reshape" and x.args[0].rank > 3 and x.args[0].shape[-2:] == x.shape[-2:]:
            batch = x.args[0].shape[:-2]
            return rows.matmul(*(ir.reshape(y, batch + y.shape[-2:]) for y in (a, b)))
    return rows.matmul(a, b)


def _linear(a: Call) -> Value:
    weight = movement.swap(a.weight) if a.weight.rank == 2 else a.weight
    return rows.affine(rows.matmul(a.input, weight), None, a.bias)


def _add_product(left: str, right: str, summed: bool = False) -> Rule:
    def rule(a: Call) -> Value:
        product = rows.matmul(getattr(a, left), getattr(a, right))
        product = rows.reduce("sum", product, 0) if summed else product
        terms = [
            x if c == 1 else apply("mul", x, c) for x, c in ((product, a.alpha), (a.self, a.beta))
        ]
        return terms[0] if a.beta == 0 else apply("add", *terms)

    return rule


def _softplus(a: Call) -> Value:
    """As PyTorch defines it. The form max(x, 0) + log1p(exp(-|x|)) is within this one's bound, but
    has too tight a bound to accept this one."""
    x = a.self if a.beta == 1 else apply("mul", a.self, float(a.beta))
    smooth = apply("log1p", apply("exp", x))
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


def _targets(a: Call, classes: int) -> tuple[Value, Value, Value]:
    """The class of each target, whether it counts, and the weight that it has if it does."""
    counts = apply("ne", a.target, a.ignore_index)
    # An input stays plainly an index, so that it is generated within bounds.
    target = a.target if ir.known(a.target) is None else apply("where", counts, a.target, 0)
    return target, counts, indexing.gather(a.weight or ir.constant(np.ones(classes)), target, 0)


def _nll_loss(a: Call, logs: Value) -> list[Value]:
    if a.dtype_of("target") not in casts.LIMITS or a.label_smoothing:
        raise unsupported("a cross entropy with smoothing, or with probabilities as targets")
    axis = min(logs.rank - 1, 1)
    target, counts, weights = _targets(a, logs.shape[axis])
    index = ir.reshape(target, ir.replaced(logs.shape, axis, 1))
    losses = apply("neg", ir.reshape(indexing.take_along(logs, index, axis), target.shape))
    losses = apply("where", counts, apply("mul", losses, weights) if a.weight else losses, 0.0)
    total = rows.reduce("sum", apply("where", counts, weights, 0.0) if a.weight else counts, None)
    result = losses if a.reduction == 0 else rows.reduce("sum", losses, None)
    result = apply("div", result, total) if a.reduction == 1 else result
    return [ir.reshape(result, a.shapes[0]), total][: len(a.shapes)]


def _nll_loss_backward(a: Call) -> Value:
    shape, axis = a.self.shape, min(a.self.rank - 1, 1)
    target, counts, weights = _targets(a, shape[axis])
    total, slope = a.total_weight, apply("neg", a.grad_output)
    slope = apply("div", slope, total) if a.reduction == 1 else slope
    slope = apply("where", counts, apply("mul", slope, weights) if a.weight else slope, 0.0)
    classes = ir.numbered(shape[axis : axis + 1])
    target, slope = (
        ir.reshape(x, ir.replaced(shape, axis, 1))
        for x in (indexing.gather(classes, target, 0), slope)
    )
    classes = ir.reshape(classes, classes.shape + (1,) * (len(shape) - axis - 1))
    return apply("where", apply("eq", target, classes), slope, 0.0)


def _embedding_backward(a: Call) -> Value:
    if a.scale_grad_by_freq:
        raise unsupported("an embedding with scale_grad_by_freq")
    a.ignore("num_weights")
    zeros = ir.broadcast(ir.constant(0.0), a.shapes[0])
    sums = indexing.scatter("scatter_add", zeros, a.indices, a.grad_output, 0)
    learns = np.arange(a.shapes[0][0]) != a.padding_idx
    return apply("where", learns[:, None], sums, 0.0)


def _one_hot(a: Call) -> Value:
    if a.num_classes < 0:
        raise unsupported("one_hot without num_classes")
    return apply("eq", movement.unsqueeze(a.self, -1), np.arange(a.num_classes))


def _trilinear(a: Call) -> Value:
    """A sum of products of three tensors. Each lacks the axes that its `expand` lists."""
    a.ignore("unroll_dim")
    axes = range(a.i1.rank + len(a.expand1))
    first, second, third, kept = (
        [axis for axis in axes if axis not in lacking]
        for lacking in (a.expand1, a.expand2, a.expand3, a.sumdim)
    )
    between = [axis for axis in sorted({*first, *second}) if axis in (*third, *kept)]
    pair = rows.contract(a.i1, first, a.i2, second, between)
    return rows.contract(pair, between, a.i3, third, kept)


def _einsum(a: Call) -> Value:
    a.ignore("path")
    return rows.einsum(a.equation, a.tensors)


RULES: dict[str, Rule] = {
    **each("softmax _softmax _safe_softmax", _softmax("softmax")),
    **each("log_softmax _log_softmax", _softmax("log_softmax")),
    **each("layer_norm native_layer_norm", _layer_norm),
    **each("group_norm native_group_norm", _group_norm),
    "_native_batch_norm_legit": _batch_norm,
    "rms_norm": _rms_norm,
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
    **each("scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", _attention),
    "linear": _linear,
    "matmul": lambda a: rows.matmul(a.self, a.other),
    **each("mm bmm _int_mm", lambda a: ir.reshape(_unfolded(a.self, a.mat2), a.shapes[0])),
    "mv": lambda a: rows.matmul(a.self, a.vec),
    "dot": lambda a: rows.matmul(a.self, a.tensor),
    "addmm": _add_product("mat1", "mat2"),
    "addmv": _add_product("mat", "vec"),
    "baddbmm": _add_product("batch1", "batch2"),
    "addbmm": _add_product("batch1", "batch2", summed=True),
    "einsum": _einsum,
    "_trilinear": _trilinear,
    "tensordot": lambda a: rows.tensordot(a.self, a.other, a.dims_self, a.dims_other),
    "embedding": _embedding,
    "one_hot": _one_hot,
    "embedding_dense_backward": _embedding_backward,
    **each("nll_loss_nd nll_loss_forward nll_loss2d_forward", lambda a: _nll_loss(a, a.self)),
    **each("nll_loss_backward nll_loss2d_backward", _nll_loss_backward),
    "cross_entropy_loss": lambda a: _nll_loss(
        a, rows.along("log_softmax", a.self, min(a.self.rank - 1, 1))
    ),
}
