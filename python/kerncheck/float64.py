"""Lets a PyTorch reference with weights of its own run on float64 inputs."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map


def _is_narrow(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point() and value.itemsize < 8


class WideningWeights(TorchDispatchMode):  # type: ignore[misc]
    """While it is active, an op that meets a float64 tensor gets its other floating-point operands
    in float64 too. That serves a module's parameters and a closure's constants alike, and changes
    neither. An op that writes to an operand is left alone, since it would write to the copy."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = args, kwargs or {}
        is_wide = any(getattr(x, "dtype", None) == torch.float64 for x in tree_leaves(given))
        if is_wide and not op._schema.is_mutable:
            given = tree_map(lambda x: x.double() if _is_narrow(x) else x, given)
        return op(*given[0], **given[1])
