"""Rebuilds the functions of a `check` in another process, from what saved_check.py has pickled.

Only data is saved: weights, and the values that a closure holds. All code is read again from the
user's files, so a replay sees a fix."""

import base64
import contextlib
import functools
import importlib
import io
import itertools
import pickle
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock


class _CheckReached(BaseException):
    """Ends a script at the call of `check` whose functions were saved."""


def code_objects(file: str, qualified_name: str) -> list[types.CodeType]:
    """The functions of a file that have this name. Lambdas in one scope share theirs."""

    def within(code: types.CodeType) -> Iterator[types.CodeType]:
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                yield constant
                yield from within(constant)

    whole = compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)
    return [code for code in within(whole) if code.co_qualname == qualified_name]


def _locate(path: str, from_project: str) -> Path:
    """Prefers the checkout around this file to the one in which the check ran."""
    around = (folder / from_project for folder in Path(__file__).resolve().parents)
    return next(filter(Path.is_file, around), Path(path))


@contextlib.contextmanager
def _without_checks(last: int | None) -> Iterator[None]:
    """Makes each check do nothing. Call number `last` of `check` raises _CheckReached."""
    calls = itertools.count(1)

    def check(*_: Any, **__: Any) -> Any:
        if next(calls) == last:
            raise _CheckReached
        return mock.MagicMock()

    package = sys.modules.setdefault("kerncheck", mock.MagicMock())
    with mock.patch.multiple(package, check=check, judge=mock.DEFAULT, check_tags=mock.DEFAULT):
        yield


def import_module(name: str, path: str, from_project: str) -> types.ModuleType:
    file = _locate(path, from_project)
    sys.path.insert(0, str(file.parents[name.count(".") + (file.stem == "__init__")]))
    with _without_checks(None):
        return importlib.import_module(name)


@functools.cache
def run_script(path: str, from_project: str, argv: tuple[str, ...], last: int) -> types.ModuleType:
    """Runs the user's script as far as its call number `last` of `check`."""
    file, module = _locate(path, from_project), types.ModuleType("__main__")
    module.__file__ = str(file)
    sys.path.insert(0, str(file.parent))
    with (
        contextlib.suppress(_CheckReached),
        _without_checks(last),
        mock.patch.object(sys, "argv", list(argv)),
    ):
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module


def local_function(module: types.ModuleType, name: str, place: int, count: int) -> Any:
    """Number `place` of the `count` functions of this name, with an empty closure."""
    found = code_objects(str(module.__file__), name)
    if len(found) != count:
        raise LookupError(
            f"{module.__file__} had {count} of {name} and now has {len(found)}; run the test again"
        )
    cells = tuple(types.CellType() for _ in found[place].co_freevars)
    return types.FunctionType(found[place], vars(module), closure=cells)


def fill_function(function: Any, state: dict[str, Any]) -> None:
    function.__globals__.update(state["globals"])
    if "closure" not in state:
        return
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in state["closure"]:
            raise LookupError(f"{function.__qualname__} now uses {name}; run the test again")
        cell.cell_contents = state["closure"][name]
    function.__defaults__, function.__kwdefaults__ = state["defaults"]
    vars(function).update(state["attributes"])


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # The saved file holds its own copy of this module and of calls.py.
        is_own = module.startswith("kerncheck.standalone.")
        return globals()[name] if is_own else super().find_class(module, name)


def restore(saved: dict[str, Any], name: str) -> Any:
    """`name` is "candidate" or "reference"."""
    if name not in saved["functions"]:
        raise AttributeError(name)
    sys.path += [folder for folder in saved["path"] if folder not in sys.path]
    # Random weights that were not saved must at least be the same in every replay.
    importlib.import_module("torch").manual_seed(saved["seed"])
    return _Unpickler(io.BytesIO(base64.b64decode(saved["functions"][name]))).load()
