"""Turns the samples in PyTorch's OpInfo database into functions that kerncheck can check."""

import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from kerncheck.arrays import dtype_name

_MOST_DRAWN = 200  # Some ops have thousands of samples, which are slow to generate.


@dataclass(frozen=True)
class Sample:
    """One call of an op, as a function of its floating-point tensors, which returns a list of
    tensors. Integer and bool tensors keep the sample's values, as the other arguments do.

    Of the `tensors`, only the shapes, the dtypes and `requires_grad` matter. The results before
    `first_tested` are there only to lead up to the others.
    """

    function: Callable[..., list[Any]]
    tensors: Sequence[Any]
    text: str
    first_tested: int = 0

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {f"x{i}": tuple(x.shape) for i, x in enumerate(self.tensors)}

    @property
    def dtypes(self) -> list[str]:
        return [dtype_name(x.dtype) for x in self.tensors]

    def results(self) -> list[Any]:
        return self.function(*self.tensors)

    def with_gradients(self) -> "Sample | None":
        """Takes an upstream gradient for each differentiable result, and also returns the inputs'
        gradients. None if no result is differentiable."""
        results, count = self.results(), len(self.tensors)
        outputs = [i for i, y in enumerate(results) if y.requires_grad]
        learns = [x.requires_grad for x in self.tensors]

        def function(*args: Any) -> list[Any]:
            xs = [x.detach().requires_grad_(flag) for x, flag in zip(args, learns, strict=False)]
            with torch.enable_grad():
                ys = self.function(*xs)
            gradients = torch.autograd.grad(
                [ys[i] for i in outputs],
                [x for x in xs if x.requires_grad],
                args[count:],
                allow_unused=True,
                materialize_grads=True,
            )
            return [*(y.detach() for y in ys), *gradients]

        tensors = [*self.tensors, *(results[i].detach() for i in outputs)]
        return Sample(function, tensors, self.text, len(results)) if outputs else None

    def one_percent_off(self) -> "Sample | None":
        """With each tested floating-point result 1% too large. None if there is no such result."""

        def is_scaled(i: int, y: Any) -> bool:
            return i >= self.first_tested and y.is_floating_point()

        def function(*args: Any) -> list[Any]:
            return [y * 1.01 if is_scaled(i, y) else y for i, y in enumerate(self.function(*args))]

        scales = any(is_scaled(i, y) for i, y in enumerate(self.results()))
        return replace(self, function=function) if scales else None


def operators() -> dict[str, Any]:
    """The ops that take float32 on the CPU, by name, with those of `nn.functional` first."""
    found = {op.full_name: op for op in op_db if torch.float32 in op.supported_dtypes("cpu")}
    return dict(sorted(found.items(), key=lambda item: ("nn.functional" not in item[0], item[0])))


def _is_input(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.is_floating_point() and x.layout == torch.strided


def _sample(op: Any, given: Any) -> Sample:
    leaves, structure = pytree.tree_flatten(((given.input, *given.args), given.kwargs))
    places = [i for i, x in enumerate(leaves) if _is_input(x)]

    def function(*tensors: Any) -> list[Any]:
        # Copies, since some ops write to an argument, as batch norm does to its statistics.
        own = {i: x.clone() for i, x in zip(places, tensors, strict=True)}
        args, options = structure.unflatten([own.get(i, x) for i, x in enumerate(leaves)])
        return [y for y in pytree.tree_leaves(op(*args, **options)) if y is not None]

    return Sample(function, [leaves[i] for i in places], given.summary())


def samples(op: Any, count: int) -> list[Sample]:
    """Up to `count` samples, evenly spaced among those that have floating-point inputs, none of
    them empty. An empty tensor leaves nothing to judge."""
    random.seed(0)
    torch.manual_seed(0)
    given = op.sample_inputs("cpu", torch.float32, requires_grad=op.supports_autograd)
    drawn = [_sample(op, x) for x in itertools.islice(given, _MOST_DRAWN)]
    usable = [s for s in drawn if s.tensors and all(x.numel() for x in s.tensors)]
    count = min(count, len(usable))
    return [usable[(2 * i + 1) * len(usable) // (2 * count)] for i in range(count)]
