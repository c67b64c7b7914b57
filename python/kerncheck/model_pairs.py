"""Describes a pair of files in KernelBench's convention, at sizes small enough to search.

A size keeps the powers of two that divide it, up to 64, since a kernel that was written for one
size may rely on those."""

import ast
import contextlib
import math
import os
import re
import urllib.parse
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from kerncheck_guest import control

from . import functions
from .arrays import dtype_name
from .functions import Function
from .pairs import Pair
from .standalone import kernelbench
from .wire import Refusal

# Smaller numbers are more likely a stride, a window or a count of heads than a size.
_LEAST_SHRUNK = 16
_MOST_KEPT_FACTOR = 64
_MAX_TRIAL_ELEMENTS = 1 << 22
_LARGEST_VALUE = 1000.0
# What the smallest case may cost, for the model to keep its own sizes.
_MOST_ELEMENTS, _MOST_OPERATIONS = 1 << 20, 1 << 26


def _step(size: int) -> int:
    return math.gcd(size, _MOST_KEPT_FACTOR)


class _Problem:
    """The reference's file, which can be tried at any sizes with no memory."""

    def __init__(self, path: Path):
        self.path = path
        try:
            declared = kernelbench.declared_sizes(ast.parse(path.read_bytes(), path))
            self.sizes: dict[str, int] = {name: eval(ast.unparse(node)) for name, node in declared}
            self.look({})
        except Exception as error:
            raise Refusal(
                f"{path} needs Model, get_inputs and get_init_inputs, and trying them "
                f"raised {functions.describe_error(error)}"
            ) from error

    def look(self, sizes: Mapping[str, int], runs: bool = False) -> tuple[str, list[Any]]:
        """The model's arguments as text, and its inputs."""
        with torch.device("meta"):
            module = kernelbench.load_with_sizes(self.path, sizes)
            arguments, inputs = module.get_init_inputs(), module.get_inputs()
            model = module.Model(*arguments)
            # An op that needs values cannot be tried like this.
            with contextlib.suppress(NotImplementedError):
                _ = runs and model(*inputs)
        return repr(arguments) + repr([x for x in inputs if not torch.is_tensor(x)]), inputs

    def takes(self, sizes: Mapping[str, int]) -> bool:
        try:
            self.look(sizes, runs=True)
        except Exception:
            return False
        return True

    def is_cheap(self, sizes: Mapping[str, int]) -> bool:
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            module = kernelbench.load_with_sizes(self.path, sizes)
            model, inputs = module.Model(*module.get_init_inputs()), module.get_inputs()
            with contextlib.suppress(NotImplementedError):
                inputs = [*inputs, model(*inputs)]
        elements = sum(x.numel() for x in (*inputs, *model.parameters()) if torch.is_tensor(x))
        return elements <= _MOST_ELEMENTS and counter.get_total_flops() <= _MOST_OPERATIONS

    def kept_whole(self, pinned: set[str]) -> set[str]:
        """Adds the sizes that cannot vary from case to case, as far as their own values are
        affordable."""
        small = self.shrunk(pinned)
        varying = self.shapes(small, pinned)[1]
        for name in sorted(self.sizes, key=self.sizes.__getitem__):
            if name.replace(".", "_") in varying or small[name] == self.sizes[name]:
                continue
            sizes = self.shrunk(pinned | {name})
            if self.takes(sizes) and self.is_cheap(sizes):
                pinned = pinned | {name}
        return pinned

    def shrunk(self, pinned: set[str]) -> dict[str, int]:
        """Sizes that are equal stay equal."""
        sizes = dict(self.sizes)
        for size in sorted(
            {size for name, size in sizes.items() if size > _LEAST_SHRUNK and name not in pinned},
            reverse=True,
        ):
            step = _step(size)
            least = -(-_LEAST_SHRUNK // step) | 1
            for smaller in (
                step * count
                for count in (least, 2 * least, 4 * least, 8 * least)
                if step * count < size
            ):
                trial = sizes | {
                    name: smaller
                    for name in sizes
                    if self.sizes[name] == size and name not in pinned
                }
                if self.takes(trial):
                    sizes = trial
                    break
        return sizes

    def shapes(
        self, sizes: dict[str, int], pinned: set[str]
    ) -> tuple[list[list[int | str]], dict[str, Any]]:
        """A size that only the inputs' shapes depend on becomes a dimension."""
        fixed, inputs = self.look(sizes)
        plain = [list(x.shape) for x in inputs if torch.is_tensor(x)]
        shapes: list[list[int | str]] = [list(shape) for shape in plain]
        dims = {}
        for name, size in sizes.items():
            step = _step(self.sizes[name])
            trials = [sizes | {name: size + step * count} for count in (1, 2)]
            if name in pinned or size < 2 or not all(map(self.takes, trials)):
                continue
            others, inputs = self.look(trials[0])
            grown = [list(x.shape) for x in inputs if torch.is_tensor(x)]
            if others != fixed or list(map(len, grown)) != list(map(len, plain)):
                continue
            moved = [
                (i, j)
                for i, shape in enumerate(plain)
                for j in range(len(shape))
                if grown[i][j] != shape[j]
            ]
            if moved and all((plain[i][j], grown[i][j]) == (size, size + step) for i, j in moved):
                label = name.replace(".", "_")
                least = step if self.takes(sizes | {name: step}) else size
                dims[label] = {"range": [least, self.sizes[name]], "multiple_of": step}
                for i, j in moved:
                    shapes[i][j] = label
        return shapes, dims


def _agree(candidate: Path, problem: _Problem, sizes: dict[str, int], device: str) -> bool:
    """A rough comparison, which only decides at which sizes to search."""
    try:
        if (
            sum(x.numel() for x in problem.look(sizes)[1] if torch.is_tensor(x))
            > _MAX_TRIAL_ELEMENTS
        ):
            return False
        new, model = kernelbench.build_pair(candidate, problem.path, tuple(sizes.items()))
        inputs = kernelbench.load_with_sizes(problem.path, sizes).get_inputs()
        expected = model(*inputs)
        got = new.to(device)(*(x.to(device) if torch.is_tensor(x) else x for x in inputs))
        return bool(torch.allclose(got.cpu(), expected, 0.05, 0.05))
    except Exception:
        return False
    finally:
        if control.is_active():
            control.reset()


def _written_into(candidate: Path, problem: _Problem) -> set[str]:
    """The sizes whose numbers stand in the candidate's code, other than where it declares them."""
    text = candidate.read_text(errors="replace")
    with contextlib.suppress(SyntaxError):
        declared = {node.lineno for _, node in kernelbench.declared_sizes(ast.parse(text))}
        text = "\n".join(
            line for number, line in enumerate(text.splitlines(), 1) if number not in declared
        )
    return {
        name for name, size in problem.sizes.items() if size > 1 and re.search(rf"\b{size}\b", text)
    }


def describe(
    candidate: Path, reference: Path, device: str, load: Callable[[str], Function]
) -> Pair:
    for path in candidate, reference:
        if not path.is_file():
            raise Refusal(f"there is no file {path}")
    candidate, problem = candidate.resolve(), _Problem(reference.resolve())
    place = "cuda" if device == "gpu" else "cpu"
    pinned, written = set[str](), _written_into(candidate, problem)
    if written:
        small = problem.shrunk(set())
        dims = problem.shapes(small, set())[1]
        moved = small | {
            name: small[name] + _step(small[name])
            for name in written
            if name.replace(".", "_") in dims
        }
        if not _agree(candidate, problem, moved, place) and _agree(
            candidate, problem, problem.shrunk(written), place
        ):
            pinned = written
    pinned = problem.kept_whole(pinned)
    sizes = problem.shrunk(pinned)
    shapes, dims = problem.shapes(sizes, pinned)
    inputs = problem.look(sizes)[1]
    changed = "".join(
        f" {name}={size}" for name, size in sizes.items() if size != problem.sizes[name]
    )
    suffix = f"[for {urllib.parse.quote(os.path.relpath(problem.path, candidate.parent))}{changed}]"
    new, model = (f"{candidate}:{which}{suffix}" for which in ("ModelNew", "Model"))
    tensors = [x for x in inputs if torch.is_tensor(x)]
    given = [
        name
        for name, x in zip(functions.parameters(load(model)), inputs, strict=False)
        if torch.is_tensor(x)
    ]
    names = (
        given
        if len(given) == len(tensors) and not set(given) & set(dims)
        else [f"x{i}" for i in range(len(tensors))]
    )
    keys: dict[str, dict[str, Any]] = {name: {"align": 256} for name in names}
    has_integers = any(dtype_name(x.dtype)[0] in "iu" for x in tensors)
    real = (
        list(filter(torch.is_tensor, kernelbench.load_with_sizes(problem.path, sizes).get_inputs()))
        if has_integers
        else tensors
    )
    for name, x in zip(names, real, strict=True):
        if x.is_floating_point():
            keys[name]["range"] = [-_LARGEST_VALUE, _LARGEST_VALUE]
        elif x.dtype != torch.bool:
            keys[name]["range"] = [int(x.min()), int(x.max())]
    for allowed in dims.values() if has_integers else ():
        # An index may rely on any size.
        allowed["range"][0] = min(max(sizes.values()), allowed["range"][1])
    dtypes = [dtype_name(x.dtype) for x in tensors]
    return Pair(
        (new, load(new)),
        (model, load(model)),
        "",
        dict(zip(names, shapes, strict=True)),
        dtypes,
        dims,
        "torch",
        tensors=keys,
        device=device,
    )
