"""Drafts target files from kernels' signatures. A draft is refused until its spec is written."""

import os
from pathlib import Path

from ..wire import Refusal
from . import from_cuda, from_triton
from .guesses import Guesses, quoted
from .signature import Parameter, Signature

_MAX_BYTES = 4 << 20
_THREADS = 128


def draft(file: Path, kernel: str, folder: Path) -> dict[str, str]:
    """The text for each kernel in `file`, or for the one named, as it would stand in `folder`."""
    is_triton = file.suffix == ".py"
    if file.stat().st_size > _MAX_BYTES:
        raise Refusal(f"{file} is larger than {_MAX_BYTES >> 20} MiB")
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    try:
        found = (from_triton if is_triton else from_cuda).signatures(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Refusal(f"{file} cannot be read as Python: {error}") from error
    if not found:
        raise Refusal(f"{file} defines no {'@triton.jit' if is_triton else '__global__'} kernel")
    chosen = [one for one in found if kernel in ("", one.name, one.symbol.partition("<")[0])]
    if not chosen:
        names = ", ".join(one.name for one in found)
        raise Refusal(f"{file} has no kernel '{kernel}'; it has {names}")
    source = os.path.relpath(file.resolve(), folder.resolve())
    texts: dict[str, str] = {}
    for one in chosen:
        guesses = Guesses(one)
        section = (_triton if is_triton else _cuda)(one, guesses, source)
        name = one.name if one.name not in texts else f"{one.name}_{len(texts)}"
        texts[name] = "\n".join([*_domain(guesses), "", *section, ""])
    return texts


def _domain(guesses: Guesses) -> list[str]:
    outputs = [p.name for p in guesses.pointers if p.kind == "output"]
    inputs = ", ".join(p.name for p in guesses.pointers if p.kind == "input")
    spec = "\n".join(f"{name} = TODO({inputs})" for name in outputs or ["y"])
    unknown = {p.name for p in guesses.pointers if not p.dtype}
    return [
        "# TODO: say what the kernel computes, with the ops of `kerncheck list ops`,",
        '# or replace this by reference = "file.py:name".',
        f'spec = """\n{spec}\n"""' if len(outputs) > 1 else f"spec = {quoted(spec)}",
        "",
        "# TODO: narrow these to what callers may pass. They reach the sizes of real models.",
        "[dims]",
        *(f"{name} = {value}" for name, value in guesses.dims.items()),
        "",
        "# TODO: check the shapes, which are guessed from the parameters' names.",
        "[tensors]",
        *(
            f"{name} = {value}" + ("  # TODO: check the dtype" if name in unknown else "")
            for name, value in guesses.tensors.items()
        ),
    ]


def _grid(signature: Signature, guesses: Guesses, tile: str) -> str:
    sizes = guesses.sizes
    first = f"cdiv({sizes[0]}, {tile})" if len(sizes) == 1 and tile else sizes[0]
    return f"grid = {quoted([first, *sizes[1:], '1', '1'][: signature.grid_rank])}"


def _cuda(signature: Signature, guesses: Guesses, source: str) -> list[str]:
    def listed(parameters: list[Parameter]) -> str:
        items = [
            listed(p.fields) if p.kind == "struct" else guesses.args.get(p.name, quoted(p.name))
            for p in parameters
        ]
        return f"[{', '.join(items)}]"

    is_template = "<" in signature.symbol
    return [
        "# TODO: launch it as its callers do.",
        "[cuda]",
        f"source = {quoted(source)}",
        f"kernel = {quoted(signature.symbol)}"
        + ("  # TODO: check the template's arguments" if is_template else ""),
        _grid(signature, guesses, str(_THREADS)),
        f"block = [{_THREADS}]",
        *([f"shared = {4 * _THREADS}"] if signature.has_dynamic_shared else []),
        f"args = {listed(signature.parameters)}",
    ]


def _triton(signature: Signature, guesses: Guesses, source: str) -> list[str]:
    return [
        "# TODO: launch it as its callers do.",
        "[triton]",
        f"function = {quoted(f'{source}:{signature.symbol}')}",
        _grid(signature, guesses, guesses.tile),
        "",
        "# Any other parameter takes the tensor or dimension of its name, or else its default.",
        "[triton.args]",
        *(f"{name} = {value}" for name, value in guesses.args.items()),
    ]
