"""Carries tags through the primitives that a framework runs for one spelling. Floating-point
operands are the data, and all others are indices or masks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..arrays import from_numpy, numpy_dtype
from .adapter import Namespace
from .jax_contexts import IMPORTS
from .program import Step
from .trail import Tags

Apply = Callable[[str, list[Tags]], Tags]


def _operands(step: Step) -> Namespace:
    return {str(x): np.zeros(x.shape, numpy_dtype(x.dtype)) for x in step.inputs}


def in_jax(step: Step, text: str, tags: Mapping[Step, Tags], apply: Apply) -> Tags:
    import jax

    def is_data(variable: Any) -> bool:
        return bool(jax.numpy.issubdtype(variable.aval.dtype, jax.numpy.floating))

    def walk(jaxpr: Any, given: list[Tags]) -> list[Tags]:
        known = dict(zip(map(id, jaxpr.invars), given, strict=True))
        for call in jaxpr.eqns:
            inputs = [known.get(id(x), {}) for x in call.invars]
            data = [own for own, x in zip(inputs, call.invars, strict=True) if is_data(x)]
            if "FILL" in str(call.params.get("mode")) and call.primitive.name == "gather" and data:
                data.append({})  # Its fill value is a parameter, but is data like any other.
            if call.primitive.name in ("jit", "pjit", "custom_jvp_call"):
                results = walk(
                    call.params.get("jaxpr", call.params.get("call_jaxpr")).jaxpr, inputs
                )
            elif data and is_data(call.outvars[0]):
                results = [apply(call.primitive.name, data)] * len(call.outvars)
            else:
                continue
            known.update(zip(map(id, call.outvars), results, strict=True))
        return [known.get(id(x), {}) for x in jaxpr.outvars]

    namespace: Namespace = {}
    exec(IMPORTS, namespace)
    operands = _operands(step)
    traced = jax.make_jaxpr(eval(f"lambda {', '.join(operands)}: {text}", namespace))
    return walk(traced(*operands.values()).jaxpr, [tags[x] for x in dict.fromkeys(step.inputs)])[0]


def in_torch(step: Step, text: str, tags: Mapping[Step, Tags], apply: Apply) -> Tags:
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    operands = {name: from_numpy(array, "torch") for name, array in _operands(step).items()}
    # Each tensor is held, so that its id stays its own.
    known = {id(operands[str(x)]): (operands[str(x)], tags[x]) for x in step.inputs}

    def data_in(tree: Any) -> list[Any]:
        return [x for x in tree_leaves(tree) if torch.is_tensor(x) and x.is_floating_point()]

    class Following(TorchDispatchMode):  # type: ignore[misc]
        """Sees each ATen op that PyTorch runs, and passes its inputs' tags through `apply`."""

        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            result = op(*args, **(kwargs or {}))
            if data_in(args) and data_in(result):
                inputs = [known.get(id(x), (x, {}))[1] for x in data_in(args)]
                own = apply(op.overloadpacket.__name__, inputs)
                known.update({id(x): (x, own) for x in data_in(result)})
            return result

    with Following():
        result = eval(text, {"np": np, "torch": torch, "F": torch.nn.functional} | operands)
    return known.get(id(result), (result, {}))[1]
