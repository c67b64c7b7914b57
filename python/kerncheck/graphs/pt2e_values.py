"""The `pt2e` target. Each `fake_quantize` of a graph becomes an annotation, and PT2E's prepare and
convert must then put the right quantize ops around the ops that move data."""

import importlib

from .adapter import QDQ_TAGS, mode
from .program import Step
from .torch_movement import MOVEMENT
from .torch_values import Torch

_HELPERS = """
from torchao.quantization.pt2e import PerChannelMinMaxObserver, quantize_pt2e, quantizer as Q
from torchao.testing.pt2e._xnnpack_quantizer_utils import propagate_annotation

if not hasattr(torch.ops.graph, "mark"):
    @torch.library.custom_op("graph::mark", mutates_args=())
    def mark(x: torch.Tensor, scale: str, zero: str, axis: int, to: str) -> torch.Tensor:
        return x.clone()
    mark.register_fake(lambda x, *_: x.clone())
mark = torch.ops.graph.mark.default

def annotate(node):
    _, scale, zero, axis, to = node.args
    scale, dtype = globals()[scale], getattr(torch, to)
    zero = globals()[zero].long() if zero else torch.zeros_like(scale).long()
    ends = dict(quant_min=torch.iinfo(dtype).min, quant_max=torch.iinfo(dtype).max)
    class Given(PerChannelMinMaxObserver):
        calculate_qparams = lambda self: (scale, zero)
    if axis < 0:
        spec = Q.FixedQParamsQuantizationSpec(dtype, scale.item(), zero.item(), **ends,
                                              qscheme=torch.per_tensor_affine)
    else:
        spec = Q.QuantizationSpec(dtype, Given.with_args(ch_axis=axis), **ends, ch_axis=axis,
                                  qscheme=torch.per_channel_affine)
    node.meta["quantization_annotation"] = Q.QuantizationAnnotation(
        output_qspec=spec, allow_implicit_sharing=False, _annotated=True)

class Marks(Q.Quantizer):  # A scale for a whole tensor is shared across data movement.
    validate = lambda self, model: None
    def annotate(self, model):
        marks = [node for node in model.graph.nodes if node.target is mark]
        [annotate(node) for node in marks if node.args[3] < 0]
        propagate_annotation(model)
        [annotate(node) for node in marks if node.args[3] >= 0]
        return model

def pt2e(f):
    made = []
    class Model(torch.nn.Module):
        def forward(self, *xs):
            return f(*xs)
    def run(*xs):
        if not made:
            exported = torch.export.export(Model(), xs).module()
            prepared = quantize_pt2e.prepare_pt2e(exported, Marks())
            prepared(*xs)
            made.append(quantize_pt2e.convert_pt2e(prepared))
        return made[0](*xs)
    return run
"""
_TYPES = {"i8": "int8", "u8": "uint8", "i16": "int16"}


def _mark(s: Step) -> object:
    zero = str(s.c) if s.inputs[2:] else ""
    return (
        s.to in _TYPES
        and s.grain != "block"
        and s.elements
        and all(x.leaf == "constant" for x in s.inputs[1:])
        and f"mark({s.a}, '{s.b}', '{zero}', {s.axis if s.grain else -1}, '{_TYPES[s.to]}')"
    )


class Pt2e(Torch):
    """Exports a graph, quantizes it with the scales that the graph names, and runs the result."""

    family = "qdq"
    packages = ("torch", "torchao")
    spellings = {op: ways for op, ways in MOVEMENT.items() if op != "cast"} | {
        "fake_quantize": {"annotation": _mark}
    }
    dtypes = "f32"
    modes = [mode("converted", fuses=True)]
    tags = QDQ_TAGS
    sources = ("fake_quantize",)
    contexts = {}
    has_strides = False
    no_kernel = ""
    most_ops = 5
    inputs_per_graph = 3
    builds_per_shrink = 100

    def __init__(self) -> None:
        super().__init__()
        importlib.import_module("torchao")

    def prelude(self, steps: list[Step], mode: str) -> str:
        return super().prelude([], mode) + _HELPERS

    def compiler(self, mode: str) -> str:
        return "pt2e"
