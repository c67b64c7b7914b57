"""Saves a `check` that failed as a target file and a Python module, so that its finding replays
like any other. The functions may be lambdas, closures or modules with weights."""

import base64
import importlib
import io
import os
import pickle
import pprint
import re
import sys
import types
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import functions
from .standalone import calls, restoring

MODULE_FILE = "saved_functions.py"
_MAX_MIB = 16


class _LimitedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MAX_MIB << 20:
            raise pickle.PicklingError(f"they hold more than {_MAX_MIB} MiB of data")
        return super().write(data)


def _is_users_module(module: Any) -> bool:
    file = vars(module).get("__file__") if isinstance(module, types.ModuleType) else None
    return isinstance(file, str) and os.path.isabs(file) and functions.is_users(file)


def _holds_weights(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor | torch.nn.Module)


def _position(code: types.CodeType) -> tuple[Any, ...]:
    """Only lambdas can share a line. pytest changes the instructions of other functions."""
    return code.co_firstlineno, code.co_name == "<lambda>" and list(code.co_positions())


class _Pickler(pickle.Pickler):
    """Saves the user's code by where it is defined, in the terms of standalone/restoring.py."""

    def __init__(self, file: io.BytesIO, check_number: int):
        super().__init__(file)
        self._check_number = check_number
        self._modules = list(filter(_is_users_module, list(sys.modules.values())))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return self._reduce_module(value)
        if _holds_weights(value) or not (callable(value) or hasattr(value, "fn")):
            return NotImplemented
        is_function = isinstance(value, types.FunctionType)
        home = sys.modules.get(getattr(value, "__module__", None) or "")
        is_plain = is_function or isinstance(value, type | types.BuiltinFunctionType)
        if is_plain and not _is_users_module(home) and "<" not in value.__qualname__:
            if not is_function or value.__globals__ is not vars(sys.modules["__main__"]):
                return NotImplemented
        for module in filter(None, [home, *self._modules]):
            for name in (name for name, other in vars(module).items() if other is value):
                if is_function:
                    state = {"globals": self._weights_used(value)}
                    return getattr, (module, name), state, None, None, restoring.fill_function
                return getattr, (module, name)
        return self._reduce_local_function(value) if is_function else NotImplemented

    def _reduce_module(self, module: types.ModuleType) -> Any:
        if not _is_users_module(module):
            if module.__name__ == "__main__":
                raise pickle.PicklingError("they are not in a file")
            return importlib.import_module, (module.__name__,)
        place = module.__file__, os.path.relpath(str(module.__file__))
        if module.__name__ == "__main__":
            return restoring.run_script, (*place, tuple(sys.argv), self._check_number)
        return restoring.import_module, (module.__name__, *place)

    def _reduce_local_function(self, function: types.FunctionType) -> Any:
        code = function.__code__
        module = next((m for m in self._modules if vars(m) is function.__globals__), None)
        if module is None:
            raise pickle.PicklingError(f"{code.co_qualname} has no name in any module")
        namesakes = restoring.code_objects(str(module.__file__), code.co_qualname)
        place = list(map(_position, namesakes)).index(_position(code))
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        state = {
            "globals": self._weights_used(function),
            "closure": {name: cell.cell_contents for name, cell in cells},
            "defaults": (function.__defaults__, function.__kwdefaults__),
            "attributes": vars(function),
        }
        arguments = module, code.co_qualname, place, len(namesakes)
        return restoring.local_function, arguments, state, None, None, restoring.fill_function

    @staticmethod
    def _weights_used(function: types.FunctionType) -> dict[str, Any]:
        scope = function.__globals__
        names = functions.names_used(function.__code__)
        return {name: scope[name] for name in names if _holds_weights(scope.get(name))}


class _Called:
    """Is unpickled as the function that `calls.with_arguments` makes of these."""

    def __init__(self, *arguments: Any):
        self._arguments = arguments

    def __reduce__(self) -> Any:
        return calls.with_arguments, self._arguments


def _loader_text() -> str:
    sources = (Path(str(module.__file__)).read_text() for module in (calls, restoring))
    return "\n".join(source.split('"""\n', 1)[1] for source in sources)


@dataclass(frozen=True)
class SavedCheck:
    """What it takes to run a call of `check` again, in another process."""

    target_file: str
    functions: Mapping[str, Any]  # The candidate, and the reference if there is one.
    arguments: tuple[list[Any], dict[str, Any]] | None  # As `calls.with_arguments` takes them.
    number: int  # Among this process's calls of `check`, from 1.

    def for_run(self) -> dict[str, Any]:
        """The keys that runtime/protocol.hpp adds to a finding of `check`."""
        try:
            return {"replay": self._files() | {"python": sys.executable}}
        except Exception as error:  # Pickling runs the user's own code, which may raise anything.
            return {"no_replay": functions.describe_error(error)}

    def _files(self) -> dict[str, str]:
        saved = {
            "functions": {name: self._pickled(one) for name, one in self.functions.items()},
            "path": [os.path.abspath(folder) for folder in sys.path if functions.is_users(folder)],
            "seed": importlib.import_module("torch").initial_seed(),
        }
        return {
            "target": re.sub(r'(?m)^(function = "):', rf"\1{MODULE_FILE}:", self.target_file),
            "module": "# The functions of a kerncheck.check that failed. This needs no kerncheck.\n"
            f"{_loader_text()}\n\nSAVED = {pprint.pformat(saved)}\n"
            "__getattr__ = functools.partial(restore, SAVED)\n",
        }

    def _pickled(self, function: Any) -> bytes:
        buffer = _LimitedBuffer()
        whole = _Called(function, *self.arguments) if self.arguments else function
        _Pickler(buffer, self.number).dump(whole)
        return base64.b64encode(buffer.getvalue())
