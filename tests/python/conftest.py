import json
import math
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

BINARY = os.environ.get(
    "KERNCHECK_BINARY", Path(__file__).parents[2] / "build/release/bin/kerncheck"
)


ROOT = Path(__file__).parents[2]
# Below 1, scripts/nightly is being rehearsed with this share of each budget.
SCALE = float(os.environ.get("NIGHTLY_SCALE", 1))
LEFT_OUT = []


def leave_out(what):
    """Skips a check that a rehearsal cannot make, and names it for the summary of the run."""
    LEFT_OUT.append(what)
    pytest.skip(f"a run at scale {SCALE} leaves out {what}")


def pytest_collection_modifyitems(items):
    """A rehearsal keeps that share of each nightly test's variants, and at least one. A test marked
    `scaled` shortens its own budget, and keeps all."""
    variants = {}
    for item in items:
        if item.get_closest_marker("nightly") and not item.get_closest_marker("scaled"):
            variants.setdefault((item.path, item.originalname), []).append(item)
    for (_, name), every in variants.items():
        dropped = every[math.ceil(len(every) * SCALE) :]
        for item in dropped:
            item.add_marker(pytest.mark.skip(f"a run at scale {SCALE} leaves it out"))
        if dropped:
            LEFT_OUT.append(f"{len(dropped)} of the {len(every)} variants of {name}")


def pytest_terminal_summary(terminalreporter):
    for what in LEFT_OUT:
        terminalreporter.write_line(f"left out: {what}")


def release(name):
    """The Python of an old release's environment, which has no kerncheck."""
    return str(ROOT / ".venv/releases" / name / "bin/python")


class Cli:
    """Runs the real command in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def library(self, source):
        self.write("k.c", source)
        subprocess.run(
            ["gcc", "-O1", "-shared", "-fPIC", "k.c", "-o", "k.so", "-lm"],
            cwd=self.folder,
            check=True,
        )

    def __call__(self, status, *args, says=""):
        """Returns the first target's entry in the report, unless the input was refused."""
        # A test's own faults must reach kerncheck as signals, and not as the sanitizer's reports.
        options = os.environ | {"ASAN_OPTIONS": "handle_segv=0:handle_abort=0"}
        done = subprocess.run(
            [BINARY, *args], cwd=self.folder, capture_output=True, text=True, env=options
        )
        self.output = done.stdout + done.stderr
        allowed = status if isinstance(status, tuple) else (status,)
        assert done.returncode in allowed and says in self.output, self.output
        report = self.folder / "out/report.json"
        return None if status == 2 else json.loads(report.read_text())["targets"][0]

    def fuzz(self, status, runs=300, says=""):
        return self(
            status,
            "fuzz",
            "t.toml",
            "--seed",
            "1",
            "--runs",
            str(runs),
            "--device",
            "cpu",
            says=says,
        )

    def finding(self, kind, says=""):
        """Fuzzes t.toml, and replays the finding."""
        target = self(
            1,
            "fuzz",
            "t.toml",
            "--seed",
            "1",
            "--runs",
            "2000",
            "--fail-fast",
            "--device",
            "cpu",
            says=says,
        )
        found = target["findings"][0]
        assert found["kind"] == kind, self.output
        if kind != "hang":
            self(1, "repro", "out/" + found["file"], says=kind)
        return found

    def search(self, status, target, runs, *more, says=""):
        """Fuzzes a target that takes graphs. Its findings come by their signatures too."""
        found = self(status, "fuzz", target, "--seed", "1", "--runs", str(runs), *more, says=says)
        return found and found | {"by": {f["signature"]: f for f in found["findings"]}}

    def script_of(self, finding, python=sys.executable):
        """Emits a finding's script, and returns what runs it."""
        self(1, "repro", "out/" + finding["file"], "--emit", "bug.py", "--python", python)
        text = (self.folder / "bug.py").read_text()
        assert "import kerncheck" not in text and len(text.splitlines()) < 80

        def run(python=python):
            done = subprocess.run(
                [python, "bug.py"], cwd=self.folder, capture_output=True, text=True
            )
            assert "actual:" in done.stdout, done.stderr
            return done.returncode

        return run


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)
