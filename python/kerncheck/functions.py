"""Loads users' functions by name, and inspects them: their parameters, their place in the source,
and the framework that they are written for."""

import contextlib
import dis
import functools
import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from .arrays import FRAMEWORKS, INSTALLED_ON_USE
from .standalone.calls import HostFunction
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
    """Loads file.py:name or module:name. The file can import its neighbours, as a script can."""
    source, _, attribute = name.rpartition(":")
    if not source or not attribute:
        raise Refusal(f"expected file.py:name or module:name, not '{name}'")
    if source.endswith(".so"):
        return HostFunction(source)
    path = Path(folder, source).resolve() if source.endswith(".py") else None
    if path and not path.is_file():
        raise Refusal(f"there is no file {path}")
    for place in (str(Path.cwd()), folder, str(path.parent) if path else folder):
        if place not in sys.path:
            sys.path.insert(0, place)
    try:
        if "[for " in attribute:
            from .standalone.kernelbench import load_model

            return load_model(name)  # type: ignore[no-any-return]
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


def module_of(function: Any) -> Any:
    """The PyTorch module that a function is, or is a method or a wrapper of. None if there is
    none."""
    own, torch = inspect.unwrap(function), sys.modules.get("torch")
    own = getattr(own, "__self__", own)
    return own if torch and isinstance(own, torch.nn.Module) else None


def has_weights_on_cpu(function: Any) -> bool:
    module = module_of(function)
    return module is not None and any(x.is_cpu for x in (*module.parameters(), *module.buffers()))


def move_to_gpu(function: Any) -> None:
    if has_weights_on_cpu(function):
        module_of(function).cuda()


def _innermost(function: Any) -> Any:
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _innermost(function.func)
    return _innermost(function.forward) if hasattr(function, "forward") else function


def parameters(function: Function) -> list[str]:
    """The parameters that a call must give by position. For a builtin they are not known."""
    try:
        listed = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in listed if p.default is p.empty and p.kind < p.VAR_POSITIONAL]


def _users_own(function: Any) -> Any:
    """What the user wrote, inside whatever wraps it: torch.compile, a partial, or `Op.apply`."""
    function = inspect.unwrap(getattr(function, "_orig_mod", function))
    if isinstance(function, functools.partial):
        return _users_own(function.func)
    owner = getattr(function, "__self__", None)
    is_entry = getattr(function, "__name__", "") in ("apply", "forward", "__call__")
    return owner if is_entry and owner is not None else function


def site_of(function: Function) -> Head:
    """Where a function is defined, or nothing if that is not in the user's own code."""
    own = _innermost(_users_own(function))
    code = getattr(own, "__code__", None) or getattr(type(own).__call__, "__code__", None)
    if not code or not is_users(code.co_filename):
        return {}
    return {"file": code.co_filename, "line": code.co_firstlineno}


def calling_site() -> Head:
    """The line of the user's code that has called kerncheck."""
    frames = [frame for frame in traceback.extract_stack() if is_users(frame.filename)]
    return {"file": frames[-1].filename, "line": frames[-1].lineno} if frames else {}


def name_of(function: Function) -> str:
    """A name for reports. A module has that of its class, and a lambda that of the function or the
    file in which it is written."""
    own = _users_own(function)
    parts = getattr(own, "__qualname__", type(own).__name__).split(".")
    named = [part for part in parts if part.isidentifier()]
    return (
        named[-1] if named else re.sub(r"\W", "_", Path(site_of(own).get("file", "candidate")).stem)
    )


def is_users(file: str) -> bool:
    return not (
        file.startswith((_PACKAGE, "<", sys.base_prefix + "/lib"))
        or "-packages/" in file
        or "/kerncheck_guest/" in file
    )


def site_of_error(error: BaseException) -> Head:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]
    return {"file": frames[-1].filename, "line": frames[-1].lineno} if frames else {}


def describe_error(error: BaseException) -> str:
    # Triton's errors begin with an excerpt of the source, and keep their cause apart.
    cause: Any = error
    while getattr(cause, "error_message", "") is None and cause.__cause__:
        cause = cause.__cause__
    text = getattr(cause, "error_message", None) or str(cause)
    message = str(text).strip().partition("\n")[0][:300]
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
    """The frameworks that a function's code refers to. NumPy comes last, since code for the others
    often uses NumPy too."""
    used = set(_packages_used(function, set()))
    return [name for name in ("torch", "jax", "numpy") if name in used]


def likely_frameworks(function: Function, partners: Sequence[str] = ()) -> list[str]:
    """The frameworks whose arrays a function may take, the likeliest first.

    Code that names no framework, such as `x.std(-1)`, can mean something different in each. It is
    taken to be for the framework of its partner (the candidate or reference that it is compared
    with), or else for one that its module has imported.
    """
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
    """Whether a function takes `precision=` and certainly does nothing with it.

    Equal results would prove nothing on a backend with only one precision, so this reads the
    function's code, and under JAX the program that it traces to.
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
