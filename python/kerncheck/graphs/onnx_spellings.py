"""The spellings of each op as ONNX nodes. A spelling is one way to write an op in a framework.
Findings save its name, which must therefore never change."""

from ..arrays import numpy_dtype
from .program import Spelling, Spellings, Step, only


def _node(kind: str, arguments: str = "{all}") -> dict[str, Spelling]:
    return {kind: f"op('{kind}', {arguments})"}


def _like(s: Step, value: object) -> str:
    return f"np.array({value}, '{s.type}')"


def _long(x: Step) -> str:
    return str(x) if x.dtype == "i64" else f"op('Cast', {x}, to=T.INT64)"


def element_type(dtype: str) -> str:
    names = {"f32": "FLOAT", "f64": "DOUBLE"}
    return "T." + names.get(dtype, numpy_dtype(dtype).name.replace("_", "").upper())


def _start(s: Step, size: int) -> str:
    return f"op('Min', {_long(s.b)}, [{s.n - size}])"


def _window(s: Step) -> str:
    start = _start(s, s.size)
    return f"op('Slice', {s.a}, {start}, op('Add', {start}, [{s.size}]), [{s.axis}])"


def _spread(s: Step, index: str) -> str:
    """One index for each slice, as one for each update."""
    return f"op('Expand', op('Reshape', {index}, {s.along(-1, 1)}), {s.c.shape})"


def _scatter_add() -> dict[str, Spelling]:
    def by_element(s: Step) -> object:
        index = s.b if s.b.shape == s.c.shape else _spread(s, str(s.b))
        return (
            s.c.elements
            and f"op('ScatterElements', {s.a}, {index}, {s.c}, axis={s.axis}, reduction='add')"
        )

    def by_slice(s: Step) -> object:
        index = f"op('Unsqueeze', {_long(s.b)}, [1])"
        return (
            s.b.rank == 1
            and s.axis == 0
            and f"op('ScatterND', {s.a}, {index}, {s.c}, reduction='add')"
        )

    return {"ScatterElements": by_element, "ScatterND": by_slice}


def _gather(s: Step) -> object:
    last = f"np.array({s.n - 1}, '{s.b.type}')"
    index = {
        "clip": f"op('Clip', {s.b}, {last} * 0, {last})",
        "wrap": f"op('Mod', {s.b}, {last} + 1)",
    }.get(s.mode, s.b)
    return s.mode != "fill" and f"op('Gather', {s.a}, {index}, axis={s.axis})"


def _reduce(kind: str) -> dict[str, Spelling]:
    return _node(kind, "{a}, [{axis}], keepdims={keepdims}")


def _as_index(text: str) -> Spelling:
    return lambda s: f"op('Cast', {text.format_map(s)}, to={element_type(s.dtype)})"


def _top(k: str, largest: str, which: int) -> str:
    return f"op('TopK', {{a}}, [{{{k}}}], axis={{axis}}, largest={largest}, outputs=2)[{which}]"


def _settings(s: Step) -> str:
    return "".join(
        f", {name}={s[key]}"
        for name, key in (("axis", "axis"), ("block_size", "block"))
        if key in s.options
    )


def _quantize(s: Step) -> str:
    dtype = "" if s.inputs[2:] else f", output_dtype={element_type(s.to)}"
    return f"op('QuantizeLinear', {s.all}{_settings(s)}{dtype})"


def _dequantize(s: Step, codes: object) -> str:
    more = "".join(f", {x}" for x in s.inputs[1:])
    return f"op('DequantizeLinear', {codes}{more}{_settings(s)})"


def _conv(s: Step) -> str:
    settings = f"strides={s.stride}, pads={s.padding * 2}, dilations={s.dilation}, group={s.groups}"
    return f"op('Conv', {s.all}, {settings})"


def _layernorm(s: Step) -> str:
    gain = "" if s.inputs[1:] else f", np.ones({s.shape[-1]}, '{s.type}')"
    return f"op('LayerNormalization', {s.all}{gain})"


def _rmsnorm(s: Step) -> str:
    mean = f"op('ReduceMean', op('Pow', {s.a}, {_like(s, 2)}), [-1])"
    normal = f"op('Div', {s.a}, op('Sqrt', op('Add', {mean}, {_like(s, 1e-5)})))"
    return f"op('Mul', {normal}, {s.b})" if s.inputs[1:] else normal


MOVEMENT: Spellings = {
    "copy": _node("Identity")
    | {"Cast": lambda s: f"op('Cast', {s.a}, to={element_type(s.dtype)})"}
    | only(lambda s: s.is_float, _node("Dropout")),
    "reshape": {
        "Reshape": lambda s: (
            f"op('Reshape', {s.a}, {s.shape}{'' if s.elements else ', allowzero=1'})"
        ),
        "Flatten": lambda s: (
            s.elements and f"op('Reshape', op('Flatten', {s.a}, axis=0), {s.shape})"
        ),
    },
    "transpose": _node("Transpose", "{a}, perm={perm}")
    | {"Einsum": lambda s: f"op('Einsum', {s.a}, equation='{s.subscripts}')"},
    "broadcast": _node("Expand", "{a}, {shape}"),
    "slice": {
        "Slice": lambda s: (
            s.span and f"op('Slice', {s.a}, [{s.start}], [{s.stop}], [{s.axis}], [{s.step}])"
        ),
        "Gather": lambda s: s.n and f"op('Gather', {s.a}, list({s.span}), axis={s.axis})",
    },
    "unsqueeze": _node("Unsqueeze", "{a}, [{axis}]"),
    "squeeze": _node("Squeeze", "{a}, [{axis}]") | _node("Gather", "{a}, np.int64(0), axis={axis}"),
    "reverse": only(lambda s: s.n, _node("Slice", "{a}, [-1], [-{n} - 1], [{axis}], [-1]")),
    "split": only(
        lambda s: s.parts > 1,
        {
            "Split": "op('Split', {a}, axis={axis}, num_outputs={parts}, outputs={parts})[{part}]",
            "sizes": lambda s: (
                f"op('Split', {s.a}, {[len(s.span)] * s.parts}, axis={s.axis}, "
                f"outputs={s.parts})[{s.part}]"
            ),
        },
    ),
    "diagonal": only(
        lambda s: s.a.shape[-1] == s.a.shape[-2], _node("Einsum", "{a}, equation='...ii->...i'")
    ),
    "concat": _node("Concat", "{all}, axis={axis}"),
    "stack": _node("Concat", "*[op('Unsqueeze', x, [{axis}]) for x in [{all}]], axis={axis}"),
    "tile": _node("Tile", "{a}, {reps}"),
    "repeat": only(
        lambda s: s.n, _node("Gather", "{a}, np.arange({n}).repeat({count}), axis={axis}")
    ),
    "roll": only(
        lambda s: s.n, _node("Gather", "{a}, np.roll(np.arange({n}), {shift}), axis={axis}")
    ),
    "pad": only(
        lambda s: s.between == 0,
        {"Pad": lambda s: f"op('Pad', {s.a}, {s.along(s.before, 0) + s.along(s.after, 0)}, {s.b})"}
        | {"axes": "op('Pad', {a}, [{before}, {after}], {b}, [{axis}])"},
    ),
    "extend": only(
        lambda s: s.elements and (s.mode != "reflect" or max(s.before, s.after) < s.n),
        _node("Pad", "{a}, [{before}, {after}], '', [{axis}], mode='{mode}'"),
    ),
    "dynamic_slice": {"Slice": _window},
    "dynamic_update": {
        "ScatterElements": lambda s: (
            s.c.elements
            and f"op('ScatterElements', {s.a}, "
            + _spread(
                s, f"op('Add', {_start(s, s.c.shape[s.axis])}, np.arange({s.c.shape[s.axis]}))"
            )
            + f", {s.c}, axis={s.axis})"
        )
    },
    "gather": {"Gather": _gather},
    "take_along": _node("GatherElements", "{all}, axis={axis}"),
    "where": _node("Where"),
    "cast": {"Cast": lambda s: f"op('Cast', {s.a}, to={element_type(s.dtype)})"},
}

QUANTIZATION: Spellings = {
    "quantize": only(lambda s: s.a.dtype == "f32", {"QuantizeLinear": _quantize}),
    "dequantize": {"DequantizeLinear": lambda s: _dequantize(s, s.a)},
    "fake_quantize": only(
        lambda s: s.dtype == "f32", {"pair": lambda s: _dequantize(s, _quantize(s))}
    ),
}

_SAME_NAME = "Neg Abs Sign Relu Reciprocal Sqrt Exp Log Sin Cos Tanh Erf Sigmoid Floor Ceil Round"

ARITHMETIC: Spellings = {
    **{
        kind.lower(): _node(kind)
        for kind in f"{_SAME_NAME} Sub Mul Div Pow Less Greater Equal".split()
    },
    "add": _node("Add") | _node("Sum"),
    "square": _node("Mul", "{a}, {a}"),
    "rsqrt": _node("Reciprocal", "op('Sqrt', {a})"),
    "silu": _node("Mul", "{a}, op('Sigmoid', {a})"),
    "gelu": _node("Gelu", "{a}, approximate='{approximate}'"),
    "maximum": _node("Max"),
    "minimum": _node("Min"),
    "fmod": _node("Mod", "{all}, fmod=1"),
    "remainder": only(lambda s: not s.is_float, _node("Mod")),
    "clamp": only(lambda s: s.b.rank == s.c.rank == 0, _node("Clip")),
    "less_equal": _node("LessOrEqual"),
    "greater_equal": _node("GreaterOrEqual"),
    "not_equal": _node("Not", "op('Equal', {all})"),
    "logical_and": _node("And"),
    "logical_or": _node("Or"),
    "logical_not": _node("Not"),
    "arange": {"Range": lambda s: f"op('Range', {_like(s, 0)}, {_like(s, s.stop)}, {_like(s, 1)})"},
    "sum": _reduce("ReduceSum"),
    "mean": _reduce("ReduceMean"),
    "max": _reduce("ReduceMax"),
    "min": _reduce("ReduceMin"),
    "logsumexp": _reduce("ReduceLogSumExp"),
    "argmax": {"ArgMax": _as_index("op('ArgMax', {a}, axis={axis}, keepdims={keepdims})")},
    "argmin": {"ArgMin": _as_index("op('ArgMin', {a}, axis={axis}, keepdims={keepdims})")},
    "cumsum": _node("CumSum", "{a}, np.int64({axis}), exclusive={exclusive}"),
    "softmax": _node("Softmax", "{a}, axis={axis}"),
    "log_softmax": _node("LogSoftmax", "{a}, axis={axis}"),
    # By default its statistics are in f32, whatever the dtype.
    "layernorm": only(lambda s: s.dtype != "f64", {"LayerNormalization": _layernorm}),
    "rmsnorm": {"ReduceMean": _rmsnorm},
    "sort": {"TopK": _top("n", "{descending}", 0)},
    "argsort": {"TopK": _as_index(_top("n", "{descending}", 1))},
    "topk": {"TopK": _top("k", "1", 0)},
    "argtopk": {"TopK": _as_index(_top("k", "1", 1))},
    "matmul": _node("MatMul")
    | only(
        lambda s: s.a.rank == s.b.rank == 2,
        _node("Gemm") | _node("Einsum", "{all}, equation='ik,kj->ij'"),
    ),
    "conv": {"Conv": _conv},
    # There is no plain scatter here, since ONNX does not allow an index twice in one.
    "scatter_add": _scatter_add(),
    "qmatmul": only(
        lambda s: s.dtype == "f32",
        _node("MatMul", "op('Mul', {a}, {c}), op('DequantizeLinear', {b}, {d}, axis=1)"),
    ),
}
