"""Records where a `check` was called, so that standalone/reentry.py can get there again.

python, folder    the interpreter, and the working folder at the start
file              the user's file that holds the call, from that folder
args              pytest's arguments, or else sys.argv
test, own_options under pytest: the test's node ID, and the options that kerncheck adds
module            if Python was started with -m
number            which of the test's or the script's checks it is, from 1
seed              PyTorch's
"""

import os
import sys
from typing import Any

from kerncheck_guest import control, pytest_state

from . import functions

_first_folder = os.getcwd()


def next_caller() -> dict[str, Any] | None:
    """Must be called once for each check. None if there is no way back, as in a notebook, or
    if there is no virtual GPU, whose findings alone are saved."""
    if not control.is_active():
        return None
    pytest_state.checks += 1
    main, file = sys.modules["__main__"], functions.calling_site().get("file")
    if pytest_state.caller:
        start = pytest_state.caller
    elif "pytest" in sys.modules and "PYTEST_VERSION" in os.environ or "ipykernel" in sys.modules:
        return None
    elif main.__spec__:
        start = {"module": main.__spec__.name.removesuffix(".__main__"), "args": sys.argv}
    elif hasattr(main, "__file__") and os.path.isfile(str(main.__file__)):
        start = {"args": [os.path.relpath(str(main.__file__), _first_folder), *sys.argv[1:]]}
    else:
        return None
    if not file or "torch" not in sys.modules:
        return None
    folder = start.get("folder", _first_folder)
    return start | {
        "python": sys.executable,
        "folder": folder,
        "file": os.path.relpath(file, folder),
        "number": pytest_state.checks,
        "seed": sys.modules["torch"].initial_seed(),
    }


def moved(caller: dict[str, Any], file: str) -> dict[str, Any]:
    """The same caller in the checkout that holds `file`, which is where its own file is now."""
    old, ending = caller["folder"], os.sep + caller["file"]
    new = file.removesuffix(ending) if file.endswith(ending) else old
    args = [arg.replace(old + os.sep, new + os.sep) for arg in caller["args"]]
    return caller | {"folder": new, "args": args}
