"""Follows undefined elements through an op of PyTorch's, with no rule for any op.

The op runs several times, with other values in the undefined elements each time. An element of a
result is undefined if it changes. So `where`, a mask or an index discards them exactly as far as
it really does."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from .tensors import State

Results = list[Any]
# Runs the op, on a replacement for each CPU tensor.
Attempt = Callable[[Callable[[torch.Tensor], torch.Tensor]], Results]


class DecidesTheResult(Exception):
    """Undefined values decide a shape, a number for the host, or whether the op fails."""


def _stand_ins(dtype: torch.dtype) -> list[float]:
    if dtype.is_floating_point or dtype.is_complex:
        large = min(torch.finfo(dtype).max, 1e30)
        return [0, float("nan"), large, -large]
    return (
        [0, 1, 1, 0]
        if dtype == torch.bool
        else [0, 1, torch.iinfo(dtype).max, torch.iinfo(dtype).min]
    )


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    plain = tensor.resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)
    return plain.view(-1).view(torch.uint8).view(*tensor.shape, tensor.element_size())


def _attempts(
    attempt: Attempt, states: dict[int, torch.Tensor], varied: State
) -> Iterator[Results]:
    for number in range(4):

        def replace(tensor: torch.Tensor, number: int = number) -> torch.Tensor:
            if id(tensor) not in states:
                return tensor.clone()
            own = states[id(tensor)]
            values = [
                torch.tensor(value, device="cpu").to(tensor.dtype)
                for value in _stand_ins(tensor.dtype)
            ]
            return torch.where(
                own == varied, values[number], torch.where(own == 0, tensor, values[0])
            )

        try:
            yield attempt(replace)
        except (RuntimeError, IndexError):
            # An op may refuse an index that is out of range, or a NaN. Zero and one tell enough.
            if number == 0:
                raise DecidesTheResult from None


def follow(attempt: Attempt, states: dict[int, torch.Tensor]) -> list[torch.Tensor | None]:
    """The State of each element of each result. `states` has those of the inputs, by their ids."""
    found: dict[int, torch.Tensor] = {}
    first: Results = []
    for varied in State.UNWRITTEN, State.COMPUTED_FROM_UNDEFINED:
        if not any((own == varied).any() for own in states.values()):
            continue
        first, *others = _attempts(attempt, states, varied)
        for other in others:
            for at, (one, two) in enumerate(zip(first, other, strict=True)):
                is_tensor = isinstance(one, torch.Tensor)
                if one.shape != two.shape if is_tensor else one != two:
                    raise DecidesTheResult
                if is_tensor:
                    changed = (_bits(one) != _bits(two)).any(-1).to(torch.uint8) * int(varied)
                    found[at] = torch.maximum(found.get(at, changed), changed)
    return [found.get(at) for at in range(len(first))]
