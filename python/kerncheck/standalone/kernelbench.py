"""Builds the two models of a pair of files in KernelBench's convention, at sizes of one's choice.

The reference has `Model`, `get_inputs` and `get_init_inputs`, and the candidate has `ModelNew`.
Sizes are the whole numbers that the reference assigns at its top level."""

import ast
import functools
import re
import sys
import types
import urllib.parse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

# "ModelNew[for model.py n=64 shape.1=8]": the reference from the candidate's folder, and the sizes
# that were changed.
PAIR_SUFFIX = re.compile(r"\[for (\S+)((?: [\w.]+=\d+)*)\]$")


def _sizes_in(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(value, ast.Tuple | ast.List):
        names = getattr(target, "elts", None) or [
            ast.Name(f"{ast.unparse(target)}.{i}") for i in range(len(value.elts))
        ]
        for name, part in zip(names, value.elts, strict=False):
            yield from _sizes_in(name, part)
    elif isinstance(target, ast.Name) and re.fullmatch(r"[\d *+<()]+", ast.unparse(value)):
        yield target.id, value


def declared_sizes(tree: ast.Module) -> list[tuple[str, ast.expr]]:
    return [
        size
        for line in tree.body
        if isinstance(line, ast.Assign)
        for target in line.targets
        for size in _sizes_in(target, line.value)
    ]


def load_with_sizes(path: Path, sizes: Mapping[str, int]) -> Any:
    tree = ast.parse(path.read_bytes(), path)
    changes = {id(node): sizes[name] for name, node in declared_sizes(tree) if name in sizes}

    class Resize(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            return (
                ast.copy_location(ast.Constant(changes[id(node)]), node)
                if id(node) in changes
                else self.generic_visit(node)
            )

    module = types.ModuleType(f"kernelbench_{path.stem}_{len(sys.modules)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(Resize().visit(tree), path, "exec"), vars(module))
    return module


def _copy_weights(theirs: dict[str, Any], ours: dict[str, Any]) -> bool:
    """By name, and the rest in order. Returns whether each of theirs found a place."""
    named = [name for name in theirs if name in ours and ours[name].shape == theirs[name].shape]
    spare = [x for name, x in ours.items() if name not in named]
    is_whole = True
    for name, x in theirs.items():
        place = next((i for i, y in enumerate(spare) if y.shape == x.shape), None)
        if name in named or place is not None:
            (ours[name] if name in named else spare.pop(place or 0)).copy_(x)
        else:
            is_whole = False
    return is_whole


def _among(inputs: list[Any], tensors: tuple[Any, ...]) -> tuple[Any, ...]:
    rest = filter(torch.is_tensor, tensors)
    return tuple(next(rest) if torch.is_tensor(x) else x for x in inputs)


@functools.cache
def build_pair(
    candidate: Path, reference: Path, sizes: tuple[tuple[str, int], ...]
) -> tuple[Any, Any]:
    """The two models, with the same weights."""
    theirs, ours = load_with_sizes(reference, dict(sizes)), load_with_sizes(candidate, dict(sizes))
    models = []
    for make in ours.ModelNew, theirs.Model:
        torch.manual_seed(0)
        models.append(make(*theirs.get_init_inputs()))
    new, model = models
    with torch.no_grad():
        # A norm's weights start as ones and zeros, which would let a kernel ignore them.
        if _copy_weights(model.state_dict(), new.state_dict()):
            for x in model.parameters():
                if x.numel() > 0 and x.min() == x.max():
                    x += torch.randn_like(x) / 4
            _copy_weights(model.state_dict(), new.state_dict())
    if any("Dropout" in type(part).__name__ for part in model.modules()):
        new.eval(), model.eval()
    new.keeps_inputs = True
    with torch.device("meta"):
        inputs = theirs.get_inputs()
    # The models are called with the tensors alone, and get their other inputs from here.
    for one in models if not all(map(torch.is_tensor, inputs)) else ():
        one.register_forward_pre_hook(lambda _, args: _among(inputs, args))

    return new, model


def load_model(name: str) -> Any:
    """For "new.py:ModelNew[for ...]" or "new.py:Model[for ...]"."""
    match = PAIR_SUFFIX.search(name)
    assert match
    file, _, which = name[: match.start()].rpartition(":")
    sizes = tuple(
        (key, int(value)) for key, value in (item.split("=") for item in match[2].split())
    )
    return build_pair(Path(file), Path(file).parent / urllib.parse.unquote(match[1]), sizes)[
        which == "Model"
    ]
