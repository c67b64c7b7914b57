"""Where a package's targets, environment and bugs lie, and how kerncheck is run on them."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ROOT / "kernels/packages"
CORPUS = ROOT / "corpus/findings"
KERNCHECK = os.environ.get("KERNCHECK_BINARY", ROOT / "build/release/bin/kerncheck")


def python_of(package: str) -> Path:
    """The interpreter that has the package, which is installed first if need be."""
    subprocess.run([ROOT / "scripts/install-package", package], check=True)
    return ROOT / ".venv/packages" / package / "bin/python"


def architecture_of(file: Path) -> str:
    """A target or reproducer that needs another GPU than an A100 has a line `# arch: sm_90`."""
    named = re.search(r"^(?:#|//) arch: (sm_\d+)$", file.read_text(), re.MULTILINE)
    return named[1] if named else "sm_80"


def kerncheck(
    command: str, *arguments: object, overlay: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command whose reports are not kept. Packages in `overlay` hide the installed ones."""
    environment = os.environ | ({"PYTHONPATH": str(overlay)} if overlay else {})
    with tempfile.TemporaryDirectory() as out:
        return subprocess.run(
            [KERNCHECK, command, "--out", out, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=ROOT,
            env=environment,
        )
