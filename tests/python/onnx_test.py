"""ONNX's node tests are outside evidence of what each op means."""

import collections
import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import kerncheck
from kerncheck.arrays import dtype_name, is_supported

INFIX = {"Add": "+", "Sub": "-", "Mul": "*", "MatMul": "@", "Less": "<", "Greater": ">"}
INFIX |= {"LessOrEqual": "<=", "GreaterOrEqual": ">=", "Equal": "=="}
SAME = "Abs Neg Reciprocal Sqrt Exp Log Sin Cos Tanh Erf Relu Sigmoid Floor Ceil Round Sign Where"
RENAMED = {name: name.lower() for name in SAME.split()}
RENAMED |= {"And": "logical_and", "Or": "logical_or", "Not": "logical_not", "Identity": "copy"}
REDUCTIONS = {f"Reduce{name}": name.lower() for name in ("Sum", "Mean", "Max", "Min", "LogSumExp")}


class Node:
    """Its inputs are a, b, c and so on, as in the specs below."""

    def __init__(self, case):
        self.node = case.model.graph.node[0]
        given, self.outputs = (
            [
                onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x
                for x in arrays
            ]
            for arrays in case.data_sets[0]
        )
        letters = [
            letter for letter, name in zip("abcdefghij", self.node.input, strict=False) if name
        ]
        self.inputs = dict(zip(letters, given, strict=True))
        self.attributes = {a.name: onnx.helper.get_attribute_value(a) for a in self.node.attribute}

    def __call__(self, name, default=None):
        value = self.attributes.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def __getattr__(self, letter):
        return self.inputs.get(letter)


def merged(x, n, axes):
    """`x` with these axes of the first input as one, which comes last."""
    axes = [axis % n.a.ndim for axis in axes]
    kept = [axis for axis in range(n.a.ndim) if axis not in axes]
    shape = [n.a.shape[axis] for axis in kept] + [int(np.prod([n.a.shape[a] for a in axes]))]
    return f"reshape({f'transpose({x}, perm={kept + axes})' if n.a.ndim else x}, shape={shape})"


def reduce(n):
    axes = list(n("axes", [] if n.b is None else n.b.tolist()))
    if not axes and n("noop_with_empty_axes"):
        return "copy(a)"
    return f"{REDUCTIONS[n.node.op_type]}({merged('a', n, axes or range(n.a.ndim))})"


def norm(n):
    rows = merged("a", n, range(n("axis", -1) % n.a.ndim, n.a.ndim))
    affine = ", ".join(f"reshape({name}, shape=[-1])" for name in list(n.inputs)[1:])
    op = "rmsnorm" if n.node.op_type[0] == "R" else "layernorm"
    return f"reshape({op}({rows}, {affine}, eps={n('epsilon', 1e-5)}), shape={list(n.a.shape)})"


def conv(n):
    stride = n("strides", [1] * (n.a.ndim - 2))
    pads = n("pads", [0])
    if n("auto_pad", "").startswith("SAME"):
        sizes = zip(n.outputs[0].shape[2:], stride, n.b.shape[2:], n.a.shape[2:], strict=True)
        total = [(out - 1) * step + window - size for out, step, window, size in sizes]
        lead = [(t + (n("auto_pad") == "SAME_LOWER")) // 2 for t in total]
        pads = lead + [t - first for t, first in zip(total, lead, strict=True)]
    options = f"stride={stride}, padding={pads}, dilation={n('dilations', [1])}"
    return f"conv({', '.join(n.inputs)}, {options}, groups={n('group', 1)})"


def attention(n):
    plain = {"is_causal", "scale", "q_num_heads", "kv_num_heads"}
    if set(n.attributes) - plain or set(n.inputs) - set("abcd") or n.a.ndim != 4:
        return None
    if n.d is not None and n.d.shape[-1] != n.b.shape[-2]:
        return None
    scale = f", scale={n('scale')}" if n("scale") else ""
    return f"attention({', '.join(n.inputs)}, causal={n('is_causal', 0)}{scale}, masked='zero')"


def scaled(op):
    def spec(n):
        where = f", axis={n('axis', 1)}" if n.b.size > 1 else ""
        where += f", block={n('block_size')}" if n("block_size") else ""
        scale, zero = (x if n.b.size > 1 else f"reshape({x}, shape=[])" for x in "bc")
        return f"{op}(a, scale={scale}{'' if n.c is None else f', zero_point={zero}'}{where})"

    return spec


def topk(n):
    options = f"({'a' if n('largest', 1) else '0 - a'}, k={n.b.item()}, axis={n('axis', -1)}"
    if not n("largest", 1) and n.a.dtype.kind == "u":
        return None
    sign = "" if n("largest", 1) else "0 - "
    return f"y = {sign}topk{options}); z = argtopk{options}, ties='first')"


def arg(n):
    ties = "last" if n("select_last_index") else "first"
    return f"{n.node.op_type.lower()}(a, axis={n('axis', 0)}, ties='{ties}')"


def cumsum(n):
    x = f"slice(a, step=-1, axis={n.b.item()})" if n("reverse") else "a"
    y = f"cumsum({x}, axis={n.b.item()}, exclusive={n('exclusive', 0)})"
    return f"slice({y}, step=-1, axis={n.b.item()})" if n("reverse") else y


def cast(n):
    if n.outputs[0].dtype == ml_dtypes.float8_e8m0fnu:
        return None
    if n.a.dtype == ml_dtypes.float8_e8m0fnu:
        return "e8m0(a)"
    overflow = "saturate" if n("saturate", 1) else "nan"
    return f"cast(a, to='{dtype_name(n.outputs[0].dtype)}', overflow='{overflow}')"


def gemm(n):
    a, b = (f"transpose({x})" if n(f"trans{x.upper()}") else x for x in "ab")
    return f"{n('alpha', 1)} * ({a} @ {b})" + ("" if n.c is None else f" + {n('beta', 1)} * c")


def fold(op):
    return lambda n: (
        f"{op}(" * (len(n.inputs) - 1) + "a" + "".join(f", {x})" for x in list(n.inputs)[1:])
    )


def scatter(n):
    op = {"none": "scatter", "add": "scatter_add"}.get(n("reduction", "none"))
    return op and f"{op}(a, b, c, axis={n('axis', 0)})"


def is_float(array):
    return "f" in dtype_name(array.dtype)


# Each gives a spec, or None for a variant that kerncheck has no op for.
SPECS = {
    **{name: lambda n, sign=sign: f"a {sign} b" for name, sign in INFIX.items()},
    **{name: lambda n, op=op: f"{op}({', '.join(n.inputs)})" for name, op in RENAMED.items()},
    **dict.fromkeys(REDUCTIONS, reduce),
    "Div": lambda n: "a / b" if is_float(n.a) else "floor_divide(a - fmod(a, b), b)",
    "Pow": lambda n: "pow(a, b)" if is_float(n.a) else "round(pow(a, b))",
    "Mod": lambda n: "fmod(a, b)" if n("fmod") else "remainder(a, b)",
    "Max": fold("maximum"),
    "Min": fold("minimum"),
    "Clip": lambda n: (
        f"clamp(a, {'b' if n.b is not None else 'a'}, c)" if n.c is not None else None
    ),
    "Gelu": lambda n: f"gelu(a, approximate='{n('approximate', 'none')}')",
    "Swish": lambda n: "silu(a)" if n("alpha", 1) == 1 else None,
    "Softmax": lambda n: f"softmax(a, axis={n('axis', -1)})",
    "LogSoftmax": lambda n: f"log_softmax(a, axis={n('axis', -1)})",
    "Transpose": lambda n: f"transpose(a, perm={n('perm', list(range(n.a.ndim))[::-1])})",
    "Concat": lambda n: f"concat({', '.join(n.inputs)}, axis={n('axis')})",
    "Gather": lambda n: f"gather(a, b, axis={n('axis', 0)})",
    "GatherElements": lambda n: f"take_along(a, b, axis={n('axis', 0)})",
    "MatMulInteger": lambda n: "(a - c) @ (b - d)",
    "DynamicQuantizeLinear": lambda n: (
        "z = scale_for(reshape(a, shape=[-1]), to='u8', affine=true, eps=0)\n"
        "w = quantize(-minimum(min(reshape(a, shape=[-1])), 0), scale=z)\n"
        "y = quantize(a, scale=z, zero_point=w)"
    ),
    "QLinearMatMul": lambda n: (
        "quantize(qmatmul(a, d, a_scale=b, a_zero_point=c, b_scale=e, b_zero_point=f),"
        " scale=g, zero_point=h)"
    ),
    "QuantizeLinear": scaled("quantize"),
    "DequantizeLinear": scaled("dequantize"),
    "LayerNormalization": norm,
    "RMSNormalization": norm,
    "ArgMax": arg,
    "ArgMin": arg,
    "Attention": attention,
    "Cast": cast,
    "Conv": conv,
    "CumSum": cumsum,
    "Gemm": gemm,
    "ScatterElements": scatter,
    "TopK": topk,
}

# None is rejected. These show nothing, since the answer is empty, mostly zero, or a convention.
INCONCLUSIVE = ("empty", "zero_input", "single_class", "mod_float_edge_cases")


def verdict(n, spec):
    count = 1 + spec.count(";") + spec.count("\n")
    try:
        return kerncheck.judge(spec, n.inputs, dict(zip("yzw"[:count], n.outputs, strict=False)))
    except kerncheck.CheckFailed as failure:
        return failure.report


@pytest.fixture(scope="module")
def nodes():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    found = {}
    for case in cases:
        graph = case.model.graph
        if "_expanded" in case.name or len(graph.node) != 1 or graph.node[0].op_type not in SPECS:
            continue
        n = Node(case)
        arrays = [*n.inputs.values(), *n.outputs]
        if all(isinstance(a, np.ndarray | np.generic) and is_supported(a.dtype) for a in arrays):
            found[case.name] = n
    return found


def test_expected_outputs_are_accepted_or_explained(nodes):
    counts = collections.Counter()
    unexplained = []
    for name, n in nodes.items():
        spec = SPECS[n.node.op_type](n)
        if not spec:
            counts["no such variant"] += 1
            continue
        report = verdict(n, spec)
        counts[report.verdict] += 1
        may_show_nothing = any(part in name for part in INCONCLUSIVE)
        if report.verdict == "fail" or (report.verdict != "pass" and not may_show_nothing):
            unexplained.append(f"{name}: {spec}\n{report}")
    print(counts)
    assert not unexplained, "\n".join(unexplained)
    assert counts["pass"] > 500
