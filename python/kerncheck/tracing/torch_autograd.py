"""The two settings in which a PyTorch reference is traced.

Without autograd, the dispatcher hands over composite ops such as attention whole, so every
reference is tried that way first. One that differentiates is traced again with autograd on, and
PyTorch's own backward pass is then recorded like any other ops.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kerncheck.tracing.torch_tensor import Hollow, tensors_in

_BACKWARD = (torch.Tensor.backward, torch.autograd.backward)
_DIFFERENTIATING = (*_BACKWARD, torch.autograd.grad, torch.Tensor.requires_grad_, torch._make_dual)


class NeedsAutograd(BaseException):
    """Ends a trace without autograd. It is no Exception, so that the reference cannot catch it."""


class _Lookout(TorchFunctionMode):  # type: ignore[misc]
    """Raises NeedsAutograd at the first sign that a function differentiates."""

    def __torch_function__(
        self, func: Any, _types: Any, args: Any = (), options: Any = None
    ) -> Any:
        if func in _DIFFERENTIATING:
            raise NeedsAutograd
        return func(*args, **(options or {}))


class _WeightGuard(TorchFunctionMode):  # type: ignore[misc]
    """Lets `backward` write traced gradients to captured weights, and keeps their real ones."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[Any, Any] = {}

    def __torch_function__(
        self, func: Any, _types: Any, args: Any = (), options: Any = None
    ) -> Any:
        for leaf in leaves_behind(tensors_in(args[0])) if func in _BACKWARD else ():
            if not isinstance(leaf, Hollow) and leaf not in self.kept:
                self.kept[leaf] = leaf.grad
                leaf.grad = None if leaf.grad is None else leaf.grad.clone()
        return func(*args, **(options or {}))


def leaves_behind(roots: list[Any]) -> list[Any]:
    nodes, waiting = set(), [root.grad_fn for root in roots]
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return [node.variable for node in nodes if hasattr(node, "variable")]


@contextmanager
def without_autograd() -> Iterator[None]:
    # The bookkeeping for a view of a captured tensor would reject the traced tensor that it gets.
    views = torch._C.DispatchKeySet(torch._C.DispatchKey.ADInplaceOrView)
    with torch.inference_mode(), torch._C._ExcludeDispatchKeyGuard(views), _Lookout():
        yield


@contextmanager
def with_autograd() -> Iterator[None]:
    guard = _WeightGuard()
    try:
        with guard:
            yield
    finally:
        for leaf, gradient in guard.kept.items():
            leaf.grad = gradient
