"""Finds users' functions, and what can be told about them without judging them."""

import contextlib
import dis
import functools
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from .arrays import FRAMEWORKS, INSTALLED_ON_USE
from .wire import Head, Refusal

Function = Callable[..., Any]

_PACKAGE = str(Path(__file__).parent)


@functools.cache
def _load_file(path: Path) -> ModuleType:
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load(name: str, folder: str) -> Function:
    """`name` is file.py:name or module:name. Its neighbours can be imported, as from a script."""
    source, _, attribute = name.rpartition(":")
    if not source or not attribute:
        raise Refusal(f"expected file.py:name or module:name, not '{name}'")
    path = Path(folder, source).resolve() if source.endswith(".py") else None
    if path and not path.is_file():
        raise Refusal(f"there is no file {path}")
    for place in (str(Path.cwd()), folder, str(path.parent) if path else folder):
        if place not in sys.path:
            sys.path.insert(0, place)
    try:
        found: Any = _load_file(path) if path else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name in INSTALLED_ON_USE:
            raise
        site = site_of_error(error)
        at = f" at {site['file']}:{site['line']}" if site else ""
        raise Refusal(f"importing {source} raised {describe_error(error)}{at}") from error
    for part in attribute.split("."):
        found = getattr(found, part.removesuffix("()"), None)
        if part.endswith("()") and callable(found):
            try:
                found = found()
            except Exception as error:
                raise Refusal(f"{part} raised {describe_error(error)}") from error
    if not callable(found) and not hasattr(found, "fn"):  # Triton's wrappers are only indexed.
        raise Refusal(f"{source} has no function '{attribute}'")
    return found  # type: ignore[no-any-return]


def _innermost(function: Any) -> Any:
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _innermost(function.func)
    return _innermost(function.forward) if hasattr(function, "forward") else function


def parameters(function: Function) -> list[str]:
    """Those that must be given by position. None are known for a builtin."""
    try:
        listed = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in listed if p.default is p.empty and p.kind < p.VAR_POSITIONAL]


def site_of(function: Function) -> Head:
    code = getattr(_innermost(function), "__code__", None)
    return {"file": code.co_filename, "line": code.co_firstlineno} if code else {}


def is_users(file: str) -> bool:
    return not (file.startswith((_PACKAGE, "<", sys.base_prefix + "/lib")) or "-packages/" in file)


def site_of_error(error: BaseException) -> Head:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]
    return {"file": frames[-1].filename, "line": frames[-1].lineno} if frames else {}


def describe_error(error: BaseException) -> str:
    message = str(error).strip().partition("\n")[0][:300]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _packages_used(value: Any, seen: set[int]) -> Iterator[str]:
    if id(value) in seen:
        return
    seen.add(id(value))
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    for name in (module, *(kind.__module__ for kind in type(value).__mro__)):
        yield str(name).partition(".")[0].removesuffix("lib")
    inner = _innermost(value) if callable(value) else None
    if inner is not value and inner is not None:
        yield from _packages_used(inner, seen)
    elif inspect.isfunction(inner) and is_users(inner.__code__.co_filename.strip("<")):
        scope = inner.__globals__
        used = [scope.get(name, sys.modules.get(name)) for name in _names(inner.__code__)]
        for other in (*used, *inspect.getclosurevars(inner).nonlocals.values()):
            yield from _packages_used(other, seen)


def named_frameworks(function: Function) -> list[str]:
    """Those that its code names. NumPy comes last, since code for the others often names it too."""
    used = set(_packages_used(function, set()))
    return [name for name in ("torch", "jax", "numpy") if name in used]


def likely_frameworks(function: Function, partners: Sequence[str] = ()) -> list[str]:
    """Code that names none, such as `x.std(-1)`, can mean another thing in each. It is taken to
    be for the framework of its partner, or else for one that its module has imported."""
    scope = getattr(_innermost(function), "__globals__", {}).values()
    imported = {item.__name__.partition(".")[0] for item in scope if isinstance(item, ModuleType)}
    order = [*named_frameworks(function), *partners, *(n for n in FRAMEWORKS if n in imported)]
    present = [name for name in FRAMEWORKS if importlib.util.find_spec(name)]
    return [name for name in dict.fromkeys(order + present) if name]


@contextlib.contextmanager
def _calling_wide_jax() -> Iterator[None]:
    with np.errstate(all="ignore"), importlib.import_module("jax").enable_x64(True):
        yield


def calling(arrays: str, wide: bool) -> contextlib.AbstractContextManager[None]:
    """Silences floating-point warnings, and lets JAX keep 64-bit types if the case has any."""
    return _calling_wide_jax() if arrays == "jax" and wide else np.errstate(all="ignore")


def ignores_precision(function: Function, arrays: str, args: list[Any]) -> bool:
    """Whether it takes `precision=` and surely does nothing with it.

    Equal results would prove nothing on a backend with one precision, so this reads the function's
    code, and under JAX what it traces to.
    """
    inner = _innermost(function)
    if not inspect.isfunction(inner):
        return False
    spec = inspect.getfullargspec(inner)
    holder = "precision" if "precision" in spec.args + spec.kwonlyargs else spec.varkw
    if holder is None:
        return False
    read = {
        name
        for step in dis.get_instructions(inner)
        if step.opname.startswith("LOAD") and step.opname != "LOAD_CONST"
        for name in (step.argval if isinstance(step.argval, tuple) else (step.argval,))
    }
    if holder not in read:
        return True
    if arrays != "jax":
        return False
    trace = importlib.import_module("jax").make_jaxpr
    try:
        low, high = (
            str(trace(functools.partial(function, precision=p))(*args))
            for p in ("default", "highest")
        )
    except Exception:
        return False
    return low == high and ("dot_general" in low or "conv_general" in low)
