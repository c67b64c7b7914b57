"""Traces a model from PT2E or from torchao's `quantize_`, and reads the rules that they leave."""

import contextlib
import copy
import inspect
import re
import sys
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from ..arrays import Array
from ..wire import Refusal
from . import sites, stored
from .torch_grids import array_of, is_wrapped
from .torch_recorder import Recorder
from .trace import Example, Layer, Trace


def packages() -> list[str]:
    return [name for name in ("torch", "torchao") if name in sys.modules]


def trace(example: Example) -> list[Trace]:
    model = example.model
    model = model.module() if isinstance(model, torch.export.ExportedProgram) else model
    model = getattr(model, "_orig_mod", model)  # What torch.compile wraps.
    args, kwargs = example.arguments()
    reference = None if example.reference is None else _weights(example.reference, args, kwargs)
    tracer = _Tracer(model, Trace("as given", reference))
    sites.call_model(lambda: tracer.run(args, kwargs), lambda: model(*args, **kwargs))
    tracer.trace.finish()
    return [tracer.trace]


def _weights(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Array]:
    """A weight before a batch norm comes twice, since PT2E folds the norm into it."""
    if not isinstance(model, torch.nn.Module):
        raise Refusal(f"the reference must be a PyTorch module, not {type(model).__name__}")
    weights = [
        array_of(x)
        for x in model.state_dict().values()
        if torch.is_tensor(x) and x.ndim > 1 and x.is_floating_point() and not is_wrapped(x)
    ]
    makers = WeakIdKeyDictionary()

    def see(module: Any, inputs: Any, output: Any) -> None:
        if getattr(module, "running_var", None) is not None and inputs[0] in makers:
            variance = array_of(module.running_var)
            gain = np.ones_like(variance) if module.weight is None else array_of(module.weight)
            if len(weight := array_of(makers[inputs[0]])) == len(variance):
                weights.append(stored.folded(weight, gain, variance, module.eps))
        elif torch.is_tensor(getattr(module, "weight", None)) and torch.is_tensor(output):
            makers[output] = module.weight

    if any(name.endswith("running_var") for name, _ in model.named_buffers()):
        own = copy.deepcopy(model)  # A run may change its statistics.
        for module in own.modules():
            module.register_forward_hook(see)
        with torch.no_grad():
            own(*args, **kwargs)
    return weights


class _Tracer:
    """Tells the recorder which module or node is running."""

    def __init__(self, model: Any, trace: Trace):
        self.model, self.trace = model, trace
        self._recorder = Recorder(trace, self._apply_rules)
        self._modules: list[tuple[str, Any]] = []
        self._node: Any = None

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        names = _frozen_names(self.model) if isinstance(self.model, torch.fx.GraphModule) else {}
        for name, tensor in (*self.model.named_parameters(), *self.model.named_buffers()):
            self._recorder.leaf(tensor, names.get(name, name), "weight")
        for x in filter(torch.is_tensor, tree_leaves((args, kwargs))):
            self._recorder.leaf(x, "input", "input")
        if isinstance(self.model, torch.fx.GraphModule):
            given = inspect.signature(self.model.forward).bind(*args, **kwargs).args
            return self._recorder.run(lambda: self._interpret(given))
        with contextlib.ExitStack() as hooks:
            for name, module in self.model.named_modules():
                enter = module.register_forward_pre_hook(lambda it, _, n=name: self._enter(n, it))
                leave = module.register_forward_hook(lambda *_: self._leave())
                hooks.callback(enter.remove)
                hooks.callback(leave.remove)
            return self._recorder.run(lambda: self.model(*args, **kwargs))

    def _enter(self, name: str, module: Any) -> None:
        self._modules.append((name, module))
        self._recorder.place = name

    def _leave(self) -> None:
        self._modules.pop()
        self._recorder.place = self._modules[-1][0] if self._modules else ""

    def _interpret(self, args: tuple[Any, ...]) -> Any:
        tracer, recorder = self, self._recorder

        class Interpreter(torch.fx.Interpreter):  # type: ignore[misc]
            def run_node(self, node: Any) -> Any:
                calls = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
                recorder.place = ("quantize" not in node.name and _module_of(node)) or node.name
                recorder.site = sites.choose((file, int(line)) for file, line in reversed(calls))
                tracer._node = node
                result = super().run_node(node)
                if node.op == "get_attr" and torch.is_tensor(result):
                    recorder.leaf(result, node.target, "weight")
                return result

        return Interpreter(self.model).run(*args)

    def _apply_rules(self, layer: Layer) -> None:
        for which, operand in enumerate(layer.operands):
            if operand.how or operand.value.role == "constant":
                continue
            if self._node is not None:
                operand.unmet_rule = _annotation(self._node, which)
            elif self._modules and operand.is_float_weight:
                name, module = self._modules[-1]
                # quantize_ gives each module that it changes a description of its own.
                describe = getattr(vars(module).get("extra_repr"), "__func__", None)
                maker = getattr(getattr(describe, "func", describe), "__module__", "")
                is_marked = maker.startswith("torchao")
                if is_marked and not any(map(is_wrapped, module.parameters(recurse=False))):
                    operand.unmet_rule = (
                        f"quantize_ quantized {name or 'the model'}, whose weight was then replaced"
                    )


def _module_of(node: Any) -> str:
    modules = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
    return str(modules[-1]) if modules else ""


def _frozen_names(model: Any) -> dict[str, str]:
    """PT2E numbers the weights that it quantizes. Here each takes the name of its module."""
    return {
        node.target: f"{_module_of(product)}.weight"
        for node in model.graph.nodes
        if node.op == "get_attr" and node.target.startswith("_frozen_param")
        for reader in node.users
        for product in reader.users
        if _module_of(product)
    }


def _annotation(node: Any, which: int) -> str:
    """What PT2E's quantizer asked for one operand of a node. The nodes that its annotation names
    have been replaced where they were quantized, but they keep their order."""
    specs = getattr(node.meta.get("quantization_annotation"), "input_qspec_map", None) or {}
    operands = [x for x in node.args if isinstance(x, torch.fx.Node)]
    if "add" in str(node.target):
        operands = operands[1:]
    if which < len(operands) and operands[which] in specs:
        spec = specs[operands[which]]
    else:
        spec = list(specs.values())[which] if len(specs) > max(which, 1) else None
    dtype = getattr(spec, "dtype", "a shared format")
    if spec is None or dtype in (torch.float32, torch.float16, torch.bfloat16):
        return ""
    return f"the quantizer's annotation asks for {str(dtype).removeprefix('torch.')}"
