"""Asks ptxas which forms an architecture has."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.hardware.form import Dialect, Form

FIRST_KERNEL_LINE = 4
BATCH = 5000
# With one sure error ptxas checks every line and compiles nothing, which is twenty times as fast.
_INVALID = Form("add.invalid.u32", "add.invalid.u32 >u32, <u32, <u32;", 0)


def _errors(dialect: Dialect, forms: Sequence[Form]) -> set[int]:
    """The positions of the forms that it refuses. Negative ones stand for the module's header."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "forms.ptx").write_text(dialect.module([*forms, _INVALID]))
        command = ["ptxas", f"-arch={dialect.target}", "forms.ptx"]
        said = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr
    lines = re.findall(r"line (\d+); (?:error|fatal)", said)
    errors = {int(line) - FIRST_KERNEL_LINE for line in lines}
    if forms and len(forms) not in errors:
        raise RuntimeError(f"ptxas stopped before the last form:\n{said[-500:]}")
    return errors


def knows(dialect: Dialect) -> bool:
    return _errors(dialect, []) == {0}


def accepted(dialect: Dialect, forms: Sequence[Form]) -> list[Form]:
    kept = []
    for start in range(0, len(forms), BATCH):
        batch = forms[start : start + BATCH]
        refused = _errors(dialect, batch)
        kept += [form for i, form in enumerate(batch) if i not in refused]
    return kept
