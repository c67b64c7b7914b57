"""Runs the programs in tests/programs on the virtual GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

from conftest import BINARY, ROOT

PROGRAMS = ROOT / "tests/programs"
# NVIDIA's libraries, as PyTorch's wheel brings them.
NVIDIA = next(Path(sys.prefix).glob("lib/python3*/site-packages")) / "nvidia/cu13"


def line_of(name, comment):
    lines = (PROGRAMS / name).read_text().splitlines()
    return f"{name}:{1 + next(i for i, line in enumerate(lines) if line.endswith(comment))}"


class Ran:
    def __init__(self, folder, status, words, **environment):
        done = subprocess.run(
            list(map(str, words)),
            cwd=folder,
            capture_output=True,
            text=True,
            env=os.environ | environment,
        )
        self.output = done.stdout + done.stderr
        assert done.returncode == status, self.output
        report = Path(folder, "out/report.json")
        self.targets = (
            {one["name"]: one for one in json.loads(report.read_text())["targets"]}
            if report.exists()
            else {}
        )
        self.findings = [found for one in self.targets.values() for found in one["findings"]]
        self.kinds = sorted(found["kind"] for found in self.findings)


def run(folder, status, *command, flags=(), **environment):
    return Ran(folder, status, [BINARY, "run", *flags, "--", *command], **environment)


def build(folder, source, *flags):
    """Building launches nothing, so the run is no pass."""
    run(
        folder,
        3,
        "nvcc",
        "-w",
        "-arch=compute_80",
        PROGRAMS / source,
        "-o",
        Path(source).stem,
        *flags,
    )
    return folder / Path(source).stem


def pytest_on_gpu(folder, status, file, *more):
    words = [
        sys.executable,
        "-m",
        "pytest",
        "--kerncheck",
        "-q",
        "-rf",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
        PROGRAMS / file,
        *more,
    ]
    return Ran(folder, status, words, PYTHONDONTWRITEBYTECODE="1")
