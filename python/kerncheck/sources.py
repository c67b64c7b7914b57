"""Records which of the user's files the worker reads, so that a run resumes only on the same code.

It also compiles the user's modules from their text every time. Python would trust a .pyc file after
an edit that keeps the size and the second, and would leave __pycache__ in the user's folders."""

import ast
import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from .functions import is_users

_hashes: dict[str, int] = {}  # By the file's path.
_imported: set[str] = set()  # The names of modules that the user's modules import, now or later.
_folders: set[Path] = set()
_data_files: set[Path] = set()
_packages: set[str] = set()


def _hash(contents: bytes) -> int:
    digest = hashlib.blake2b(contents.replace(b"\r", b""), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, (base, node.module)))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _record(path: str, name: str, text: bytes) -> None:
    _hashes[path] = _hash(text)
    _folders.add(Path(path).parent)
    package = name if Path(path).stem == "__init__" else name.rpartition(".")[0]
    with contextlib.suppress(SyntaxError, ValueError):
        _imported.update(_imports(ast.parse(text), package))


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    is_read = event == "open" and arguments[2] & os.O_ACCMODE == os.O_RDONLY
    if (is_read or event == "ctypes.dlopen") and isinstance(arguments[0], str | Path):
        _data_files.add(Path(arguments[0]))


def watch() -> None:
    """Starts the recording, for the rest of this process's life."""
    usual = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        if not is_users(self.path):
            return usual(self, fullname)
        text = self.get_data(self.path)
        _record(self.path, fullname, text)
        return self.source_to_code(text, self.path)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    sys.addaudithook(_on_event)


def add_package_of(function: str) -> None:
    """The package that holds the function under test counts even if it is installed."""
    source = function.rpartition(":")[0]
    if not source.endswith(".py"):
        _packages.add(source.partition(".")[0])


def _follow(name: str) -> None:
    """Records a module of the user's, and the packages around it, without running any."""
    places: Sequence[str] | None = None
    parts = name.split(".")
    for count in range(1, len(parts) + 1):
        spec = PathFinder.find_spec(parts[count - 1], places)
        if not spec or not is_users(spec.origin or ""):
            return
        if spec.origin and spec.origin not in _hashes:
            _record(spec.origin, ".".join(parts[:count]), Path(spec.origin).read_bytes())
        places = list(spec.submodule_search_locations or ())


def _is_users_data(file: Path) -> bool:
    """Whether it lies beside or below the user's code, and not in a hidden folder or a cache."""
    below = (file.relative_to(folder).parts for folder in _folders if file.is_relative_to(folder))
    return is_users(str(file)) and any(
        not any(part.startswith((".", "__pycache__")) for part in parts) for parts in below
    )


def hashes() -> list[int]:
    """One for each of the user's modules, and each file beside them, that has been read so far."""
    followed: set[str] = set()
    while waiting := _imported - followed:
        followed |= waiting
        for name in waiting:
            _follow(name)
    files = {file for file in map(Path.resolve, list(_data_files)) if _is_users_data(file)}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in _packages and getattr(module, "__file__", None):
            files.add(Path(str(module.__file__)))
    unread = [file for file in files if str(file) not in _hashes and file.is_file()]
    return [*_hashes.values(), *(_hash(file.read_bytes()) for file in unread)]
