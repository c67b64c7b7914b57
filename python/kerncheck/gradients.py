"""Turns a function into one that also returns its gradients, so that a backward pass is checked as
any other result is. The upstream gradients are further inputs, and are generated like the rest."""

import contextlib
import functools
import importlib
import inspect
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .arrays import dtype_name
from .pallas import remarks

Function = Callable[..., Any]

# The length of an upstream gradient whose result has no simple formula for its shape. Its values
# are repeated to fill that shape. A prime keeps the repeats from lining up with the rows.
POOL = 251

_SUFFIX = re.compile(r"\[grad of (\d+)((?: [\w.]+)*)\]$")

# The gradients of a module's weights are judged up to this many elements in all.
_MAX_WEIGHT_ELEMENTS = 1 << 16


_after_forward: list[Callable[[], None]] = []


@contextlib.contextmanager
def after_forward(action: Callable[[], None]) -> Iterator[None]:
    """Calls `action` between a PyTorch function's forward pass and its backward pass."""
    _after_forward.append(action)
    try:
        yield
    finally:
        _after_forward.pop()


def named_with_gradients(name: str, count: int, weights: Sequence[str] = ()) -> str:
    """The name by which a target file asks for `with_gradients(function, count, weights)`."""
    return f"{name}[grad of {' '.join([str(count), *weights])}]"


def split_name(name: str) -> tuple[str, int | None, list[str]]:
    """The reverse of `named_with_gradients`. The count is None for a plain name."""
    match = _SUFFIX.search(name)
    return (name[: match.start()], int(match[1]), match[2].split()) if match else (name, None, [])


def _weights_of(function: Function) -> dict[str, Any]:
    """The weights that a PyTorch module trains, by name."""
    function = inspect.unwrap(function)
    module = getattr(function, "_orig_mod", getattr(function, "__self__", function))
    listed = module.named_parameters() if hasattr(module, "named_parameters") else ()
    return {name: x for name, x in listed if x.requires_grad and re.fullmatch(r"[\w.]+", name)}


def shared_weights(candidate: Function, reference: Function) -> dict[str, Any]:
    """The weights whose gradients can be compared: those with one name and one shape in both
    modules, from the smallest up to a limit."""
    theirs, chosen, room = _weights_of(reference), {}, _MAX_WEIGHT_ELEMENTS
    for name, x in sorted(_weights_of(candidate).items(), key=lambda item: item[1].numel()):
        if name in theirs and theirs[name].shape == x.shape and (room := room - x.numel()) >= 0:
            chosen[name] = x
    return chosen


def with_gradients(function: Function, count: int, weights: Sequence[str] = ()) -> Function:
    """A function of `count` inputs, and then an upstream gradient for each floating-point result.
    It returns the results, and then the gradient of each floating-point input and of `weights`."""

    def both(*args: Any) -> tuple[Any, ...]:
        if any(kind.__module__.startswith("torch") for kind in type(args[0]).__mro__):
            return _by_torch(function, args[:count], args[count:], weights)
        return _by_jax(function, args[:count], args[count:])

    return functools.update_wrapper(both, function, assigned=(), updated=())


def is_floating(array: Any) -> bool:
    return "f" in dtype_name(array.dtype)


def _as_list(returned: Any) -> list[Any]:
    return list(returned) if isinstance(returned, tuple | list) else [returned]


def _fitted(upstream: Any, result: Any, arange: Callable[[int], Any]) -> Any:
    shape = tuple(result.shape)
    if tuple(upstream.shape) != (POOL,) or shape == (POOL,):
        return upstream
    return upstream[arange(math.prod(shape)) % POOL].reshape(shape)


def _note_other_weights(function: Function, results: Sequence[Any], judged: Sequence[Any]) -> None:
    from .tracing.torch_autograd import leaves_behind

    names = {id(x): name for name, x in _weights_of(function).items()}
    others = {id(x) for x in leaves_behind(list(results))} - set(map(id, judged))
    if listed := sorted({names.get(key, "captured tensors") for key in others}):
        remarks.note(
            f"the gradients of {', '.join(listed[:4])}{', ...' * (len(listed) > 4)} went unjudged; "
            "a weight's is judged if both modules have it by one name, up to "
            f"{_MAX_WEIGHT_ELEMENTS} "
            "elements in all, or if it is passed as an input"
        )


def _by_torch(
    function: Function, inputs: Sequence[Any], upstream: Sequence[Any], weights: Sequence[str]
) -> tuple[Any, ...]:
    torch = importlib.import_module("torch")
    given = [x.detach().requires_grad_() if is_floating(x) else x for x in inputs]
    own = _weights_of(function) if weights else {}
    leaves = [x for x in given if x.requires_grad] + [own[name] for name in weights]
    with torch.enable_grad():
        results = _as_list(function(*given))
        for action in _after_forward:
            action()
        live = [
            (y, _fitted(dy, y, torch.arange))
            for y, dy in zip(filter(is_floating, results), upstream, strict=True)
            if y.requires_grad
        ]
        if live:
            ys, dys = zip(*live, strict=True)
            if type(inputs[0]) is torch.Tensor:
                _note_other_weights(function, ys, leaves)
            found = torch.autograd.grad(ys, leaves, dys, allow_unused=True, materialize_grads=True)
        else:
            found = [torch.zeros_like(x) for x in leaves]
    return tuple(part.detach() for part in (*results, *found))


def _by_jax(function: Function, inputs: Sequence[Any], upstream: Sequence[Any]) -> tuple[Any, ...]:
    jax = importlib.import_module("jax")

    def of_floats(*floats: Any) -> tuple[list[Any], list[Any]]:
        rest = iter(floats)
        results = _as_list(function(*(next(rest) if is_floating(x) else x for x in inputs)))
        return list(filter(is_floating, results)), results

    ys, backward, results = jax.vjp(of_floats, *filter(is_floating, inputs), has_aux=True)
    dys = [_fitted(dy, y, np.arange).astype(y.dtype) for y, dy in zip(ys, upstream, strict=True)]
    return (*results, *backward(dys))
